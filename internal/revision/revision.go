// Package revision keeps an edit from undoing a change that its author has not seen.
//
// A form or an If-Match header says which revision an edit is based on. That travels
// in the request's context, and the service calls Check once it has locked what it edits.
package revision

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/slicex"
)

// Fields are what can be edited of a thing, under the labels that people know. A value is a scalar or a list.
type Fields map[string]any

// Groups labels a field that holds groups' ids.
const Groups = "Groups"

// Encode writes the fields for a form to send back.
func (f Fields) Encode() string {
	words := map[string][]string{}
	for label, value := range f {
		words[label] = wordsOf(value)
	}
	encoded, _ := json.Marshal(words) // strings always encode
	return string(encoded)
}

// ETag changes whenever a field does.
func (f Fields) ETag() string {
	sum := sha256.Sum256([]byte(f.Encode()))
	return `"` + hex.EncodeToString(sum[:12]) + `"`
}

func wordsOf(value any) []string {
	words := []string{}
	switch list := reflect.ValueOf(value); {
	case list.Kind() == reflect.Slice:
		for _, item := range list.Seq2() {
			words = append(words, wordsOf(item.Interface())...)
		}
	case list.Kind() == reflect.Bool:
		words = append(words, map[bool]string{true: "yes", false: "no"}[list.Bool()])
	case value != nil && fmt.Sprint(value) != "":
		words = append(words, fmt.Sprint(value))
	}
	return words
}

// Change is what a field has lost and gained.
type Change struct {
	Label          string
	Removed, Added []string
}

// Base is the revision that an edit was made on.
type Base struct {
	// Seen is nil for If-Match. After a refusal it is what the user is then shown, so that they can save over it.
	Seen Fields
	// Changes are set by a refusal.
	Changes []Change

	etags []string
}

type baseKey struct{}

// WithSeen bases an edit on fields that Encode wrote. Anything else matches no revision.
func WithSeen(ctx context.Context, encoded string) context.Context {
	seen := Fields{}
	_ = json.Unmarshal([]byte(encoded), &seen)
	return context.WithValue(ctx, baseKey{}, &Base{Seen: seen, etags: []string{seen.ETag()}})
}

// WithIfMatch bases an edit on any of the ETags in an If-Match header.
func WithIfMatch(ctx context.Context, header string) context.Context {
	// A proxy that compresses an answer marks its ETag as weak.
	etags := strings.Fields(strings.NewReplacer(",", " ", "W/", "").Replace(header))
	return context.WithValue(ctx, baseKey{}, &Base{etags: etags})
}

// BaseOf returns the zero Base for a request that names none.
func BaseOf(ctx context.Context) Base {
	if base, given := ctx.Value(baseKey{}).(*Base); given {
		return *base
	}
	return Base{}
}

// Check refuses an edit that is based on another revision than current.
func Check(ctx context.Context, current Fields) error {
	base, given := ctx.Value(baseKey{}).(*Base)
	if !given || slices.Contains(base.etags, current.ETag()) || slices.Contains(base.etags, "*") {
		return nil
	}
	if base.Seen != nil {
		base.Changes, base.Seen = changes(base.Seen, current), current
	}
	return fault.New(fault.Stale, "stale", "This was changed in the meantime, so nothing was saved.")
}

func changes(before, after Fields) (found []Change) {
	for _, label := range slices.Sorted(maps.Keys(after)) {
		was, is := wordsOf(before[label]), wordsOf(after[label])
		if change := (Change{label, slicex.Without(was, is), slicex.Without(is, was)}); len(change.Removed)+len(change.Added) > 0 {
			found = append(found, change)
		}
	}
	return found
}
