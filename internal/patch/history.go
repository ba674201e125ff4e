package patch

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/advisory"
	"github.com/saltern/saltern/internal/postgres"
)

// DeleteHistory deletes the updates that had ended before a time.
func DeleteHistory(ctx context.Context, conn postgres.Conn, before time.Time) error {
	_, err := conn.Exec(ctx, "WITH earlier AS (DELETE FROM earlier_updates WHERE until_at < $1) DELETE FROM pending_updates WHERE until_at < $1", before)
	return err
}

// keepUnused makes DeleteUnused wait for a transaction that is about to refer to versions or upgrades.
func keepUnused(ctx context.Context, tx pgx.Tx) error {
	_, err := tx.Exec(ctx, "SELECT pg_advisory_xact_lock_shared(hashtext('saltern.patch.unused'))")
	return err
}

// versionDeletions counts the times that versions were deleted, so that no process goes by the ids that it remembers.
func versionDeletions() postgres.Setting[int] {
	return postgres.Setting[int]{Name: "patch.version_deletions"}
}

// DeleteUnused deletes the upgrades that no update names, and the versions that no minion has, except some that are kept.
// It holds up scans from the time that it has found them until tx ends.
func DeleteUnused(ctx context.Context, tx pgx.Tx, keptVersions []int32) error {
	var versions, upgrades []int32
	if err := tx.QueryRow(ctx, `SELECT
		ARRAY(SELECT id FROM package_versions EXCEPT SELECT unnest(versions || departed) FROM inventories EXCEPT SELECT unnest($1::integer[])),
		ARRAY(SELECT id FROM upgrades g WHERE `+unnamed+`)`, keptVersions).Scan(&versions, &upgrades); err != nil || len(versions)+len(upgrades) == 0 {
		return err
	}
	if _, err := tx.Exec(ctx, "SELECT pg_advisory_xact_lock(hashtext('saltern.patch.unused'))"); err != nil {
		return err
	}
	// A scan may have come to use some of them meanwhile.
	if err := tx.QueryRow(ctx, `SELECT
		ARRAY(SELECT id FROM unnest($1::integer[]) id WHERE NOT EXISTS (SELECT FROM inventories WHERE versions @> ARRAY[id]) EXCEPT SELECT unnest(departed) FROM inventories),
		ARRAY(SELECT id FROM unnest($2::integer[]) g(id) WHERE `+unnamed+`)`, versions, upgrades).Scan(&versions, &upgrades); err != nil {
		return err
	}
	if err := advisory.DeleteRatings(ctx, tx, upgrades); err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, "WITH unused AS (DELETE FROM upgrades WHERE id = ANY($2)) DELETE FROM package_versions WHERE id = ANY($1)", versions, upgrades); err != nil {
		return fmt.Errorf("delete unused versions and upgrades: %w", err)
	}
	deletions, err := versionDeletions().Get(ctx, tx)
	if err != nil || len(versions) == 0 {
		return err
	}
	return versionDeletions().Set(ctx, tx, deletions+1)
}

// unnamed is a condition on the upgrade g.
const unnamed = "NOT EXISTS (SELECT FROM pending_updates WHERE upgrade_id = g.id) AND NOT EXISTS (SELECT FROM earlier_updates WHERE upgrade_id = g.id)"
