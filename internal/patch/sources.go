package patch

import (
	"context"
	"encoding/json"
	"strings"
	"unique"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/clean"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/index"
	"github.com/saltern/saltern/internal/postgres"
)

// securityCount adds to what the scan s counted the updates that only an advisory shows to be security ones.
const securityCount = `(SELECT coalesce(s.security_count + count(*), nullif(count(*), 0), -1) FROM pending_updates u
	WHERE u.minion_ref = s.minion_ref AND u.own_security IS NOT NULL AND u.until_at IS NULL AND ` + isPending + ")"

// ReadScans is the Scans of fleet.Sources. A column that it reads must be written with attempted_at, or be in a trigger that notes changes to scans.
func ReadScans(ctx context.Context, conn postgres.Conn, among *roaring.Bitmap, use func(ref uint32, scan fleet.LastScan)) error {
	var ref uint32
	var scan fleet.LastScan
	var failure fleet.Failure
	var source string
	columns := []struct {
		sql    string
		target any
	}{
		{"minion_ref", &ref}, {"outcome", &scan.Outcome}, {"failure_kind", &failure.Kind}, {"failure_text", &failure.Text},
		{"attempted_at", &scan.Attempted}, {"good_at", &scan.Good}, {"oldest_pending_at", &scan.Oldest},
		{"lists_updated_at", &scan.Lists}, {"last_upgrade_at", &scan.Upgraded},
		{"pending_count", &scan.PendingCount}, {securityCount, &scan.Security}, {"withheld_count", &scan.WithheldCount},
		{"cardinality(kept_back)", &scan.KeptBackCount}, {"cardinality(held)", &scan.HeldCount},
		{"coalesce(cardinality(stale_services), -1)", &scan.StaleServices}, {"boot_full", &scan.BootFull},
		{"needs_setup", &scan.NeedsSetup}, {"patching_needed", &scan.PatchingNeeded}, {"reboot_required", &scan.RebootRequired},
		{"half_configured <> '{}' OR interrupted", &scan.HalfConfigured}, {"outdated", &scan.BeingPatched},
		{"CASE WHEN good_at IS NOT NULL THEN contract END", &scan.Can}, {"refresh_error <> ''", &scan.RefreshFailed},
		{"(SELECT source::text FROM scan_sources WHERE minion_ref = s.minion_ref)", &source},
	}
	var selected []string
	var targets []any
	for _, column := range columns {
		selected, targets = append(selected, column.sql), append(targets, column.target)
	}
	sources := map[string]unique.Handle[clean.Source]{}
	_, err := pgx.ForEachRow(index.Query(ctx, conn, "SELECT "+strings.Join(selected, ", ")+" FROM scans s WHERE true", "minion_ref", among), targets, func() error {
		if _, seen := sources[source]; !seen {
			var decoded clean.Source
			if err := json.Unmarshal([]byte(source), &decoded); err != nil {
				return err
			}
			sources[source] = unique.Make(decoded)
		}
		if scan.Outcome, scan.Source, scan.Failure = unique.Make(scan.Outcome).Value(), sources[source], nil; failure != (fleet.Failure{}) {
			scan.Failure = new(failure)
		}
		use(ref, scan)
		return nil
	})
	return err
}

// Awaiting is that of fleet.Sources. It also matches a package of another architecture, which is stored as name:arch.
func Awaiting(ctx context.Context, conn postgres.Conn, among *roaring.Bitmap, like string, bare bool) (*roaring.Bitmap, error) {
	matches := "(package ILIKE $1 OR package ILIKE $1 || ':%')"
	if bare {
		matches = "upgrade_id = ANY(ARRAY(SELECT id FROM upgrades WHERE name ILIKE $1))"
	}
	return index.Collect(index.Query(ctx, conn, "SELECT DISTINCT minion_ref FROM pending_updates WHERE until_at IS NULL AND "+matches, "minion_ref", among, like))
}
