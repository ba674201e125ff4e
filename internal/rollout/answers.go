package rollout

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/slicex"
)

// This file answers what earlier layers must know of rollouts. Package app hands them these functions.

// GroupAttachments are the groups whose rollouts need approval, those that are never rebooted, and those that a preset puts in order.
func GroupAttachments(ctx context.Context, conn postgres.Conn, _ time.Time) ([]group.Attachment, error) {
	policy, err := policySetting().Get(ctx, conn)
	if err != nil {
		return nil, err
	}
	rules, err := group.ReadAttachments(ctx, conn, "Rollouts never reboot %s, and deleting it would lift that. Untick it in Settings → Reboots first.",
		"SELECT group_id, 'the ban on reboots' FROM never_reboot_groups")
	if err != nil {
		return nil, err
	}
	ordered, err := group.ReadAttachments(ctx, conn, "A preset has %s in its order of groups. Take it out under Rollouts → Presets first.",
		"SELECT id_text::bigint, 'the place in the order of the preset ' || name FROM rollout_presets, jsonb_array_elements_text(options->'group_order') id_text")
	return slices.Concat(rules, ordered, slicex.Map(policy.StrictGroups, func(id int64) group.Attachment {
		return group.Attachment{GroupID: id, Name: "the need for approval",
			InUse: "Rollouts on %s need approval, and deleting it would lift that. Untick it in Settings → Approvals first."}
	})), err
}

// UsingWindow returns the unfinished rollouts that wait for a window.
func UsingWindow(ctx context.Context, conn postgres.Conn, actor permit.Actor, windowID int64) ([]maintenance.Use, error) {
	rows, _ := conn.Query(ctx, `
		SELECT 'rollout ' || r.id, NOT EXISTS (SELECT FROM rollout_minions JOIN minions m ON m.ref = minion_ref WHERE rollout_id = r.id AND NOT m.id ~ ALL($2::text[]))
		FROM rollouts r WHERE r.options->>'window_id' = $1::bigint::text AND r.status NOT IN ('succeeded', 'failed', 'cancelled') ORDER BY r.id`,
		windowID, viewScope(actor))
	return pgx.CollectRows(rows, pgx.RowToStructByPos[maintenance.Use])
}

// FindFixes is a compliance.FindFixes.
func FindFixes(ctx context.Context, conn postgres.Conn, findings []compliance.Ended) ([]*compliance.Fix, error) {
	rows, _ := conn.Query(ctx, `SELECT (
		SELECT jsonb_build_object('rollout_id', r.id, 'change_reference', r.change_reference, 'unconfirmed', NOT did.fix,
			'confirmed_by', (SELECT username FROM users WHERE id = r.confirmed_by), 'approved_by', (SELECT username FROM users WHERE id = r.approved_by))
		FROM rollout_minions rm JOIN rollouts r ON r.id = rm.rollout_id
		CROSS JOIN LATERAL (SELECT jsonb_build_array(jsonb_build_object('package', f.package)) AS change) sought
		CROSS JOIN LATERAL (SELECT CASE f.kind WHEN 'update' THEN rm.result @> sought.change WHEN 'reboot' THEN 'reboot' = ANY(rm.done)
			WHEN 'restart' THEN rm.done && '{restart,reboot}' ELSE rm.done && '{apply,repair}' END AS fix) did
		WHERE rm.minion_ref = f.ref AND rm.started_at <= f.until_at AND coalesce(rm.finished_at >= f.from_at, true)
		  AND (did.fix OR rm.status = 'unknown' AND rm.plan @> sought.change)
		ORDER BY rm.started_at DESC LIMIT 1)
		FROM ROWS FROM (jsonb_to_recordset($1) AS (ref bigint, kind text, package text, from_at timestamptz, until_at timestamptz)) WITH ORDINALITY f
		ORDER BY f.ordinality`, findings)
	return pgx.CollectRows(rows, pgx.RowTo[*compliance.Fix])
}
