package callformat

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

type syntax int

const (
	shellSyntax syntax = iota
	// fieldSyntax is the arguments line of a form: shell quoting, without a shell.
	fieldSyntax
	// codeSyntax is Python and JSON.
	codeSyntax
	yamlSyntax
)

var blockScalarHeader = regexp.MustCompile(`^[|>][-+\d]{0,2}( +#| *\n)`)

// straightener undoes what word processors and web pages do to code. Text inside straight
// quotes, comments and YAML block scalars is data, and it stays as it is.
type straightener struct {
	*reader
	syntax syntax
	edits  []edit
}

func (r *reader) straighten(syntax syntax) {
	s := straightener{reader: r, syntax: syntax}
	previous, lastMark := '\n', '\n'
	for i := 0; i < len(r.text); {
		c, size := utf8.DecodeRuneInString(r.text[i:])
		next := i + size
		wordStart := isBlank(previous)
		// In YAML a quote within a plain scalar is an ordinary character.
		canOpen := syntax != yamlSyntax || strings.ContainsRune("\n[{,", lastMark) || wordStart && strings.ContainsRune(":-", lastMark)
		switch {
		case c == '\\' && syntax != yamlSyntax && next < len(r.text) && r.text[next] < utf8.RuneSelf:
			next++
		case c == '#' && syntax != fieldSyntax && (wordStart || syntax == codeSyntax):
			next = lineEnd(r.text, i)
		case straightQuote(c) != 0 && canOpen && !s.isApostrophe(i):
			next = s.quoted(i, previous == '$')
		case syntax == yamlSyntax && canOpen && (c == '|' || c == '>') && blockScalarHeader.MatchString(r.text[i:]):
			next = blockScalarEnd(r.text, i)
		case isZeroWidth(c):
			s.change(i, next, "", "Invisible characters were removed.")
			c = previous
		case c > unicode.MaxASCII && unicode.Is(unicode.Zs, c) && (canOpen || lastMark == ':' || lastMark == '-'):
			s.change(i, next, " ", "Non-breaking spaces were read as spaces.")
		case syntax == shellSyntax && wordStart && (c == '–' || c == '—'):
			s.dash(i, next)
		}
		if previous = c; c == '\n' || !isBlank(c) {
			lastMark = c
		}
		i = next
	}
	r.apply(s.edits)
}

func (s *straightener) change(from, to int, with, note string) {
	s.edits = append(s.edits, edit{from, to, with})
	s.note("%s", note)
}

var optionName = regexp.MustCompile(`^[A-Za-z][a-z]?`)

func (s *straightener) dash(from, to int) {
	if name := optionName.FindString(s.text[to:]); name != "" {
		s.change(from, to, strings.Repeat("-", len(name)), "A long dash was read as the start of an option.")
	}
}

// quoted returns the end of the quotation that opens at start.
func (s *straightener) quoted(start int, afterDollar bool) int {
	opener, size := utf8.DecodeRuneInString(s.text[start:])
	quote := straightQuote(opener)
	curly := opener != quote
	escapes := quote == '"' || s.syntax == codeSyntax || afterDollar && s.syntax != yamlSyntax
	if curly {
		s.change(start, start+size, string(quote), "Curly quotes were read as straight quotes.")
	}
	escaped := false
	for i, c := range s.text[start+size:] {
		from := start + size + i
		to := from + utf8.RuneLen(c)
		straight := straightQuote(c)
		switch {
		case straight == 0 || straight == c:
			if curly && c == '\u00a0' {
				s.change(from, to, " ", "Non-breaking spaces were read as spaces.")
			}
		case s.isApostrophe(from):
			straight = 0
		case curly:
			s.edits = append(s.edits, edit{from, to, string(straight)})
		default:
			s.note("Curly quotes inside straight quotes were kept as text.")
			straight = 0
		}
		if straight == quote && !escaped {
			if s.syntax == yamlSyntax && c == '\'' && strings.HasPrefix(s.text[to:], "'") {
				escaped = true
				continue
			}
			return to
		}
		escaped = escapes && c == '\\' && !escaped
	}
	return len(s.text)
}

// isApostrophe reports a curly apostrophe inside a word, as in "it’s".
func (s *straightener) isApostrophe(at int) bool {
	rest, found := strings.CutPrefix(s.text[at:], "’")
	before, _ := utf8.DecodeLastRuneInString(s.text[:at])
	after, _ := utf8.DecodeRuneInString(rest)
	return found && unicode.IsLetter(before) && unicode.IsLetter(after)
}

func straightQuote(c rune) rune {
	switch c {
	case '\'', '‘', '’', '‚':
		return '\''
	case '"', '“', '”', '„':
		return '"'
	}
	return 0
}

// blockScalarEnd returns the end of the lines that are indented like the first after the header.
func blockScalarEnd(text string, header int) int {
	headerLine := text[strings.LastIndexByte(text[:header], '\n')+1 : header]
	least := len(headerLine) - len(strings.TrimLeft(headerLine, " ")) + 1
	end, first := lineEnd(text, header), true
	for end < len(text) {
		line := text[end+1 : lineEnd(text, end+1)]
		if indent := len(line) - len(strings.TrimLeft(line, " ")); indent < len(line) {
			if indent < least {
				break
			}
			if first {
				least, first = indent, false
			}
		}
		end += len(line) + 1
	}
	return end
}
