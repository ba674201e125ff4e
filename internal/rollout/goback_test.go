package rollout_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
)

func (b bench) goBack(t *testing.T, id int64, minions, packages []string) rollout.Rollout {
	t.Helper()
	back, err := b.Rollouts.GoBack(t.Context(), b.operator, id, minions, packages, nil)
	apptest.Must(t, err)
	return b.atRest(t, back)
}

func TestGoingBackInstallsTheReplacedVersionsAndTakesBackTheProof(t *testing.T) {
	t.Parallel()
	b := start(t, apptest.Hosts("a", "b")...)
	patched := b.carriedOut(t, rollout.Scope{}, rollout.Options{}, "a", "b")
	plan := b.goBack(t, patched.ID, []string{"a"}, []string{"openssl"})
	if want := []salt.Change{{Package: "openssl", Old: "3.0.2", New: "3.0.1"}}; len(plan.Hosts) != 1 || !slices.Equal(plan.Hosts[0].Plan, want) {
		t.Fatalf("the plan is %+v", plan.Hosts)
	}
	done := b.apply(t, plan.ID)
	wantStatuses(t, done, rollout.Succeeded, rollout.HostSucceeded)
	wantNames(t, "installed", []string{b.installed("a", "openssl"), b.installed("a", "linux-image"), b.installed("b", "openssl")}, "3.0.1", "6.1.2", "3.0.2")

	proof, err := b.Rollouts.ProofOf(t.Context(), b.operator, patched.ID, true)
	if apptest.Must(t, err); proof.Verdict != rollout.VerdictFailed || proof.Hosts[0].IsWitness() || done.Hosts[0].IsWitness() {
		t.Errorf("the rollout's verdict is %s, and its minion a witness: %t", proof.Verdict, proof.Hosts[0].IsWitness())
	}
}

func TestAVersionThatIsGoneCanBeHadOnlyIfItWasKept(t *testing.T) {
	t.Parallel()
	gone := func(id string) saltsim.Minion {
		return with(apptest.Host(id), func(m *saltsim.Minion) { m.Package("openssl").OldGone = true })
	}
	b := start(t, gone("kept"), gone("lost"))
	scope := rollout.Scope{SecurityOnly: true}
	lost := b.goBack(t, b.carriedOut(t, scope, rollout.Options{}, "lost").ID, nil, nil)
	wantStatuses(t, lost, rollout.Failed, rollout.HostIncomplete)
	wantNames(t, "gone", lost.Hosts[0].Shortfall.Packages(salt.LeftOldGone), "openssl")
	wantNames(t, "to retry", rollout.IDs(lost.Undone()))

	kept := b.goBack(t, b.carriedOut(t, scope, rollout.Options{KeepVersions: true}, "kept").ID, nil, nil)
	if wantStatuses(t, b.apply(t, kept.ID), rollout.Succeeded, rollout.HostSucceeded); b.installed("kept", "openssl") != "3.0.1" {
		t.Error("it did not go back")
	}
}

func TestGoingBackCuresAHalfConfiguredUpdate(t *testing.T) {
	t.Parallel()
	b := start(t, with(apptest.Host("a"), func(m *saltsim.Minion) { m.Package("openssl").FailsToConfigure = true }))
	failed := b.carriedOut(t, rollout.Scope{SecurityOnly: true}, rollout.Options{}, "a")
	wantStatuses(t, failed, rollout.Failed, rollout.HostFailed)
	wantStatuses(t, b.apply(t, b.goBack(t, failed.ID, nil, nil).ID), rollout.Succeeded, rollout.HostSucceeded)
	if undone := b.await(t, failed.ID, func(rollout.Rollout) bool { return true }).Undone(); len(undone) > 0 {
		t.Error("a retry would bring the version back")
	}
}

