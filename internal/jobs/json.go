package jobs

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/saltern/saltern/internal/callformat"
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
	value, _ := callformat.DecodeJSON[T]([]byte(text))
	return value
}
