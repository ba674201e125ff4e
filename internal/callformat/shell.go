package callformat

import (
	"regexp"
	"strings"
)

// shellScanner splits text into words as a POSIX shell does. It expands nothing, and refuses
// what only a shell could expand.
type shellScanner struct {
	*reader
	syntax syntax
	i      int
}

var (
	// A pasted continuation may have blanks after the backslash and a "> " prompt on the next line.
	continuation   = regexp.MustCompile(`^\\[ \t]*\n(> )?`)
	shellExpansion = regexp.MustCompile("^(`|\\$[\\w{(@*#?$!-])")
	braceExpansion = regexp.MustCompile(`\{[^{}]*(,|\.\.)[^{}]*\}`)
	keywordPrefix  = regexp.MustCompile(`^([\pL_][\pL\pN_.-]*=)?$`)
)

// words reads to the end of the command, or for a form's field to the end of the text.
func (s *shellScanner) words() []*node {
	var words []*node
	shell := s.syntax == shellSyntax
	for s.ok() && s.i < len(s.text) {
		switch c := s.text[s.i]; {
		case s.skipContinuation():
		case shell && c == '\n':
			return words
		case c == ' ' || c == '\t' || c == '\n':
			s.i++
		case shell && c == '#':
			s.i = lineEnd(s.text, s.i)
		case shell && c == '|' && !strings.HasPrefix(s.text[s.i:], "||"):
			s.note("The pipe and what follows it were ignored. To run it on the minions, put it inside the quotes.")
			s.i = lineEnd(s.text, s.i)
		case shell && isShellOperator(c):
			s.fail(offset(s.i), "the shell would act on this %c itself; put it in quotes, or remove it", c)
		default:
			words = append(words, s.word())
		}
	}
	return words
}

func isShellOperator(c byte) bool { return strings.IndexByte("|&;<>()", c) >= 0 }

func (s *shellScanner) skipContinuation() bool {
	if s.text[s.i] != '\\' {
		return false
	}
	length := len(continuation.FindString(s.text[s.i:]))
	if length > 0 && strings.TrimLeftFunc(s.text[s.i+length:], isBlank) == "" {
		s.fail(offset(s.i), cutShort)
	}
	s.i += length
	return length > 0
}

func (s *shellScanner) word() *node {
	at, shell := offset(s.i), s.syntax == shellSyntax
	var word, unquoted strings.Builder
	bracketSeen := false
	for s.ok() && s.i < len(s.text) {
		c := s.text[s.i]
		if c == ' ' || c == '\t' || c == '\n' || shell && isShellOperator(c) {
			break
		}
		switch {
		case s.skipContinuation():
		case c == '\\' && s.i+1 == len(s.text):
			s.fail(offset(s.i), cutShort)
		case c == '\\':
			word.WriteByte(s.text[s.i+1])
			s.i += 2
		case c == '\'' || c == '"':
			s.quoted(&word)
		case strings.HasPrefix(s.text[s.i:], "$'"):
			s.dollarQuoted(&word)
		case !shell && !bracketSeen && (c == '{' || c == '['):
			if bracketSeen = true; keywordPrefix.MatchString(word.String()) {
				s.bracketed(&word)
			}
		default:
			s.refuseExpansion()
			word.WriteByte(c)
			unquoted.WriteByte(c)
			s.i++
		}
	}
	if shell && braceExpansion.MatchString(unquoted.String()) {
		s.fail(at, "the shell would expand these braces into several words; put the argument in single quotes")
	}
	return scalarAt(at, word.String())
}

func (s *shellScanner) refuseExpansion() {
	if c := s.text[s.i]; s.syntax == shellSyntax && (c == '$' || c == '`') && shellExpansion.MatchString(s.text[s.i:]) {
		s.fail(offset(s.i), "the shell would substitute a value here; write the value, or use single quotes to pass it on as it is")
	}
}

const (
	unclosedQuote = "this quote is never closed"
	cutShort      = "the text ends in a backslash; a line may be missing"
)

func (s *shellScanner) quoted(word *strings.Builder) {
	start, quote := s.i, s.text[s.i]
	for s.i++; s.i < len(s.text); s.i++ {
		c := s.text[s.i]
		switch {
		case c == quote:
			s.i++
			return
		case quote == '\'':
		case c == '\\' && s.i+1 < len(s.text) && strings.IndexByte("$`\"\\\n", s.text[s.i+1]) >= 0:
			s.i++
			if c = s.text[s.i]; c == '\n' {
				continue
			}
		default:
			s.refuseExpansion()
		}
		word.WriteByte(c)
	}
	s.fail(offset(start), unclosedQuote)
}

func (s *shellScanner) dollarQuoted(word *strings.Builder) {
	start := s.i
	for s.i += 2; s.ok() && s.i < len(s.text); {
		switch c := s.text[s.i]; c {
		case '\'':
			s.i++
			return
		case '\\':
			char, length, known := unescape(s.text[s.i:])
			if !known || char == 0 || char > 0x7f && !strings.ContainsAny(s.text[s.i+1:s.i+2], "uU") {
				s.fail(offset(s.i), `this escape is not supported; write the character itself, or as \uXXXX`)
			}
			word.WriteRune(char)
			s.i += length
		default:
			word.WriteByte(c)
			s.i++
		}
	}
	s.fail(offset(start), unclosedQuote)
}

// bracketed copies a list or mapping whole, so that a form needs no quotes around one.
func (s *shellScanner) bracketed(word *strings.Builder) {
	start, depth := s.i, 0
	var quote byte
	for ; s.i < len(s.text); s.i++ {
		switch c := s.text[s.i]; {
		case quote == '"' && c == '\\':
			s.i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"' || c == '\'':
			quote = c
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			if depth--; depth == 0 {
				s.i++
				// Salt does not type text with a line break or a tab.
				word.WriteString(strings.NewReplacer("\n", " ", "\t", " ").Replace(s.text[start:s.i]))
				return
			}
		}
	}
	s.fail(offset(start), "this bracket is never closed")
}
