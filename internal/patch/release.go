package patch

import (
	"cmp"
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/advisory"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/version"
)

// releaseOf goes by the grains for a site's own function.
func releaseOf(stated salt.Release, os, osRelease string) (release, branch string) {
	own, branch := advisory.ReleaseOf(cmp.Or(stated.ID, os), cmp.Or(stated.Version, osRelease))
	// A derivative of Debian or Ubuntu installs their packages. One of Red Hat builds its own.
	if base, _ := advisory.ReleaseOf(stated.BaseID, stated.BaseVersion); own == "" && base.Feed().Scheme() == version.Deb {
		return string(base), ""
	}
	return string(own), branch
}

// Releases returns those that the accepted minions run and that a feed may cover.
func Releases(ctx context.Context, conn postgres.Conn) ([]advisory.Release, error) {
	// This is asked every few seconds, so it steps from one release to the next, where DISTINCT would read every minion.
	rows, _ := conn.Query(ctx, `WITH RECURSIVE found (release) AS (SELECT '' UNION ALL SELECT (
			SELECT s.release FROM scans s JOIN minions m ON m.ref = s.minion_ref
			WHERE s.release > found.release AND m.bucket = 'accepted' AND m.removed_at IS NULL ORDER BY 1 LIMIT 1) FROM found WHERE release IS NOT NULL)
		SELECT release FROM found WHERE release <> '' ORDER BY 1`)
	releases, err := pgx.CollectRows(rows, pgx.RowTo[advisory.Release])
	if err != nil {
		return nil, fmt.Errorf("list the fleet's releases: %w", err)
	}
	return releases, nil
}
