package callformat

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"
)

// kwargMarker, set to true in a positional mapping, makes it keyword arguments.
const kwargMarker = "__kwarg__"

const keywordLookalike = "a job would read this positional argument as a keyword argument; pass it by the parameter's name"

// argumentRule is what Salt does to positional arguments on their way to the function.
type argumentRule int

const (
	// verbatim passes them on untouched.
	verbatim argumentRule = iota
	// keywordsOnly is the minion's rule: "k=v" becomes a typed keyword argument.
	keywordsOnly
	// typed is the rule of the command line and of runners: the rest are typed too.
	typed
)

var (
	keywordArgument = regexp.MustCompile(`^([\pL\p{Nl}\p{No}_][\pL\pN_.-]*)=((?:[^=\n].*)?)\n?$`)
	// simpleWord is certain to be one plain YAML scalar.
	simpleWord = regexp.MustCompile(`^[\w/][\w./=*+@-]*$`)
)

func splitKeyword(value any) (name, text string, ok bool) {
	text, _ = value.(string)
	match := keywordArgument.FindStringSubmatch(text)
	if match == nil {
		return "", "", false
	}
	return match[1], match[2], true
}

func readsAsKeyword(value any) bool {
	fields, _ := value.(map[string]any)
	_, marked := fields[kwargMarker]
	_, _, keyword := splitKeyword(value)
	return marked || keyword
}

// bind adds positional arguments to the call. The values of the names in untyped stay text.
func (r *reader) bind(call *Call, args []*node, rule argumentRule, untyped ...string) {
	// The sender moves keywords out first and the minion looks again. The sender's win.
	var sender Call
	for _, arg := range args {
		value := r.value(arg)
		if rule == typed {
			if r.takeKeywords(&sender, arg.at, value, untyped) {
				continue
			}
			if text, ok := value.(string); ok {
				value = r.typeArgument(arg.at, text)
			}
		}
		if rule != verbatim && r.takeKeywords(call, arg.at, value, nil) {
			continue
		}
		if readsAsKeyword(value) {
			r.fail(arg.at, keywordLookalike)
		}
		call.Args = append(call.Args, value)
	}
	for _, name := range slices.Sorted(maps.Keys(sender.Kwargs)) {
		r.setKeyword(call, name, sender.Kwargs[name])
	}
}

func (r *reader) takeKeywords(call *Call, at position, value any, untyped []string) bool {
	if name, text, ok := splitKeyword(value); ok {
		if slices.Contains(untyped, name) {
			r.setKeyword(call, name, text)
		} else {
			r.setKeyword(call, name, r.typeArgument(at, text))
		}
		return true
	}
	fields, _ := value.(map[string]any)
	if marked, _ := fields[kwargMarker].(bool); !marked {
		return false
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if name != kwargMarker {
			r.setKeyword(call, name, fields[name])
		}
	}
	return true
}

func (r *reader) setKeyword(call *Call, name string, value any) {
	if _, repeated := call.Kwargs[name]; repeated {
		r.note("The argument %s is given more than once. The value shown is the one that Salt uses.", shown(name))
	}
	if call.Kwargs == nil {
		call.Kwargs = map[string]any{}
	}
	call.Kwargs[name] = value
}

func (r *reader) bindKeywords(call *Call, fields []field) {
	for _, f := range fields {
		r.setKeyword(call, f.key, r.value(f.value))
	}
}

// typeArgument gives text the type that Salt's yamlify_arg gives it.
func (r *reader) typeArgument(at position, text string) any {
	n := r.argumentNode(at, text)
	value := r.value(n)
	switch value.(type) {
	case int64, float64:
		if flowText(value) != strings.TrimSpace(text) {
			r.note("A number changes its spelling, as 1.10 becomes 1.1 and 010 becomes 10. To keep it as text, quote it twice: '\"1.10\"'.")
		}
	}
	return value
}

func (r *reader) argumentNode(at position, text string) *node {
	unchanged := scalarAt(at, text)
	trimmed := strings.TrimFunc(text, func(c rune) bool { return unicode.IsSpace(c) || c >= 0x1c && c <= 0x1f })
	switch {
	case !r.ok(), trimmed == "", trimmed == "---", trimmed == "...", text == "|", text == "!",
		strings.Contains(text, "_") && strings.Trim(trimmed, "0123456789_") == "",
		strings.ContainsAny(text, "\t\r\n"):
		return unchanged
	case text == "None":
		return scalarAt(at, nil)
	case simpleWord.MatchString(text):
		if n, ok := r.plainScalar(at, text); ok {
			return n
		}
		return unchanged
	}
	l := yamlLoader{reader: r, argumentAt: &at}
	root := l.composeLine(text)
	if root == nil {
		return unchanged
	}
	// With a # in the text Salt keeps any collection, and takes no string or null from YAML.
	hash := strings.Contains(text, "#")
	if !hash && (root.Kind == yaml.MappingNode && text[0] != '{' || root.Kind == yaml.SequenceNode && text[0] != '[') {
		return unchanged
	}
	n := l.convert(root, 0)
	if l.fault != nil || hash && (n.isText() || n.absent()) {
		return unchanged
	}
	return n
}

// ArgumentText spells a value so that Salt's YAML typing gives it back, as a runner's
// positional arguments and the value of "k=v" need.
func ArgumentText(value any) string {
	if text, ok := value.(string); ok && !strings.ContainsFunc(text, isHidden) && !strings.HasPrefix(text, "=") {
		r := newReader()
		if n := r.argumentNode(position{}, text); r.ok() && n.isText() && n.scalar == value {
			return text
		}
	}
	// Salt would keep the quotes of a quoted text with a # in it.
	return strings.ReplaceAll(flowText(value), "#", `\x23`)
}

// argumentTexts spells all of a call's arguments for a reader that follows the typed rule.
func argumentTexts(call Call) []string {
	var texts []string
	for _, arg := range call.Args {
		texts = append(texts, ArgumentText(arg))
	}
	return append(texts, keywordTexts(call.Kwargs)...)
}

// keywordTexts spells keyword arguments as "k=v", or as a marked mapping where a name forbids that.
func keywordTexts(kwargs map[string]any) []string {
	var texts []string
	for _, name := range slices.Sorted(maps.Keys(kwargs)) {
		if isKeywordName(name) {
			texts = append(texts, name+"="+ArgumentText(kwargs[name]))
		} else {
			texts = append(texts, ArgumentText(map[string]any{kwargMarker: true, name: kwargs[name]}))
		}
	}
	return texts
}

func isKeywordName(name string) bool {
	read, _, ok := splitKeyword(name + "=")
	return ok && read == name
}
