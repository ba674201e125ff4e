package demo

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/ability"
	"github.com/saltern/saltern/internal/compliance"
)

// These are about the minion m.
const (
	inFleet  = "m.bucket = 'accepted' AND m.removed_at IS NULL"
	systemOf = "trim(m.os || ' ' || m.osrelease)"
)

// host is a minion as it is now, which is where its story must end.
type host struct {
	ref                int64
	id, system         string
	production, cutOff bool
	// matched says that the advisories could be gone by for it.
	matched             bool
	groups              []int64
	blind               compliance.Cause
	can                 ability.Set
	reboot              bool
	listsAt, upgradedAt *time.Time
	pending             []compliance.Update
}

// readHosts returns the next batch of minions.
func (w *writer) readHosts(ctx context.Context, after int64) ([]host, error) {
	rows, _ := w.tx.Query(ctx, `
		SELECT m.ref, m.id, `+systemOf+`, coalesce(g.grains->>'env' = $3, false), coalesce(g.grains->>'site' = 'sgp', false),
		       EXISTS (SELECT FROM exposures WHERE minion_ref = m.ref AND (reason = '' OR NOT m.online)),
		       ARRAY(SELECT id FROM groups WHERE (SELECT true FROM group_members WHERE group_id = groups.id AND minion_ref = m.ref AND until_at IS NULL) ORDER BY id),
		       CASE WHEN s.attempted_at IS NULL THEN 'never_scanned' WHEN NOT m.online THEN 'silent' WHEN s.needs_setup THEN 'not_set_up'
		            WHEN s.outcome = 'unsupported' THEN 'unsupported' WHEN s.outcome <> 'ok' THEN 'scan_failed' ELSE '' END,
		       coalesce(s.contract, 0), coalesce(s.reboot_required, false), s.lists_updated_at, s.last_upgrade_at
		FROM (SELECT * FROM minions m WHERE m.ref > $1 AND `+inFleet+` ORDER BY m.ref LIMIT $2) m
		LEFT JOIN LATERAL (SELECT * FROM scans WHERE minion_ref = m.ref LIMIT 1) s ON true
		LEFT JOIN LATERAL (SELECT grains FROM minion_grains WHERE minion_ref = m.ref LIMIT 1) g ON true ORDER BY m.ref`, after, hostBatch, productionGrain)
	hosts, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (h host, err error) {
		err = row.Scan(&h.ref, &h.id, &h.system, &h.production, &h.cutOff, &h.matched, &h.groups, &h.blind, &h.can, &h.reboot, &h.listsAt, &h.upgradedAt)
		return h, err
	})
	if err != nil {
		return nil, fmt.Errorf("read the minions: %w", err)
	}
	if len(hosts) == 0 {
		return nil, nil
	}
	rows, _ = w.tx.Query(ctx, `SELECT u.minion_ref, u.package, g.source, u.security, coalesce(r.severity, ''), u.state, u.from_at
		FROM pending_updates u JOIN upgrades g ON g.id = u.upgrade_id LEFT JOIN ratings r ON r.id = u.rating_id
		WHERE u.minion_ref > $1 AND u.minion_ref <= $2 AND u.until_at IS NULL ORDER BY u.minion_ref, u.package`, after, hosts[len(hosts)-1].ref)
	var ref int64
	var update compliance.Update
	at := 0
	if _, err := pgx.ForEachRow(rows, []any{&ref, &update.Package, &update.Source, &update.Security, &update.Severity, &update.State, &update.Since}, func() error {
		for hosts[at].ref < ref {
			at++
		}
		if hosts[at].ref == ref {
			hosts[at].pending = append(hosts[at].pending, update)
		}
		return nil
	}); err != nil {
		return nil, fmt.Errorf("read the pending updates: %w", err)
	}
	return hosts, nil
}

// addPredecessor stores a minion that h replaced, and that left the fleet at a time.
func (w *writer) addPredecessor(ctx context.Context, h host, left time.Time) (host, error) {
	old := host{id: h.id + "-old", system: h.system, production: h.production, matched: h.matched, groups: h.groups, can: ability.Of(0)}
	if err := w.tx.QueryRow(ctx, `
		INSERT INTO minions (master, id, bucket, fingerprint, key_seen_at, removed_at, last_seen_at, os, os_family, osrelease)
		SELECT master, $2, bucket, '', $3, $4, $4, os, os_family, osrelease FROM minions WHERE ref = $1 RETURNING ref`, h.ref, old.id, w.start, left).Scan(&old.ref); err != nil {
		return old, fmt.Errorf("add a retired minion: %w", err)
	}
	return old, nil
}
