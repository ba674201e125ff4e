package advisory

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/postgres"
)

// Record is one publication of a vendor's. All its text is the feed's.
type Record struct {
	Feed Feed
	Name string
	// About are the ids of its vulnerabilities: its CVEs, or its own name if it has none.
	About []string
	// Known is when it was first imported.
	Published, Modified, Known time.Time
	Severity                   string
	// Score is its CVSS base score, if it has one.
	Score            *float32
	Summary, Details string
	// Links are http or https addresses, the vendor's own first.
	Links []string
}

// RecordsAbout returns the records that are about any of some vulnerabilities, or have such a name.
// Those about the fewest come first, as their text is the most to the point.
func RecordsAbout(ctx context.Context, conn postgres.Conn, ids []string) ([]Record, error) {
	rows, _ := conn.Query(ctx, `SELECT feed, name, about, published_at, modified_at, known_at, severity, score, summary, body
		FROM advisory_records WHERE about && $1::text[] COLLATE "C" OR name = ANY($1) ORDER BY cardinality(about), published_at, name`, ids)
	records, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (r Record, err error) {
		var body []byte
		if err = row.Scan(&r.Feed, &r.Name, &r.About, &r.Published, &r.Modified, &r.Known, &r.Severity, &r.Score, &r.Summary, &body); err == nil {
			r.Details, r.Links, err = unpackBody(body)
		}
		return r, err
	})
	if err != nil {
		return nil, fmt.Errorf("read the vendors' records: %w", err)
	}
	return records, nil
}
