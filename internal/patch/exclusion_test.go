package patch_test

import (
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/console/consoletest"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch"
)

func TestTheLoserOfARaceToRemoveAnExclusionIsRefusedAndAudited(t *testing.T) {
	w := start(t, cleanHost("web"))
	id, err := w.Patch.Exclude(t.Context(), w.admin, patch.Exclusion{Pattern: "curl", Reason: "Vendor build", Minion: fleet.Name{ID: "web"}})
	consoletest.Must(t, err)

	// The removal still finds the exclusion in force, and then waits for the winner's row lock.
	lost := make(chan error, 1)
	consoletest.Must(t, w.DB.Tx(t.Context(), func(winner pgx.Tx) error {
		var pid int
		if err := winner.QueryRow(t.Context(), "UPDATE exclusions SET until_at = $1 RETURNING pg_backend_pid()", w.Now()).Scan(&pid); err != nil {
			return err
		}
		go func() { lost <- w.Patch.RemoveExclusion(t.Context(), w.admin, id) }()
		consoletest.Eventually(t, "the removal to wait", func() bool {
			return consoletest.Scalar[bool](t, w.DB, "SELECT EXISTS (SELECT FROM pg_stat_activity WHERE $1 = ANY(pg_blocking_pids(pid)))", pid)
		})
		return nil
	}))
	refused(t, <-lost, "not_found")
	equal(t, "audit", w.outcomes("exclusion.remove"), []audit.Result{audit.Refused})
}
