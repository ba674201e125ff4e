package callformat

import (
	"regexp"
	"strconv"
	"strings"
)

type tokenKind int

const (
	// endToken is the end of a statement or of the text.
	endToken tokenKind = iota
	nameToken
	literalToken
	markToken
)

type token struct {
	at    position
	kind  tokenKind
	text  string
	value *node
}

var (
	pythonName        = regexp.MustCompile(`^[\pL_][\pL\pN_]*`)
	pythonNumber      = regexp.MustCompile(`^(0[xX]\w+|\.?\d([eE][-+]|[\w.])*)`)
	pythonStringStart = regexp.MustCompile(`^(?i)([rubf]{0,2})('''|"""|'|")`)
	pythonPrompt      = regexp.MustCompile(`^[ \t]*(>>>|\.\.\.)( |\n|$)`)
	oldOctal          = regexp.MustCompile(`^0+[1-9]\d*$`)
)

// removePythonPrompts keeps, of a console session, only what was typed.
func (r *reader) removePythonPrompts() {
	if !strings.HasPrefix(strings.TrimFunc(r.text, isBlank), ">>>") {
		return
	}
	var edits []edit
	start := 0
	for line := range strings.Lines(r.text) {
		if prompt := strings.TrimSuffix(pythonPrompt.FindString(line), "\n"); prompt != "" {
			edits = append(edits, edit{start, start + len(prompt), ""})
		} else {
			edits = append(edits, edit{start, start + len(line), ""})
		}
		start += len(line)
	}
	r.apply(edits)
	r.note("Python's prompts were removed, and lines without one were ignored as output.")
}

func (r *reader) pythonTokens() []token {
	var tokens []token
	var open []position
	for i := 0; r.ok() && i < len(r.text); {
		rest, t := r.text[i:], token{at: offset(i), kind: markToken}
		c := rest[0]
		switch {
		case c == ' ' || c == '\t' || c == '\n' && len(open) > 0:
			i++
			continue
		case c == '#':
			i = lineEnd(r.text, i)
			continue
		case c == '\\' && continuation.MatchString(rest):
			i = lineEnd(r.text, i) + 1
			continue
		case c == '\n' || c == ';':
			t.kind = endToken
			i++
		case strings.IndexByte("()[]{},:=", c) >= 0:
			t.text = rest[:1]
			i++
			if strings.Contains("([{", t.text) {
				open = append(open, t.at)
			} else if strings.Contains(")]}", t.text) && len(open) > 0 {
				open = open[:len(open)-1]
			}
		case pythonStringStart.MatchString(rest):
			t.kind = literalToken
			t.value, i = r.pythonString(i)
		case pythonName.MatchString(rest):
			t.kind, t.text = nameToken, pythonName.FindString(rest)
			i += len(t.text)
		case pythonNumber.MatchString(rest):
			number := pythonNumber.FindString(rest)
			t.kind, t.value = literalToken, r.decimal(t.at, number)
			if oldOctal.MatchString(number) {
				t.value = unusableAt(t.at, "Python allows no leading zero in a number; put it in quotes")
			}
			i += len(number)
		default:
			t.text = rest[:1]
			i++
		}
		if len(open) > MaxDepth {
			r.fail(t.at, tooDeep)
		}
		tokens = append(tokens, t)
	}
	if len(open) > 0 {
		r.fail(open[len(open)-1], "this bracket is never closed")
	}
	return append(tokens, token{at: offset(len(r.text))})
}

func (r *reader) pythonString(start int) (*node, int) {
	match := pythonStringStart.FindStringSubmatch(r.text[start:])
	prefix, quote := strings.ToLower(match[1]), match[2]
	var text strings.Builder
	for i := start + len(match[0]); i < len(r.text); {
		rest := r.text[i:]
		switch {
		case strings.HasPrefix(rest, quote):
			if strings.ContainsAny(prefix, "bf") {
				return unusableAt(offset(start), "f-strings and bytes are not supported; write plain text"), i + len(quote)
			}
			return scalarAt(offset(start), text.String()), i + len(quote)
		case rest[0] == '\n' && len(quote) == 1:
			i = len(r.text)
		case rest[0] != '\\' || len(rest) == 1:
			text.WriteByte(rest[0])
			i++
		case strings.Contains(prefix, "r"):
			text.WriteString(rest[:2])
			i += 2
		case rest[1] == '\n':
			i += 2
		default:
			char, length, known := unescape(rest)
			if !known && strings.IndexByte("xuUN", rest[1]) >= 0 {
				r.fail(offset(i), "this escape is malformed or not supported")
			}
			text.WriteRune(char)
			i += length
		}
	}
	r.fail(offset(start), unclosedQuote)
	return scalarAt(offset(start), ""), len(r.text)
}

var octalEscape = regexp.MustCompile(`^\\[0-7]{1,3}`)

// unescape reads a backslash escape that Python and the shell share. An unknown one yields the backslash.
func unescape(text string) (char rune, length int, known bool) {
	if octal := octalEscape.FindString(text); octal != "" {
		code, err := strconv.ParseInt(octal[1:], 8, 32)
		return rune(code), len(octal), err == nil
	}
	for _, quote := range []byte{'"', '\''} {
		if char, _, tail, err := strconv.UnquoteChar(text, quote); err == nil {
			return char, len(text) - len(tail), true
		}
	}
	return '\\', 1, false
}
