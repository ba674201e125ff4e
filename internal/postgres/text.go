package postgres

import (
	"strings"
	"unicode/utf8"
)

const replacement = "\uFFFD"

// Text replaces what PostgreSQL cannot store in text: NUL bytes and broken UTF-8.
func Text(s string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(s, replacement), "\x00", replacement)
}

// Name is Text for a typed name, with one space for each run of white space and none around it.
func Name(s string) string { return strings.Join(strings.Fields(Text(s)), " ") }

// Texts applies Text to each element. It never returns nil, which would be stored as NULL.
func Texts(list []string) []string {
	clean := make([]string, len(list))
	for i, s := range list {
		clean[i] = Text(s)
	}
	return clean
}

// Clip applies Text and cuts the result to about limit bytes, marking the cut.
func Clip(s string, limit int) string {
	if len(s) <= limit {
		return Text(s)
	}
	for limit > 0 && !utf8.RuneStart(s[limit]) {
		limit--
	}
	return Text(s[:limit]) + "…"
}

// Value applies Text to every string and key of a decoded JSON value, for jsonb.
func Value(value any) any {
	switch typed := value.(type) {
	case string:
		return Text(typed)
	case []any:
		clean := make([]any, len(typed))
		for i, item := range typed {
			clean[i] = Value(item)
		}
		return clean
	case map[string]any:
		clean := make(map[string]any, len(typed))
		for key, item := range typed {
			clean[Text(key)] = Value(item)
		}
		return clean
	default:
		return value
	}
}

// Contains returns the LIKE pattern that matches any text containing s.
func Contains(s string) string {
	return "%" + strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`).Replace(Text(s)) + "%"
}
