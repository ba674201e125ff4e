package fleet

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/postgres"
)

// LockMinions locks those of some minions that are free for a rollout, and returns their refs.
// Scans, refreshes and raw commands keep out of a locked minion's way.
func LockMinions(ctx context.Context, conn postgres.Conn, rolloutID int64, purpose string, refs []int64) ([]int64, error) {
	rows, _ := conn.Query(ctx, `INSERT INTO minion_locks (minion_ref, rollout_id, purpose)
		SELECT ref, $1, $2 FROM unnest($3::bigint[]) ref ORDER BY ref ON CONFLICT DO NOTHING RETURNING minion_ref`, rolloutID, purpose, refs)
	return pgx.CollectRows(rows, pgx.RowTo[int64])
}

// UnlockMinions releases the locks that a rollout has on some minions.
func UnlockMinions(ctx context.Context, conn postgres.Conn, rolloutID int64, refs []int64) error {
	_, err := conn.Exec(ctx, "DELETE FROM minion_locks WHERE rollout_id = $1 AND minion_ref = ANY($2)", rolloutID, refs)
	return err
}
