package index

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/background"
	"github.com/saltern/saltern/internal/postgres"
)

const (
	pruneInterval = time.Minute
	// keepChanges is how far an index may fall behind before it has to load everything again.
	keepChanges = 3 * time.Minute
)

// Change is a row of the changes table, which triggers fill.
type Change struct {
	Kind string
	Ref  int64
	// Gone and Came are the ids that a list lost and gained.
	Gone, Came []int32
}

// Changed returns the refs of the changes of some kinds, or of all if none is named.
func Changed(changes []Change, kinds ...string) *roaring.Bitmap {
	var refs []int64
	for _, change := range changes {
		if len(kinds) == 0 || slices.Contains(kinds, change.Kind) {
			refs = append(refs, change.Ref)
		}
	}
	return SetOf(refs...)
}

// Note logs a change that no trigger sees.
func Note(ctx context.Context, conn postgres.Conn, kind string) error {
	if _, err := conn.Exec(ctx, "INSERT INTO changes (kind, ref) VALUES ($1, 0)", kind); err != nil {
		return fmt.Errorf("note a change of %s: %w", kind, err)
	}
	return nil
}

// KeepChangesShort prunes the changes table until ctx ends.
func KeepChangesShort(ctx context.Context, db *postgres.DB, logger *slog.Logger) {
	background.Repeat(ctx, pruneInterval, nil, func(ctx context.Context) error { return PruneChanges(ctx, db, keepChanges) },
		func(err error) { logger.Warn("old changes are piling up", "error", err) })
}

// PruneChanges deletes the changes that are older than keep, and records how far it went.
func PruneChanges(ctx context.Context, db *postgres.DB, keep time.Duration) error {
	err := db.Tx(ctx, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, "SELECT pg_advisory_xact_lock(hashtext('saltern.changes'))"); err != nil {
			return err
		}
		// Staying below every running transaction means that one load is enough to get past the mark.
		// Ids from the future came with a dump of another server, and mean nothing here.
		_, err := tx.Exec(ctx, `
			WITH here AS (SELECT pg_snapshot_xmin(pg_current_snapshot()) AS oldest, pg_snapshot_xmax(pg_current_snapshot()) AS next),
			pruned AS (DELETE FROM changes c USING here WHERE c.xid < oldest AND c.at <= now() - $1::interval OR c.xid > next RETURNING c.xid)
			INSERT INTO changes_pruned AS mark (xid) SELECT xid FROM pruned, here WHERE xid < oldest ORDER BY xid DESC LIMIT 1
			ON CONFLICT (only_row) DO UPDATE SET xid = excluded.xid WHERE mark.xid < excluded.xid OR mark.xid >= (SELECT oldest FROM here)`, keep)
		return err
	})
	if err != nil {
		return fmt.Errorf("prune the changes: %w", err)
	}
	return nil
}
