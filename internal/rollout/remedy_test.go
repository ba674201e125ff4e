package rollout_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
)

const remedyState = "saltern_|-patch-remedy_|-patch-remedy_|-remedied"

func stale(id string, units ...string) saltsim.Minion {
	return with(apptest.Host(id), func(m *saltsim.Minion) { m.StaleServices = units })
}

func (b bench) planned(t *testing.T, scope rollout.Scope, ids ...string) rollout.Rollout {
	t.Helper()
	return b.atRest(t, b.create(t, scope, ids...))
}

func (b bench) carriedOut(t *testing.T, scope rollout.Scope, options rollout.Options, ids ...string) rollout.Rollout {
	t.Helper()
	plan := b.planned(t, scope, ids...)
	b.order(t, plan.ID, options)
	return b.atRest(t, plan.ID)
}

func (b bench) minion(id string) saltsim.Minion {
	minion, _ := b.Sim.Minion(id)
	return minion
}

func wantNames(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: %q, want %q", what, got, want)
	}
}

func TestARestartTakesOnlyTheReviewedServices(t *testing.T) {
	t.Parallel()
	b := start(t, stale("web", "cron.service", "dbus.service", "nginx.service"), stale("bus", "dbus.service"), stale("fresh"))
	plan := b.planned(t, rollout.Scope{RestartOnly: true}, "bus", "fresh", "web")
	wantStatuses(t, plan, rollout.Planned, rollout.HostIncomplete, rollout.HostUpToDate, rollout.HostPlanned)
	wantNames(t, "the plan", plan.Hosts[2].Work.Names(), "cron.service", "nginx.service")
	if text := plan.Hosts[0].Explanation(); !strings.Contains(text, "only a reboot cures it: dbus.service") || len(b.Sim.Remedies("web")) > 0 {
		t.Errorf("the dry run said %q, and made %d restarts", text, len(b.Sim.Remedies("web")))
	}

	b.Sim.Update("web", func(m *saltsim.Minion) { m.StaleServices = append(m.StaleServices, "postgresql.service") })
	done := b.apply(t, plan.ID)
	wantStatuses(t, done, rollout.Failed, rollout.HostIncomplete, rollout.HostUpToDate, rollout.HostSucceeded)
	wantNames(t, "still stale", b.minion("web").StaleServices, "dbus.service", "postgresql.service")
	wantNames(t, "said to be left", done.Hosts[2].Shortfall.Packages(salt.LeftStale), "postgresql.service")
	if b.installed("web", "openssl") != "3.0.1" || len(b.Sim.Remedies("web")) != 1 {
		t.Errorf("it installed %s, and ran %d times", b.installed("web", "openssl"), len(b.Sim.Remedies("web")))
	}
	var audited []string
	for _, entry := range b.trail(t, plan.ID) {
		audited = append(audited, entry.Name+" "+string(entry.Result))
	}
	if !slices.Contains(audited, "patch.restart succeeded") {
		t.Errorf("the audit log has %q", audited)
	}
}

func TestServicesAreRestartedAfterAnApplyOnlyIfAsked(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		options         rollout.Options
		stale           []string
		restarts, boots int
	}{
		"not asked":   {rollout.Options{}, []string{"dbus.service", "nginx.service"}, 0, 0},
		"asked":       {rollout.Options{RestartServices: true}, []string{"dbus.service"}, 1, 0},
		"or a reboot": {rollout.Options{RestartServices: true, Reboot: rollout.RebootAlways}, nil, 0, 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := start(t, with(apptest.Host("web"), func(m *saltsim.Minion) { m.Package("openssl").Services = []string{"dbus.service", "nginx.service"} }))
			done := b.carriedOut(t, rollout.Scope{}, c.options, "web")
			wantStatuses(t, done, rollout.Succeeded, rollout.HostSucceeded)
			wantNames(t, "the preview", done.Hosts[0].Work.Names(), "nginx.service")
			wantNames(t, "still stale", b.minion("web").StaleServices, c.stale...)
			if restarts, boots := len(b.Sim.Remedies("web")), len(b.Sim.Reboots("web")); restarts != c.restarts || boots != c.boots {
				t.Errorf("%d restarts and %d reboots", restarts, boots)
			}
		})
	}
}

