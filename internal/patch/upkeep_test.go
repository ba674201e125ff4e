package patch_test

import (
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/clean"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/internal/schedule"
)

// look runs a task of upkeep, and waits for the jobs that it sends.
func (w world) look(task schedule.Kind) {
	w.t.Helper()
	apptest.Must(w.t, schedule.Wake(w.t.Context(), w.DB, task, salt.DefaultMaster))
	w.awaitTask(task)
}

func (w world) awaitTask(task schedule.Kind) {
	w.t.Helper()
	apptest.Eventually(w.t, "the task to run", func() bool {
		return apptest.Scalar[bool](w.t, w.DB, `SELECT NOT EXISTS (SELECT FROM tasks WHERE kind = '`+string(task)+`' AND (lease IS NOT NULL OR due_at <= now()))`)
	})
	w.settle()
}

// setUpsAfterALook has the console look for minions to set up again, and returns those that it has ever sent a set-up.
func (w world) setUpsAfterALook() []string {
	w.t.Helper()
	w.look("patch.restore_formula")
	return w.sent("patch.setup")
}

func TestAMinionThatLostTheFormulaGetsItBackAndANewOneWaitsForAPerson(t *testing.T) {
	w := start(t, apptest.Host("lost"), saltsim.Minion{ID: "new"})
	for range 2 {
		w.Sim.Update("lost", func(m *saltsim.Minion) { m.Synced = false })
		w.rescan("lost")
		w.await("lost", "to be scanned again", func(r patch.Report) bool { return r.Minion.Scan == fleet.ScanOK })
	}
	equal(t, "set up", w.setUpsAfterALook(), []string{"lost", "lost"})
	equal(t, "audit", w.outcomes("patch.setup"), []audit.Result{audit.Succeeded, audit.Succeeded})
}

func TestAnOldFormulaIsNamedAndSetUpAgainOnceAnHour(t *testing.T) {
	w := start(t, saltsim.Minion{ID: "old", Synced: true, OldFormula: true, Packages: []saltsim.Package{{Name: "bash", Installed: "5.2"}}})
	equal(t, "reasons", w.report("old").Minion.Verdict.Reasons(), []clean.Reason{clean.OldFormula})
	equal(t, "at first", w.setUpsAfterALook(), []string{"old"})
	equal(t, "while the master has the old one too", w.setUpsAfterALook(), []string{"old"})

	w.Advance(61 * time.Minute)
	w.Sim.Update("old", func(m *saltsim.Minion) { m.OldFormula = false })
	equal(t, "an hour later", w.setUpsAfterALook(), []string{"old", "old"})
	w.await("old", "to be clean", func(r patch.Report) bool { return r.Minion.Verdict.Clean() })
}

func TestADailyRefreshThatMeetsAHighstateIsNoFailureAndOneThatFailsIsTriedAgain(t *testing.T) {
	w := startWith(t, apptest.Options{DailyRefresh: true, Minions: apptest.Hosts("web")})
	refreshesAfter := func(wait time.Duration) int {
		w.Advance(wait)
		w.look("patch.refresh")
		return len(w.sent("patch.refresh"))
	}
	w.Sim.Override("web", "state.apply", saltsim.Return{Retcode: 1, Value: []string{
		`The function "state.highstate" is running as PID 812 and was started at 2026, Dec 25 10:39:05.187714 with jid 20261225103905187714`}})
	equal(t, "once the lists are a day old", refreshesAfter(25*time.Hour), 1)
	equal(t, "the error of a busy minion", w.report("web").RefreshError, "")
	equal(t, "a minute later", refreshesAfter(time.Minute), 1)

	w.Sim.Override("web", "state.apply", saltsim.Return{Retcode: 1, Value: []string{"No mirror answered"}})
	equal(t, "six minutes later", refreshesAfter(5*time.Minute), 2)
	equal(t, "the error of a failure", w.report("web").RefreshError, "No mirror answered")
	w.Sim.ClearOverride("web", "state.apply")
	equal(t, "half an hour after it", refreshesAfter(30*time.Minute), 2)
	equal(t, "an hour after it", refreshesAfter(31*time.Minute), 3)
	equal(t, "the error in the end", w.report("web").RefreshError, "")
}
