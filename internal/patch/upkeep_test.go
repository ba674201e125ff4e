package patch_test

import (
	"testing"
	"time"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/clean"
	"github.com/saltern/saltern/internal/console/consoletest"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/internal/schedule"
)

// setUpsAfterALook has the console look for minions to set up again, and returns those that it has ever sent a set-up.
func (w world) setUpsAfterALook() []string {
	w.t.Helper()
	consoletest.Must(w.t, schedule.Wake(w.t.Context(), w.DB, "patch.restore_formula", fleet.DefaultMaster))
	consoletest.Eventually(w.t, "the task to run", func() bool {
		return consoletest.Scalar[bool](w.t, w.DB, `SELECT NOT EXISTS (SELECT FROM tasks WHERE kind = 'patch.restore_formula' AND (lease IS NOT NULL OR due_at <= now()))`)
	})
	w.settle()
	return w.sent("patch.setup")
}

func TestAMinionThatLostTheFormulaGetsItBackAndANewOneWaitsForAPerson(t *testing.T) {
	w := start(t, consoletest.Host("lost"), saltsim.Minion{ID: "new"})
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
