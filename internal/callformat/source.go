package callformat

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	xunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// source is cleaned text that can still name places in the text as pasted.
type source struct {
	pasted string
	text   string
	// origin holds the offset in pasted of each byte of text, and of its end.
	origin []int
}

// position is an offset in the cleaned text or, from the YAML parser, a line and column in it.
type position struct{ offset, line, column int }

func offset(n int) position { return position{offset: n} }

type edit struct {
	from, to int
	with     string
}

// apply makes edits, which are in order and do not overlap.
func (s *source) apply(edits []edit) {
	if len(edits) == 0 {
		return
	}
	var text strings.Builder
	origin := make([]int, 0, len(s.origin))
	done := 0
	for _, e := range edits {
		text.WriteString(s.text[done:e.from] + e.with)
		origin = append(origin, s.origin[done:e.from]...)
		for range len(e.with) {
			origin = append(origin, s.origin[e.from])
		}
		done = e.to
	}
	text.WriteString(s.text[done:])
	s.text, s.origin = text.String(), append(origin, s.origin[done:]...)
}

// replace rewrites every match and reports whether there was one.
func (s *source) replace(pattern *regexp.Regexp, with string) bool {
	var edits []edit
	for _, match := range pattern.FindAllStringIndex(s.text, -1) {
		edits = append(edits, edit{match[0], match[1], with})
	}
	s.apply(edits)
	return len(edits) > 0
}

func (s *source) locate(at position) (line, column int) {
	if len(s.origin) == 0 {
		return 1, 1
	}
	if at.line > 0 {
		at.offset = yamlOffset(s.text, at.line, at.column)
	}
	before := s.pasted[:s.origin[min(at.offset, len(s.text))]]
	before = carriageReturn.ReplaceAllString(strings.TrimPrefix(before, byteOrderMark), "\n")
	start := strings.LastIndexByte(before, '\n') + 1
	return strings.Count(before, "\n") + 1, utf8.RuneCountInString(before[start:]) + 1
}

// yamlOffset counts lines as YAML 1.1 does, which knows three more line breaks.
func yamlOffset(text string, line, column int) int {
	for i, c := range text {
		switch {
		case line > 1 && strings.ContainsRune("\n\u0085\u2028\u2029", c):
			line--
		case line > 1:
		case column <= 1:
			return i
		default:
			column--
		}
	}
	return len(text)
}

const byteOrderMark = "\ufeff"

var (
	carriageReturn = regexp.MustCompile(`\r\r\n|\r\n?`)
	fileMarks      = regexp.MustCompile(`^\x{feff}+|\x1a\s*$`)
	openingFence   = regexp.MustCompile("^\\s*```[\\w-]*[ \t]*\n")
	closingFence   = regexp.MustCompile("\n[ \t]*```\\s*$")
	inlineCode     = regexp.MustCompile("^\\s*`[^`\n]+`\\s*$")
	backtick       = regexp.MustCompile("`")
)

// load decodes the text and evens out what editors and operating systems do to it.
func (r *reader) load(text string) {
	if len(text) > MaxBytes {
		r.fail(position{}, tooLarge)
		return
	}
	// It replaces what it cannot decode, and never fails.
	decoded, _, _ := transform.String(xunicode.BOMOverride(transform.Nop), text)
	if !strings.HasSuffix(text, decoded) {
		r.note("The text was decoded from UTF-16.")
	}
	text = decoded
	r.source = source{pasted: text, text: text, origin: make([]int, len(text)+1)}
	for i := range r.origin {
		r.origin[i] = i
	}
	for i, c := range text {
		if c == 0 || c == utf8.RuneError && !strings.HasPrefix(text[i:], "\ufffd") {
			r.fail(offset(i), "this is not UTF-8, or UTF-16 with a byte order mark; save it as UTF-8")
			return
		}
	}
	r.replace(fileMarks, "")
	r.replace(carriageReturn, "\n")
}

// unwrap removes the Markdown that chat and tickets put around code.
func (r *reader) unwrap() {
	switch {
	case openingFence.MatchString(r.text) && closingFence.MatchString(r.text):
		r.replace(closingFence, "\n")
		r.replace(openingFence, "")
	case inlineCode.MatchString(r.text):
		r.replace(backtick, "")
	default:
		return
	}
	r.note("Markdown code marks were removed.")
}

func isZeroWidth(c rune) bool { return c == '\u200b' || c == '\u2060' || c == '\ufeff' }

func isBlank(c rune) bool { return unicode.IsSpace(c) || isZeroWidth(c) }

// lineEnd returns the offset of the line break at or after from, or of the text's end.
func lineEnd(text string, from int) int {
	if i := strings.IndexByte(text[from:], '\n'); i >= 0 {
		return from + i
	}
	return len(text)
}
