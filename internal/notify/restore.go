package notify

import (
	"context"
	"fmt"

	"github.com/saltern/saltern/internal/postgres"
)

// AbandonAfterRestore gives up on the deliveries that waited in a backup, which
// have been sent since or are old news. It counts them.
func AbandonAfterRestore(ctx context.Context, conn postgres.Conn) (int64, error) {
	abandoned, err := conn.Exec(ctx, "WITH unshared AS (DELETE FROM notify_unshared) UPDATE notify_deliveries SET due_at = NULL, held = false, error = $1 WHERE due_at IS NOT NULL",
		"Given up when the database was restored. It may have been sent before that.")
	if err != nil {
		return 0, fmt.Errorf("give up on the waiting notifications: %w", err)
	}
	return abandoned.RowsAffected(), nil
}
