// Package prose checks and shapes the short texts that people write and read: names, reasons and messages.
package prose

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Count writes n with a noun whose plural takes a plain "s".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// IsOneLine reports whether text is valid UTF-8 of at most limit characters, none of them a control character.
// The empty text is.
func IsOneLine(text string, limit int) bool {
	return utf8.ValidString(text) && utf8.RuneCountInString(text) <= limit && !strings.ContainsFunc(text, unicode.IsControl)
}

// OneLine trims text, and makes one space of each run of white space and control characters in it.
func OneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
}

var zoneWord = regexp.MustCompile(`[a-z]+`)

// Shorten cuts text to limit characters, and shows that it did.
func Shorten(text string, limit int) string {
	text = strings.ToValidUTF8(text, "\uFFFD")
	for offset := range text {
		if limit--; limit < 0 {
			return text[:offset] + "…"
		}
	}
	return text
}

// Capitalised begins text with a capital. Its first letter must be ASCII.
func Capitalised(text string) string {
	first := min(len(text), 1)
	return strings.ToUpper(text[:first]) + text[first:]
}

// ZoneName spells a time zone that was typed in lower case, or with spaces, as the zone database does.
func ZoneName(typed string) string {
	name := strings.Join(strings.Fields(typed), "_")
	if name != strings.ToLower(name) {
		return name
	}
	return zoneWord.ReplaceAllStringFunc(name, func(word string) string {
		if word == "utc" || word == "gmt" {
			return strings.ToUpper(word)
		}
		return Capitalised(word)
	})
}

// ContainsAny reports whether any of parts is in text.
func ContainsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}
