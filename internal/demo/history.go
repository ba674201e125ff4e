package demo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/saltern/saltern/internal/clean"
	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/rollout"
)

const (
	// hostBatch is how many minions' stories are in memory at once, and so the most in one rollout.
	hostBatch        = 1000
	lockNotAvailable = "55P03"
)

// ErrHasHistory says that WriteHistory has already run on the database.
var ErrHasHistory = errors.New("the database already has a simulated history")

// History says how much past to invent.
type History struct {
	// Now is when it ends.
	Now time.Time
	// Days is how far back it goes: 30 or more.
	Days int
	// FixesPerMonth is how many updates each minion gets in a cycle of four weeks, up to 60. Two updates of OpenSSL come on top.
	FixesPerMonth int
	Seed          uint64
}

// writer holds what the batches share.
type writer struct {
	History
	calendar
	people
	tx       pgx.Tx
	policies []policyVersion
	waivers  map[int64][]waiver
	releases map[string][]release
	// These number the rollouts.
	lastRollout            int64
	firstCampaign, batches int
}

// batch is the rows to write for some minions.
type batch struct {
	number                                          int
	tallies                                         []tally
	periods, fixes, reboots, memberships, groupings [][]any
	rollouts, rolloutMinions, events                [][]any
	// The rest are columns, of minions and of their pending updates.
	refs, pendingRefs    []int64
	joined, pendingSince []time.Time
	silentSince          []*time.Time
	pendingPackages      []string
}

// WriteHistory replaces the compliance record of a scanned fleet by an invented one that leads up to its scans,
// and queues every minion to be judged. It is one transaction, and needs a database superuser.
// A console may be running, as long as it has not yet answered for a past day.
func WriteHistory(ctx context.Context, db *postgres.DB, history History) error {
	if history.Days < compliance.MinRetentionDays || history.Days > compliance.MaxRetentionDays {
		return fmt.Errorf("a history has %d to %d days", compliance.MinRetentionDays, compliance.MaxRetentionDays)
	}
	for {
		err := db.Tx(ctx, func(tx pgx.Tx) error {
			w := &writer{History: history, calendar: newCalendar(history.Now, history.Days), tx: tx, waivers: map[int64][]waiver{}, releases: map[string][]release{}}
			return w.write(ctx)
		})
		if refusal, ok := errors.AsType[*pgconn.PgError](err); !ok || refusal.Code != lockNotAvailable {
			return err
		}
	}
}

func (w *writer) write(ctx context.Context) error {
	for _, step := range []func(context.Context) error{w.begin, w.findPeople, w.writePolicies, w.writeExemptions} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	for number, after := 0, int64(0); ; number++ {
		hosts, err := w.readHosts(ctx, after)
		if err != nil {
			return err
		}
		if len(hosts) == 0 {
			return w.finish(ctx)
		}
		b := &batch{number: number, tallies: make([]tally, len(w.campaigns))}
		for _, h := range hosts {
			if err := w.addHost(ctx, b, h); err != nil {
				return err
			}
		}
		w.addRollouts(b)
		if err := b.store(ctx, w.tx); err != nil {
			return err
		}
		after = hosts[len(hosts)-1].ref
	}
}

// begin shuts other writers out. It gives up before one of them could be failed for a deadlock.
// Triggers are off: they would take the back-dating for news, and checking keys row by row doubles the time.
func (w *writer) begin(ctx context.Context) error {
	if _, err := w.tx.Exec(ctx, `SET LOCAL lock_timeout = '200ms';
		SELECT pg_advisory_xact_lock(hashtext('saltern.groups')), pg_advisory_xact_lock(hashtext('saltern.compliance'));
		LOCK TABLE scans, minions, pending_updates, rollouts IN EXCLUSIVE MODE;
		SET LOCAL lock_timeout = 0; SET LOCAL session_replication_role = replica; SET LOCAL jit = off`); err != nil {
		return fmt.Errorf("lock the fleet: %w", err)
	}
	var first bool
	if err := w.tx.QueryRow(ctx, `WITH marked AS (INSERT INTO settings VALUES ('demo.history', 'true') ON CONFLICT DO NOTHING RETURNING 1)
		SELECT EXISTS (SELECT FROM marked), (SELECT coalesce(max(id), 0) FROM rollouts), (SELECT (count(*) - 1) / $1 + 1 FROM minions m WHERE `+inFleet+`)`,
		hostBatch).Scan(&first, &w.lastRollout, &w.batches); err != nil {
		return fmt.Errorf("size up the fleet: %w", err)
	}
	if !first {
		return ErrHasHistory
	}
	w.firstCampaign = slices.IndexFunc(w.campaigns, func(c campaign) bool { return !c.at.Before(w.start) })
	if _, err := w.tx.Exec(ctx, `DELETE FROM compliance_periods; DELETE FROM compliance_days; DELETE FROM minion_findings WHERE kind = 'reboot';
		DELETE FROM exposure_changes; UPDATE advisory_records SET known_at = published_at WHERE published_at < known_at;
		UPDATE compliance_standings SET forecast = '[]'; ANALYZE minions, scans, upgrades, pending_updates, group_members`); err != nil {
		return fmt.Errorf("clear the record: %w", err)
	}
	return nil
}

