package alarm_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/notify"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
)

// scan has minions scanned and judged, with fresh package lists.
func (s site) scan(ids ...string) {
	s.t.Helper()
	asked := s.Now()
	for _, id := range ids {
		s.Sim.Update(id, func(m *saltsim.Minion) { m.ListsUpdated = asked })
	}
	s.must(s.Patch.RequestScan(s.t.Context(), s.admin, apptest.Names(ids...)))
	apptest.Eventually(s.t, "the scans", func() bool {
		return apptest.Scalar[int](s.t, s.DB, `SELECT count(*) FROM scans JOIN minions ON ref = minion_ref
			WHERE id = ANY($1) AND attempted_at >= $2 AND NOT EXISTS (SELECT FROM scan_jobs)`, ids, asked) == len(ids)
	})
	s.must(s.Compliance.JudgeQueued(s.t.Context()))
}

func (s site) breakScans(ids ...string) {
	for _, id := range ids {
		s.Sim.Override(id, "patchreport.status", saltsim.Return{Value: "boom <secret>"})
	}
}

func TestAnOverdueHostIsToldOnceUntilItHasCaughtUp(t *testing.T) {
	s := start(t, notify.Overdue)
	s.check()
	s.wantHeard("all")

	// So that no scan in the background finds them overdue before their turn.
	s.breakScans("web-1", "web-2")
	s.scan("web-1", "web-2", "db-1")
	s.Advance(15 * 24 * time.Hour)
	s.scan("db-1")
	s.check()
	const db, web = `1 host is now overdue | The update of "openssl" is late: "db-1"`, `1 host is now overdue | The update of "openssl" is late: "web-1"`
	s.wantHeard("all", db)
	s.wantHeard("web")
	s.Sim.ClearOverride("web-1", "patchreport.status")
	s.scan("web-1")
	s.check()
	s.wantHeard("all", db, web)
	s.wantHeard("web", web)

	s.breakScans("web-1")
	s.scan("web-1")
	s.check()
	s.Sim.ClearOverride("web-1", "patchreport.status")
	s.scan("web-1")
	s.check()
	s.wantHeard("web", web)

	s.Sim.Update("web-1", func(m *saltsim.Minion) { m.Packages[0].Installed = m.Packages[0].Candidate })
	s.scan("web-1")
	s.check()
	s.Sim.Update("web-1", func(m *saltsim.Minion) { m.Packages[0].Candidate = "3.0.3" })
	s.scan("web-1")
	s.Advance(15 * 24 * time.Hour)
	s.scan("web-1")
	s.check()
	s.wantHeard("web", web, web)
}

func TestHostsThatWereOverdueAllAlongMakeOneMessage(t *testing.T) {
	s := start(t, notify.Overdue)
	s.Advance(15 * 24 * time.Hour)
	s.scan("web-1", "web-2", "db-1")
	s.check()
	s.heard("web")
	s.exec("DELETE FROM notify_deliveries; DELETE FROM minion_alarms")
	s.check()
	s.wantHeard("all", `3 hosts are now overdue | The update of "openssl" is late: "db-1", "web-1", "web-2"`)
	s.wantHeard("web", `Some of your hosts are now overdue | The update of "openssl" is late: "web-1", "web-2"`)
}

func TestScansAreToldOnlyOnceTheyKeepFailing(t *testing.T) {
	s := start(t, notify.ScansFailing)
	s.breakScans("web-1", "web-2")
	s.scan("web-1", "web-2")
	s.check()
	s.Advance(time.Hour)
	s.Sim.ClearOverride("web-2", "patchreport.status")
	s.scan("web-1", "web-2", "db-1")
	s.breakScans("web-2")
	s.scan("web-2")
	s.check()
	s.wantHeard("all")

	s.Advance(61 * time.Minute)
	s.check()
	const failing = `Scans keep failing on 1 host | The scan ends in an error: "web-1"`
	s.wantHeard("all", failing)
	s.scan("web-1")
	s.check()
	s.wantHeard("web", failing)
}

