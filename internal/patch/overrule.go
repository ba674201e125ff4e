package patch

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// Overruling says whether a vendor's advisory shows a pending update to be a security one, which its minion does not.
type Overruling struct {
	Ref     int64  `json:"ref"`
	Package string `json:"package"`
	Upgrade int32  `json:"upgrade"`
	Fixes   bool   `json:"fixes"`
}

// Overrule stores some overrulings, and takes back all those of some other minions. A minion's own word is kept beside them.
func Overrule(ctx context.Context, tx pgx.Tx, given []Overruling, forgotten []int64) error {
	if len(given)+len(forgotten) == 0 {
		return nil
	}
	const wanted = `WITH wanted AS (
		SELECT * FROM jsonb_to_recordset($1) AS given (ref bigint, package text, upgrade integer, fixes boolean)
		UNION ALL SELECT minion_ref, package, upgrade_id, false FROM pending_updates WHERE minion_ref = ANY($2) AND own_security IS NOT NULL AND until_at IS NULL) `
	var batch pgx.Batch
	args := []any{append([]Overruling{}, given...), forgotten}
	// A scan holds this lock while it writes the same rows.
	batch.Queue(wanted+"SELECT FROM scans WHERE minion_ref = ANY(ARRAY(SELECT ref FROM wanted)) ORDER BY minion_ref FOR UPDATE", args...)
	batch.Queue(wanted+`UPDATE pending_updates u SET security = CASE WHEN w.fixes THEN 'yes' ELSE u.own_security END, own_security = CASE WHEN w.fixes THEN u.security END
		FROM wanted w WHERE u.minion_ref = ANY(ARRAY(SELECT ref FROM wanted)) AND u.minion_ref = w.ref AND u.package = w.package AND u.until_at IS NULL AND u.upgrade_id = w.upgrade
		  AND CASE WHEN w.fixes THEN u.security <> 'yes' ELSE u.own_security IS NOT NULL END`, args...)
	if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
		return fmt.Errorf("mark the updates that advisories name: %w", err)
	}
	return nil
}
