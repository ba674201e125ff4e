package rollout_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app"
	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/internal/slicex"
)

const freezeLength = 24 * time.Hour

func (b bench) freezeAll(t *testing.T) {
	t.Helper()
	b.exec(t, "INSERT INTO freezes (reason, from_at, until_at, everyone, group_ids) VALUES ('audit', now() - '1 hour'::interval, now() + $1, true, '{}')", freezeLength)
}

func (b bench) thaw(t *testing.T) {
	t.Helper()
	b.exec(t, "DELETE FROM freezes")
}

// startFrozen has every minion under a freeze, until thaw.
func startFrozen(t *testing.T, options apptest.Options) bench {
	t.Helper()
	options.Downloads = true
	env := apptest.Start(t, options)
	b := bench{env, env.User(t, "operator")}
	b.freezeAll(t)
	return b
}

func (b bench) schedule(t *testing.T, ids ...string) int64 {
	t.Helper()
	id := b.plan(t, ids...).ID
	b.order(t, id, rollout.Options{})
	return id
}

// downloadsAre waits until the minions' downloads have come to rest in some states.
func (b bench) downloadsAre(t *testing.T, id int64, states ...rollout.DownloadState) rollout.Rollout {
	t.Helper()
	return b.await(t, id, func(r rollout.Rollout) bool {
		return slices.EqualFunc(r.Hosts, states, func(host rollout.Host, state rollout.DownloadState) bool {
			return host.Download.State == state && host.Stage == ""
		})
	})
}

func (b bench) downloadJobs() []saltsim.Entry {
	return slicex.Filter(b.Sim.StateRuns(), func(run saltsim.Entry) bool { return run.SLS() == salt.DownloadState })
}

// withdrawAll leaves nothing of an apptest.Host's plan to be had.
func (b bench) withdrawAll(id string) {
	b.Sim.Withdraw(id, "openssl", "3.0.2")
	b.Sim.Withdraw(id, "linux-image", "6.1.2")
}

func (b bench) stores(id string) int {
	minion, _ := b.Sim.Minion(id)
	return len(minion.Downloads)
}

func (b bench) finished(t *testing.T, id int64) rollout.Rollout {
	t.Helper()
	return b.await(t, id, func(r rollout.Rollout) bool { return r.Status.Finished() })
}

func TestAVersionThatLeavesTheRepositoryAfterTheDownloadIsStillInstalled(t *testing.T) {
	t.Parallel()
	b := startFrozen(t, apptest.Options{Minions: apptest.Hosts("web")})
	id := b.schedule(t, "web")
	waiting := b.downloadsAre(t, id, rollout.Downloaded).Hosts[0]
	if waiting.Download.Packages != 2 || waiting.Download.Bytes == 0 || waiting.Status != rollout.HostWaiting || len(b.Sim.Changes()) > 0 {
		t.Fatalf("after the download it is %+v, with the changes %v", waiting, b.Sim.Changes())
	}

	b.Sim.Publish("web", "openssl", "3.0.3")
	b.Sim.Withdraw("web", "openssl", "3.0.2")
	b.exec(t, "UPDATE rollout_minions SET passed_at = NULL")
	b.thaw(t)
	ended := b.finished(t, id)
	wantStatuses(t, ended, rollout.Succeeded, rollout.HostSucceeded)
	if b.installed("web", "openssl") != "3.0.2" || ended.Hosts[0].Download.State != rollout.DownloadDeleted || b.stores("web") > 0 || len(b.downloadJobs()) != 1 {
		t.Errorf("it has openssl %s and %d stores, after %d download jobs", b.installed("web", "openssl"), b.stores("web"), len(b.downloadJobs()))
	}
	var steps []string
	for _, entry := range b.trail(t, id) {
		steps = append(steps, fmt.Sprint(entry.Name, " ", entry.Result))
	}
	if !slices.Contains(steps, "patch.download succeeded") {
		t.Errorf("the audit log has %v", steps)
	}
}

