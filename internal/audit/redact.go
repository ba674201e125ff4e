package audit

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	"github.com/saltern/saltern/internal/callformat"
	"github.com/saltern/saltern/internal/postgres"
)

// keyword matches an argument that Salt reads as name=value.
var keyword = regexp.MustCompile(`^\s*([\w.-]+)=`)

// encodeArgs returns args as JSON with the values of secret keys replaced.
func encodeArgs(args map[string]any) ([]byte, error) {
	if len(args) == 0 {
		return nil, nil
	}
	// The round trip turns structs and typed maps into values that redact can walk.
	encoded, err := json.Marshal(args)
	if err != nil {
		return nil, err
	}
	plain, err := callformat.DecodeJSON[any](encoded)
	if err != nil {
		return nil, err
	}
	return json.Marshal(postgres.Value(redact(plain)))
}

func redact(value any) any {
	switch typed := value.(type) {
	case []any:
		for i, item := range typed {
			typed[i] = redact(item)
		}
	case map[string]any:
		for key, item := range typed {
			if _, isFlag := item.(bool); callformat.EndsInSecret(key) && !isFlag {
				item = callformat.RedactedText
			}
			typed[key] = redact(item)
		}
	case string:
		if match := keyword.FindStringSubmatch(typed); match != nil && callformat.EndsInSecret(match[1]) {
			return match[0] + callformat.RedactedText
		}
	case json.Number:
		return readable(typed)
	}
	return value
}

// readable turns a number into text unless a float64 holds it. Otherwise 1e999
// would make the log unreadable, and a job id would lose its last digits.
func readable(number json.Number) any {
	text := number.String()
	if strings.Contains(text, ".") {
		text = strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
	}
	if parsed, err := number.Float64(); err == nil && strconv.FormatFloat(parsed, 'f', -1, 64) == text {
		return parsed
	}
	return number.String()
}
