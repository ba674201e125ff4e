package rollout_test

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/internal/slicex"
)

func TestAJobThatTheMasterCertainlyRefusedIsOfferedAgain(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts("web-01"), Salt: func(config *salt.Config) { config.MaxAttempts = 1 }})
	b := bench{env, env.User(t, "operator")}
	b.Sim.Inject(saltsim.Fault{When: saltsim.Call.IsDryRun, Status: http.StatusTooManyRequests})
	planned := b.plan(t, "web-01")
	for _, sls := range []string{"patch.apply", "patch.reboot"} {
		b.Sim.Inject(saltsim.Fault{When: func(call saltsim.Call) bool { return call.SLS() == sls }, Status: http.StatusTooManyRequests})
	}
	b.order(t, planned.ID, rollout.Options{Reboot: rollout.RebootAlways})

	wantStatuses(t, b.atRest(t, planned.ID), rollout.Succeeded, rollout.HostSucceeded)
	var jobs []string
	for _, entry := range b.trail(t, planned.ID) {
		if entry.JID != "" {
			jobs = append(jobs, entry.Name+" "+string(entry.Result))
		}
	}
	want := []string{"patch.dry_run failed", "patch.dry_run succeeded", "patch.apply failed", "patch.apply succeeded", "patch.reboot failed", "patch.reboot succeeded"}
	if !slices.Equal(jobs, want) || b.realRuns("web-01") != 1 || len(b.Sim.Reboots("web-01")) != 1 {
		t.Errorf("the audit log has %v, after %d applies and %d reboots", jobs, b.realRuns("web-01"), len(b.Sim.Reboots("web-01")))
	}
}

func TestARolloutPausesWhenTheMasterKeepsRefusingItsJobs(t *testing.T) {
	t.Parallel()
	b := start(t, apptest.Host("web-01"))
	planned := b.plan(t, "web-01")
	b.Sim.Inject(saltsim.Fault{When: isRealRun, Status: http.StatusTooManyRequests, Times: -1})
	wantStatuses(t, b.apply(t, planned.ID), rollout.Paused, rollout.HostWaiting)

	b.Sim.ClearFaults()
	apptest.Must(t, b.Rollouts.Resume(t.Context(), b.operator, planned.ID))
	wantStatuses(t, b.atRest(t, planned.ID), rollout.Succeeded, rollout.HostSucceeded)
}

func TestAShutdownLetsACommittedJobBeSent(t *testing.T) {
	t.Parallel()
	// Each attempt is refused until the shutdown has cancelled the task.
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts("web-01"), Salt: func(config *salt.Config) { config.MaxAttempts = 10_000 }})
	b := bench{env, env.User(t, "operator")}
	planned := b.plan(t, "web-01")
	var attempted atomic.Bool
	b.Sim.Inject(saltsim.Fault{Status: http.StatusTooManyRequests, Times: -1, When: func(call saltsim.Call) bool {
		attempted.CompareAndSwap(false, isRealRun(call))
		return isRealRun(call)
	}})
	apptest.Must(t, b.Rollouts.Confirm(t.Context(), b.operator, planned.ID, confirmed))
	apptest.Eventually(t, "the first attempt", attempted.Load)
	const pastTheDrain = 4 * time.Second
	defer time.AfterFunc(pastTheDrain, b.Sim.ClearFaults).Stop()
	b.Stop()

	if held := apptest.Scalar[int](t, b.DB, "SELECT count(*) FROM tasks WHERE kind = 'rollout.dispatch' AND lease IS NOT NULL"); b.realRuns("web-01") != 1 || held != 0 {
		t.Errorf("%d applies and %d leases, want 1 and none", b.realRuns("web-01"), held)
	}
}

func TestRevokingItsTokenPausesARolloutButExpiryDoesNot(t *testing.T) {
	t.Parallel()
	b := start(t, apptest.Hosts("web-01", "web-02")...)
	plans := []int64{b.plan(t, "web-01").ID, b.plan(t, "web-02").ID}
	b.Stop()
	var tokens []account.Token
	for i, name := range []string{"stolen", "old"} {
		token, secret, err := b.Accounts.CreateToken(t.Context(), b.operator, account.TokenRequest{Name: name, Days: 1})
		apptest.Must(t, err)
		script, err := b.Accounts.Authenticate(t.Context(), secret)
		apptest.Must(t, err)
		apptest.Must(t, b.Rollouts.Confirm(t.Context(), script, plans[i], confirmed))
		tokens = append(tokens, token)
	}
	apptest.Must(t, b.Accounts.RevokeToken(t.Context(), b.operator, "operator", tokens[0].ID))
	b.exec(t, "UPDATE api_tokens SET expires_at = now() - '1 day'::interval")
	b.Replica(t)

	wantStatuses(t, b.atRest(t, plans[1]), rollout.Succeeded, rollout.HostSucceeded)
	paused := b.atRest(t, plans[0])
	if wantStatuses(t, paused, rollout.Paused, rollout.HostWaiting); !strings.Contains(paused.Wait.Text, "revoked") || b.realRuns("web-01") != 0 {
		t.Errorf("paused because %q, after %d applies", paused.Wait.Text, b.realRuns("web-01"))
	}
	apptest.Must(t, b.Rollouts.Resume(t.Context(), b.operator, plans[0]))
	wantStatuses(t, b.atRest(t, plans[0]), rollout.Succeeded, rollout.HostSucceeded)
}