func TestNothingIsDownloadedBeforeTheApproval(t *testing.T) {
	t.Parallel()
	ids := strings.Fields("a b c d e f g h i")
	b := startFrozen(t, apptest.Options{Minions: apptest.Hosts(append(ids, "z")...)})
	id := b.plan(t, ids...).ID
	confirmation := confirmed
	confirmation.AllowMany = true
	apptest.Must(t, b.Rollouts.Confirm(t.Context(), b.operator, id, confirmation))
	b.downloadsAre(t, b.schedule(t, "z"), rollout.Downloaded)
	if jobs := b.downloadJobs(); len(jobs) != 1 || !slices.Equal(jobs[0].Minions, []string{"z"}) {
		t.Fatalf("before the approval, these were sent: %v", jobs)
	}
	apptest.Must(t, b.Rollouts.Approve(t.Context(), b.User(t, "approver"), id, ""))
	b.downloadsAre(t, id, slices.Repeat([]rollout.DownloadState{rollout.Downloaded}, len(ids))...)
}

func TestALaterWaveDownloadsWhileTheFirstIsPatched(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts("a", "b"), Downloads: true})
	b := bench{env, env.User(t, "operator")}
	desk, id := b.checkChanges(t), b.plan(t, "a", "b").ID
	b.Sim.HoldApplies("a")
	b.order(t, id, rollout.Options{WaveSize: 1})
	b.await(t, id, func(r rollout.Rollout) bool { return r.Hosts[1].Download.State == rollout.Downloaded })
	b.Sim.Release("a")
	wantStatuses(t, b.finished(t, id), rollout.Succeeded, rollout.HostSucceeded, rollout.HostSucceeded)
	if jobs := b.downloadJobs(); len(jobs) != 1 || !slices.Equal(jobs[0].Minions, []string{"b"}) || desk.Calls.Load() != 2 {
		t.Errorf("the downloads were %v, and the change was asked about %d times", jobs, desk.Calls.Load())
	}
}

func TestThePaceOfDownloadsHoldsAcrossRollouts(t *testing.T) {
	t.Parallel()
	b := startFrozen(t, apptest.Options{Minions: apptest.Hosts("a", "b", "c", "d"), Console: func(options *app.Options) { options.Timing.Downloads = 2 }})
	first, second := b.plan(t, "a", "b", "c").ID, b.plan(t, "d").ID
	b.Sim.Hold("a")
	b.Sim.Hold("b")
	b.order(t, first, rollout.Options{})
	apptest.Eventually(t, "two downloads", func() bool { return len(b.Sim.Running("a")) > 0 && len(b.Sim.Running("b")) > 0 })
	b.order(t, second, rollout.Options{})
	b.awaitStatus(t, second, rollout.Scheduled)
	if started := apptest.Scalar[int](t, b.DB, "SELECT count(*) FROM rollout_minions WHERE download IS NOT NULL"); started != 2 {
		t.Fatalf("%d downloads have started, with a limit of 2", started)
	}
	b.Sim.Release("a")
	b.Sim.Release("b")
	b.downloadsAre(t, first, rollout.Downloaded, rollout.Downloaded, rollout.Downloaded)
	b.downloadsAre(t, second, rollout.Downloaded)
}

func TestAMinionThatCannotDownloadIsPatchedAllTheSame(t *testing.T) {
	t.Parallel()
	b := startFrozen(t, apptest.Options{Minions: []saltsim.Minion{
		with(apptest.Host("full"), func(m *saltsim.Minion) { m.DiskFull = true }),
		with(apptest.Host("older"), func(m *saltsim.Minion) { m.CannotDownload = true }),
		with(apptest.Host("own"), func(m *saltsim.Minion) { m.SiteFormula = true }),
		with(apptest.Host("strange"), func(m *saltsim.Minion) {
			m.Override = func(call saltsim.Call) (saltsim.Return, bool) {
				return saltsim.Return{Value: map[string]any{packageState: state("patch-download", true, map[string]any{})}}, call.SLS() == salt.DownloadState
			}
		}),
	}})
	id := b.schedule(t, "full", "older", "own", "strange")
	hosts := b.downloadsAre(t, id, rollout.DownloadFailed, "", "", rollout.DownloadFailed).Hosts
	if full := hosts[0]; full.Download.Why.Code != rollout.NoRoom || full.Download.RetryAt.IsZero() || len(full.Reasons) > 0 {
		t.Errorf("the full one is %+v", full)
	}
	b.thaw(t)
	wantStatuses(t, b.finished(t, id), rollout.Succeeded, slices.Repeat([]rollout.HostStatus{rollout.HostSucceeded}, 4)...)
}