func TestGoingBackIsRefused(t *testing.T) {
	t.Parallel()
	b := start(t, apptest.Hosts("a", "b")...)
	patched, unconfirmed := b.carriedOut(t, rollout.Scope{}, rollout.Options{}, "a"), b.plan(t, "b")
	for name, c := range map[string]struct {
		id                int64
		minions, packages []string
		want              fault.Kind
	}{
		"nothing installed": {unconfirmed.ID, nil, nil, fault.Conflict},
		"another minion":    {patched.ID, []string{"b"}, nil, fault.Invalid},
		"another package":   {patched.ID, nil, []string{"bash"}, fault.Invalid},
		"no minions":        {patched.ID, []string{}, nil, fault.Conflict},
		"no packages":       {patched.ID, nil, []string{}, fault.Invalid},
	} {
		if _, err := b.Rollouts.GoBack(t.Context(), b.operator, c.id, c.minions, c.packages, nil); !fault.Is(err, c.want) {
			t.Errorf("%s gave %v", name, err)
		}
	}
	patcher, plan := b.Limited(t, "view:*", "plan:patch:*", "apply:patch:*"), b.goBack(t, patched.ID, nil, nil)
	_, planErr := b.Rollouts.GoBack(t.Context(), patcher, patched.ID, nil, nil, nil)
	_, replanErr := b.Rollouts.Replan(t.Context(), patcher, plan.ID)
	for _, err := range []error{planErr, replanErr, b.Rollouts.Confirm(t.Context(), patcher, plan.ID, confirmed)} {
		if !fault.Is(err, fault.Forbidden) || !strings.Contains(err.Error(), "downgrade:patch") {
			t.Errorf("without the permission: %v", err)
		}
	}
}

func TestTheLogOfAFailedMinionOutlivesIt(t *testing.T) {
	t.Parallel()
	talkative := func(m *saltsim.Minion) { m.Log = "postinst: starting with --password=hunter2\x00 <b>" }
	b := start(t, with(with(apptest.Host("bad"), talkative), func(m *saltsim.Minion) { m.Behaviour = saltsim.FailingPostinst }), with(apptest.Host("good"), talkative))
	done := b.carriedOut(t, rollout.Scope{}, rollout.Options{}, "bad", "good")
	read := func(id string) (rollout.Log, error) {
		return b.Rollouts.Log(t.Context(), b.operator, done.ID, fleet.Name{ID: id})
	}
	apptest.Eventually(t, "the log to be stored", func() bool { log, _ := read("bad"); return log.StoredAt != nil })
	if log, err := read("good"); err != nil || log.StoredAt != nil || !strings.Contains(log.Text, "postinst: starting") {
		t.Errorf("the log of a minion that succeeded is %+v, %v", log, err)
	}
	b.Sim.SetMasterDown(true)
	if log, err := read("bad"); err != nil || !strings.Contains(log.Text, "postinst: starting") || strings.Contains(log.Text, "hunter2") {
		t.Errorf("the stored log is %q, %v", log.Text, err)
	}
	for want, permissions := range map[fault.Kind][]string{fault.NotFound: {"view:*:good"}, fault.Forbidden: {"view:minion:*", "view:rollout:*", "view:job:good"}} {
		if _, err := b.Rollouts.Log(t.Context(), b.Limited(t, permissions...), done.ID, fleet.Name{ID: "bad"}); !fault.Is(err, want) {
			t.Errorf("%q gave %v", permissions, err)
		}
	}
}

func TestAMinionShowsItsPhaseWhileItWorks(t *testing.T) {
	t.Parallel()
	b := start(t, apptest.Host("a"))
	plan := b.plan(t, "a")
	b.Sim.HoldApplies("a")
	b.order(t, plan.ID, rollout.Options{})
	b.await(t, plan.ID, func(r rollout.Rollout) bool {
		return r.Hosts[0].Progress.Phase != "" && r.Hosts[0].Progress.Package != ""
	})
	b.Sim.Release("a")
	if progress := b.awaitStatus(t, plan.ID, rollout.Succeeded).Hosts[0].Progress; progress != (rollout.Progress{}) {
		t.Errorf("it has ended, and shows %+v", progress)
	}
}

