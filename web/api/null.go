package api

import (
	"time"
)

// Optional is null for the zero value.
func Optional[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// UTC is null for no time.
func UTC(at *time.Time) *time.Time {
	if at == nil {
		return nil
	}
	return new(at.UTC())
}

// OrEmpty never returns nil, which JSON would write as null.
func OrEmpty[T any](list []T) []T {
	return append([]T{}, list...)
}

// OrEmptyMap is OrEmpty for a map.
func OrEmptyMap(fields map[string]any) map[string]any {
	if fields == nil {
		return map[string]any{}
	}
	return fields
}

// OrZero is the zero value for what a request left out.
func OrZero[T any](given *T) (value T) {
	if given != nil {
		value = *given
	}
	return value
}

// ByName keys counts by plain strings, and never returns nil.
func ByName[Name ~string](counts map[Name]int) map[string]int {
	named := map[string]int{}
	for name, count := range counts {
		named[string(name)] = count
	}
	return named
}
