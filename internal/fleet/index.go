package fleet

import (
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/saltern/saltern/internal/index"
	"github.com/saltern/saltern/internal/slicex"
)

// How many derived things an index keeps. At 100,000 minions a set takes up to 16 KB, and an order 400 KB.
const (
	keptTerms   = 64
	keptLookups = 128
	keptOrders  = 10
	keptGrains  = 8
)

// minionIndex holds, for every minion, the facts that lists filter, count and sort by.
// Whatever is derived from the entries records the version that it was made at,
// and is brought up to date from the entries that changed since before it is used again.
type minionIndex struct {
	mu        sync.Mutex
	clock     func() time.Time
	sources   Sources
	directory *Directory
	// These three are indexed by ref. A removed minion's entry is nil. Its details are what lookups ask about.
	entries                     []*entry
	changedAt, detailsChangedAt []uint64
	version                     uint64

	pollers []PollerStatus
	polls   map[string]*polls
	groups  []Group
	// systems is used only while reading from the database, and so needs no lock.
	systems map[systemKey]*system

	// The entries' states hold from now until judgedUntil.
	now, judgedUntil moment

	all       *roaring.Bitmap
	marks     []mark
	unscanned scanFacts

	terms           *lru.Cache[termKey, *keptSet]
	lookups, values *lru.Cache[string, keptDetails]
	orders          *lru.Cache[orderKey, *order]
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

func newIndex(masters []string, clock func() time.Time, sources Sources) *minionIndex {
	x := &minionIndex{clock: clock, sources: sources, directory: newDirectory(), polls: map[string]*polls{}, systems: map[systemKey]*system{}, unscanned: noScan(),
		all: roaring.New(), judgedUntil: never,
		terms: index.NewCache[termKey, *keptSet](keptTerms), orders: index.NewCache[orderKey, *order](keptOrders),
		lookups: index.NewCache[string, keptDetails](keptLookups), values: index.NewCache[string, keptDetails](keptGrains)}
	for _, master := range masters {
		x.polls[master] = &polls{master: master}
	}
	add := func(name any, holds func(row) bool) { x.marks = append(x.marks, mark{name, holds, roaring.New()}) }
	for status, test := range statusTests() {
		add(status, func(r row) bool { return test(r) == yes })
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
func (x *minionIndex) lock() {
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
			x.setEntry(e.ref, e)
		}
	}
}

func (x *minionIndex) unlock() { x.mu.Unlock() }

// setEntry stores an entry that has been judged, or with nil removes one.
func (x *minionIndex) setEntry(ref uint32, e *entry) {
	*slicex.Slot(&x.entries, ref), *slicex.Slot(&x.changedAt, ref) = e, x.version
	put(x.all, ref, e != nil)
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

func (x *minionIndex) marked(name any) *roaring.Bitmap {
	if at := slices.IndexFunc(x.marks, func(m mark) bool { return m.name == name }); at >= 0 {
		return x.marks[at].refs
	}
	return roaring.New()
}

// changedSince returns, in order, the refs whose entries were stored or removed after version.
func (x *minionIndex) changedSince(version uint64) []uint32 {
	return x.stampedSince(x.changedAt, version)
}

func (x *minionIndex) stampedSince(stamps []uint64, version uint64) (refs []uint32) {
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

// refreshSet tries a test on the minions that changed since a set of those who pass it was made.
func (x *minionIndex) refreshSet(set *keptSet, holds func(row) bool) {
	for _, ref := range x.changedSince(set.version) {
		e := x.entries[ref]
		put(set.refs, ref, e != nil && holds(row{e, &e.scan}))
	}
	set.version = x.version
}

// inScope returns the minions in a permission scope, removed ones too. The caller must not change the set.
func (x *minionIndex) inScope(scope []string) *roaring.Bitmap { return x.directory.InScope(scope) }

// visible is inScope without the removed minions, in a new set.
func (x *minionIndex) visible(scope []string) *roaring.Bitmap {
	return roaring.And(x.all, x.inScope(scope))
}

// keptDetails are sets that were read from minions' details, as of a version of the index.
type keptDetails struct {
	sets    index.Sets[string]
	version uint64
}

// details has read sort the minions into sets. If cache has them under key, it asks only about those whose details changed since.
func (x *minionIndex) details(cache *lru.Cache[string, keptDetails], key string, read func(among *roaring.Bitmap) (index.Sets[string], error)) (keptDetails, error) {
	earlier, known := cache.Get(key)
	x.lock()
	changed, version, total := roaring.BitmapOf(x.stampedSince(x.detailsChangedAt, earlier.version)...), x.version, index.Size(x.all)
	x.unlock()
	if known && changed.IsEmpty() {
		return keptDetails{earlier.sets, version}, nil
	}
	if !known || index.Size(changed) > total/2 {
		changed = nil
	}
	fresh, err := read(changed)
	found := keptDetails{earlier.sets.Replaced(changed, fresh), version}
	if err == nil && key != "" && len(found.sets) <= mostKeptValues {
		cache.Add(key, found)
	}
	return found, err
}

// userView reads entries as one user sees them.
type userView struct {
	*minionIndex
	// scans are the minions whose scans the user may view. It is nil if that is all that are being read.
	scans *roaring.Bitmap
	// key tells views apart.
	key string
}

// viewOf returns the userView for reading refs with a scope of view:inventory.
func (x *minionIndex) viewOf(refs *roaring.Bitmap, scanScope []string) userView {
	if len(scanScope) > 0 {
		if scans := x.inScope(scanScope); scans.AndCardinality(refs) < refs.GetCardinality() {
			return userView{x, scans, strings.Join(scanScope, "\x00")}
		}
	}
	return userView{minionIndex: x}
}

func (v userView) row(ref uint32) row {
	e := v.entries[ref]
	if v.scans != nil && !v.scans.Contains(ref) {
		return row{e, &v.unscanned}
	}
	return row{e, &e.scan}
}

// needing returns the accepted minions that have a need. The caller must not change the set.
func (v userView) needing(need Need) *roaring.Bitmap {
	refs := v.marked(need)
	switch {
	case v.scans == nil:
		return refs
	case need == NeedUnknown:
		return roaring.Or(refs, roaring.AndNot(v.marked(anyAccepted), v.scans))
	}
	return roaring.And(refs, v.scans)
}