// addHost decides when a minion joined, and whether it replaced another.
func (w *writer) addHost(ctx context.Context, b *batch, h host) error {
	releases, err := w.releasesOf(ctx, h.system)
	if err != nil {
		return err
	}
	s := w.newStory(h)
	switch {
	case len(w.waivers[h.ref]) > 0:
	case h.blind != "" && h.blind != clean.Silent && h.blind != clean.Unsupported:
		s.member.from = s.between(w.daysAgo(8), w.daysAgo(1))
	case h.blind == "" && s.chance(9) && s.lastUpgrade().After(w.start.Add(9*day)):
		s.member.from = s.between(w.start.Add(2*day), s.lastUpgrade().Add(-7*day))
		if !s.chance(35) {
			break
		}
		left := s.member.from.Add(5 * day)
		old, err := w.addPredecessor(ctx, h, left)
		if err != nil {
			return err
		}
		retired := w.newStory(old)
		retired.member.until = left
		w.addStory(b, retired, releases)
		b.memberships = append(b.memberships, []any{old.ref, w.start, left})
		for _, group := range old.groups {
			b.groupings = append(b.groupings, []any{group, old.ref, w.start, left})
		}
	}
	w.addStory(b, s, releases)
	b.refs, b.joined, b.silentSince = append(b.refs, h.ref), append(b.joined, s.member.from), append(b.silentSince, nil)
	if h.blind == clean.Silent {
		b.silentSince[len(b.silentSince)-1] = &s.silence.from
	}
	return nil
}

func (w *writer) addStory(b *batch, s *story, releases []release) {
	s.tell(releases)
	for _, p := range w.judge(s) {
		b.periods = append(b.periods, []any{s.ref, p.from, orNull(p.until), p.Time, p.ExemptionID, p.LimitDays,
			string(p.State), string(p.Cause), p.Subject, s.system, s.groups, p.policies, p.Doubted, p.vague, s.matched && p.State != compliance.Unknown})
	}
	for _, f := range s.fixed {
		b.fixes = append(b.fixes, []any{s.ref, f.from, f.until, f.upgradeID, pgtype.Int4{Int32: f.ratingID, Valid: f.ratingID != 0}, f.Package, f.Security, f.State})
	}
	for _, reboot := range s.reboots {
		b.reboots = append(b.reboots, []any{s.ref, string(compliance.RebootFinding), reboot.from, orNull(reboot.until)})
	}
	for _, v := range s.visits {
		w.addVisit(b, s, v)
	}
	for _, update := range s.pending {
		b.pendingRefs, b.pendingPackages, b.pendingSince = append(b.pendingRefs, s.ref), append(b.pendingPackages, update.Package), append(b.pendingSince, update.Since)
	}
}