func TestAnExcludedVersionStaysAwayButItsFixComes(t *testing.T) {
	t.Parallel()
	b := start(t, with(apptest.Host("a"), func(m *saltsim.Minion) { m.Package("openssl").Breaks = []string{"nginx.service"} }), apptest.Host("b"))
	scope := rollout.Scope{SecurityOnly: true}
	broken := b.planned(t, scope, "a", "b")
	b.order(t, broken.ID, rollout.Options{Canaries: []string{"a"}})
	b.awaitStatus(t, broken.ID, rollout.Paused)

	plan := b.goBack(t, broken.ID, nil, nil)
	if err := b.Rollouts.ExcludeAbandoned(t.Context(), b.operator, plan.ID, []string{"bash"}); !fault.Is(err, fault.Invalid) {
		t.Errorf("excluding another package gave %v", err)
	}
	if err := b.Rollouts.ExcludeAbandoned(t.Context(), b.Limited(t, "view:*:a", "*:patch:a"), plan.ID, nil); !fault.Is(err, fault.Forbidden) {
		t.Errorf("excluding it from the canary alone gave %v", err)
	}
	apptest.Must(t, b.Rollouts.ExcludeAbandoned(t.Context(), b.operator, plan.ID, nil))
	back := b.apply(t, plan.ID)
	if wantStatuses(t, back, rollout.Succeeded, rollout.HostSucceeded); !slices.Equal(back.Abandoned, []rollout.Abandoned{{Tested: salt.Tested{Package: "openssl", Version: "3.0.2"}, Excluded: true}}) {
		t.Errorf("it went back from %v", back.Abandoned)
	}
	apptest.Must(t, b.Rollouts.Resume(t.Context(), b.operator, broken.ID))
	wantStatuses(t, b.awaitStatus(t, broken.ID, rollout.Failed), rollout.Failed, rollout.HostFailed, rollout.HostSkipped)
	wantStatuses(t, b.planned(t, scope, "a", "b"), rollout.Failed, rollout.HostExcluded, rollout.HostExcluded)

	b.Sim.Update("b", func(m *saltsim.Minion) { m.Package("openssl").Published = "3.0.3" })
	wantStatuses(t, b.carriedOut(t, scope, rollout.Options{}, "b"), rollout.Succeeded, rollout.HostSucceeded)
}

func TestGoingBackWithTheServiceStillDownIsNoSuccess(t *testing.T) {
	t.Parallel()
	b := start(t, apptest.Host("a"))
	patched := b.carriedOut(t, rollout.Scope{SecurityOnly: true}, rollout.Options{}, "a")
	b.Sim.Update("a", func(m *saltsim.Minion) { m.StoppedServices = []string{"docker.service"} })
	done := b.apply(t, b.goBack(t, patched.ID, nil, nil).ID)
	wantStatuses(t, done, rollout.Failed, rollout.HostIncomplete)
	wantNames(t, "down", done.Hosts[0].Shortfall.Packages(salt.LeftStopped), "docker.service")
	wantNames(t, "in need of a restart", apptest.Scalar[[]string](t, b.DB, "SELECT stale_services FROM scans"), "docker.service")
}

func TestAnApplyThatWasCutShortIsUndoneByItsPlan(t *testing.T) {
	t.Parallel()
	host := rollout.Host{Status: rollout.HostFailed, Plan: []salt.Change{{Package: "app", Old: "1", New: "2"}}}
	if inverse := host.Inverse(); inverse != nil {
		t.Errorf("no apply was sent, and it would undo %v", inverse)
	}
	host.Work.Runs = map[rollout.Stage]string{rollout.StageApply: "1"}
	if inverse := host.Inverse(); !slices.Equal(inverse, []salt.Change{{Package: "app", Old: "2", New: "1"}}) {
		t.Errorf("it would undo %v", inverse)
	}
}
