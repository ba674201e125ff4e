package recurring

import (
	"context"
	"fmt"

	"github.com/saltern/saltern/internal/postgres"
)

// StopAfterRestore stops the active recurrences, which would otherwise plan again
// for an opening that was dealt with after the backup, and counts them. It ends the standing approvals, which may since have been revoked.
func StopAfterRestore(ctx context.Context, conn postgres.Conn) (int64, error) {
	if _, err := conn.Exec(ctx, "UPDATE standing_approvals SET ended_at = now(), end_reason = 'The database was restored from a backup.' WHERE ended_at IS NULL"); err != nil {
		return 0, fmt.Errorf("end the standing approvals: %w", err)
	}
	stopped, err := conn.Exec(ctx, "UPDATE recurrences SET state = 'stopped', stop_reason = $1, revision = revision + 1 WHERE state = 'active'",
		"The database was restored from a backup. Check that its next opening was not already patched, then resume it.")
	if err != nil {
		return 0, fmt.Errorf("stop the recurring rollouts: %w", err)
	}
	return stopped.RowsAffected(), nil
}
