package fleet

import (
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// How many derived things an index keeps. At 100,000 minions a set takes up to 16 KB, and an order 400 KB.
const (
	keptScopes  = 256
	keptTerms   = 64
	keptLookups = 128
	keptOrders  = 10
	keptGrains  = 8
)

// index holds, for every minion, the facts that lists filter, count and sort by.
// Whatever is derived from the entries records the version that it was made at,
// and is mended from the entries that changed since before it is used again.
type index struct {
	mu    sync.Mutex
	clock func() time.Time
	// These three are indexed by ref. A removed minion's entry is nil. Its details are what lookups ask about.
	entries                     []*entry
	changedAt, detailsChangedAt []uint64
	version                     uint64

	pollers []PollerStatus
	polls   map[string]*polls
	groups  []indexedGroup
	// systems is used only while reading from the database, and so needs no lock.
	systems map[platform]*system

	// The entries' states hold from now until judgedUntil.
	now, judgedUntil moment

	all, accepted *roaring.Bitmap
	marks         []mark
	unscanned     scanFacts

	scopes  *simplelru.LRU[string, *keptScope]
	terms   *simplelru.LRU[termKey, *keptSet]
	lookups *simplelru.LRU[lookup, keptSet]
	values  *simplelru.LRU[string, keptValues]
	orders  *simplelru.LRU[orderKey, *order]
}

type indexedGroup struct {
	id   int64
	name string
	// members is replaced when it changes, and never written to.
	members *roaring.Bitmap
}

// mark is a set of minions that is always kept, as most pages count it.
type mark struct {
	// name is a Status, Need, Trait or salt.Bucket.
	name  any
	holds func(row) bool
	refs  *roaring.Bitmap
}

type keptSet struct {
	refs    *roaring.Bitmap
	version uint64
}

// keptScope is the minions whose ids match a pattern.
type keptScope struct {
	keptSet
	pattern *regexp.Regexp
}

func newCache[K comparable, V any](size int) *simplelru.LRU[K, V] {
	cache, _ := simplelru.NewLRU[K, V](size, nil) // it fails only for a size below one
	return cache
}

func newIndex(masters []string, clock func() time.Time) *index {
	x := &index{clock: clock, polls: map[string]*polls{}, systems: map[platform]*system{}, unscanned: noScan(),
		all: roaring.New(), accepted: roaring.New(), judgedUntil: never,
		scopes: newCache[string, *keptScope](keptScopes), terms: newCache[termKey, *keptSet](keptTerms),
		lookups: newCache[lookup, keptSet](keptLookups), values: newCache[string, keptValues](keptGrains), orders: newCache[orderKey, *order](keptOrders)}
	for _, master := range masters {
		x.polls[master] = &polls{master: master}
	}
	add := func(name any, holds func(row) bool) { x.marks = append(x.marks, mark{name, holds, roaring.New()}) }
	for i, status := range statuses() {
		add(status, func(r row) bool { return int(r.status) == i })
	}
	for need, test := range needTests() {
		add(need, func(r row) bool { return test(r) == yes })
	}
	for trait, holds := range traitTests() {
		add(trait, holds)
	}
	for i, bucket := range keyBuckets() {
		add(bucket, func(r row) bool { return r.buckets&(1<<i) != 0 })
	}
	return x
}

// lock takes the index for one reader, with every state worked out for the present.
func (x *index) lock() {
	x.mu.Lock()
	// The test for an earlier time is for a clock that was set back.
	now, judged := momentOf(x.clock()), x.now
	if x.now = now; now >= judged && now <= x.judgedUntil {
		return
	}
	x.version++
	x.judgedUntil = math.MaxInt64
	for _, e := range x.entries {
		if e == nil {
			continue
		}
		verdict := e.scan.verdict
		if x.judgedUntil = min(x.judgedUntil, e.judge(now)); verdict != e.scan.verdict {
			x.file(e.ref, e)
		}
	}
}

func (x *index) unlock() { x.mu.Unlock() }

// file stores an entry that has been judged, or with nil removes one.
func (x *index) file(ref uint32, e *entry) {
	if missing := int(ref) + 1 - len(x.entries); missing > 0 {
		x.entries, x.changedAt = append(x.entries, make([]*entry, missing)...), append(x.changedAt, make([]uint64, missing)...)
		x.detailsChangedAt = append(x.detailsChangedAt, make([]uint64, missing)...)
	}
	x.entries[ref], x.changedAt[ref] = e, x.version
	put(x.all, ref, e != nil)
	put(x.accepted, ref, e != nil && e.accepted())
	for _, m := range x.marks {
		put(m.refs, ref, e != nil && m.holds(row{e, &e.scan}))
	}
}

func put(set *roaring.Bitmap, ref uint32, member bool) {
	if member {
		set.Add(ref)
	} else {
		set.Remove(ref)
	}
}

func (x *index) marked(name any) *roaring.Bitmap {
	if at := slices.IndexFunc(x.marks, func(m mark) bool { return m.name == name }); at >= 0 {
		return x.marks[at].refs
	}
	return roaring.New()
}

// changedSince returns, in order, the refs whose entries were stored or removed after version.
func (x *index) changedSince(version uint64) []uint32 { return x.stampedSince(x.changedAt, version) }

func (x *index) stampedSince(stamps []uint64, version uint64) (refs []uint32) {
	if version == x.version {
		return nil
	}
	for ref, at := range stamps {
		if at > version {
			refs = append(refs, uint32(ref)) //nolint:gosec // Every ref came from a uint32.
		}
	}
	return refs
}

// mend tries a test on the minions that changed since a set of those who pass it was made.
func (x *index) mend(set *keptSet, holds func(row) bool) {
	for _, ref := range x.changedSince(set.version) {
		e := x.entries[ref]
		put(set.refs, ref, e != nil && holds(row{e, &e.scan}))
	}
	set.version = x.version
}

// inScope returns the minions whose ids match every pattern of a permission scope. The caller must not change the set.
func (x *index) inScope(scope []string) *roaring.Bitmap {
	refs := x.all
	for i, pattern := range scope {
		matching, known := x.scopes.Get(pattern)
		if !known {
			matching = &keptScope{keptSet{refs: roaring.New()}, regexp.MustCompile(pattern)} // permit builds it from patterns that it compiled
			x.scopes.Add(pattern, matching)
		}
		if x.mend(&matching.keptSet, func(r row) bool { return matching.pattern.MatchString(r.id) }); i > 0 {
			refs = roaring.And(refs, matching.refs)
		} else {
			refs = matching.refs
		}
	}
	return refs
}

// lens reads entries as one user sees them.
type lens struct {
	*index
	// scans are the minions whose scans the user may view. It is nil if that is all that are being read.
	scans *roaring.Bitmap
	// key tells lenses apart.
	key string
}

// lensFor returns the lens for reading refs with a scope of view:inventory.
func (x *index) lensFor(refs *roaring.Bitmap, scanScope []string) lens {
	if len(scanScope) > 0 {
		if scans := x.inScope(scanScope); scans.AndCardinality(refs) < refs.GetCardinality() {
			return lens{x, scans, strings.Join(scanScope, "\x00")}
		}
	}
	return lens{index: x}
}

func (l lens) row(ref uint32) row {
	e := l.entries[ref]
	if l.scans != nil && !l.scans.Contains(ref) {
		return row{e, &l.unscanned}
	}
	return row{e, &e.scan}
}

// needing returns the accepted minions that have a need. The caller must not change the set.
func (l lens) needing(need Need) *roaring.Bitmap {
	refs := l.marked(need)
	switch {
	case l.scans == nil:
		return refs
	case need == NeedUnknown:
		return roaring.Or(refs, roaring.AndNot(l.accepted, l.scans))
	}
	return roaring.And(refs, l.scans)
}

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

// RefsIn lists a set of refs, in order. It never returns nil.
func RefsIn(set *roaring.Bitmap) []int64 {
	refs := make([]int64, 0, set.GetCardinality())
	for ref := range roaring.Values(set) {
		refs = append(refs, int64(ref))
	}
	return refs
}
