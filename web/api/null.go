package api

import (
	"time"
)

// optional is null for the zero value.
func optional[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

func utc(at *time.Time) *time.Time {
	if at == nil {
		return nil
	}
	return new(at.UTC())
}

// orEmpty never returns nil, which JSON would write as null.
func orEmpty[T any](list []T) []T {
	return append([]T{}, list...)
}

// orEmptyMap is orEmpty for a map.
func orEmptyMap(fields map[string]any) map[string]any {
	if fields == nil {
		return map[string]any{}
	}
	return fields
}

// orZero is the zero value for what a request left out.
func orZero[T any](given *T) (value T) {
	if given != nil {
		value = *given
	}
	return value
}
