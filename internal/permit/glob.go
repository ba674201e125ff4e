package permit

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	patternStart = `(?s)^(?:`
	patternEnd   = `)$`
	anyText      = ".*"
	anyCharacter = "."
)

// compileGlob turns a shell glob into a regular expression that Go and
// PostgreSQL read alike, so that a check in code and a filter in SQL agree.
func compileGlob(glob string) (*regexp.Regexp, error) {
	if !utf8.ValidString(glob) || strings.ContainsRune(glob, 0) {
		return nil, errors.New("the glob is not valid text")
	}
	var pattern strings.Builder
	for _, piece := range pieces(glob) {
		pattern.WriteString(piece.pattern)
	}
	compiled, err := regexp.Compile(patternStart + pattern.String() + patternEnd)
	if err != nil {
		return nil, fmt.Errorf("the glob %q has a range that runs backwards", glob)
	}
	return compiled, nil
}

// piece is a wildcard, a set or one ordinary character of a glob.
type piece struct {
	pattern string
	// character is empty unless the piece is an ordinary one.
	character string
}

func pieces(glob string) []piece {
	var all []piece
	for rest := []rune(glob); len(rest) > 0; {
		next, used := piece{literal(rest[0]), string(rest[0])}, 1
		switch rest[0] {
		case '*':
			next = piece{pattern: anyText}
		case '?':
			next = piece{pattern: anyCharacter}
		case '[':
			if set, length := characterSet(rest); length > 0 {
				next, used = piece{pattern: set}, length
			}
		}
		all, rest = append(all, next), rest[used:]
	}
	return all
}

// characterSet translates the [...] at the start of glob and returns its length,
// or 0 if it is never closed, which makes the bracket an ordinary character.
func characterSet(glob []rune) (string, int) {
	set, first := "[", 1
	if len(glob) > 1 && glob[1] == '!' {
		set, first = "[^", 2
	}
	if len(glob) <= first {
		return "", 0
	}
	// A bracket in first place is a member.
	count := slices.Index(glob[first+1:], ']') + 1
	if count == 0 {
		return "", 0
	}
	for members := glob[first : first+count]; len(members) > 0; members = members[1:] {
		set += literal(members[0])
		if len(members) > 2 && members[1] == '-' {
			set += "-" + literal(members[2])
			members = members[2:]
		}
	}
	return set + "]", first + count + 1
}

func literal(r rune) string {
	if r < utf8.RuneSelf && (unicode.IsPunct(r) || unicode.IsSymbol(r)) {
		return `\` + string(r)
	}
	return string(r)
}

// anyOf joins compiled globs into one pattern.
func anyOf(globs []*regexp.Regexp) string {
	bodies := make([]string, len(globs))
	for i, glob := range globs {
		bodies[i] = strings.TrimSuffix(strings.TrimPrefix(glob.String(), patternStart), patternEnd)
	}
	return patternStart + strings.Join(bodies, "|") + patternEnd
}
