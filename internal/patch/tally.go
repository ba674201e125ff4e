package patch

import (
	"context"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/saltern/saltern/internal/postgres"
)

// tally is what package_totals would hold if there were only the counted minions.
type tally struct {
	counted *roaring.Bitmap
	// names and packages are the catalogue's names and their counts, by number less one.
	names    []string
	packages []packageCount
	// versions and upgrades count the minions that have each, by id.
	versions, upgrades []int32
}

type packageCount struct {
	minions, pending, security int32
}

func (t *tally) clone() *tally {
	if t == nil {
		return &tally{counted: roaring.New()}
	}
	return &tally{t.counted, t.names, slices.Clone(t.packages), slices.Clone(t.versions), slices.Clone(t.upgrades)}
}

// counter adds minions to a tally, or takes them out.
type counter struct {
	*tally
	catalogue *catalogue
	// lastIn says, for each count of each package, in which turn it was last changed: a minion counts once.
	lastIn []packageCount
	turn   int32
}

func (t *tally) counter(c *catalogue) *counter {
	t.names = c.names
	t.packages = append(t.packages, make([]packageCount, len(c.names)-len(t.packages))...)
	return &counter{tally: t, catalogue: c, lastIn: make([]packageCount, len(c.names))}
}

func (c *counter) count(sign int32, versions []int32, offers []offer) {
	c.turn++
	once := func(count, lastIn *int32) {
		if *lastIn != c.turn {
			*count, *lastIn = *count+sign, c.turn
		}
	}
	for _, id := range versions {
		if name := at(c.catalogue.ofVersion, id) - 1; name >= 0 {
			*slot(&c.versions, id) += sign
			once(&c.packages[name].minions, &c.lastIn[name].minions)
		}
	}
	for _, one := range offers {
		name := at(c.catalogue.ofUpgrade, one.upgrade) - 1
		*slot(&c.upgrades, one.upgrade) += sign
		count, lastIn := &c.packages[name], &c.lastIn[name]
		once(&count.minions, &lastIn.minions)
		if one.pending {
			once(&count.pending, &lastIn.pending)
		}
		if one.pending && one.security {
			once(&count.security, &lastIn.security)
		}
	}
}

// offersOn turns sets of minions into what each of refs is offered.
func offersOn(refs *roaring.Bitmap, offers map[offer]*roaring.Bitmap) map[uint32][]offer {
	byRef := map[uint32][]offer{}
	for one, holders := range offers {
		if holders.Intersects(refs) {
			for ref := range roaring.Values(roaring.And(holders, refs)) {
				byRef[ref] = append(byRef[ref], one)
			}
		}
	}
	return byRef
}

// tallyOf returns the totals of the minions that are visible with a scope.
func (x *index) tallyOf(ctx context.Context, scope []string, visible *roaring.Bitmap) (*tally, error) {
	return derive(ctx, x, x.tallies, strings.Join(scope, "\x00"), func(t *tally) bool { return t.counted.Equals(visible) },
		func(ctx context.Context, conn postgres.Conn, from *tally) (*tally, error) {
			t := from.clone()
			for some := range slices.Chunk(roaring.Xor(t.counted, visible).ToArray(), inventoriesAtOnce) {
				refs := roaring.BitmapOf(some...)
				inventories, err := readInventories(ctx, conn, refs)
				if err != nil {
					return nil, err
				}
				if err := x.names.learn(ctx, conn, inventories, x.offers); err != nil {
					return nil, err
				}
				counter, offers := t.counter(&x.names), offersOn(refs, x.offers)
				for _, ref := range some {
					sign := int32(-1)
					if visible.Contains(ref) {
						sign = 1
					}
					counter.count(sign, inventories[ref], offers[ref])
				}
			}
			t.counted = visible
			return t, nil
		})
}

// earlierInventories works out what the changed minions had, by undoing the changes to what they have.
func earlierInventories(inventories map[uint32][]int32, changes []postgres.Change) map[uint32][]int32 {
	byRef := map[int64][]postgres.Change{}
	for _, change := range changes {
		byRef[change.Ref] = append(byRef[change.Ref], change)
	}
	earlier := map[uint32][]int32{}
	for ref, versions := range inventories {
		own := byRef[int64(ref)]
		if slices.ContainsFunc(own, func(change postgres.Change) bool { return change.Kind == newInventory }) {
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

// recount moves the changed minions in every tally from what they had to what they have. x.offers must still be the old ones.
func (x *index) recount(changed *roaring.Bitmap, changes []postgres.Change, inventories map[uint32][]int32, fresh map[offer]*roaring.Bitmap) {
	earlier, wasOffered, isOffered := earlierInventories(inventories, changes), offersOn(changed, x.offers), offersOn(changed, fresh)
	for _, scope := range x.tallies.Keys() {
		t, _ := x.tallies.Peek(scope)
		if t.counted.Intersects(changed) {
			t = t.clone()
			counter := t.counter(&x.names)
			for ref := range roaring.Values(roaring.And(t.counted, changed)) {
				counter.count(-1, earlier[ref], wasOffered[ref])
				counter.count(1, inventories[ref], isOffered[ref])
			}
		}
		x.tallies.Add(scope, t)
	}
}
