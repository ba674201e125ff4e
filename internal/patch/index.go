package patch

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/slicex"
)

// The kinds of change to an inventory, as its trigger names them.
const (
	changedInventory = "inventory"
	newInventory     = "new_inventory"
	lostInventory    = "lost_inventory"
)

const (
	// keptPackages and keptTallies bound what is derived from the inventories. At 100,000 minions each takes some 200 KB.
	keptPackages = 24
	keptTallies  = 24
	// inventoriesAtOnce is how many inventories are held in memory. When more have changed, what was derived from them is dropped.
	inventoriesAtOnce = 2000
)

// offer is an upgrade as it is open on some minions.
type offer struct {
	upgrade           int32
	pending, security bool
}

// index holds which minions have each update open. Inventories are too large
// for that, so it holds only what recent requests have derived from them.
//
// Only the follower writes to it, and so reads it without the lock. A set or a
// tally that a reader can get is replaced when it changes, and never written to.
type index struct {
	follower *postgres.Follower

	mu     sync.Mutex
	offers map[offer]*roaring.Bitmap
	// installed has, by package name, the minions with each version.
	installed *simplelru.LRU[string, map[int32]*roaring.Bitmap]
	// tallies are by permission scope.
	tallies *simplelru.LRU[string, *tally]
	names   catalogue
}

func newIndex(db *postgres.DB) *index {
	x := &index{}
	// These fail only for a size below one.
	x.installed, _ = simplelru.NewLRU[string, map[int32]*roaring.Bitmap](keptPackages, nil)
	x.tallies, _ = simplelru.NewLRU[string, *tally](keptTallies, nil)
	x.follower = postgres.NewFollower(db, postgres.Copy{Load: x.load, Apply: x.apply,
		Kinds: []string{fleet.ChangedUpdates, changedInventory, newInventory, lostInventory}})
	return x
}

// KeepUp loads the index and keeps it near the database until ctx ends, so that requests have little to catch up on.
func (s *Service) KeepUp(ctx context.Context) { s.index.follower.KeepUp(ctx) }

