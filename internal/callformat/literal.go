package callformat

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/saltern/saltern/internal/slicex"
)

// notation is how a language spells values on one line.
type notation struct {
	null, yes, no string
	quote         func(string) string
}

func (n notation) text(value any) string {
	switch v := value.(type) {
	case bool:
		if v {
			return n.yes
		}
		return n.no
	case int64:
		return strconv.FormatInt(v, 10)
	case float64:
		return floatText(v)
	case string:
		return n.quote(v)
	case []any:
		return "[" + strings.Join(slicex.Map(v, n.text), ", ") + "]"
	case map[string]any:
		var parts []string
		for _, key := range slices.Sorted(maps.Keys(v)) {
			parts = append(parts, n.quote(key)+": "+n.text(v[key]))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return n.null
}

// floatText always writes a point, without which YAML 1.1 reads an integer or text.
func floatText(number float64) string {
	mantissa, exponent, scaled := strings.Cut(strconv.FormatFloat(number, 'g', -1, 64), "e")
	if !strings.Contains(mantissa, ".") {
		mantissa += ".0"
	}
	if scaled {
		return mantissa + "e" + exponent
	}
	return mantissa
}

func flowText(value any) string {
	return notation{"null", "true", "false", strconv.Quote}.text(value)
}

// plainText is flowText without the quotes around a text.
func plainText(value any) string {
	if text, isText := value.(string); isText {
		return text
	}
	return flowText(value)
}

func jsonText(value any) string {
	return notation{"null", "true", "false", jsonQuote}.text(value)
}

func pythonText(value any) string {
	return notation{"None", "True", "False", pythonQuote}.text(value)
}

// yamlText spells a value for a file that Salt passes through Jinja first.
func yamlText(value any) string {
	if text, ok := value.(string); ok && plainWord.MatchString(text) {
		if n, ok := newReader().plainScalar(position{}, text); ok && n.scalar == value {
			return text
		}
	}
	return notation{"null", "true", "false", templateSafeQuote}.text(value)
}

var plainWord = regexp.MustCompile(`^[A-Za-z_/]([\w./=*@ -]*[\w./=*@-])?$`)

func templateSafeQuote(text string) string {
	return strings.NewReplacer("{{", `\x7b\x7b`, "{%", `\x7b%`, "{#", `\x7b#`).Replace(strconv.Quote(text))
}

func isHidden(c rune) bool { return !unicode.IsPrint(c) }

func pythonQuote(text string) string {
	quoted := strconv.Quote(text)
	if strings.ContainsAny(text, `'"`) {
		return quoted
	}
	return "'" + quoted[1:len(quoted)-1] + "'"
}

func jsonQuote(text string) string {
	quoted := []byte{'"'}
	for _, c := range text {
		switch {
		case c == '"' || c == '\\':
			quoted = append(quoted, '\\', byte(c))
		case c == '\n':
			quoted = append(quoted, `\n`...)
		case isHidden(c):
			for _, unit := range utf16.AppendRune(nil, c) {
				quoted = fmt.Appendf(quoted, `\u%04x`, unit)
			}
		default:
			quoted = append(quoted, string(c)...)
		}
	}
	return string(quoted) + `"`
}

var shellWord = regexp.MustCompile(`^[\w./,@%+-][\w./=:,@%+-]*$`)

func shellQuote(text string) string {
	switch {
	case shellWord.MatchString(text):
		return text
	case strings.ContainsFunc(text, isHidden):
		quoted := strconv.Quote(text)
		return "$'" + strings.ReplaceAll(quoted[1:len(quoted)-1], "'", `\'`) + "'"
	}
	prefix := ""
	if name, value, ok := splitKeyword(text); ok && shellWord.MatchString(name) {
		prefix, text = name+"=", value
	}
	return prefix + "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

func anyList(texts []string) []any {
	return slicex.Map(texts, func(text string) any { return text })
}
