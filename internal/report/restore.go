package report

import (
	"context"
	"fmt"

	"github.com/saltern/saltern/internal/postgres"
)

// StopAfterRestore stops the active schedules, which would otherwise mail again what was sent after the backup.
func StopAfterRestore(ctx context.Context, conn postgres.Conn) error {
	if _, err := conn.Exec(ctx, "UPDATE report_schedules SET stop_reason = $1, revision = revision + 1 WHERE stop_reason = ''",
		"The database was restored from a backup."); err != nil {
		return fmt.Errorf("stop the scheduled reports: %w", err)
	}
	return nil
}
