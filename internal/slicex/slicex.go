// Package slicex maps, filters, groups and pages slices, which the standard slices package does not.
// No function but Slot changes its argument.
package slicex

import (
	"cmp"
	"slices"
)

// Map converts each item. It never returns nil, which JSON and PostgreSQL would take for null.
func Map[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// Filter returns the items that keep holds for, in a new slice, or nil if there are none.
func Filter[T any](items []T, keep func(T) bool) []T {
	// Items can be large, so they are copied only once their number is known.
	kept := make([]int, 0, 64)
	for i := range items {
		if keep(items[i]) {
			kept = append(kept, i)
		}
	}
	if len(kept) == 0 {
		return nil
	}
	return Map(kept, func(i int) T { return items[i] })
}

// Count returns how many items test holds for.
func Count[T any](items []T, test func(T) bool) (n int) {
	for _, item := range items {
		if test(item) {
			n++
		}
	}
	return n
}

// GroupBy returns the items that share each key, in their order.
func GroupBy[T any, Key comparable](items []T, keyOf func(T) Key) map[Key][]T {
	groups := map[Key][]T{}
	for _, item := range items {
		key := keyOf(item)
		groups[key] = append(groups[key], item)
	}
	return groups
}

// IsSubset reports whether every item of part is in whole.
func IsSubset[T comparable](part, whole []T) bool {
	return !slices.ContainsFunc(part, func(item T) bool { return !slices.Contains(whole, item) })
}

// Without returns the items that are not among others, in their order, or nil if there are none.
func Without[T cmp.Ordered](items, others []T) []T {
	if !slices.IsSorted(others) {
		others = slices.Sorted(slices.Values(others))
	}
	return Filter(items, func(item T) bool { _, found := slices.BinarySearch(others, item); return !found })
}

// Union returns the items of all the lists, sorted and each once, in a new slice, or nil if there are none.
func Union[T cmp.Ordered](lists ...[]T) []T {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}

// Page returns up to limit items from offset on, or all of those if limit is zero. It shares their memory.
func Page[T any](items []T, offset, limit int) []T {
	items = items[min(max(offset, 0), len(items)):]
	if limit > 0 && limit < len(items) {
		items = items[:limit]
	}
	return slices.Clip(items)
}

// At reads a list that is zero past its end.
func At[T any, I int | int32 | uint32](list []T, i I) (value T) {
	if int(i) < len(list) {
		return list[i]
	}
	return value
}

// Slot grows a list until it has a place i, and returns that.
func Slot[T any, I int | int32 | uint32](list *[]T, i I) *T {
	if missing := int(i) + 1 - len(*list); missing > 0 {
		*list = append(*list, make([]T, missing)...)
	}
	return &(*list)[i]
}
