package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// presenceLock is the first half of an advisory lock's key: "Here" in ASCII. The second is a process's mark.
const presenceLock int32 = 0x48657265

// announce shows for as long as conn is in use that a console is running. A pooler
// keeps a server's connection open after its client has gone, but lets go of the lock.
func announce(ctx context.Context, conn *pgx.Conn, mark int32) error {
	_, err := conn.Exec(ctx, "SELECT pg_advisory_lock_shared($1, $2)", presenceLock, mark)
	return err
}

// RunningMarks returns the Signals.Mark of each console that is running on the database.
func RunningMarks(ctx context.Context, conn Conn) ([]int32, error) {
	rows, _ := conn.Query(ctx, `SELECT objid::int FROM pg_locks WHERE locktype = 'advisory' AND classid::int = $1 AND objsubid = 2
		AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`, presenceLock)
	marks, err := pgx.CollectRows(rows, pgx.RowTo[int32])
	if err != nil {
		return nil, fmt.Errorf("list the running consoles: %w", err)
	}
	return marks, nil
}
