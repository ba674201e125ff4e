package salt

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

// lenient lets through what encoding/json does, so that one minion cannot make a whole reply unreadable.
func lenient() []jsontext.Options {
	return []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}
}

// parseObject splits a whole document, as Python wrote it.
func parseObject(document []byte) (object, bool) {
	return decodeObject(repairJSON(document))
}

// decodeObject splits an object into its fields, which share raw's memory.
func decodeObject(raw json.RawMessage) (object, bool) {
	parts, ok := split(raw, '{')
	if !ok {
		return nil, false
	}
	fields := make(object, len(parts)/2)
	for i := 0; i < len(parts); i += 2 {
		// The only error left is invalid UTF-8, which it replaces.
		name, _ := jsontext.AppendUnquote(nil, parts[i])
		fields[string(name)] = parts[i+1]
	}
	return fields, true
}

// split returns the elements of a list, or the names and values of an object in turn. It copies
// nothing: a job's answers lie five levels deep in a reply of megabytes.
func split(raw json.RawMessage, kind jsontext.Kind) (parts []json.RawMessage, ok bool) {
	in := jsontext.NewDecoder(bytes.NewBuffer(raw), lenient()...)
	if opening, err := in.ReadToken(); err != nil || opening.Kind() != kind {
		return nil, false
	}
	for next := in.PeekKind(); next != '}' && next != ']'; next = in.PeekKind() {
		part, err := in.ReadValue()
		if err != nil {
			return nil, false
		}
		end := int(in.InputOffset())
		parts = append(parts, raw[end-len(part):end:end])
	}
	_, closeErr := in.ReadToken()
	_, afterErr := in.ReadToken()
	return parts, closeErr == nil && errors.Is(afterErr, io.EOF)
}

// hasFields reports whether a valid value is an object, and not an empty one.
func hasFields(raw json.RawMessage) bool {
	return jsontext.Value(raw).Kind() == '{' && jsontext.Value(bytes.TrimSpace(raw)[1:]).Kind() == '"'
}

// decodeString spares a large value of another kind the decoder.
func decodeString(raw json.RawMessage) (string, bool) {
	if jsontext.Value(raw).Kind() != '"' {
		return "", false
	}
	return decode[string](raw)
}
