package rollout

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/prose"
	"github.com/saltern/saltern/internal/slicex"
)

const (
	// changedRollout is how the triggers name a change to a rollout's minions or their statuses.
	changedRollout = "rollout"
	keptScopes     = 64
	// A sample is drawn from a rollout's first minions, so that a large one costs no more to name.
	sampleSize, sampleDrawnFrom = 3, 12
)

// roster holds in memory which minions each rollout has and how they fare, so that
// a list reads no row of a minion. Unlike the fleet's index, it knows removed minions.
//
// Only the follower writes to lineups and ids, and so reads them without the lock.
type roster struct {
	follower *postgres.Follower

	mu      sync.Mutex
	lineups map[int64]lineup
	// ids is indexed by ref, and named holds the refs that it has.
	ids    []string
	named  *roaring.Bitmap
	scopes *simplelru.LRU[string, *reach]
}

// lineup is one rollout's minions.
type lineup struct {
	all      *roaring.Bitmap
	byStatus map[HostStatus]*roaring.Bitmap
}

// reach is what a permission scope covers.
type reach struct {
	patterns []*regexp.Regexp
	minions  *roaring.Bitmap
	// rollouts are those with any of the minions, oldest first.
	rollouts []int64
}

func newRoster(db *postgres.DB) *roster {
	x := &roster{}
	x.scopes, _ = simplelru.NewLRU[string, *reach](keptScopes, nil) // it fails only for a size below one
	x.follower = postgres.NewFollower(db, postgres.Copy{Kinds: []string{changedRollout}, Load: x.load, Apply: x.apply})
	return x
}

// KeepUp loads the roster and keeps it near the database until ctx ends, so that requests have little to catch up on.
func (s *Service) KeepUp(ctx context.Context) { s.roster.follower.KeepUp(ctx) }

const selectLineups = "SELECT rollout_id, status, minion_ref FROM rollout_minions"

