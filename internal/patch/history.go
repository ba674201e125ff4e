package patch

import (
	"context"
	"time"

	"github.com/saltern/saltern/internal/postgres"
)

// DeleteHistory deletes the updates that had ended before a time.
func DeleteHistory(ctx context.Context, conn postgres.Conn, before time.Time) error {
	_, err := conn.Exec(ctx, "WITH earlier AS (DELETE FROM earlier_updates WHERE until_at < $1) DELETE FROM pending_updates WHERE until_at < $1", before)
	return err
}