func TestAFailedDownloadIsTriedAgain(t *testing.T) {
	t.Parallel()
	b := startFrozen(t, apptest.Options{Minions: apptest.Hosts("web")})
	id := b.plan(t, "web").ID
	b.Sim.Update("web", func(m *saltsim.Minion) { m.LockHolder = "unattended-upgr (pid 812)" })
	b.order(t, id, rollout.Options{})
	if why := b.downloadsAre(t, id, rollout.DownloadFailed).Hosts[0].Download.Explanation(); !strings.Contains(why, "unattended-upgr") {
		t.Errorf("it failed with %q", why)
	}
	b.Sim.Update("web", func(m *saltsim.Minion) { m.LockHolder = "" })
	b.downloadsAre(t, id, rollout.Downloaded)
}

func TestAnOlderACLIsNeverAskedForADownload(t *testing.T) {
	t.Parallel()
	b := startFrozen(t, apptest.Options{Minions: apptest.Hosts("web"), Simulator: func(options *saltsim.Options) {
		options.MasterConfig = strings.Replace(options.MasterConfig, salt.DownloadRight().Line(), "", 1)
	}})
	id := b.schedule(t, "web")
	if download := b.downloadsAre(t, id, rollout.DownloadFailed).Hosts[0].Download; download.Why.Code != rollout.DownloadDenied ||
		!strings.Contains(download.Why.Detail, salt.DownloadRight().Line()) || !download.RetryAt.IsZero() {
		t.Errorf("the download is %+v", download)
	}
	b.thaw(t)
	wantStatuses(t, b.finished(t, id), rollout.Succeeded, rollout.HostSucceeded)
	if denials := b.Sim.Stats().Denials; denials > 0 {
		t.Errorf("the master denied %d calls", denials)
	}
}

func TestDownloadsAreDeletedAfterACancel(t *testing.T) {
	t.Parallel()
	b := startFrozen(t, apptest.Options{Minions: apptest.Hosts("away", "busy", "done")})
	id := b.plan(t, "away", "busy", "done").ID
	b.Sim.Hold("busy")
	b.order(t, id, rollout.Options{})
	b.await(t, id, func(r rollout.Rollout) bool {
		return r.Hosts[0].Download.State == rollout.Downloaded && r.Hosts[2].Download.State == rollout.Downloaded
	})
	b.Sim.SetBehaviour("away", saltsim.Dead)
	apptest.Must(t, b.Rollouts.Cancel(t.Context(), b.operator, id))
	b.await(t, id, func(r rollout.Rollout) bool { return r.Hosts[2].Download.State == rollout.DownloadDeleted })
	b.Sim.Release("busy")

	ended := b.downloadsAre(t, id, rollout.DownloadLeft, rollout.DownloadDeleted, rollout.DownloadDeleted)
	wantStatuses(t, ended, rollout.Cancelled, rollout.HostSkipped, rollout.HostSkipped, rollout.HostSkipped)
	for _, host := range ended.Hosts {
		if len(host.Reasons) != 1 || !host.Dropped() || host.ID != "away" && b.stores(host.ID) > 0 {
			t.Errorf("%s has %d stores and says %q", host.ID, b.stores(host.ID), host.Message())
		}
	}
	if locks := apptest.Scalar[int](t, b.DB, "SELECT count(*) FROM minion_locks"); locks > 0 {
		t.Errorf("%d locks are left", locks)
	}
}