func (x *roster) load(ctx context.Context, conn postgres.Conn) error {
	lineups, err := readLineups(ctx, conn, selectLineups)
	if err != nil {
		return err
	}
	ids, err := readIDs(ctx, conn, lineups, roaring.New())
	if err != nil {
		return err
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.lineups, x.ids, x.named = lineups, nil, roaring.New()
	x.scopes.Purge()
	x.name(ids)
	return nil
}

func (x *roster) apply(ctx context.Context, conn postgres.Conn, changes []postgres.Change) error {
	changed := slicex.Map(changes, func(change postgres.Change) int64 { return change.Ref })
	slices.Sort(changed)
	changed = slices.Compact(changed)
	lineups, err := readLineups(ctx, conn, selectLineups+" WHERE rollout_id = ANY($1)", changed)
	if err != nil {
		return err
	}
	ids, err := readIDs(ctx, conn, lineups, x.named)
	if err != nil {
		return err
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, id := range changed {
		delete(x.lineups, id)
	}
	maps.Copy(x.lineups, lineups)
	added := x.name(ids)
	for _, scope := range x.scopes.Values() {
		x.extend(scope, added, changed)
	}
	return nil
}

func readLineups(ctx context.Context, conn postgres.Conn, sql string, args ...any) (map[int64]lineup, error) {
	lineups := map[int64]lineup{}
	var id int64
	var status string
	var ref uint32
	rows, _ := conn.Query(ctx, sql, args...)
	if _, err := pgx.ForEachRow(rows, []any{&id, &status, &ref}, func() error {
		one, known := lineups[id]
		if !known {
			one = lineup{roaring.New(), map[HostStatus]*roaring.Bitmap{}}
			lineups[id] = one
		}
		if one.byStatus[HostStatus(status)] == nil {
			one.byStatus[HostStatus(status)] = roaring.New()
		}
		one.all.Add(ref)
		one.byStatus[HostStatus(status)].Add(ref)
		return nil
	}); err != nil {
		return nil, fmt.Errorf("read the rollouts' minions: %w", err)
	}
	return lineups, nil
}

// readIDs returns, by ref, the ids of the lineups' minions that are not known.
func readIDs(ctx context.Context, conn postgres.Conn, lineups map[int64]lineup, known *roaring.Bitmap) (map[uint32]string, error) {
	missing, ids := roaring.New(), map[uint32]string{}
	for _, one := range lineups {
		missing.Or(one.all)
	}
	if missing.AndNot(known); missing.IsEmpty() {
		return ids, nil
	}
	var ref uint32
	var id string
	rows, _ := conn.Query(ctx, "SELECT ref, id FROM minions WHERE ref = ANY($1)", fleet.RefsIn(missing))
	if _, err := pgx.ForEachRow(rows, []any{&ref, &id}, func() error {
		ids[ref] = id
		return nil
	}); err != nil {
		return nil, fmt.Errorf("name the rollouts' minions: %w", err)
	}
	return ids, nil
}

// name stores ids, and returns their refs.
func (x *roster) name(ids map[uint32]string) *roaring.Bitmap {
	added := roaring.BitmapOf(slices.Sorted(maps.Keys(ids))...)
	if !added.IsEmpty() {
		x.ids = append(x.ids, make([]string, max(0, int(added.Maximum())+1-len(x.ids)))...)
	}
	for ref, id := range ids {
		x.ids[ref] = id
	}
	x.named.Or(added)
	return added
}

// extend brings a reach up to date with some new minions and changed rollouts.
func (x *roster) extend(scope *reach, minions *roaring.Bitmap, rollouts []int64) {
	for ref := range roaring.Values(minions) {
		if !slices.ContainsFunc(scope.patterns, func(pattern *regexp.Regexp) bool { return !pattern.MatchString(x.ids[ref]) }) {
			scope.minions.Add(ref)
		}
	}
	for _, id := range rollouts {
		one, exists := x.lineups[id]
		switch at, listed := slices.BinarySearch(scope.rollouts, id); {
		case listed == (exists && one.all.Intersects(scope.minions)):
		case listed:
			scope.rollouts = slices.Delete(scope.rollouts, at, at+1)
		default:
			scope.rollouts = slices.Insert(scope.rollouts, at, id)
		}
	}
}

// consult calls read, with the lock, once the roster has all that was committed before the call.
func (x *roster) consult(ctx context.Context, read func()) error {
	if err := x.follower.CatchUp(ctx); err != nil {
		return err
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	read()
	return nil
}

// reachOf is valid for as long as the lock is held.
func (x *roster) reachOf(patterns []string) *reach {
	key := strings.Join(patterns, "\x00")
	scope, known := x.scopes.Get(key)
	if !known {
		scope = &reach{minions: roaring.New()}
		for _, pattern := range patterns {
			scope.patterns = append(scope.patterns, regexp.MustCompile(pattern)) // permit builds it from patterns that it compiled
		}
		x.extend(scope, x.named, slices.Sorted(maps.Keys(x.lineups)))
		x.scopes.Add(key, scope)
	}
	return scope
}

// headcount counts the minions of a rollout that a scope reaches.
func (x *roster) headcount(rollout int64, scope *reach) Headcount {
	one := x.lineups[rollout]
	counted := Headcount{Counts: map[HostStatus]int{}}
	for status, refs := range one.byStatus {
		if count := fleet.Overlap(refs, scope.minions); count > 0 {
			counted.Counts[status], counted.Total = count, counted.Total+count
		}
	}
	for ref := range roaring.Values(one.all) {
		if len(counted.Sample) == min(sampleDrawnFrom, counted.Total) {
			break
		}
		if scope.minions.Contains(ref) {
			counted.Sample = append(counted.Sample, x.ids[ref])
		}
	}
	slices.SortFunc(counted.Sample, prose.CompareNames)
	counted.Sample = counted.Sample[:min(sampleSize, len(counted.Sample))]
	return counted
}