func TestScansThatNeverComeAreTold(t *testing.T) {
	s := start(t, notify.ScansFailing)
	s.Stop()
	s.Advance(24 * time.Hour)
	s.check()
	s.wantHeard("all") // The console may only have been down.
	s.exec("UPDATE minions SET online = false WHERE id = 'db-1'")
	s.Advance(2*time.Hour + time.Minute)
	s.check()
	s.wantHeard("all", "Scans keep failing on 3 hosts | No scan has come in: \"web-1\", \"web-2\"\nNo answer: \"db-1\"")
}

func TestAnOutageIsToldOnceAndSoIsItsEnd(t *testing.T) {
	s := start(t, notify.MasterUnreachable, notify.MasterBack, notify.ScansFailing)
	s.Stop()
	poll := func(after time.Duration, down bool) {
		t.Helper()
		s.Advance(after)
		if s.Sim.ClearFaults(); down {
			s.Sim.Inject(saltsim.Fault{Status: http.StatusServiceUnavailable, Times: -1})
		}
		apptest.Eventually(t, "the poll to notice", func() bool {
			return (s.Pollers.PollNow(t.Context(), fleet.PollKeys, salt.DefaultMaster) != nil) == down
		})
		s.check()
	}
	poll(0, true)
	poll(time.Minute, false)
	poll(10*time.Minute, true)
	s.Advance(time.Hour)
	s.check()
	s.wantHeard("all")

	poll(0, true)
	const down, back = "The Salt master is unreachable | It has not answered since *", "The Salt master answers again | It had not answered since *"
	s.wantHeard("all", down)
	poll(3*time.Hour, true)
	poll(3*time.Hour, true)
	s.wantHeard("all", down)
	poll(time.Minute, false)
	s.wantHeard("all", down, back)
	s.Run(t)
	s.wantHeard("web", down+`In your groups, this concerns: "web-1", "web-2"`, back)
}

// order confirms a rollout for a daily window that opens in two to three hours, and stays open for one.
func (s site) order(ids ...string) (id int64, opens time.Time) {
	s.t.Helper()
	opens = s.Now().UTC().Truncate(time.Hour).Add(3 * time.Hour)
	window, err := s.Windows.Create(s.t.Context(), s.admin, maintenance.Draft{Name: "Daily", Zone: "UTC", Opens: opens.Format("15:04"), Closes: opens.Add(time.Hour).Format("15:04"),
		Weekdays: []string{"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"}})
	s.must(err)
	return s.confirm(rollout.Options{WindowID: window}, ids...), opens
}

func (s site) confirm(options rollout.Options, ids ...string) int64 {
	s.t.Helper()
	id, err := s.Rollouts.Create(s.t.Context(), s.admin, apptest.Names(ids...), rollout.Scope{})
	s.must(err)
	s.await(id, rollout.Planned)
	s.must(s.Rollouts.Confirm(s.t.Context(), s.admin, id, rollout.Confirmation{ChangeReference: "CHG-1", Confirmed: true, AllowMany: true, Options: &options}))
	s.check()
	return id
}

func (s site) await(id int64, status rollout.Status) {
	s.t.Helper()
	apptest.Eventually(s.t, "the rollout to be "+string(status), func() bool {
		return apptest.Scalar[rollout.Status](s.t, s.DB, "SELECT status FROM rollouts WHERE id = $1", id) == status
	})
}

// awaitRest waits until a scheduled rollout has no job out, which a jump of the clock would time out.
func (s site) awaitRest(id int64) {
	s.t.Helper()
	apptest.Eventually(s.t, "the precheck to end", func() bool {
		return apptest.Scalar[bool](s.t, s.DB, `SELECT prechecked_for IS NOT NULL AND NOT EXISTS (SELECT FROM rollout_minions WHERE stage <> '') FROM rollouts WHERE id = $1`, id)
	})
}

func (s site) goTo(at time.Time) { s.Advance(at.Sub(s.Now())) }

func (s site) requireApproval() {
	s.t.Helper()
	s.must(s.Rollouts.SetPolicy(s.t.Context(), s.admin, rollout.Policy{Approval: rollout.ApproveAlways}))
}

func closedAt(opens time.Time) string {
	return fmt.Sprintf("Rollout 1 (CHG-1) did not run as planned | Its window closed at %s.", opens.Add(time.Hour).Format("15:04 MST on 2 January"))
}

