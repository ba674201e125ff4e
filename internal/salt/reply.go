package salt

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/saltern/saltern/internal/callformat"
)

// object is a JSON object whose fields are decoded one by one, so that one
// minion's nonsense cannot spoil the rest.
type object map[string]json.RawMessage

// decode is strict about null, which encoding/json would take for any type's zero value.
func decode[T any](raw json.RawMessage) (T, bool) {
	var value T
	if isNull(raw) || json.Unmarshal(raw, &value) != nil {
		var zero T
		return zero, false
	}
	return value, true
}

// text returns a field that should be a string, or "".
func (o object) text(name string) string {
	text, _ := decodeString(o[name])
	return text
}

func isNull(raw json.RawMessage) bool { return string(bytes.TrimSpace(raw)) == "null" }

// decodeValue returns the types of a callformat.Call, or nil. An integer too large for int64 becomes its digits.
func decodeValue(raw json.RawMessage) any {
	value, _ := callformat.DecodeJSON[any](raw)
	return withNativeNumbers(value)
}

func withNativeNumbers(value any) any {
	switch v := value.(type) {
	case json.Number:
		if n, err := v.Int64(); err == nil {
			return n
		}
		if f, err := v.Float64(); err == nil && strings.ContainsAny(v.String(), ".eE") {
			return f
		}
		return v.String()
	case []any:
		for i := range v {
			v[i] = withNativeNumbers(v[i])
		}
	case map[string]any:
		for name := range v {
			v[name] = withNativeNumbers(v[name])
		}
	}
	return value
}

// onlyElement unwraps {"return": [x]}.
func onlyElement(reply object, field string) (json.RawMessage, error) {
	elements, ok := split(reply[field], '[')
	if !ok || len(elements) != 1 {
		return nil, badReply("%q is not a list of one element", field)
	}
	return elements[0], nil
}

// masterValue decodes what a runner or wheel function returned. They report errors as strings.
func masterValue[T any](function string, raw json.RawMessage) (T, error) {
	value, ok := decode[T](raw)
	if ok {
		return value, nil
	}
	if text, isText := decodeString(raw); isText {
		return value, functionFailed(function, text)
	}
	return value, badReply("%s returned a value of the wrong shape", function)
}

// masterObject is masterValue for an object, which it splits without copying.
func masterObject(function string, raw json.RawMessage) (object, error) {
	if fields, ok := decodeObject(raw); ok {
		return fields, nil
	}
	return masterValue[object](function, raw)
}

// wheelValue unwraps a wheel reply, whose HTTP status is 200 even when the function raised.
func wheelValue(function string, raw json.RawMessage) (json.RawMessage, error) {
	envelope, _ := decodeObject(raw)
	data, _ := decodeObject(envelope["data"])
	success, ok := decode[bool](data["success"])
	switch {
	case !ok:
		return nil, badReply("%s did not say whether it succeeded", function)
	case !success:
		return nil, functionFailed(function, data.text("return"))
	}
	return data["return"], nil
}