func TestAMinionThatFailedDeletesItsDownloadsAndKeepsItsResult(t *testing.T) {
	t.Parallel()
	b := startFrozen(t, apptest.Options{Minions: []saltsim.Minion{with(apptest.Host("web"), func(m *saltsim.Minion) { m.Behaviour = saltsim.FailingPostinst })}})
	id := b.schedule(t, "web")
	b.downloadsAre(t, id, rollout.Downloaded)
	b.thaw(t)
	ended := b.downloadsAre(t, id, rollout.DownloadDeleted)
	wantStatuses(t, ended, rollout.Failed, rollout.HostFailed)
	if host := ended.Hosts[0]; host.JID != b.Sim.Applies("web")[0].JID || !host.Has(rollout.Reported) || b.stores("web") > 0 {
		t.Errorf("it has %d stores, and is %+v", b.stores("web"), host)
	}
}

func TestTheRestOfAPlanIsInstalledWhenAVersionIsGone(t *testing.T) {
	t.Parallel()
	ids := []string{"all-gone", "no-successor", "older", "return-lost", "superseded"}
	minions := apptest.Hosts(ids...)
	minions[2].CannotDownload, minions[3].Behaviour = true, saltsim.ReturnLost
	env := apptest.Start(t, apptest.Options{Minions: minions})
	b := bench{env, env.User(t, "operator")}
	id := b.plan(t, ids...).ID
	for _, minion := range ids {
		b.Sim.Withdraw(minion, "openssl", "3.0.2")
	}
	b.Sim.Publish("superseded", "openssl", "3.0.3")
	b.Sim.Withdraw("all-gone", "linux-image", "6.1.2")

	b.order(t, id, rollout.Options{})
	ended := b.finished(t, id)
	wantStatuses(t, ended, rollout.Failed, rollout.HostSkipped, rollout.HostIncomplete, rollout.HostSkipped, rollout.HostIncomplete, rollout.HostIncomplete)
	for _, host := range ended.Hosts {
		got := fmt.Sprint(b.installed(host.ID, "openssl"), " ", b.installed(host.ID, "linux-image"), " ", host.Shortfall.Packages(salt.LeftGone), host.Has(rollout.VersionGone))
		if want := map[bool]string{true: "3.0.1 6.1.1 [] false", false: "3.0.1 6.1.2 [openssl] true"}[host.Outdated()]; got != want {
			t.Errorf("%s has %s, want %s", host.ID, got, want)
		}
	}
	if len(ended.Undone()) != len(ids) || len(ended.Fixing()) > 0 {
		t.Errorf("%d are left to retry, and %d count as fixed", len(ended.Undone()), len(ended.Fixing()))
	}
}

func TestACanaryThatLacksAVersionProvesNothingForThoseThatHaveIt(t *testing.T) {
	t.Parallel()
	b := startFrozen(t, apptest.Options{Minions: apptest.Hosts("a", "b", "c")})
	id := b.plan(t, "a", "b", "c").ID
	b.Sim.Withdraw("a", "openssl", "3.0.2")
	b.order(t, id, rollout.Options{Canary: new(1)})
	b.downloadsAre(t, id, rollout.Downloaded, rollout.Downloaded, rollout.Downloaded)
	b.thaw(t)
	if waves := slicex.Map(b.finished(t, id).Hosts, func(host rollout.Host) int { return *host.Wave }); !slices.Equal(waves, []int{0, 0, 1}) {
		t.Errorf("the waves were %v, want b to stand in", waves)
	}
}

func TestAPrecheckWarnsOfAVersionThatIsGone(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts("web")})
	b := bench{env, env.User(t, "operator")}
	b.freezeAll(t)
	id := b.schedule(t, "web")
	b.awaitStatus(t, id, rollout.Scheduled)
	b.Sim.Withdraw("web", "openssl", "3.0.2")
	b.Advance(freezeLength - 2*time.Hour)
	warned := b.await(t, id, func(r rollout.Rollout) bool { return r.Hosts[0].Has(rollout.VersionGone) })
	if last := warned.Events[len(warned.Events)-1].Text; warned.Hosts[0].Outdated() || !strings.Contains(last, "outdated") {
		t.Errorf("it says %q, and the timeline ends with %q", warned.Hosts[0].Message(), last)
	}
}
