package advisory

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// IsOn is an SQL condition that holds while the feeds count.
const IsOn = `EXISTS (SELECT FROM settings WHERE name = 'advisory.use' AND value = '"on"')`

// Link records what a feed says that some upgrades fix, so that searches of packages and findings know it too.
func Link(ctx context.Context, tx pgx.Tx, fixes []Rated) error {
	if len(fixes) == 0 {
		return nil
	}
	const given = `WITH named AS (SELECT "Upgrade" AS upgrade_id, name COLLATE "C", is_cve FROM jsonb_to_recordset($1) AS given ("Upgrade" integer, "Advisories" text[], "CVEs" text[]),
		LATERAL (SELECT unnest("Advisories"), false UNION ALL SELECT unnest("CVEs"), true) listed (name, is_cve))`
	var batch pgx.Batch
	queueLinks(&batch, given, fixes)
	if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
		return fmt.Errorf("store what upgrades fix: %w", err)
	}
	return nil
}

// queueLinks stores the rows that a WITH clause calls named. Each table is written in order, so that two transactions cannot wait for each other.
func queueLinks(batch *pgx.Batch, named string, argument any) {
	batch.Queue("INSERT INTO advisories (name, is_cve) "+named+" SELECT DISTINCT name, is_cve FROM named"+
		" WHERE NOT EXISTS (SELECT FROM advisories a WHERE (a.name, a.is_cve) = (named.name, named.is_cve)) ORDER BY 1, 2 ON CONFLICT DO NOTHING", argument)
	batch.Queue("INSERT INTO advisory_upgrades "+named+
		" SELECT DISTINCT a.id, upgrade_id FROM named JOIN advisories a USING (name, is_cve) ORDER BY 1, 2 ON CONFLICT DO NOTHING", argument)
}
