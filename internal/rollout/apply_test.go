package rollout_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/saltsim"
)

func isRealRun(call saltsim.Call) bool {
	return call.Function == "state.apply" && call.Kwargs["test"] != true
}

func TestAnApplyInstallsThePlanAndLeavesATrail(t *testing.T) {
	t.Parallel()
	different := with(apptest.Host("web-03"), func(m *saltsim.Minion) { m.Package("openssl").Candidate = "" })
	b := start(t, append(apptest.Hosts("web-01", "web-02"), different)...)
	planned := b.plan(t, "web-01", "web-02", "web-03")
	b.Sim.Update("web-01", func(m *saltsim.Minion) {
		m.Package("openssl").StillOffered, m.Package("openssl").Published = []string{"3.0.2"}, "3.0.3"
		m.Package("bash").Published = "5.3"
	})

	wantStatuses(t, b.apply(t, planned.ID), rollout.Succeeded, rollout.HostSucceeded, rollout.HostSucceeded, rollout.HostSucceeded)
	if openssl, bash := b.installed("web-01", "openssl"), b.installed("web-01", "bash"); openssl != "3.0.2" || bash != "5.2" {
		t.Errorf("openssl is %s and bash %s: versions published after the dry run were installed", openssl, bash)
	}
	minion, err := b.Fleet.Get(t.Context(), b.operator, fleet.Name{ID: "web-02"})
	apptest.Must(t, err)
	if minion.Scan != fleet.ScanOK || minion.PendingCount != 0 || !minion.RebootRequired {
		t.Errorf("afterwards the minion shows %+v, want a fresh scan with nothing pending and a reboot needed", minion.PatchFacts)
	}
	var steps []string
	for _, entry := range b.trail(t, planned.ID) {
		steps = append(steps, fmt.Sprint(entry.Name, " ", entry.Username, " ", entry.Result, " ", entry.ChangeReference, " ", entry.JID != ""))
	}
	want := []string{"rollout.create operator succeeded  false", "patch.dry_run operator succeeded  true", "rollout.confirm operator succeeded CHG-1 false",
		"patch.apply operator succeeded CHG-1 true", "patch.apply operator succeeded CHG-1 true", "rollout.finish saltern succeeded CHG-1 false"}
	if !slices.Equal(steps, want) {
		t.Errorf("the trail is\n%s\nwant\n%s", strings.Join(steps, "\n"), strings.Join(want, "\n"))
	}
	if locks := apptest.Scalar[int](t, b.DB, "SELECT count(*) FROM minion_locks"); locks != 0 {
		t.Errorf("%d locks are left", locks)
	}
}

func TestAnApplyThatWentWrongNeverSucceeds(t *testing.T) {
	t.Parallel()
	claim := func(id string, result any, changes map[string]any) func(bench) {
		return func(b bench) {
			b.Sim.Override(id, "state.apply", saltsim.Return{Value: map[string]any{packageState: state("patch-apply", result, changes)}})
		}
	}
	cases := []struct {
		id      string
		spoil   func(bench)
		status  rollout.HostStatus
		message string
	}{
		{"a-postinst", func(b bench) { b.Sim.SetBehaviour("a-postinst", saltsim.FailingPostinst) }, rollout.HostFailed, "linux-image"},
		{"b-empty", func(b bench) { b.Sim.Override("b-empty", "state.apply", saltsim.Return{Value: map[string]any{}}) }, rollout.HostFailed, ""},
		{"c-claims", claim("c-claims", true, opensslChange), rollout.HostFailed, "still pending"},
		{"d-test-mode", claim("d-test-mode", nil, opensslChange), rollout.HostFailed, "dry run"},
		{"f-withdrawn", func(b bench) { b.withdrawAll("f-withdrawn") }, rollout.HostSkipped, "Plan outdated"},
		{"g-unreadable", func(b bench) {
			applied := false
			b.Sim.Update("g-unreadable", func(m *saltsim.Minion) {
				m.Override = func(call saltsim.Call) (saltsim.Return, bool) {
					applied = applied || isRealRun(call)
					return saltsim.Return{Value: "ERROR: no"}, applied && call.Function == "patchreport.status"
				}
			})
		}, rollout.HostUnknown, "could not be read back"},
	}
	var ids []string
	for _, c := range cases {
		ids = append(ids, c.id)
	}
	b := start(t, apptest.Hosts(ids...)...)
	planned := b.plan(t, ids...)
	for _, c := range cases {
		c.spoil(b)
	}

	ended := b.apply(t, planned.ID)
	if ended.Status != rollout.Failed {
		t.Errorf("the rollout is %s", ended.Status)
	}
	for i, c := range cases {
		if host := ended.Hosts[i]; host.Status != c.status || host.Message() == "" || !strings.Contains(host.Message(), c.message) || b.realRuns(c.id) != 1 {
			t.Errorf("%s is %s after %d applies (%q), want %s after one (%q)", c.id, host.Status, b.realRuns(c.id), host.Message(), c.status, c.message)
		}
	}
}

