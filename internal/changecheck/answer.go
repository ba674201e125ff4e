package changecheck

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/saltern/saltern/internal/slicex"
)

// maxQuoted is the longest value that a refusal quotes. A state is a word or two.
const maxQuoted = 40

// objectionTo says which condition an answer does not meet, or is empty if it meets them all.
func objectionTo(body []byte, conditions []Condition, reference, secret string) string {
	var answer any
	decoder := json.NewDecoder(bytes.NewReader(body))
	if decoder.UseNumber(); !json.Valid(body) || decoder.Decode(&answer) != nil {
		return "its answer is not JSON"
	}
	for _, condition := range conditions {
		wanted := slicex.Map(condition.Values, func(value string) string { return strings.ReplaceAll(value, Placeholder, reference) })
		switch got, found := valueAt(answer, strings.Split(condition.Field, ".")); {
		case !found:
			return "its answer has no " + condition.Field + ". Check that the change exists"
		case slices.ContainsFunc(wanted, func(value string) bool { return strings.EqualFold(value, got) }):
		case utf8.RuneCountInString(got) > maxQuoted || secret != "" && strings.Contains(got, secret) || strings.HasPrefix(got, "Basic "):
			return fmt.Sprintf("%s is not %s", condition.Field, strings.Join(wanted, " or "))
		default:
			return fmt.Sprintf("%s is %q, not %s", condition.Field, got, strings.Join(wanted, " or "))
		}
	}
	return ""
}

// valueAt finds only text, a number or a boolean.
func valueAt(value any, path []string) (text string, found bool) {
	switch value := value.(type) {
	case map[string]any:
		if len(path) > 0 {
			return valueAt(value[path[0]], path[1:])
		}
	case []any:
		if len(path) == 0 {
			break
		}
		if i, err := strconv.Atoi(path[0]); err == nil && i >= 0 && i < len(value) {
			return valueAt(value[i], path[1:])
		}
	case string, json.Number, bool:
		return fmt.Sprint(value), len(path) == 0
	}
	return "", false
}