func TestEachWindowThatPassesWithoutApprovalIsToldOnce(t *testing.T) {
	s := start(t, notify.Missed)
	s.requireApproval()
	_, opens := s.order("web-1", "db-1")
	s.goTo(opens.Add(30 * time.Minute))
	s.check()
	s.wantHeard("all")

	s.goTo(opens.Add(61 * time.Minute))
	s.check()
	s.Advance(time.Minute)
	s.check()
	first := closedAt(opens) + " 2 minions did not start. It still awaits approval."
	s.wantHeard("all", first)
	s.wantHeard("web", closedAt(opens)+" It still awaits approval.\n\nIn your groups, this concerns: \"web-1\"")

	s.Advance(time.Hour)
	s.check()
	s.Advance(23 * time.Hour)
	s.check()
	s.wantHeard("all", first, closedAt(opens.Add(24*time.Hour))+"*")
}

func TestAWindowThatPassedWhileTheConsoleWasDownIsTold(t *testing.T) {
	s := start(t, notify.Missed)
	id, opens := s.order("db-1")
	s.awaitRest(id)
	s.Stop()
	s.goTo(opens.Add(3*24*time.Hour + 5*time.Hour))
	s.Replica(t)
	apptest.Eventually(t, "the check at the start", func() bool { return len(s.heard("all")) > 0 })
	s.check()
	s.wantHeard("all", closedAt(opens)+" 1 minion did not start. It goes on at the next opening.")
	s.wantHeard("web")
}

func TestARolloutThatRanIsNotMissed(t *testing.T) {
	s := start(t, notify.Missed, notify.Finished)
	id, opens := s.order("web-1", "db-1")
	s.awaitRest(id)
	s.goTo(opens)
	s.await(id, rollout.Succeeded)
	s.goTo(opens.Add(2 * time.Hour))
	s.check()
	s.wantHeard("all", "Rollout 1 (CHG-1) ended as succeeded | Minions: 2 succeeded.")
	s.wantHeard("web", `Rollout 1 (CHG-1) ended as succeeded | In your groups, this concerns: "web-1"`)
}

func TestARolloutWhoseMasterIsDownInItsWindowIsMissed(t *testing.T) {
	s := start(t, notify.Missed)
	id, opens := s.order("web-1")
	s.awaitRest(id)
	s.Sim.StopAPI()
	s.goTo(opens)
	apptest.Eventually(t, "the rollout to wait for the master", func() bool {
		return apptest.Scalar[bool](t, s.DB, "SELECT silent_since IS NOT NULL AND status = 'applying' FROM rollout_minions")
	})
	s.Advance(3 * time.Minute)
	s.await(id, rollout.Paused)
	s.goTo(opens.Add(61 * time.Minute))
	s.check()
	s.wantHeard("web", closedAt(opens)+" 1 minion did not start. It is paused. *")
}

func TestARolloutThatSkippedEveryMinionIsMissed(t *testing.T) {
	s := start(t, notify.Missed)
	id, opens := s.order("web-1")
	s.awaitRest(id)
	s.Sim.ReplaceKey("web-1")
	s.goTo(opens)
	s.await(id, rollout.Failed)
	s.check()
	s.wantHeard("web", "Rollout 1 (CHG-1) did not run as planned | It ended at * with every minion skipped. 1 minion did not start. Its page says why.")
}

func TestAStartTimeThatPassesIsToldOnce(t *testing.T) {
	s := start(t, notify.Missed)
	s.requireApproval()
	due := s.Now().UTC().Truncate(time.Hour).Add(3 * time.Hour)
	s.confirm(rollout.Options{StartAt: &due}, "web-1")
	s.goTo(due)
	s.check()
	s.wantHeard("all")
	for _, later := range []time.Duration{16 * time.Minute, time.Minute, 24 * time.Hour} {
		s.Advance(later)
		s.check()
		s.wantHeard("all", "Rollout 1 (CHG-1) did not run as planned | It was due at "+due.Format("15:04 MST on 2 January")+". 1 minion did not start. It still awaits approval.")
	}
}
