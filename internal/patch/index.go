package patch

import (
	"context"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/background"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/index"
	"github.com/saltern/saltern/internal/postgres"
)

// The kinds of change to an inventory, as its trigger names them.
const (
	changedInventory = "inventory"
	newInventory     = "new_inventory"
	lostInventory    = "lost_inventory"
)

const (
	// keptPackages and keptTotals bound what is derived from the inventories. At 100,000 minions each takes some 200 KB.
	keptPackages = 24
	keptTotals   = 24
	// mostChanged is how many changed inventories are held in memory. With more, what was derived from them is dropped.
	mostChanged = 2000
)

// offer is an upgrade as it is open on some minions.
type offer struct {
	upgrade           int32
	pending, security bool
}

// offers are the minions that have each.
type offers = index.Sets[offer]

// packageIndex holds which minions have each update open. Inventories are too large
// for that, so it holds only what has lately been derived from them, which is replaced and never written to.
type packageIndex struct {
	open offers
	// installed has, by package name, the minions with each version.
	installed *lru.Cache[string, index.Sets[int32]]
	// totals are by permission scope.
	totals *lru.Cache[string, *totals]
	// names is used only in the index's turn.
	names *catalogue
}

func newIndex(db *postgres.DB) *index.Index[packageIndex] {
	return index.New(db, updateIndex, fleet.ChangedUpdates, changedInventory, newInventory, lostInventory)
}

// KeepUp keeps the index near the database until ctx ends, and with it the whole fleet's totals, which take long to count.
func (s *Service) KeepUp(ctx context.Context) {
	background.Repeat(ctx, index.KeepUpInterval, nil, func(ctx context.Context) error {
		accepted, err := s.fleet.AllAccepted(ctx)
		if err == nil {
			_, err = s.totalsOf(ctx, nil, accepted)
		}
		return err
	}, func(error) {}) // The next request meets the same error, and reports it.
}

func updateIndex(ctx context.Context, conn postgres.Conn, earlier *packageIndex, changes []index.Change) (*packageIndex, error) {
	changed := index.Changed(changes)
	if earlier == nil {
		earlier, changed = &packageIndex{}, nil
	}
	fresh, err := readOffers(index.Query(ctx, conn, offerColumns+" FROM pending_updates u WHERE u.until_at IS NULL", "u.minion_ref", changed))
	if err != nil {
		return nil, err
	}
	x := *earlier
	if x.open = earlier.open.Replaced(changed, fresh); changed == nil || index.Size(changed) > mostChanged || !index.Changed(changes, lostInventory).IsEmpty() {
		x.installed, x.totals, x.names = index.NewCache[string, index.Sets[int32]](keptPackages), index.NewCache[string, *totals](keptTotals), &catalogue{}
		return &x, nil
	}
	inventories, err := readInventories(ctx, conn, changed)
	if err != nil {
		return nil, err
	}
	before := minionPackages{earlierInventories(inventories, changes), earlier.open.KeysOf(changed)}
	after := minionPackages{inventories, fresh.KeysOf(changed)}
	if err := x.names.learn(ctx, conn, before, after); err != nil {
		return nil, err
	}
	for _, scope := range x.totals.Keys() {
		t, _ := x.totals.Peek(scope)
		moved := roaring.And(t.counted, changed)
		x.totals.Add(scope, t.with(x.names, moved, before, moved, after))
	}
	for _, name := range x.installed.Keys() {
		sets, _ := x.installed.Peek(name)
		x.installed.Add(name, sets.Replaced(changed, x.names.versionsOf(name, inventories)))
	}
	return &x, nil
}

const offerColumns = "SELECT u.upgrade_id, " + isPending + ", u.security = 'yes', u.minion_ref"