func TestAServiceThatStopsFailsItsMinionAndIsNotRetriedAway(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		scope   rollout.Scope
		options rollout.Options
		change  func(*saltsim.Minion)
	}{
		"apply":   {change: func(m *saltsim.Minion) { m.Package("openssl").Breaks = []string{"nginx.service"} }},
		"restart": {scope: rollout.Scope{RestartOnly: true}, change: func(m *saltsim.Minion) { m.FailsOnRestart = []string{"nginx.service"} }},
		"restart afterwards": {options: rollout.Options{RestartServices: true},
			change: func(m *saltsim.Minion) { m.FailsOnRestart = []string{"nginx.service"} }},
		"reboot": {rollout.Scope{RebootOnly: true}, rollout.Options{Reboot: rollout.RebootAlways},
			func(m *saltsim.Minion) { m.FailsOnBoot, m.BootTime = []string{"nginx.service"}, 500*time.Millisecond }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := start(t, with(stale("web", "nginx.service"), c.change))
			done := b.carriedOut(t, c.scope, c.options, "web")
			wantStatuses(t, done, rollout.Failed, rollout.HostFailed)
			if host := done.Hosts[0]; !host.Has(rollout.UnitsStopped) || !strings.Contains(host.Explanation(), "no longer: nginx.service") || len(done.Undone()) > 0 {
				t.Errorf("it says %q, and would retry %d", host.Explanation(), len(done.Undone()))
			}
		})
	}
}

func TestARemedyThatAScanDoesNotBearOutFails(t *testing.T) {
	t.Parallel()
	restart := map[string]any{"action": "restart", "name": "nginx.service"}
	for name, c := range map[string]struct {
		steps []any
		want  rollout.Code
	}{
		"no effect": {[]any{restart}, rollout.NoEffect},
		"unplanned": {[]any{restart, map[string]any{"action": "restart", "name": "ssh.service"}}, rollout.NotAsPlanned},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := start(t, with(stale("web", "nginx.service"), func(m *saltsim.Minion) {
				m.Override = func(call saltsim.Call) (saltsim.Return, bool) {
					claimed := state("patch-remedy", true, map[string]any{})
					claimed["saltern"] = map[string]any{"contract": 4, "refused": "", "steps": c.steps}
					return saltsim.Return{Value: map[string]any{remedyState: claimed}}, call.SLS() == salt.RemedyState && !call.IsDryRun()
				}
			}))
			done := b.carriedOut(t, rollout.Scope{RestartOnly: true}, rollout.Options{}, "web")
			if wantStatuses(t, done, rollout.Failed, rollout.HostFailed); !done.Hosts[0].Has(c.want) {
				t.Errorf("it says %q", done.Hosts[0].Message())
			}
		})
	}
}

func TestARemedyWhoseReturnIsLostIsReadFromItsRecord(t *testing.T) {
	t.Parallel()
	b := start(t, with(stale("web", "nginx.service"), func(m *saltsim.Minion) { m.Behaviour = saltsim.ReturnLost }))
	plan := b.planned(t, rollout.Scope{RestartOnly: true}, "web")
	b.order(t, plan.ID, rollout.Options{})
	if done := b.awaitStatus(t, plan.ID, rollout.Succeeded); len(done.Hosts[0].Work.Taken) != 1 || len(b.Sim.Remedies("web")) != 1 {
		t.Errorf("it took %v in %d runs", done.Hosts[0].Work.Taken, len(b.Sim.Remedies("web")))
	}
}

func halfConfigured(id string, failsAgain bool) saltsim.Minion {
	return with(apptest.Host(id), func(m *saltsim.Minion) {
		m.Package("bash").HalfConfigured, m.Package("bash").FailsToConfigure = true, failsAgain
	})
}

func TestARepairUnblocksPatching(t *testing.T) {
	t.Parallel()
	b := start(t, halfConfigured("a", false), halfConfigured("b", true), apptest.Host("c"))
	if blocked := b.plan(t, "a"); !blocked.Hosts[0].Has(rollout.NeedsRepair) {
		t.Errorf("the dry run says %q", blocked.Hosts[0].Message())
	}
	done := b.carriedOut(t, rollout.Scope{Repair: true}, rollout.Options{}, "a", "b", "c")
	wantStatuses(t, done, rollout.Failed, rollout.HostSucceeded, rollout.HostFailed, rollout.HostUpToDate)
	wantNames(t, "to retry", rollout.IDs(done.Undone()), "b")
	wantStatuses(t, b.plan(t, "a"), rollout.Planned, rollout.HostPlanned)
}

