package advisory

import (
	"context"
	"fmt"
	"time"

	"github.com/saltern/saltern/internal/postgres"
)

// Topic is signalled when a feed's data, progress or use changes.
const Topic postgres.Topic = "feeds"

// OldAfter is how long a feed can be gone by after it was last confirmed to be current.
const OldAfter = 3 * 24 * time.Hour

// Use says what is done with the feeds.
type Use string

// The uses. On Trial the feeds are fetched, but count for nothing, so that an admin can first see what they would change.
const (
	Off   Use = "off"
	Trial Use = "trial"
	On    Use = "on"
)

func storedUse() postgres.Setting[Use] {
	return postgres.Setting[Use]{Name: "advisory.use", Default: Off}
}

// storedRevision rises in every transaction that changes affected_packages or exploited_cves.
func storedRevision() postgres.Setting[int64] {
	return postgres.Setting[int64]{Name: "advisory.revision"}
}

// Coverage says what the stored advisories can be gone by for.
type Coverage struct {
	Use      Use
	Revision int64
	// Releases has those that have been imported.
	Releases map[Release]Covered
	// ExploitedAt is when the list of exploited CVEs was last confirmed to be current. It is nil if there is none.
	ExploitedAt *time.Time
}

// Covered is what a feed has for one release.
type Covered struct {
	CheckedAt time.Time
	// Newest is the latest publication for the release, and nil if there is none. FeedNewest is that for any release.
	Newest, FeedNewest *time.Time
}

// kevFeed is the name in feeds of the list of exploited CVEs.
const kevFeed = "KEV"

// ReadCoverage takes one statement, as every judgement of a minion begins with it.
func ReadCoverage(ctx context.Context, conn postgres.Conn) (c Coverage, err error) {
	err = conn.QueryRow(ctx, `SELECT coalesce((SELECT value #>> '{}' FROM settings WHERE name = $1), 'off'),
		coalesce((SELECT value::bigint FROM settings WHERE name = $2), 0), (SELECT checked_at FROM feeds WHERE name = $3),
		(SELECT jsonb_object_agg(r.release, jsonb_build_object('CheckedAt', f.checked_at, 'Newest', r.newest_at, 'FeedNewest', r.feed_newest_at))
		 FROM feed_releases r JOIN feeds f ON f.name = r.feed)`, storedUse().Name, storedRevision().Name, kevFeed).
		Scan(&c.Use, &c.Revision, &c.ExploitedAt, &c.Releases)
	if err != nil {
		return c, fmt.Errorf("read what the feeds cover: %w", err)
	}
	return c, nil
}
