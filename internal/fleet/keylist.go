package fleet

import (
	"cmp"
	"context"
	"math/bits"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/saltern/saltern/internal/index"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
)

// keyBuckets are in the order in which an id's keys are listed.
func keyBuckets() []salt.Bucket {
	return []salt.Bucket{salt.Accepted, salt.Denied, salt.Pending, salt.Rejected}
}

// Bits of entry.buckets.
const (
	hasDeniedKey  = 1 << 1
	hasPendingKey = 1 << 2
)

// secondKeys are the buckets in which an id can have a key besides the one that gives it its status.
func secondKeys() map[Status]salt.Bucket {
	return map[Status]salt.Bucket{Pending: salt.Pending, Rejected: salt.Rejected, Denied: salt.Denied}
}

// otherKeys returns the statuses that its further keys would give it.
func (e *entry) otherKeys() (others []Status) {
	if bits.OnesCount8(e.buckets) < 2 {
		return nil
	}
	for _, status := range statuses() {
		if at := slices.Index(keyBuckets(), secondKeys()[status]); at >= 0 && e.buckets&(1<<at) != 0 && status != statuses()[e.status] {
			others = append(others, status)
		}
	}
	return others
}

// KeyName names one key.
type KeyName struct {
	Name
	Bucket salt.Bucket
}

// CountKeys returns how many keys in each bucket the actor may view.
func (s *Service) CountKeys(ctx context.Context, actor permit.Actor) (map[salt.Bucket]int, error) {
	counts := map[salt.Bucket]int{}
	err := s.read(ctx, func(x *minionIndex) {
		for _, bucket := range keyBuckets() {
			if count := index.Overlap(x.inScope(actor.Scope(permit.ViewKey)), x.marked(bucket)); count > 0 {
				counts[bucket] = count
			}
		}
	})
	return counts, err
}

// byKeyUrgency puts the ids that need a decision first.
func byKeyUrgency(a, b row, _ int) int {
	rank := func(r row) int {
		switch {
		case r.buckets&hasPendingKey != 0:
			return 0
		case r.buckets&hasDeniedKey != 0:
			return 1
		}
		return 2
	}
	return cmp.Or(rank(a)-rank(b), byID(a, b, 1))
}

// PageOfKeys names the keys that the actor may view in a bucket, or in all if it is empty.
// The ids that need a decision come first, each with all its keys.
func (s *Service) PageOfKeys(ctx context.Context, actor permit.Actor, bucket salt.Bucket, page postgres.Page) (names []KeyName, err error) {
	x, err := s.index.Current(ctx)
	if err != nil {
		return nil, err
	}
	x.lock()
	defer x.unlock()
	// several holds the ids with more than one of the wanted keys, so that skipping the others needs no look at their entries.
	holders, several, wanted := roaring.New(), roaring.New(), uint8(0)
	for i, each := range keyBuckets() {
		if bucket == "" || bucket == each {
			several.Or(roaring.And(holders, x.marked(each)))
			holders.Or(x.marked(each))
			wanted |= 1 << i
		}
	}
	holders.And(x.inScope(actor.Scope(permit.ViewKey)))
	isHolder, hasSeveral, skip := index.Dense(holders.ToDense()), index.Dense(several.ToDense()), max(page.Offset, 0)
	for _, ref := range (userView{minionIndex: x}).ordered(sorting{"key", 1, byKeyUrgency}) {
		if !isHolder.Has(ref) {
			continue
		}
		if skip > 0 && !hasSeveral.Has(ref) {
			skip--
			continue
		}
		e := x.entries[ref]
		for left := e.buckets & wanted; left != 0; left &= left - 1 {
			if skip > 0 {
				skip--
			} else if names = append(names, KeyName{Name{e.master, e.id}, keyBuckets()[bits.TrailingZeros8(left)]}); len(names) == page.Limit {
				return names, nil
			}
		}
	}
	return names, nil
}