func readOffers(rows pgx.Rows) (offers, error) {
	found, one, ref := offers{}, offer{}, uint32(0)
	if _, err := pgx.ForEachRow(rows, []any{&one.upgrade, &one.pending, &one.security, &ref}, func() error { found.Add(one, ref); return nil }); err != nil {
		return nil, fmt.Errorf("read the pending updates: %w", err)
	}
	return found, nil
}

func readInventories(ctx context.Context, conn postgres.Conn, refs *roaring.Bitmap) (map[uint32][]int32, error) {
	inventories := map[uint32][]int32{}
	var ref uint32
	var versions []int32
	rows := index.Query(ctx, conn, "SELECT minion_ref, versions FROM inventories WHERE true", "minion_ref", refs)
	if _, err := pgx.ForEachRow(rows, []any{&ref, &versions}, func() error {
		inventories[ref], versions = versions, nil
		return nil
	}); err != nil {
		return nil, fmt.Errorf("read the inventories: %w", err)
	}
	return inventories, nil
}

// earlierInventories works out what the changed minions had, by undoing the changes to what they have.
func earlierInventories(inventories map[uint32][]int32, changes []index.Change) map[uint32][]int32 {
	byRef := map[int64][]index.Change{}
	for _, change := range changes {
		byRef[change.Ref] = append(byRef[change.Ref], change)
	}
	earlier := map[uint32][]int32{}
	for ref, versions := range inventories {
		own := byRef[int64(ref)]
		if slices.ContainsFunc(own, func(change index.Change) bool { return change.Kind == newInventory }) {
			continue
		}
		// Summing needs no order: a version that came and went cancels out.
		gained := map[int32]int{}
		for _, change := range own {
			for _, id := range change.Came {
				gained[id]++
			}
			for _, id := range change.Gone {
				gained[id]--
			}
		}
		earlier[ref] = slices.DeleteFunc(slices.Clone(versions), func(id int32) bool { return gained[id] > 0 })
		for id, times := range gained {
			if times < 0 {
				earlier[ref] = append(earlier[ref], id)
			}
		}
	}
	return earlier
}

// openOffers returns the minions on which each update is open.
func (s *Service) openOffers(ctx context.Context) (offers, error) {
	x, err := s.index.Current(ctx)
	if err != nil {
		return nil, err
	}
	return x.open, nil
}

// Offered returns the minions on which any of upgrades is open, whoever may view them.
func (s *Service) Offered(ctx context.Context, upgrades []int32) (*roaring.Bitmap, error) {
	open, err := s.openOffers(ctx)
	return offeredIn(open, upgrades), err
}

func offeredIn(open offers, upgrades []int32) *roaring.Bitmap {
	var sets []*roaring.Bitmap
	for _, upgrade := range upgrades {
		for _, kind := range offersOf(upgrade) {
			sets = append(sets, open[kind])
		}
	}
	return index.Union(sets...)
}

// installedOn returns the minions that have each version of a package.
func (s *Service) installedOn(ctx context.Context, name string) (index.Sets[int32], error) {
	x, err := s.index.Current(ctx)
	if err != nil {
		return nil, err
	}
	if sets, known := x.installed.Get(name); known {
		return sets, nil
	}
	return index.Extend(ctx, s.index, func(ctx context.Context, conn postgres.Conn, x *packageIndex) (index.Sets[int32], error) {
		if sets, known := x.installed.Get(name); known {
			return sets, nil
		}
		sets, id, refs := index.Sets[int32]{}, int32(0), []int64{}
		rows, _ := conn.Query(ctx, `SELECT v.id, ARRAY(SELECT i.minion_ref FROM inventories i WHERE i.versions @> ARRAY[v.id])
			FROM package_versions v WHERE v.name = $1`, name)
		if _, err := pgx.ForEachRow(rows, []any{&id, &refs}, func() error { sets[id] = index.SetOf(refs...); return nil }); err != nil {
			return nil, fmt.Errorf("find where a package is installed: %w", err)
		}
		x.installed.Add(name, sets)
		return sets, nil
	})
}
