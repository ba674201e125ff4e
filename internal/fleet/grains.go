package fleet

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/saltern/saltern/internal/callformat"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/postgres"
)

const (
	maxColumnBytes = 200
	maxGrainsBytes = 8 << 20
	maxNesting     = 64
	// maxNumberSize bounds a number's length and exponent. Every float64 is within it.
	maxNumberSize = 400
	// leftOutGrain is the grain that names those too large to store.
	leftOutGrain = "saltern_left_out"
)

// grains are written by the minion, so any of them may be missing or of any type.
type grains map[string]any

// decodeGrains returns the grains, less their secrets, and their JSON in a form that PostgreSQL
// accepts and that is the same for the same grains. Anything but an object is no grains.
func decodeGrains(raw json.RawMessage) (grains, []byte) {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	var decoded map[string]any
	if decoder.Decode(&decoded) != nil {
		return nil, nil
	}
	clean, _ := storable(decoded, maxNesting).(map[string]any)
	clean = callformat.RedactGrains(clean)
	encoded := encodeJSON(clean)
	if len(encoded) > maxGrainsBytes {
		dropLargest(clean)
		encoded = encodeJSON(clean)
	}
	return clean, encoded
}

func encodeJSON(decoded any) []byte {
	encoded, _ := json.Marshal(decoded) // what was decoded from JSON always encodes
	return encoded
}

// storable rewrites what jsonb would refuse: NUL bytes, vast numbers and endless nesting.
func storable(value any, depth int) any {
	if depth < 0 {
		return "(nested too deeply to store)"
	}
	switch typed := value.(type) {
	case string:
		return postgres.Text(typed)
	case json.Number:
		_, exponent, _ := strings.Cut(strings.ToLower(typed.String()), "e")
		power, err := strconv.Atoi(cmp.Or(exponent, "0"))
		if err != nil || power > maxNumberSize || power < -maxNumberSize || len(typed) > maxNumberSize {
			return typed.String()
		}
	case []any:
		for i, item := range typed {
			typed[i] = storable(item, depth-1)
		}
	case map[string]any:
		clean := make(map[string]any, len(typed))
		for name, item := range typed {
			clean[postgres.Text(name)] = storable(item, depth-1)
		}
		return clean
	}
	return value
}

// dropLargest keeps the smallest grains that fit the limit, and says which it left out.
func dropLargest(g grains) {
	sizes := make(map[string]int, len(g))
	for name, value := range g {
		sizes[name] = len(encodeJSON(map[string]any{name: value}))
	}
	names := slices.SortedFunc(maps.Keys(g), func(a, b string) int { return cmp.Or(sizes[a]-sizes[b], strings.Compare(a, b)) })
	var dropped []string
	total := 0
	for _, name := range names {
		if total += sizes[name]; total > maxGrainsBytes {
			delete(g, name)
			dropped = append(dropped, postgres.Clip(name, maxColumnBytes))
		}
	}
	g[leftOutGrain] = "Too large to store: " + fault.Names(dropped)
}

func (g grains) text(name string) string {
	switch value := g[name].(type) {
	case string:
		return postgres.Clip(value, maxColumnBytes)
	case json.Number:
		return postgres.Clip(value.String(), maxColumnBytes)
	}
	return ""
}

func (g grains) count(name string) *int64 {
	value, err := strconv.ParseFloat(strings.TrimSpace(g.text(name)), 64)
	if err != nil || !(value >= 0 && value < 1<<53) {
		return nil
	}
	return new(int64(value))
}