func TestAnApplyIsNeverSentTwice(t *testing.T) {
	t.Parallel()
	cases := map[string]func(bench){
		"the reply is cut off": func(b bench) { b.Sim.CutNextApply() },
		"a proxy answers 504": func(b bench) {
			b.Sim.Inject(saltsim.Fault{When: isRealRun, AfterRunning: true, Status: http.StatusGatewayTimeout})
		},
		"the return is lost": func(b bench) { b.Sim.SetBehaviour("web-01", saltsim.ReturnLost) },
		"the job cache is empty": func(b bench) {
			b.Sim.Inject(saltsim.Fault{Path: "/jobs/", Times: -1, Status: 200, Body: `{"info": [], "return": []}`})
		},
	}
	for name, spoil := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := start(t, apptest.Host("web-01"))
			planned := b.plan(t, "web-01")
			spoil(b)
			apptest.Must(t, b.Rollouts.Confirm(t.Context(), b.operator, planned.ID, confirmed))

			ended := b.await(t, planned.ID, func(r rollout.Rollout) bool { return r.Status == rollout.Succeeded })
			if b.realRuns("web-01") != 1 || len(ended.Hosts[0].Result) != 2 {
				t.Errorf("%d applies with result %v, want one that changed two packages", b.realRuns("web-01"), ended.Hosts[0].Result)
			}
		})
	}
}

func TestAnotherProcessFinishesWhatAStoppedOneSent(t *testing.T) {
	t.Parallel()
	b := start(t, apptest.Host("web-01"))
	planned := b.plan(t, "web-01")
	b.Sim.HoldApplies("web-01")
	apptest.Must(t, b.Rollouts.Confirm(t.Context(), b.operator, planned.ID, confirmed))
	apptest.Eventually(t, "the apply to start", func() bool { return len(b.Sim.Running("web-01")) > 0 })
	b.Stop()
	b.Sim.Release("web-01")
	b.Replica(t)

	wantStatuses(t, b.atRest(t, planned.ID), rollout.Succeeded, rollout.HostSucceeded)
	if b.realRuns("web-01") != 1 {
		t.Errorf("%d applies, want 1", b.realRuns("web-01"))
	}
}

func TestAnApplyThatNeverArrivedIsUnknownUntilItIsTooLateToStart(t *testing.T) {
	t.Parallel()
	b := start(t, apptest.Host("web-01"))
	planned := b.plan(t, "web-01")
	b.Sim.Inject(saltsim.Fault{When: isRealRun, Status: http.StatusBadGateway})

	wantStatuses(t, b.apply(t, planned.ID), rollout.Failed, rollout.HostUnknown)
	wantStatuses(t, b.plan(t, "web-01"), rollout.Failed, rollout.HostPlanFailed)

	b.Advance(21 * time.Minute)
	b.await(t, planned.ID, func(r rollout.Rollout) bool { return r.Hosts[0].Status == rollout.HostFailed })
	wantStatuses(t, b.plan(t, "web-01"), rollout.Planned, rollout.HostPlanned)
	if b.realRuns("web-01") != 0 {
		t.Error("the apply was sent again")
	}
}

func TestAPersonSettlesWhatTheMinionCannot(t *testing.T) {
	t.Parallel()
	b := start(t, with(apptest.Host("site"), func(m *saltsim.Minion) { m.SiteFormula, m.Behaviour = true, saltsim.ReturnLost }))
	planned := b.plan(t, "site")
	wantStatuses(t, b.apply(t, planned.ID), rollout.Failed, rollout.HostUnknown)

	settlement := rollout.Settlement{Minion: fleet.Name{ID: "site"}, Succeeded: true, Reason: " "}
	if err := b.Rollouts.Settle(t.Context(), b.operator, planned.ID, settlement); !fault.Is(err, fault.Invalid) {
		t.Errorf("settling without a reason gave %v", err)
	}
	settlement.Reason = "dpkg.log shows both upgrades"
	apptest.Must(t, b.Rollouts.Settle(t.Context(), b.operator, planned.ID, settlement))
	wantStatuses(t, b.atRest(t, planned.ID), rollout.Succeeded, rollout.HostSucceeded)
	wantStatuses(t, b.plan(t, "site"), rollout.Succeeded, rollout.HostUpToDate)

	var results []string
	for _, entry := range b.trail(t, planned.ID) {
		if entry.Name == "patch.apply" || entry.Name == "rollout.settle" {
			results = append(results, string(entry.Result))
		}
	}
	if want := []string{"unknown", "refused", "succeeded"}; !slices.Equal(results, want) {
		t.Errorf("the apply and the settlements are audited as %v, want %v", results, want)
	}
}

func TestASitesOwnStateReportsWhatDifferedFromThePlan(t *testing.T) {
	t.Parallel()
	b := start(t, with(apptest.Host("site"), func(m *saltsim.Minion) { m.SiteFormula = true }))
	planned := b.plan(t, "site")
	b.Sim.Update("site", func(m *saltsim.Minion) { m.Package("bash").Published = "5.3" })

	ended := b.apply(t, planned.ID)
	wantStatuses(t, ended, rollout.Succeeded, rollout.HostSucceeded)
	if host := ended.Hosts[0]; host.Pinned() || !strings.Contains(host.Message(), "not as planned: bash 5.3") {
		t.Errorf("pinned %t, message %q", host.Pinned(), host.Message())
	}
	if runs := b.Sim.StateRuns(); runs[len(runs)-1].Kwargs["pillar"] != nil {
		t.Errorf("a site's own state was sent %v", runs[len(runs)-1].Kwargs)
	}
}