func (b *batch) store(ctx context.Context, tx pgx.Tx) error {
	const given = " FROM unnest($1::bigint[], $2::timestamptz[]) given (ref, at) "
	first, last := b.refs[0], b.refs[len(b.refs)-1]
	var updates pgx.Batch
	updates.Queue(`UPDATE pending_updates u SET from_at = given.at FROM unnest($1::bigint[], $2::text[], $3::timestamptz[]) given (ref, package, at)
		WHERE u.minion_ref = given.ref AND u.package = given.package AND u.until_at IS NULL AND u.minion_ref BETWEEN $4 AND $5`,
		b.pendingRefs, b.pendingPackages, b.pendingSince, first, last)
	updates.Queue(`UPDATE scans s SET oldest_pending_at = (SELECT min(from_at) FROM pending_updates
		WHERE minion_ref = s.minion_ref AND until_at IS NULL AND (state IN ('installable', 'kept_back') OR state = 'held' AND security <> 'no')) WHERE minion_ref = ANY($1) AND oldest_pending_at IS NOT NULL`, b.refs)
	updates.Queue("UPDATE scans SET good_at = at, lists_updated_at = least(lists_updated_at, at), contract = CASE WHEN good_at IS NULL THEN 2 ELSE contract END"+given+
		"WHERE minion_ref = given.ref AND at IS NOT NULL", b.refs, b.silentSince)
	updates.Queue("UPDATE minions m SET last_seen_at = at"+given+"WHERE m.ref = given.ref AND at IS NOT NULL", b.refs, b.silentSince)
	updates.Queue("UPDATE minions m SET key_seen_at = at"+given+"WHERE m.ref = given.ref", b.refs, b.joined)
	updates.Queue("UPDATE minion_periods SET from_at = at"+given+"WHERE minion_ref = given.ref AND until_at IS NULL", b.refs, b.joined)
	updates.Queue("UPDATE group_members SET from_at = at"+given+"WHERE minion_ref = given.ref AND until_at IS NULL AND group_id = ANY(ARRAY(SELECT id FROM groups))", b.refs, b.joined)
	if err := tx.SendBatch(ctx, &updates).Close(); err != nil {
		return fmt.Errorf("back-date the minions: %w", err)
	}
	for _, table := range []struct {
		name, columns string
		rows          [][]any
	}{
		{"compliance_periods", "minion_ref from_at until_at time exemption_id limit_days state cause subject os groups policies doubted vague matched", b.periods},
		{"pending_updates", "minion_ref from_at until_at upgrade_id rating_id package security state", b.fixes},
		{"minion_findings", "minion_ref kind from_at until_at", b.reboots},
		{"minion_periods", "minion_ref from_at until_at", b.memberships},
		{"group_members", "group_id minion_ref from_at until_at", b.groupings},
		{"rollouts", "id name status scope options change_reference created_by created_at confirmed_by confirmed_at approved_by approved_at acting_for finished_at", b.rollouts},
		{"rollout_minions", "rollout_id minion_ref status reasons wave started_at finished_at done contract plan result", b.rolloutMinions},
		{"rollout_events", "rollout_id at username text", b.events},
	} {
		if _, err := tx.CopyFrom(ctx, pgx.Identifier{table.name}, strings.Fields(table.columns), pgx.CopyFromRows(table.rows)); err != nil {
			return fmt.Errorf("fill %s: %w", table.name, err)
		}
	}
	return nil
}

// finish also tells the running consoles what the triggers would have.
func (w *writer) finish(ctx context.Context) error {
	if err := (postgres.Setting[time.Time]{Name: "compliance.record_start"}).Set(ctx, w.tx, w.start); err != nil {
		return err
	}
	if _, err := w.tx.Exec(ctx, `
		UPDATE minion_keys k SET first_seen_at = m.key_seen_at FROM minions m WHERE (k.master, k.id, k.bucket) = (m.master, m.id, 'accepted');
		SELECT setval(pg_get_serial_sequence('rollouts', 'id'), max(id)) FROM rollouts;
		INSERT INTO changes (kind, ref) SELECT 'rollout', id FROM rollouts;
		INSERT INTO changes (kind, ref) SELECT 'minion', ref FROM minions;
		INSERT INTO compliance_queue SELECT ref FROM minions m WHERE `+inFleet+`;
		ANALYZE compliance_periods, pending_updates, minion_findings, rollouts, rollout_minions`); err != nil {
		return fmt.Errorf("finish the history: %w", err)
	}
	for _, topic := range []postgres.Topic{compliance.Topic, rollout.Topic, fleet.TopicMinions} {
		if err := postgres.Signal(ctx, w.tx, topic); err != nil {
			return err
		}
	}
	return nil
}
