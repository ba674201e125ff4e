package saltsim

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"sync"
	"time"
	"weak"
)

type object = map[string]any

// deferred is a large value that is built only when it is sent, so that the job
// cache stays small and the master's lock is not held meanwhile.
type deferred func() any

// once builds a deferred value only once for a reply and the event that repeats it, unless
// garbage is collected in between: events that wait for a slow listener must not hold their replies.
func once(value any) any {
	build, ok := value.(deferred)
	if !ok {
		return value
	}
	var mu sync.Mutex
	var built weak.Pointer[json.RawMessage]
	return deferred(func() any {
		mu.Lock()
		defer mu.Unlock()
		text := built.Value()
		if text == nil {
			text = new(encoded(build()))
			built = weak.Make(text)
		}
		return *text
	})
}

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
			encodeString(out, key)
			out.WriteString(": ")
			encode(out, v[key])
		}
		out.WriteByte('}')
	case []any:
		encodeList(out, v, encode)
	case [][4]string:
		const typicalRowBytes = 64
		out.Grow(len(v) * typicalRowBytes)
		encodeList(out, v, func(out *bytes.Buffer, row [4]string) { encodeList(out, row[:], encodeString) })
	case string:
		encodeString(out, v)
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
		marshal(out, v)
	}
}

func marshal(out *bytes.Buffer, value any) {
	text, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("saltsim: a grain or return is not JSON: %v", err))
	}
	out.Write(text)
}

func encodeList[T any](out *bytes.Buffer, elements []T, encodeOne func(*bytes.Buffer, T)) {
	out.WriteByte('[')
	for i, element := range elements {
		if i > 0 {
			out.WriteString(", ")
		}
		encodeOne(out, element)
	}
	out.WriteByte(']')
}

// encodeString spares plain text the encoder, which a large estate would spend most of its time in.
func encodeString(out *bytes.Buffer, text string) {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			marshal(out, text)
			return
		}
	}
	out.WriteByte('"')
	out.WriteString(text)
	out.WriteByte('"')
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

// encoded holds a value as JSON, for one that is only ever sent.
func encoded(value any) json.RawMessage {
	var out bytes.Buffer
	encode(&out, value)
	return out.Bytes()
}