func TestAFreezeStopsTheRestOfASlowRound(t *testing.T) {
	t.Parallel()
	// Different plans make two batches of one round.
	b := start(t, apptest.Host("web-01"), with(apptest.Host("web-02"), func(m *saltsim.Minion) { m.Packages = m.Packages[:1] }))
	planned := b.plan(t, "web-01", "web-02")
	freeze := sync.OnceFunc(func() {
		if _, err := b.DB.Exec(t.Context(), "INSERT INTO freezes (reason, from_at, until_at, everyone, group_ids) VALUES ('audit', now(), now() + '30 days', true, '{}')"); err != nil {
			t.Error(err)
		}
		b.Advance(2 * time.Second)
	})
	b.Sim.Inject(saltsim.Fault{When: func(call saltsim.Call) bool {
		if isRealRun(call) {
			freeze()
		}
		return false
	}})
	apptest.Must(t, b.Rollouts.Confirm(t.Context(), b.operator, planned.ID, confirmed))

	b.awaitStatus(t, planned.ID, rollout.Scheduled)
	if applies := b.realRuns("web-01") + b.realRuns("web-02"); applies != 1 {
		t.Errorf("%d applies, want only the one from before the freeze", applies)
	}
}

func TestMinionsThatWereOfflineArePlannedAgainWhenTheyAreBack(t *testing.T) {
	t.Parallel()
	b := start(t, apptest.Hosts("away", "back", "web-01")...)
	set := func(id string, behaviour saltsim.Behaviour, status fleet.Status) {
		b.Sim.SetBehaviour(id, behaviour)
		apptest.Eventually(t, id+" to be "+string(status), func() bool {
			apptest.Must(t, b.Pollers.PollNow(t.Context(), fleet.PollPresence, salt.DefaultMaster))
			return apptest.Scalar[bool](t, b.DB, "SELECT online FROM minions WHERE id = $1", id) == (status == fleet.Online)
		})
	}
	set("away", saltsim.Dead, fleet.Offline)
	set("back", saltsim.Dead, fleet.Offline)
	targets, err := b.Patch.Targets(t.Context(), b.operator, patch.PackageQuery{Name: "openssl"})
	apptest.Must(t, err)
	id, err := b.Rollouts.Create(t.Context(), b.operator, targets.Minions, rollout.Scope{Packages: targets.Packages})
	apptest.Must(t, err)
	wantStatuses(t, b.apply(t, b.atRest(t, id).ID), rollout.Failed, rollout.HostPlanFailed, rollout.HostPlanFailed, rollout.HostSucceeded)

	set("back", saltsim.Healthy, fleet.Online)
	if online := rollout.IDs(slicex.Filter(b.atRest(t, id).Undone(), rollout.Host.Online)); !slices.Equal(online, []string{"back"}) || b.realRuns("back") != 0 {
		t.Errorf("%v are shown as back, after %d applies that nobody reviewed", online, b.realRuns("back"))
	}
	id, err = b.Rollouts.Replan(t.Context(), b.operator, id)
	apptest.Must(t, err)
	retried := b.apply(t, b.atRest(t, id).ID)
	wantStatuses(t, retried, rollout.Failed, rollout.HostPlanFailed, rollout.HostSucceeded)
	if undone := rollout.IDs(retried.Undone()); !slices.Equal(undone, []string{"away"}) || b.installed("back", "linux-image") != "6.1.1" {
		t.Errorf("%v are left to retry, and the kernel is at %s", undone, b.installed("back", "linux-image"))
	}
}

func TestAPlanThatCannotBeMadeAgainIsNotCancelled(t *testing.T) {
	t.Parallel()
	b := start(t, apptest.Host("web-01"))
	id := b.plan(t, "web-01").ID
	b.exec(t, "ALTER TABLE rollouts ADD CONSTRAINT no_retries CHECK (follows IS NULL)")
	if _, err := b.Rollouts.Replan(t.Context(), b.operator, id); err == nil {
		t.Fatal("the database took a retry")
	}
	wantStatuses(t, b.apply(t, id), rollout.Succeeded, rollout.HostSucceeded)
}

func TestAnEmptyReplyDoesNotProveThatAnApplyWasNotSent(t *testing.T) {
	t.Parallel()
	b := start(t, apptest.Host("a"))
	plan := b.plan(t, "a")
	b.Sim.Inject(saltsim.Fault{Function: "state.apply", AfterRunning: true, Status: http.StatusOK, Body: `{"return": [{}]}`})
	if wantStatuses(t, b.apply(t, plan.ID), rollout.Succeeded, rollout.HostSucceeded); b.realRuns("a") != 1 {
		t.Errorf("it was sent %d applies", b.realRuns("a"))
	}
}

func TestAllOfALargeDryRunWaitTogetherForAMasterThatRefusesIt(t *testing.T) {
	t.Parallel()
	ids := numbered(260)
	b := startTimed(t, rollout.Timing{Probe: 100 * time.Millisecond, DryRunSilence: time.Hour}, apptest.Hosts(ids...)...)
	b.Sim.Inject(saltsim.Fault{When: saltsim.Call.IsDryRun, Status: http.StatusTooManyRequests, Times: -1})
	id := b.create(t, rollout.Scope{}, ids...)
	apptest.Eventually(t, "every minion to wait for the master", func() bool {
		return apptest.Scalar[int](t, b.DB, "SELECT count(silent_since) FROM rollout_minions") == len(ids)
	})
	b.Sim.ClearFaults()
	if planned := b.awaitStatus(t, id, rollout.Planned); planned.Counts[rollout.HostPlanned] != len(ids) {
		t.Errorf("it planned %v", planned.Counts)
	}
}
