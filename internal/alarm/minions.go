package alarm

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/clean"
	"github.com/saltern/saltern/internal/index"
	"github.com/saltern/saltern/internal/notify"
	"github.com/saltern/saltern/internal/prose"
)

const (
	// scanGrace outlasts a reboot, or a package manager that is busy.
	scanGrace = 2 * time.Hour
	// roundsMissed is how many rounds of scans may pass a minion over before that counts as a failure.
	roundsMissed = 3
)

// checkOverdue does not forget a minion that has only become unknown, or each reboot would make it news again.
func checkOverdue(ctx context.Context, tx pgx.Tx, now time.Time) error {
	if _, err := tx.Exec(ctx, `DELETE FROM minion_alarms a USING compliance_standings c
		WHERE a.kind = 'overdue' AND c.minion_ref = a.minion_ref AND c.state NOT IN ('overdue', 'unknown')`); err != nil {
		return err
	}
	rows, _ := tx.Query(ctx, `
		WITH added AS (
			INSERT INTO minion_alarms SELECT 'overdue', minion_ref, $1, true FROM compliance_standings c
			WHERE state = 'overdue' AND NOT EXISTS (SELECT FROM minion_alarms a WHERE a.kind = 'overdue' AND a.minion_ref = c.minion_ref)
			RETURNING minion_ref)
		SELECT m.ref, m.id, coalesce(p.cause, ''), coalesce(p.subject, '') FROM added JOIN minions m ON m.ref = added.minion_ref
		LEFT JOIN LATERAL (SELECT cause, subject FROM compliance_periods WHERE minion_ref = m.ref ORDER BY from_at DESC LIMIT 1) p ON true
		ORDER BY m.id COLLATE natural_order, m.master`, now)
	message := notify.Message{Kind: notify.Overdue, Path: "/compliance/hosts?state=overdue", Share: notify.Share{Title: "Some of your hosts are now overdue"}}
	return announceMinions(ctx, tx, rows, message, "%s is now overdue", "%s are now overdue", whatIsLate)
}

func whatIsLate(cause clean.Reason, subject string) string {
	switch {
	case cause == clean.Reboot:
		return "A reboot is late"
	case cause == clean.Restart:
		return "A restart of its services is late"
	case cause == clean.HalfConfigured && subject == "":
		return "A package transaction was left unfinished"
	case cause == clean.HalfConfigured:
		return fmt.Sprintf("The installation of %q was left unfinished", subject)
	case subject == "":
		return "An update is late"
	}
	return fmt.Sprintf("The update of %q is late", subject)
}

// checkScans passes over the minions of a master that does not answer, which is told once for them all.
func (s *Service) checkScans(ctx context.Context, tx pgx.Tx, now time.Time) error {
	if _, err := tx.Exec(ctx, `
		WITH unscanned AS MATERIALIZED (
			SELECT m.ref, s.good_at, m.master IN (SELECT master FROM master_alarms) AS cut_off
			FROM minions m JOIN pollers p ON p.master = m.master AND p.name = 'patches' LEFT JOIN scans s ON s.minion_ref = m.ref
			WHERE m.bucket = 'accepted' AND m.removed_at IS NULL AND m.master = ANY($1) AND s.outcome IS DISTINCT FROM 'unsupported'
			  AND (s.outcome = 'failed' OR coalesce(s.good_at, m.key_seen_at) < $2::timestamptz - $3::integer * p.interval_seconds * interval '1 second')),
		over AS (
			DELETE FROM minion_alarms a WHERE kind = 'scans_failing' AND NOT EXISTS (
				SELECT FROM unscanned u WHERE u.ref = a.minion_ref AND coalesce(u.good_at < a.since, true) AND (a.told OR NOT u.cut_off)))
		INSERT INTO minion_alarms SELECT 'scans_failing', ref, $2, false FROM unscanned u
		WHERE NOT cut_off AND NOT EXISTS (SELECT FROM minion_alarms a WHERE a.kind = 'scans_failing' AND a.minion_ref = u.ref)`,
		s.masters.Names(), now, roundsMissed); err != nil {
		return err
	}
	// One failure is not enough, unless nothing has followed it: an offline minion is not asked again.
	rows, _ := tx.Query(ctx, `
		WITH due AS (
			SELECT m.ref, m.id, m.master, CASE
				WHEN NOT m.online THEN $4 WHEN s.outcome IS DISTINCT FROM 'failed' THEN $5
				WHEN s.needs_setup THEN $6 WHEN s.failure_kind = 'not_returned' THEN $4 ELSE '' END AS cause
			FROM minion_alarms a JOIN minions m ON m.ref = a.minion_ref JOIN pollers p ON p.master = m.master AND p.name = 'patches'
			LEFT JOIN scans s ON s.minion_ref = m.ref
			WHERE a.kind = 'scans_failing' AND NOT a.told AND a.since <= $1::timestamptz - $2::interval
			  AND (NOT m.online OR s.outcome IS DISTINCT FROM 'failed' OR s.attempted_at > a.since
			       OR s.attempted_at < $1::timestamptz - $3::integer * p.interval_seconds * interval '1 second')),
		told AS (UPDATE minion_alarms SET told = true FROM due WHERE kind = 'scans_failing' AND minion_ref = due.ref)
		SELECT ref, id, cause, '' FROM due ORDER BY id COLLATE natural_order, master`,
		now, scanGrace, roundsMissed, string(clean.Silent), string(clean.OldScan), string(clean.NotSetUp))
	message := notify.Message{Kind: notify.ScansFailing, Path: "/minions?q=need:unknown", Share: notify.Share{Title: "Scans keep failing on some of your hosts"}}
	return announceMinions(ctx, tx, rows, message, "Scans keep failing on %s", "Scans keep failing on %s", whyUnscanned)
}

// whyUnscanned leaves out the minion's own words, which can hold anything.
func whyUnscanned(cause clean.Reason, _ string) string {
	return cmp.Or(map[clean.Reason]string{clean.Silent: "No answer", clean.NotSetUp: "Not set up", clean.OldScan: "No scan has come in"}[cause], "The scan ends in an error")
}

// announceMinions sends one message about rows of a ref, an id, a cause and its subject. The commonest cause comes first.
func announceMinions(ctx context.Context, tx pgx.Tx, rows pgx.Rows, message notify.Message, one, many string, say func(clean.Reason, string) string) error {
	var (
		minions []notify.Minion
		minion  notify.Minion
		cause   clean.Reason
		subject string
	)
	byText := index.Sets[string]{}
	if _, err := pgx.ForEachRow(rows, []any{&minion.Ref, &minion.ID, &cause, &subject}, func() error {
		minions = append(minions, minion)
		byText.Add(say(cause, subject), uint32(minion.Ref))
		return nil
	}); err != nil || len(minions) == 0 {
		return err
	}
	for _, text := range slices.SortedFunc(maps.Keys(byText), func(a, b string) int {
		return cmp.Or(index.Size(byText[b])-index.Size(byText[a]), strings.Compare(a, b))
	}) {
		message.Share.Facts = append(message.Share.Facts, notify.Fact{Text: text, Minions: notify.Set{Bitmap: byText[text]}})
	}
	title := many
	if len(minions) == 1 {
		title = one
	}
	message.Title, message.Text, message.Minions = fmt.Sprintf(title, prose.Count(len(minions), "host")), notify.List(message.Share.Facts, minions), notify.Refs(minions)
	return notify.Send(ctx, tx, message)
}
