package salt

import (
	"bytes"
	"encoding/json"
	"iter"
	"unicode/utf8"
)

// A job's answers lie five levels deep in a reply of megabytes. encoding/json
// would check and copy them at every level, so a reply is checked once and then
// only split. The parts share the reply's memory.

// parseObject checks a whole document and splits it.
func parseObject(document []byte) (object, bool) {
	if document = repairJSON(document); !json.Valid(document) {
		return nil, false
	}
	return splitObject(document)
}

// splitObject is decodeObject for a part of a document that has been checked.
func splitObject(raw json.RawMessage) (object, bool) {
	if !startsWith(raw, '{') {
		return nil, false
	}
	fields, name, named := object{}, "", false
	for part := range parts(raw) {
		if named = !named; named {
			name, _ = decodeString(part)
		} else {
			fields[name] = part
		}
	}
	return fields, true
}

// hasFields reports whether a part of a document that has been checked is an object, and not an empty one.
func hasFields(raw json.RawMessage) bool {
	return startsWith(raw, '{') && startsWith(bytes.TrimSpace(raw)[1:], '"')
}

func startsWith(raw json.RawMessage, opening byte) bool {
	raw = bytes.TrimSpace(raw)
	return len(raw) > 0 && raw[0] == opening
}

// parts yields the elements of a valid list, or the names and values of a valid object in turn.
func parts(raw json.RawMessage) iter.Seq[json.RawMessage] {
	return func(yield func(json.RawMessage) bool) {
		depth, start := 0, 0
		for i := 0; i < len(raw); i++ {
			switch c := raw[i]; c {
			case '"':
				for i++; i < len(raw) && raw[i] != '"'; i++ {
					if raw[i] == '\\' {
						i++
					}
				}
			case '[', '{':
				if depth++; depth == 1 {
					start = i + 1
				}
			case ',', ':', ']', '}':
				if depth == 1 {
					if part := bytes.TrimSpace(raw[start:i]); len(part) > 0 && !yield(part[:len(part):len(part)]) {
						return
					}
					start = i + 1
				}
				if c == ']' || c == '}' {
					depth--
				}
			}
		}
	}
}

// decodeString spares a string without escapes the decoder.
func decodeString(raw json.RawMessage) (string, bool) {
	if len(raw) < 2 || raw[0] != '"' || raw[len(raw)-1] != '"' {
		return decode[string](raw)
	}
	text := raw[1 : len(raw)-1]
	for _, c := range text {
		if c < ' ' || c >= utf8.RuneSelf || c == '\\' || c == '"' {
			return decode[string](raw)
		}
	}
	return string(text), true
}
