package fleet

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/postgres"
)

// BadSearch is the code of every fault that says a search cannot be read.
const BadSearch = "bad_search"

const (
	maxSearchLength = 1000
	maxSearchTerms  = 40
)

func mistake(format string, args ...any) error {
	return fault.New(fault.Invalid, BadSearch, format, args...)
}

// letter is a character of a search. A quoted one has no special meaning.
type letter struct {
	char   rune
	quoted bool
}

func (l letter) isOneOf(special string) bool {
	return !l.quoted && strings.ContainsRune(special, l.char)
}

// word is a piece of a search, without its quotes.
type word []letter

func (w word) String() string {
	return w.render(func(l letter) string { return string(l.char) })
}

func (w word) render(piece func(letter) string) string {
	var text strings.Builder
	for _, l := range w {
		text.WriteString(piece(l))
	}
	return text.String()
}

func (w word) index(special string) int {
	return slices.IndexFunc(w, func(l letter) bool { return l.isOneOf(special) })
}

func (w word) split(separator string) []word {
	var parts []word
	for at := w.index(separator); at >= 0; at = w.index(separator) {
		parts, w = append(parts, w[:at]), w[at+1:]
	}
	return append(parts, w)
}

// choices returns the values that commas separate.
func (w word) choices() []word {
	return slices.DeleteFunc(w.split(","), func(choice word) bool { return len(choice) == 0 })
}

func (w word) isGlob() bool { return w.index("*?") >= 0 }

