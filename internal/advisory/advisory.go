// Package advisory holds what is known about updates: advisories, CVEs and severities.
//
// A minion's deadlines and evidence go by its own rating of an update. That an upgrade
// fixes an advisory is shared between minions, as it can only widen a search.
package advisory

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/postgres"
)

// Rating is what a minion's repositories say about an update. Debian's and Ubuntu's say nothing.
type Rating struct {
	Severity         string
	Advisories, CVEs []string
}

// Rated is a rating of an upgrade, which is given by its id.
type Rated struct {
	Upgrade int32
	Rating
}

// digest is empty for a rating that says nothing.
func (r Rated) digest() string {
	if r.Severity == "" && len(r.Advisories)+len(r.CVEs) == 0 {
		return ""
	}
	return postgres.Digest(slices.Concat([]string{strconv.Itoa(int(r.Upgrade)), r.Severity, strconv.Itoa(len(r.Advisories))}, r.Advisories, r.CVEs)...)
}

// Store returns the id of each rating, or 0 for one that says nothing. It learns the advisories of those that are new.
func Store(ctx context.Context, tx pgx.Tx, ratings []Rated) ([]int32, error) {
	ids, err := postgres.InternByDigest(ctx, tx, "SELECT id FROM ratings WHERE digest = wanted", ratings, Rated.digest, func(digests []string, missing []Rated) error {
		var batch pgx.Batch
		for i, r := range missing {
			batch.Queue("INSERT INTO ratings (digest, upgrade_id, severity, advisories, cves) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING",
				digests[i], r.Upgrade, r.Severity, postgres.Texts(r.Advisories), postgres.Texts(r.CVEs))
		}
		queueLinks(&batch, named, digests)
		return tx.SendBatch(ctx, &batch).Close()
	})
	if err != nil {
		return nil, fmt.Errorf("store what is known about updates: %w", err)
	}
	return ids, nil
}

// DeleteRatings deletes what is known about some upgrades.
func DeleteRatings(ctx context.Context, conn postgres.Conn, upgrades []int32) error {
	if _, err := conn.Exec(ctx, "WITH links AS (DELETE FROM advisory_upgrades WHERE upgrade_id = ANY($1)) DELETE FROM ratings WHERE upgrade_id = ANY($1)", upgrades); err != nil {
		return fmt.Errorf("delete what is known about old updates: %w", err)
	}
	return nil
}

// named lists the advisories in the ratings whose digests are $1.
const named = `WITH named AS (SELECT upgrade_id, name, is_cve FROM ratings,
	LATERAL (SELECT unnest(advisories), false UNION ALL SELECT unnest(cves), true) listed (name, is_cve) WHERE digest = ANY($1))`

// Fixing is SQL for the ids of the upgrades that fix any of the advisories or CVEs in a text array, in any case.
func Fixing(array string) string {
	return `SELECT upgrade_id FROM advisory_upgrades JOIN advisories a ON a.id = advisory_id
		WHERE upper(a.name) = ANY(ARRAY(SELECT upper(unnest(` + array + `::text[]) COLLATE "C")))`
}

// FixedBy is SQL for two arrays: the advisories and the CVEs that the upgrade with an id fixes.
func FixedBy(upgrade string) string {
	const names = "ARRAY(SELECT a.name FROM advisory_upgrades JOIN advisories a ON a.id = advisory_id WHERE upgrade_id = %s AND is_cve = %t)"
	return fmt.Sprintf(names+", "+names, upgrade, false, upgrade, true)
}

// IsKnown reports whether a name is that of an advisory or a CVE.
func IsKnown(ctx context.Context, conn postgres.Conn, name string) (known bool, err error) {
	if err := conn.QueryRow(ctx, "SELECT EXISTS ("+Fixing("$1")+")", []string{name}).Scan(&known); err != nil {
		return false, fmt.Errorf("look for an advisory: %w", err)
	}
	return known, nil
}
