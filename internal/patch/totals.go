package patch

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/saltern/saltern/internal/index"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/slicex"
)

// countedAtOnce is how many minions are counted in one turn of the index, which others then wait for.
const countedAtOnce = 500

// totals count the minions that have each package, version and upgrade.
type totals struct {
	counted *roaring.Bitmap
	// packages is indexed by a name's number in the catalogue less one, and the others by id.
	packages           []total
	versions, upgrades []int32
}

// total counts the minions that have a package, an update of it pending, and a security one.
type total struct {
	Name                       string
	Minions, Pending, Security int32
}

// minionPackages are some minions' installed versions and open updates, by ref.
type minionPackages struct {
	versions map[uint32][]int32
	offers   map[uint32][]offer
}

// with returns the totals without some minions as they were, and with some as they are.
func (t *totals) with(names *catalogue, out *roaring.Bitmap, were minionPackages, in *roaring.Bitmap, are minionPackages) *totals {
	if out.IsEmpty() && in.IsEmpty() {
		return t
	}
	t = &totals{roaring.Or(roaring.AndNot(t.counted, out), in), slices.Clone(t.packages), slices.Clone(t.versions), slices.Clone(t.upgrades)}
	for _, name := range names.names[len(t.packages):] {
		t.packages = append(t.packages, total{Name: name})
	}
	// A minion counts once for a package, however many versions and architectures of it it has.
	// So lastIn says, for each count, in which minion's turn it was last changed.
	lastIn, turn := make([]total, len(t.packages)), int32(0)
	count := func(sign int32, versions []int32, open []offer) {
		turn++
		once := func(count, lastIn *int32) {
			if *lastIn != turn {
				*count, *lastIn = *count+sign, turn
			}
		}
		for _, id := range versions {
			if name := slicex.At(names.ofVersion, id) - 1; name >= 0 {
				*slicex.Slot(&t.versions, id) += sign
				once(&t.packages[name].Minions, &lastIn[name].Minions)
			}
		}
		for _, one := range open {
			name := names.ofUpgrade[one.upgrade] - 1
			*slicex.Slot(&t.upgrades, one.upgrade) += sign
			once(&t.packages[name].Minions, &lastIn[name].Minions)
			if one.pending {
				once(&t.packages[name].Pending, &lastIn[name].Pending)
			}
			if one.pending && one.security {
				once(&t.packages[name].Security, &lastIn[name].Security)
			}
		}
	}
	for ref := range roaring.Values(out) {
		count(-1, were.versions[ref], were.offers[ref])
	}
	for ref := range roaring.Values(in) {
		count(1, are.versions[ref], are.offers[ref])
	}
	return t
}

// totalsOf returns the totals of the minions that are visible with a scope. It counts only those that have come into view or left it since it was last asked.
func (s *Service) totalsOf(ctx context.Context, scope []string, visible *roaring.Bitmap) (*totals, error) {
	x, err := s.index.Current(ctx)
	if err != nil {
		return nil, err
	}
	key := strings.Join(scope, "\x00")
	t, _ := x.totals.Get(key)
	// lastLeft belongs to the index's turns, which run on when ctx ends. In the loop's header it would be read here as well.
	lastLeft := math.MaxInt
	for err == nil && (t == nil || !t.counted.Equals(visible)) {
		t, err = index.Extend(ctx, s.index, func(ctx context.Context, conn postgres.Conn, x *packageIndex) (t *totals, err error) {
			t, _ = x.totals.Get(key)
			t = cmp.Or(t, &totals{counted: roaring.New()})
			left := roaring.Xor(t.counted, visible).ToArray()
			// If a caller with other minions in view has undone the last turn, this one does everything.
			if undone := len(left) >= lastLeft; !undone {
				lastLeft, left = len(left), slicex.Page(left, 0, countedAtOnce)
			}
			for some := range slices.Chunk(left, countedAtOnce) {
				if t, err = x.recount(ctx, conn, t, roaring.BitmapOf(some...), visible); err != nil {
					return nil, err
				}
			}
			x.totals.Add(key, t)
			return t, nil
		})
	}
	return t, err
}

// recount returns t with those of refs that are visible counted in, and the rest counted out.
func (x *packageIndex) recount(ctx context.Context, conn postgres.Conn, t *totals, refs, visible *roaring.Bitmap) (*totals, error) {
	inventories, err := readInventories(ctx, conn, refs)
	if err != nil {
		return nil, err
	}
	held := minionPackages{inventories, x.open.KeysOf(refs)}
	if err := x.names.learn(ctx, conn, held); err != nil {
		return nil, err
	}
	return t.with(x.names, roaring.AndNot(refs, visible), held, roaring.And(refs, visible), held), nil
}
