package recurring

import (
	"context"
	"fmt"

	"github.com/saltern/saltern/internal/postgres"
)

// StopAfterRestore stops the active recurrences, which would otherwise plan again
// for an opening that was dealt with after the backup. It counts them.
func StopAfterRestore(ctx context.Context, conn postgres.Conn) (int64, error) {
	stopped, err := conn.Exec(ctx, "UPDATE recurrences SET state = 'stopped', stop_reason = $1, revision = revision + 1 WHERE state = 'active'",
		"The database was restored from a backup. Check that its next opening was not already patched, then resume it.")
	if err != nil {
		return 0, fmt.Errorf("stop the recurring rollouts: %w", err)
	}
	return stopped.RowsAffected(), nil
}