func (x *index) load(ctx context.Context, conn postgres.Conn) error {
	offers, err := readOffers(ctx, conn, offerColumns+" FROM pending_updates u WHERE u.until_at IS NULL")
	if err != nil {
		return err
	}
	for _, refs := range offers {
		refs.RunOptimize()
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.offers, x.names = offers, catalogue{}
	x.installed.Purge()
	x.tallies.Purge()
	return nil
}

const offerColumns = "SELECT u.upgrade_id, " + isPending + ", u.security = 'yes', u.minion_ref"

func readOffers(ctx context.Context, conn postgres.Conn, sql string, args ...any) (map[offer]*roaring.Bitmap, error) {
	offers := map[offer]*roaring.Bitmap{}
	var one offer
	var ref int64
	rows, _ := conn.Query(ctx, sql, args...)
	_, err := pgx.ForEachRow(rows, []any{&one.upgrade, &one.pending, &one.security, &ref}, func() error {
		addTo(offers, one, uint32(ref)) //nolint:gosec // The fleet's index refuses a larger ref.
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read the pending updates: %w", err)
	}
	return offers, nil
}

func addTo[Key comparable](sets map[Key]*roaring.Bitmap, key Key, ref uint32) {
	set := sets[key]
	if set == nil {
		set = roaring.New()
		sets[key] = set
	}
	set.Add(ref)
}

// replaced returns sets in which the changed minions are where fresh has them.
func replaced[Key comparable](sets map[Key]*roaring.Bitmap, changed *roaring.Bitmap, fresh map[Key]*roaring.Bitmap) map[Key]*roaring.Bitmap {
	result := make(map[Key]*roaring.Bitmap, len(sets))
	for key, refs := range sets {
		if refs.Intersects(changed) {
			refs = roaring.AndNot(refs, changed)
		}
		if !refs.IsEmpty() {
			result[key] = refs
		}
	}
	for key, refs := range fresh {
		if rest := result[key]; rest != nil {
			refs = roaring.Or(rest, refs)
		}
		result[key] = refs
	}
	return result
}

func (x *index) apply(ctx context.Context, conn postgres.Conn, changes []postgres.Change) error {
	changed := fleet.SetOf(slicex.Map(changes, func(change postgres.Change) int64 { return change.Ref })...)
	fresh, err := readOffers(ctx, conn, offerColumns+" FROM pending_updates u WHERE u.until_at IS NULL AND u.minion_ref = ANY($1)",
		pgx.QueryExecModeCacheDescribe, fleet.RefsIn(changed))
	if err != nil {
		return err
	}
	x.mu.Lock()
	if fleet.Size(changed) > inventoriesAtOnce || slices.ContainsFunc(changes, func(c postgres.Change) bool { return c.Kind == lostInventory }) {
		x.installed.Purge()
		x.tallies.Purge()
	}
	derived := x.installed.Len()+x.tallies.Len() > 0
	x.mu.Unlock()
	var inventories map[uint32][]int32
	if derived {
		if inventories, err = readInventories(ctx, conn, changed); err != nil {
			return err
		}
		if err := x.names.learn(ctx, conn, inventories, x.offers, fresh); err != nil {
			return err
		}
	}
	offers := replaced(x.offers, changed, fresh)

	x.mu.Lock()
	defer x.mu.Unlock()
	if x.tallies.Len() > 0 {
		x.recount(changed, changes, inventories, fresh)
	}
	for _, name := range x.installed.Keys() {
		sets, _ := x.installed.Peek(name)
		x.installed.Add(name, replaced(sets, changed, x.names.versionsOf(name, inventories)))
	}
	x.offers = offers
	return nil
}

func readInventories(ctx context.Context, conn postgres.Conn, refs *roaring.Bitmap) (map[uint32][]int32, error) {
	inventories := map[uint32][]int32{}
	var ref uint32
	var versions []int32
	rows, _ := conn.Query(ctx, "SELECT minion_ref, versions FROM inventories WHERE minion_ref = ANY($1)", pgx.QueryExecModeCacheDescribe, fleet.RefsIn(refs))
	if _, err := pgx.ForEachRow(rows, []any{&ref, &versions}, func() error {
		inventories[ref], versions = versions, nil
		return nil
	}); err != nil {
		return nil, fmt.Errorf("read the inventories: %w", err)
	}
	return inventories, nil
}

// openOffers returns the minions on which each update is open.
func (x *index) openOffers(ctx context.Context) (map[offer]*roaring.Bitmap, error) {
	if err := x.follower.CatchUp(ctx); err != nil {
		return nil, err
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.offers, nil
}

// Offered returns the minions on which any of upgrades is open, whoever may view them. The caller must not change the set.
func (s *Service) Offered(ctx context.Context, upgrades []int32) (*roaring.Bitmap, error) {
	open, err := s.index.openOffers(ctx)
	return offeredIn(open, upgrades), err
}

func offeredIn(open map[offer]*roaring.Bitmap, upgrades []int32) *roaring.Bitmap {
	var sets []*roaring.Bitmap
	for _, upgrade := range upgrades {
		for _, kind := range offersOf(upgrade) {
			if open[kind] != nil {
				sets = append(sets, open[kind])
			}
		}
	}
	return union(sets)
}

// installedOn returns the minions that have each version of a package.
func (x *index) installedOn(ctx context.Context, name string) (map[int32]*roaring.Bitmap, error) {
	return derive(ctx, x, x.installed, name, func(map[int32]*roaring.Bitmap) bool { return true },
		func(ctx context.Context, conn postgres.Conn, _ map[int32]*roaring.Bitmap) (map[int32]*roaring.Bitmap, error) {
			sets := map[int32]*roaring.Bitmap{}
			var id int32
			var refs []int64
			rows, _ := conn.Query(ctx, `SELECT v.id, ARRAY(SELECT i.minion_ref FROM inventories i WHERE i.versions @> ARRAY[v.id])
				FROM package_versions v WHERE v.name = $1`, name)
			if _, err := pgx.ForEachRow(rows, []any{&id, &refs}, func() error {
				sets[id] = fleet.SetOf(refs...)
				return nil
			}); err != nil {
				return nil, fmt.Errorf("find where a package is installed: %w", err)
			}
			return sets, nil
		})
}

// derive returns what cache holds under key if that fits, and otherwise has it built from there on the follower's snapshot.
func derive[T any](ctx context.Context, x *index, cache *simplelru.LRU[string, T], key string, fits func(T) bool,
	build func(ctx context.Context, conn postgres.Conn, from T) (T, error),
) (none T, err error) {
	kept := func() (T, bool) {
		x.mu.Lock()
		defer x.mu.Unlock()
		value, known := cache.Get(key)
		return value, known && fits(value)
	}
	if err := x.follower.CatchUp(ctx); err != nil {
		return none, err
	}
	value, ready := kept()
	if ready {
		return value, nil
	}
	if err := x.follower.Extend(ctx, func(ctx context.Context, conn postgres.Conn) (err error) {
		if value, ready = kept(); ready {
			return nil
		}
		if value, err = build(ctx, conn, value); err != nil {
			return err
		}
		x.mu.Lock()
		defer x.mu.Unlock()
		cache.Add(key, value)
		return nil
	}); err != nil {
		return none, err
	}
	return value, nil
}
