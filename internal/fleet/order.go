package fleet

import (
	"cmp"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/index"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/prose"
)

// sortDirectlyUpTo is the size up to which sorting a selection beats walking the whole fleet's order.
const sortDirectlyUpTo = 128

// comparison orders two rows. direction is 1 or -1; what is not known comes last both ways.
type comparison func(a, b row, direction int) int

func lastIfUnknown(aKnown, bKnown bool, order int) int {
	switch {
	case aKnown && bKnown:
		return order
	case aKnown:
		return -1
	case bKnown:
		return 1
	}
	return 0
}

func byNumber[N moment | int64](key func(row) N) comparison {
	return func(a, b row, direction int) int {
		x, y := int64(key(a)), int64(key(b))
		return lastIfUnknown(x != absent, y != absent, direction*cmp.Compare(x, y))
	}
}

func byVersion(read func(row) string) comparison {
	return func(a, b row, direction int) int {
		x, y := a.numbersIn(read(a)), b.numbersIn(read(b))
		return lastIfUnknown(x != nil, y != nil, direction*x.compare(y))
	}
}

func byOS(a, b row, direction int) int {
	if a.system == b.system {
		return 0
	}
	return cmp.Or(lastIfUnknown(a.OS != "", b.OS != "", direction*strings.Compare(a.foldedOS, b.foldedOS)), byVersion(row.release)(a, b, direction))
}

func byAddress(a, b row, direction int) int {
	x, _ := netip.ParseAddr(a.ip())
	y, _ := netip.ParseAddr(b.ip())
	return lastIfUnknown(x.IsValid(), y.IsValid(), direction*x.Compare(y))
}

func byID(a, b row, direction int) int { return direction * prose.CompareNames(a.id, b.id) }

// urgency goes from most to least in need of a look.
func urgency(r row) int64 {
	switch {
	case !r.accepted():
		return absent
	case !r.current():
		return 0
	case r.scan.PatchingNeeded:
		return 1
	case r.scan.verdict.NeedsAttention():
		return 2
	case r.scan.RebootRequired, r.scan.StaleServices > 0:
		return 3
	case !r.scan.verdict.Clean():
		return 4
	}
	return 5
}

func byNeed() comparison {
	byUrgency := byNumber(urgency)
	return func(a, b row, direction int) int {
		return cmp.Or(byUrgency(a, b, direction), direction*cmp.Compare(a.scan.state(), b.scan.state()))
	}
}

// sorting is a total order of minions.
type sorting struct {
	column    string
	direction int
	compare   comparison
}

func parseSort(sort string) (sorting, error) {
	name, descending := strings.CutPrefix(cmp.Or(sort, "id"), "-")
	by := sorting{name, 1, sortedBy(name)}
	if by.compare == nil {
		return by, fault.New(fault.Invalid, "unknown_sort", "Minions cannot be sorted by %q.", name)
	}
	if descending {
		by.direction = -1
	}
	return by, nil
}

type orderKey struct {
	column    string
	direction int
	view      string
}

// order is every minion, sorted.
type order struct {
	refs    []uint32
	version uint64
}

func (x *minionIndex) dropOrders(column string) {
	for _, key := range x.orders.Keys() {
		if key.column == column {
			x.orders.Remove(key)
		}
	}
}

func (v userView) comparer(by sorting) func(a, b uint32) int {
	return func(first, second uint32) int {
		a, b := v.row(first), v.row(second)
		if order := by.compare(a, b, by.direction); order != 0 {
			return order
		}
		if order := byID(a, b, 1); order != 0 {
			return order
		}
		return strings.Compare(a.master, b.master)
	}
}

// ordered returns every minion in order. It takes out those that changed, and puts them back in their new places.
func (v userView) ordered(by sorting) []uint32 {
	key := orderKey{by.column, by.direction, v.key}
	o, known := v.orders.Get(key)
	if !known {
		o = &order{}
		v.orders.Add(key, o)
	}
	changed := v.changedSince(o.version)
	if len(changed) > 0 {
		compare := v.comparer(by)
		o.refs = slices.DeleteFunc(o.refs, func(ref uint32) bool { return v.changedAt[ref] > o.version })
		changed = slices.DeleteFunc(changed, func(ref uint32) bool { return v.entries[ref] == nil })
		slices.SortFunc(changed, compare)
		end := len(o.refs)
		o.refs = append(o.refs, changed...)
		for i, ref := range slices.Backward(changed) {
			at, _ := slices.BinarySearchFunc(o.refs[:end], ref, compare)
			copy(o.refs[at+i+1:], o.refs[at:end])
			o.refs[at+i], end = ref, at
		}
	}
	o.version = v.version
	return o.refs
}

// window returns a page of refs, in order, without any that have been removed.
func (v userView) window(refs *roaring.Bitmap, by sorting, page postgres.Page) (shown []uint32) {
	skip, limit := max(page.Offset, 0), index.Size(refs)
	if page.Limit > 0 {
		limit = min(limit, page.Limit)
	}
	if index.Size(refs) <= sortDirectlyUpTo {
		shown = roaring.And(refs, v.all).ToArray()
		slices.SortFunc(shown, v.comparer(by))
		shown = shown[min(skip, len(shown)):]
		return shown[:min(limit, len(shown))]
	}
	selected := index.Dense(refs.ToDense())
	shown = make([]uint32, 0, limit)
	for _, ref := range v.ordered(by) {
		if !selected.Has(ref) {
			continue
		}
		if skip > 0 {
			skip--
		} else if shown = append(shown, ref); len(shown) == limit {
			break
		}
	}
	return shown
}

// numbers are those of a version, as digits without leading zeros, so that 9.4 comes before 10.
type numbers []string

var numbersPattern = regexp.MustCompile(`[0-9]+(?:[.-][0-9]+)*`)

// numbersIn is nil for a text that has none.
func numbersIn(version string) (found numbers) {
	for number := range strings.FieldsFuncSeq(numbersPattern.FindString(version), func(r rune) bool { return r == '.' || r == '-' }) {
		found = append(found, strings.TrimLeft(number, "0"))
	}
	return found
}

func (n numbers) compare(other numbers) int {
	return slices.CompareFunc(n, other, func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
}
