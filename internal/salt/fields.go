package salt

import (
	"time"
)

// fieldReader decodes an object's fields and remembers the first that is wrong.
type fieldReader struct {
	fields object
	bad    string
}

// need reads a field that must be present and not null.
func need[T any](r *fieldReader, name string) T {
	value, ok := decode[T](r.fields[name])
	if !ok && r.bad == "" {
		r.bad = name
	}
	return value
}

// nullable reads a field that must be present, and returns T's zero value for null.
func nullable[T any](r *fieldReader, name string) T {
	if isNull(r.fields[name]) {
		var zero T
		return zero
	}
	return need[T](r, name)
}

// optional reads a field that may also be absent.
func optional[T any](r *fieldReader, name string) T {
	if r.fields[name] == nil {
		var zero T
		return zero
	}
	return nullable[T](r, name)
}

// epoch is a time in seconds, within what a database can store.
func (r *fieldReader) epoch(name string, seconds *float64) *time.Time {
	const year9999 = 253402300799
	if seconds == nil {
		return nil
	}
	r.require(name, *seconds >= 0 && *seconds <= year9999)
	return new(time.Unix(int64(*seconds), 0).UTC())
}

func (r *fieldReader) require(name string, ok bool) {
	if !ok && r.bad == "" {
		r.bad = name
	}
}