// like returns the word as a LIKE pattern.
func (w word) like() string {
	return w.glob("%", "_", strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`).Replace)
}

// regex returns the word as an anchored regular expression.
func (w word) regex() string {
	return "^" + w.glob(".*", ".", regexp.QuoteMeta) + "$"
}

func (w word) glob(many, one string, escape func(string) string) string {
	return w.render(func(l letter) string {
		switch {
		case l.isOneOf("*"):
			return many
		case l.isOneOf("?"):
			return one
		}
		return escape(string(l.char))
	})
}

// folded returns the word in lower case.
func (w word) folded() word {
	folded := slices.Clone(w)
	for i := range folded {
		folded[i].char = unicode.ToLower(folded[i].char)
	}
	return folded
}

// matches reports whether a folded word, as a glob, matches the whole of text in any case.
func (w word) matches(text string) bool {
	// After a mismatch, the latest star takes one more character.
	at, afterStar, retry := 0, -1, ""
	for text != "" {
		char, size := utf8.DecodeRuneInString(text)
		switch {
		case at < len(w) && w[at] == letter{char: '*'}:
			at++
			afterStar, retry = at, text
		case at < len(w) && (w[at] == letter{char: '?'} || w[at].char == unicode.ToLower(char)):
			at, text = at+1, text[size:]
		case afterStar < 0:
			return false
		default:
			_, size = utf8.DecodeRuneInString(retry)
			retry = retry[size:]
			at, text = afterStar, retry
		}
	}
	return !slices.ContainsFunc(w[at:], func(l letter) bool { return l != letter{char: '*'} })
}

// comparison splits off a leading operator. Without one, it is "=".
func (w word) comparison() (operator string, operand word) {
	switch {
	case len(w) > 1 && w[0].isOneOf("<>") && w[1].isOneOf("="):
		return w[:2].String(), w[2:]
	case len(w) > 0 && w[0].isOneOf("<>="):
		return w[:1].String(), w[1:]
	}
	return "=", w
}

// term is one condition of a search.
type term struct {
	word
	negated bool
	// typed is the term as it was written.
	typed string
}

// field splits a term such as "os:Ubuntu" or "updates>5". The name is in lower case, and empty if there is none.
func (t term) field() (name string, value word) {
	at := t.index(":<>=")
	if at <= 0 || t.word[0].quoted {
		return "", nil
	}
	name, value = strings.ToLower(t.word[:at].String()), t.word[at:]
	if value[0].char == ':' {
		value = value[1:]
	}
	return name, value
}

// parseSearch splits a search into its terms, all of which must hold.
func parseSearch(search string) ([]term, error) {
	if utf8.RuneCountInString(search) > maxSearchLength {
		return nil, mistake("A search has at most %d characters. For a long list of ids, make a group.", maxSearchLength)
	}
	var terms []term
	for rest := []rune(postgres.Text(search)); len(rest) > 0; {
		if unicode.IsSpace(rest[0]) {
			rest = rest[1:]
			continue
		}
		next, length, err := readTerm(rest)
		if err != nil {
			return nil, err
		}
		terms, rest = append(terms, next), rest[length:]
	}
	if len(terms) > maxSearchTerms {
		return nil, mistake("A search has at most %d terms. For a long list of ids, make a group.", maxSearchTerms)
	}
	return withoutOperators(terms)
}

// withoutOperators keeps the operators of other search languages from being
// read as plain words. A last word is left alone, as it may be half typed.
func withoutOperators(terms []term) ([]term, error) {
	var kept []term
	for i, t := range terms {
		switch typed := strings.ToLower(t.typed); {
		case i == len(terms)-1:
		case typed == "and" && i > 0:
			continue
		case typed == "or" && i > 0:
			return nil, mistake("Every term must match. For one value or another, use a comma: os:Ubuntu,Debian.")
		case typed == "not" || typed == "-":
			return nil, mistake("To leave something out, put a minus right in front of it: -env:prod.")
		}
		kept = append(kept, t)
	}
	return kept, nil
}

func readTerm(text []rune) (t term, length int, err error) {
	if len(text) > 1 && (text[0] == '-' || text[0] == '!') && !unicode.IsSpace(text[1]) {
		t.negated, length = true, 1
	}
	var closers string
	for ; length < len(text) && (closers != "" || !unicode.IsSpace(text[length])); length++ {
		char := text[length]
		switch {
		case closers == "" && strings.ContainsRune(`"“”„`, char):
			closers = `"“”`
		case closers == "" && strings.ContainsRune(`'‘`, char) && (len(t.word) == 0 || t.word[len(t.word)-1].isOneOf(":,")):
			closers = `'’`
		case strings.ContainsRune(closers, char):
			closers = ""
		case closers != "" && char == '\\' && length+1 < len(text) && strings.ContainsRune(closers+`\`, text[length+1]):
			length++
			t.word = append(t.word, letter{text[length], true})
		default:
			t.word = append(t.word, letter{char, closers != ""})
		}
	}
	t.typed = string(text[:length])
	if closers != "" {
		return t, 0, mistake("The quote in %s is never closed.", t.typed)
	}
	if len(t.word) == 0 {
		return t, 0, mistake("There is nothing between the quotes in %s.", t.typed)
	}
	return t, length, nil
}

// SpacingHint explains a search that may find nothing because of a space, and is otherwise empty.
func SpacingHint(search string) string {
	terms, _ := parseSearch(search) // a mistake has a message of its own
	for i, t := range terms {
		if i < len(terms)-1 && t.word[len(t.word)-1].isOneOf(",:") {
			return "A space starts a new term, and every term must match. Take out the space after " + t.typed
		}
	}
	return ""
}

// Quote writes text so that a search reads it as one value, letter for letter.
func Quote(text string) string {
	isSpecial := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-/", r)
	}
	if !strings.ContainsFunc(text, isSpecial) && !strings.HasPrefix(text, "-") {
		return text
	}
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, `“`, `\“`, `”`, `\”`).Replace(text) + `"`
}

// GroupsIn returns the names of the groups that a search mentions. One that cannot be read has none.
func GroupsIn(search string) []string {
	terms, _ := parseSearch(search)
	var names []string
	for _, t := range terms {
		if name, value := t.field(); name == "group" {
			for _, choice := range value.choices() {
				names = append(names, choice.String())
			}
		}
	}
	return names
}

// InGroup returns a search narrowed to one group, in place of any it was narrowed
// to before. With an empty name, it is narrowed to none.
func InGroup(search, group string) string {
	terms, err := parseSearch(search)
	var parts []string
	if group != "" {
		parts = append(parts, "group:"+Quote(group))
	}
	if err != nil {
		parts = append(parts, search)
	}
	for _, t := range terms {
		if name, _ := t.field(); name != "group" || t.negated {
			parts = append(parts, t.typed)
		}
	}
	return strings.Join(parts, " ")
}

// MentionsGroup reports whether a group's name, in any case, is among GroupsIn.
func MentionsGroup(search, name string) bool {
	return slices.ContainsFunc(GroupsIn(search), func(named string) bool { return strings.EqualFold(named, name) })
}