func TestARepairThatHasGrownIsNotDone(t *testing.T) {
	t.Parallel()
	b := start(t, halfConfigured("a", false))
	plan := b.planned(t, rollout.Scope{Repair: true}, "a")
	b.Sim.Update("a", func(m *saltsim.Minion) { m.Package("openssl").HalfConfigured = true })
	done := b.apply(t, plan.ID)
	if wantStatuses(t, done, rollout.Failed, rollout.HostSkipped); !done.Hosts[0].Outdated() || len(b.Sim.Remedies("a")) > 0 {
		t.Errorf("it says %q after %d repairs", done.Hosts[0].Message(), len(b.Sim.Remedies("a")))
	}
}

func TestOldKernelsMakeRoom(t *testing.T) {
	t.Parallel()
	b := start(t, with(apptest.Host("a"), func(m *saltsim.Minion) { m.BootFull, m.OldKernels = true, []string{"6.1.0-9-amd64"} }), apptest.Host("b"))
	if blocked := b.plan(t, "a"); !blocked.Hosts[0].Has(rollout.BootFull) {
		t.Errorf("the dry run says %q", blocked.Hosts[0].Message())
	}
	done := b.carriedOut(t, rollout.Scope{RemoveKernels: true}, rollout.Options{}, "a", "b")
	wantStatuses(t, done, rollout.Succeeded, rollout.HostSucceeded, rollout.HostUpToDate)
	if host := done.Hosts[0]; host.Removals() == 0 || host.Removals() != len(host.Result) || host.IsWitness() || done.CanGoBack(host) {
		t.Errorf("it planned %v and did %v", host.Plan, host.Result)
	}
	wantStatuses(t, b.plan(t, "a"), rollout.Planned, rollout.HostPlanned)
}

func TestKernelsAreRemovedAheadOfARepair(t *testing.T) {
	t.Parallel()
	b := start(t, with(halfConfigured("a", false), func(m *saltsim.Minion) { m.BootFull, m.OldKernels = true, []string{"6.1.0-9-amd64"} }))
	done := b.carriedOut(t, rollout.Scope{RemoveKernels: true}, rollout.Options{}, "a")
	if wantStatuses(t, done, rollout.Failed, rollout.HostIncomplete); !done.Hosts[0].NeedsRepair() || len(b.minion("a").OldKernels) > 0 {
		t.Errorf("it says %q, and has the kernels %q", done.Hosts[0].Message(), b.minion("a").OldKernels)
	}
}

func TestAnExcludedKernelIsNotRemoved(t *testing.T) {
	t.Parallel()
	b := start(t, with(apptest.Host("a"), func(m *saltsim.Minion) { m.OldKernels = []string{"6.1.0-9-amd64"} }))
	b.exclude(t, "a", "linux-*")
	if plan := b.planned(t, rollout.Scope{RemoveKernels: true}, "a"); plan.Status != rollout.Failed || !plan.Hosts[0].Has(rollout.NeedsExcluded) {
		t.Errorf("it is %s, and says %q", plan.Status, plan.Hosts[0].Message())
	}
}

func TestAKernelIsKeptByAnExclusionOfItsSource(t *testing.T) {
	t.Parallel()
	const old = "linux-image-6.1.0-9-amd64"
	b := start(t, with(apptest.Host("a"), func(m *saltsim.Minion) {
		m.OldKernels, m.Packages = []string{"6.1.0-9-amd64"}, append(m.Packages, saltsim.Package{Name: old, Source: "signed-kernels", Installed: "6.1.27-1"})
	}))
	b.exclude(t, "a", "signed-kernels")
	host := b.planned(t, rollout.Scope{RemoveKernels: true}, "a").Hosts[0]
	if want := "Its plan would change " + old + ", which an exclusion covers."; host.Status != rollout.HostPlanFailed || host.Message() != want {
		t.Errorf("it is %s, and says %q", host.Status, host.Message())
	}
}

