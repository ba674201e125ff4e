package jobs

import (
	"bytes"
	"encoding/json"
	"strings"
)

// encode writes decoded JSON, which cannot fail.
func encode(value any) string {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(value) != nil {
		return "null"
	}
	return strings.TrimSuffix(text.String(), "\n")
}

// decode keeps numbers as they are written. Anything but a T gives the zero value.
func decode[T any](text string) T {
	var value T
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if decoder.Decode(&value) != nil {
		var zero T
		return zero
	}
	return value
}
