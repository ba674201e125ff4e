package compliance

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/background"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/index"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/slicex"
)

const (
	// changedStanding is how the trigger names a change to a row of compliance_standings.
	changedStanding = "standing"
	// keptFigures is for how many scopes and groups the figures are remembered.
	keptFigures = 16
	// pastTimeout bounds the reading of a past day, which others wait for.
	pastTimeout = 2 * time.Minute
)

// standings are where every minion stands at one moment: the little that figures are counted from. They never change.
type standings struct {
	states  index.Sets[State]
	systems index.Sets[string]
	// groups has NoGroup too.
	groups index.Sets[int64]
	// overdue and unfinished are by package. alone is overdue where nothing else is wrong.
	overdue, alone, unfinished index.Sets[string]
	// vague has the minions whose scans cannot be gone by under hidesPackages.
	vague index.Sets[vagueness]
	// matched has, under true, the minions whose vulnerabilities are all known.
	matched index.Sets[bool]
	// waitingSince is indexed by ref, in Unix seconds, and zero if nothing is known to wait.
	waitingSince []int64
	figures      *lru.Cache[viewKey, *figures]
}

// KeepUp loads the present standings and keeps them near the database until ctx ends.
func (s *Service) KeepUp(ctx context.Context) { s.present.KeepUp(ctx) }

func updateStandings(ctx context.Context, conn postgres.Conn, earlier *standings, changes []index.Change) (*standings, error) {
	changed := index.Changed(changes)
	if earlier == nil {
		earlier, changed = &standings{}, nil
	}
	return earlier.with(changed, index.Query(ctx, conn, `SELECT minion_ref, state, os, groups, doubted, unfinished, vague, waiting_since, overdue, only_packages, matched
		FROM compliance_standings WHERE state <> ''`, "minion_ref", changed))
}

// with returns standings in which the changed minions, or with nil all, are as rows have them.
func (s *standings) with(changed *roaring.Bitmap, rows pgx.Rows) (*standings, error) {
	next := &standings{index.Sets[State]{}, index.Sets[string]{}, index.Sets[int64]{}, index.Sets[string]{}, index.Sets[string]{}, index.Sets[string]{},
		index.Sets[vagueness]{}, index.Sets[bool]{}, slices.Clone(s.waitingSince), index.NewCache[viewKey, *figures](keptFigures)}
	var ref uint32
	var row standing
	if _, err := pgx.ForEachRow(rows, []any{&ref, &row.State, &row.OS, &row.Groups, &row.Doubted, &row.Unfinished, &row.Vague,
		&row.WaitingSince, &row.Overdue, &row.OnlyPackages, &row.Matched}, func() error { next.add(ref, row); return nil }); err != nil {
		return nil, fmt.Errorf("read where the minions stand: %w", err)
	}
	next.states, next.systems = s.states.Replaced(changed, next.states), s.systems.Replaced(changed, next.systems)
	next.groups, next.vague = s.groups.Replaced(changed, next.groups), s.vague.Replaced(changed, next.vague)
	next.overdue, next.alone = s.overdue.Replaced(changed, next.overdue), s.alone.Replaced(changed, next.alone)
	next.unfinished, next.matched = s.unfinished.Replaced(changed, next.unfinished), s.matched.Replaced(changed, next.matched)
	return next, nil
}

func (s *standings) add(ref uint32, row standing) {
	s.states.Add(row.State, ref)
	s.systems.Add(row.OS, ref)
	s.matched.Add(row.Matched, ref)
	if len(row.Groups) == 0 {
		s.groups.Add(NoGroup, ref)
	}
	for _, group := range row.Groups {
		s.groups.Add(group, ref)
	}
	for _, name := range row.Overdue {
		if s.overdue.Add(name, ref); row.OnlyPackages && len(row.Overdue) == 1 {
			s.alone.Add(name, ref)
		}
	}
	for _, name := range row.Unfinished {
		s.unfinished.Add(name, ref)
	}
	if row.State == Unknown || row.Doubted || len(row.Unfinished) > 0 {
		row.Vague = hidesPackages
	}
	s.vague.Add(row.Vague, ref)
	since := slicex.Slot(&s.waitingSince, ref)
	if *since = 0; row.WaitingSince != nil {
		*since = row.WaitingSince.Unix()
	}
}

// periodAt is the period p that covers the time $1 on the minion m.
const periodAt = ` JOIN LATERAL (SELECT * FROM compliance_periods WHERE minion_ref = m.ref AND from_at <= $1 ORDER BY from_at DESC LIMIT 1) p
	ON p.until_at IS NULL OR p.until_at > $1 `

// wasMatched holds for a period p in which the minion's vulnerabilities were all known. A scan grows old without a new placement.
const wasMatched = "(p.matched AND p.cause <> 'old_scan' AND NOT (p.cause = 'minion_exempt' AND p.doubted))"

// standingsOf returns those of q's moment.
func (s *Service) standingsOf(ctx context.Context, q question) (*standings, error) {
	if !q.Past {
		return s.present.Since(ctx, q.record.snapshot)
	}
	if past, known := s.past.Get(q.At.UnixMicro()); known {
		return past, nil
	}
	keep, end := s.readingPast.Take(ctx)
	defer end()
	keep()
	if past, known := s.past.Get(q.At.UnixMicro()); known {
		return past, nil
	}
	// Pages may be waiting for the slot.
	ctx, cancel := context.WithTimeout(background.Ahead(ctx), pastTimeout)
	defer cancel()
	rows, _ := s.DB.Query(ctx, "SELECT m.ref, p.state, p.os, p.groups, p.doubted, p.unfinished, p.vague, NULL::timestamptz, '{}'::text[], false, "+
		wasMatched+" FROM minions m"+periodAt, q.At)
	past, err := new(standings).with(nil, rows)
	if err == nil && q.At.Before(q.record.now.Add(-lateAnswers)) {
		s.past.Add(q.At.UnixMicro(), past)
	}
	return past, err
}

// view is the part of the standings that one question is about.
type view struct {
	*standings
	key       viewKey
	directory *fleet.Directory
	// byState has its minions.
	byState index.Sets[State]
}

// viewKey is the set of a permission scope, and a group.
type viewKey struct {
	scope *roaring.Bitmap
	group int64
}

func (s *Service) viewOf(ctx context.Context, q question) (v view, err error) {
	if v.standings, err = s.standingsOf(ctx, q); err != nil {
		return v, err
	}
	if v.directory, err = s.fleet.Directory(ctx); err != nil {
		return v, err
	}
	v.key, v.byState = viewKey{v.directory.InScope(q.scope), q.Group.ID}, v.states
	if v = v.among(v.key.scope); q.Group.ID != 0 {
		v = v.among(v.groups.Of(q.Group.ID))
	}
	return v, nil
}

func (v view) among(refs *roaring.Bitmap) view {
	narrowed := index.Sets[State]{}
	for state, members := range v.byState {
		narrowed[state] = roaring.And(members, refs)
	}
	v.byState = narrowed
	return v
}

func (v view) counts() (counts Counts) {
	for state, members := range v.byState {
		*counts.of(state) = index.Size(members)
	}
	return counts
}

// countEach breaks a view down by sets. It leaves out those that have none of its minions.
func countEach[Key comparable](v view, sets index.Sets[Key]) map[Key]Counts {
	byKey := map[Key]Counts{}
	for key, refs := range sets {
		var counts Counts
		for state, members := range v.byState {
			*counts.of(state) = index.Overlap(members, refs)
		}
		if counts.Total() > 0 {
			byKey[key] = counts
		}
	}
	return byKey
}