func TestExclusionsBindWhatARepairInstallsOrRemoves(t *testing.T) {
	t.Parallel()
	for action, binds := range map[string]bool{"install": true, "remove": true, "configure": false} {
		t.Run(action, func(t *testing.T) {
			t.Parallel()
			needing := func(id string) saltsim.Minion {
				return with(apptest.Host(id), func(m *saltsim.Minion) {
					m.Package("openssl").HalfConfigured, m.Package("openssl").Source, m.Package("openssl").RepairedBy = true, "ssl-source", action
				})
			}
			b := start(t, needing("before"), needing("after"))
			b.exclude(t, "before", "ssl-source")
			if host := b.planned(t, rollout.Scope{Repair: true}, "before").Hosts[0]; host.Has(rollout.NeedsExcluded) != binds {
				t.Errorf("excluded before its dry run, it is %s and says %q", host.Status, host.Message())
			}
			plan := b.planned(t, rollout.Scope{Repair: true}, "after")
			b.exclude(t, "after", "ssl-source")
			if err := b.Rollouts.Confirm(t.Context(), b.operator, plan.ID, confirmed); (err != nil) != binds || binds && !strings.Contains(err.Error(), "An exclusion that was added") {
				t.Errorf("excluded after its dry run, confirming gives %v", err)
			}
		})
	}
}

func TestAPlanCanGoOnWithoutADeadRepository(t *testing.T) {
	t.Parallel()
	b := start(t, with(apptest.Host("a"), func(m *saltsim.Minion) {
		m.Sources = []saltsim.Repository{{ID: "agent", URL: "https://agent.example/apt", Problem: "404 Not Found"}}
	}))
	blocked := b.plan(t, "a")
	wantNames(t, "failed", blocked.FailedRepositories(), "agent")
	id, err := b.Rollouts.Replan(t.Context(), b.operator, blocked.ID, "agent")
	apptest.Must(t, err)
	plan := b.atRest(t, id)
	wantNames(t, "the scope", plan.Scope.WithoutRepositories, "agent")
	if !plan.Hosts[0].Shortfall.Incomplete() {
		t.Error("the plan does not say that it will fall short")
	}
	if wantStatuses(t, b.apply(t, id), rollout.Failed, rollout.HostIncomplete); b.installed("a", "openssl") != "3.0.2" {
		t.Error("the vendor's fix was not installed")
	}
}

func TestScopesAndOptionsOfRemediesAreChecked(t *testing.T) {
	t.Parallel()
	b := start(t, apptest.Host("a"), with(apptest.Host("old"), func(m *saltsim.Minion) { m.CannotRemedy = true }))
	b.AwaitScans(t)
	for want, scope := range map[string]rollout.Scope{
		"one kind only":        {RestartOnly: true, Repair: true},
		"installs no packages": {Repair: true, SecurityOnly: true},
		"needs no repository":  {RestartOnly: true, WithoutRepositories: []string{"agent"}},
		"by the id":            {WithoutRepositories: []string{"a\nb"}},
		"told to go back":      {GoBack: &rollout.GoBack{From: 1}},
		"at least one package": {Release: []string{}},
		"Give a reason":        {Hold: &rollout.Hold{Packages: []string{"bash"}, Reason: " "}},
		"not a package name":   {Hold: &rollout.Hold{Packages: []string{"bash*"}, Reason: "why"}},
		"Check the spelling":   {Hold: &rollout.Hold{Packages: []string{"bsah"}, Reason: "why"}},
		"has passed":           {Hold: &rollout.Hold{Packages: []string{"bash"}, Reason: "why", Until: new(time.Now().Add(-time.Hour))}},
	} {
		if _, err := b.Rollouts.Create(t.Context(), b.operator, apptest.Names("a"), scope); !fault.Is(err, fault.Invalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gave %v, want %q", scope, err, want)
		}
	}
	if err := (rollout.Scope{Release: []string{"bash"}}).CheckStored(); err == nil {
		t.Error("a release can be stored for later rollouts")
	}
	if scope := (rollout.Scope{Repair: true}); (rollout.Options{RestartServices: true}).WithDefaults(1, scope).Check(scope) == nil {
		t.Error("a repair takes restart_services")
	}
	confirmation := confirmed
	confirmation.Options = &rollout.Options{KeepVersions: true}
	if err := b.Rollouts.Confirm(t.Context(), b.operator, b.plan(t, "old").ID, confirmation); !slices.Equal(guardsOf(err), []salt.Guard{rollout.GuardFormula}) {
		t.Errorf("keeping versions with an old formula gave %v", err)
	}
}
