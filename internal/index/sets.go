package index

import (
	"context"
	"fmt"
	"maps"
	"math"

	"github.com/RoaringBitmap/roaring/v2"
	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/slicex"
)

// Size is the number of minions in a set of refs.
func Size(refs *roaring.Bitmap) int {
	return int(refs.GetCardinality()) //nolint:gosec // A bitmap has at most 2³² members.
}

// Overlap is the number of minions that are in both sets.
func Overlap(a, b *roaring.Bitmap) int {
	return int(a.AndCardinality(b)) //nolint:gosec // As in Size.
}

// SetOf makes a set of refs. It leaves out any number that cannot be one.
func SetOf(refs ...int64) *roaring.Bitmap {
	set := roaring.New()
	for _, ref := range refs {
		if ref >= 0 && ref <= math.MaxUint32 {
			set.Add(uint32(ref))
		}
	}
	return set
}

// Refs lists a set of refs, in order. It never returns nil.
func Refs(set *roaring.Bitmap) []int64 {
	refs := make([]int64, 0, set.GetCardinality())
	for ref := range roaring.Values(set) {
		refs = append(refs, int64(ref))
	}
	return refs
}

// Union is the minions that are in any of the sets, which may be nil.
func Union(sets ...*roaring.Bitmap) *roaring.Bitmap {
	return roaring.FastOr(slicex.Filter(sets, func(set *roaring.Bitmap) bool { return set != nil })...)
}

// Sets are the minions that have each key. Once readers can see them, they are replaced and never written to.
type Sets[Key comparable] map[Key]*roaring.Bitmap

// Add puts a minion in a set.
func (s Sets[Key]) Add(key Key, ref uint32) {
	set := s[key]
	if set == nil {
		set = roaring.New()
		s[key] = set
	}
	set.Add(ref)
}

// Of returns a set, which is empty if no minion has the key.
func (s Sets[Key]) Of(key Key) *roaring.Bitmap {
	if set := s[key]; set != nil {
		return set
	}
	return roaring.New()
}

// Where returns the minions that have a wanted key.
func (s Sets[Key]) Where(wanted func(Key) bool) *roaring.Bitmap {
	var sets []*roaring.Bitmap
	for key, set := range s {
		if wanted(key) {
			sets = append(sets, set)
		}
	}
	return Union(sets...)
}

// All returns the minions that have any key.
func (s Sets[Key]) All() *roaring.Bitmap { return s.Where(func(Key) bool { return true }) }

// KeysOf returns the keys that each of some minions has.
func (s Sets[Key]) KeysOf(refs *roaring.Bitmap) map[uint32][]Key {
	byRef := map[uint32][]Key{}
	for key, set := range s {
		if set.Intersects(refs) {
			for ref := range roaring.Values(roaring.And(set, refs)) {
				byRef[ref] = append(byRef[ref], key)
			}
		}
	}
	return byRef
}

// Replaced returns sets in which the changed minions are where fresh has them. With nil, all have changed.
func (s Sets[Key]) Replaced(changed *roaring.Bitmap, fresh Sets[Key]) Sets[Key] {
	if changed == nil {
		for _, set := range fresh {
			set.RunOptimize()
		}
		return fresh
	}
	result := maps.Clone(s)
	if result == nil {
		result = Sets[Key]{}
	}
	for key, set := range s {
		if set.Intersects(changed) {
			set = roaring.AndNot(set, changed)
			result[key] = set
		}
		if set.IsEmpty() {
			delete(result, key)
		}
	}
	for key, set := range fresh {
		result[key] = Union(result[key], set)
	}
	return result
}

// Dense is a set as plain bits, which is quicker to ask than a bitmap.
type Dense []uint64

// Has reports whether a minion is in the set.
func (d Dense) Has(ref uint32) bool { return int(ref/64) < len(d) && d[ref/64]&(1<<(ref%64)) != 0 }

// Query runs SQL that ends in its WHERE clause on the rows whose column is among refs, or on all if that is nil.
func Query(ctx context.Context, conn postgres.Conn, sql, column string, among *roaring.Bitmap, args ...any) pgx.Rows {
	if among != nil {
		args = append(args, Refs(among))
		sql += fmt.Sprintf(" AND %s = ANY($%d)", column, len(args))
	}
	// Planning each time lets PostgreSQL see how many rows it is asked about. The rows carry any error.
	rows, _ := conn.Query(ctx, sql, append([]any{pgx.QueryExecModeCacheDescribe}, args...)...)
	return rows
}

// Collect makes a set of rows that each hold a ref.
func Collect(rows pgx.Rows) (*roaring.Bitmap, error) {
	refs, err := pgx.CollectRows(rows, pgx.RowTo[int64])
	return SetOf(refs...), err
}

// NewCache returns a cache of what was last derived from a copy.
func NewCache[Key comparable, Value any](size int) *lru.Cache[Key, Value] {
	cache, _ := lru.New[Key, Value](size) // it fails only for a size below one
	return cache
}
