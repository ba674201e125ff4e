package saltsim

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"
)

type object = map[string]any

// deferred is a large value that is built only when it is sent, so that the job
// cache stays small and the master's lock is not held meanwhile.
type deferred func() any

// encode writes JSON as Python does, which allows NaN and Infinity.
func encode(out *bytes.Buffer, value any) {
	switch v := value.(type) {
	case deferred:
		encode(out, v())
	case json.RawMessage:
		out.Write(v)
	case object:
		out.WriteByte('{')
		for i, key := range slices.Sorted(maps.Keys(v)) {
			if i > 0 {
				out.WriteString(", ")
			}
			encode(out, key)
			out.WriteString(": ")
			encode(out, v[key])
		}
		out.WriteByte('}')
	case []any:
		out.WriteByte('[')
		for i, element := range v {
			if i > 0 {
				out.WriteString(", ")
			}
			encode(out, element)
		}
		out.WriteByte(']')
	case float64:
		switch {
		case math.IsNaN(v):
			out.WriteString("NaN")
		case math.IsInf(v, 1):
			out.WriteString("Infinity")
		case math.IsInf(v, -1):
			out.WriteString("-Infinity")
		default:
			out.WriteString(strconv.FormatFloat(v, 'f', -1, 64))
		}
	default:
		text, err := json.Marshal(v)
		if err != nil {
			panic(fmt.Sprintf("saltsim: a grain or return is not JSON: %v", err))
		}
		out.Write(text)
	}
}

// list makes nil encode as an empty list.
func list[T any](elements []T) []T {
	if elements == nil {
		return []T{}
	}
	return elements
}

func epochOrNull(t time.Time) any {
	if t.IsZero() {
		return nil
	}
	return t.Unix()
}
