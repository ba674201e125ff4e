package fleet

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

const maxGrainDepth = 8

var (
	decimalPattern = regexp.MustCompile(`^-?(0|[1-9][0-9]{0,17})(\.[0-9]{1,18})?$`)
	// ipv6Pattern is loose, to match a piece of an address.
	ipv6Pattern = regexp.MustCompile(`^[0-9a-fA-F]{0,4}(:[0-9a-fA-F]{0,4})+$`)
)

// grainOrWord reads a term that names no field. With a colon in it, it could be
// a grain, an id or an IPv6 address, and it matches as any of them.
func (s searchSQL) grainOrWord(t term) (string, error) {
	tests, err := grainTests(t, t.word)
	if err != nil {
		return "", err
	}
	if text := t.String(); ipv6Pattern.MatchString(text) {
		tests = append(tests, `exists(@.ipv6 ? (@ like_regex `+pathString(text)+` flag "i"))`)
	}
	switch {
	case len(tests) == 0:
		return s.plainWord(t.word), nil
	case t.isGlob():
		return anyOf([]string{s.anyGrain(tests), `m.id COLLATE "default" ILIKE ` + s.Param(t.like())}), nil
	}
	// The commas separate the grain's values, so the id must hold the whole term.
	return anyOf([]string{s.anyGrain(tests), `m.id COLLATE "default" ILIKE ` + s.Param("%"+t.like()+"%")}), nil
}

// namedGrain reads grain:NAME:VALUE, which reaches a grain that has a field's name.
func (s searchSQL) namedGrain(t term, w word) (string, error) {
	tests, err := grainTests(t, w)
	if err != nil {
		return "", err
	}
	if len(tests) == 0 {
		return "", mistake("%s needs a name and a value, as in grain:env:prod.", t.typed)
	}
	return s.anyGrain(tests), nil
}

func (s searchSQL) anyGrain(tests []string) string {
	return "g.grains @? " + s.Param("$ ? ("+strings.Join(tests, " || ")+")") + "::text::jsonpath"
}

// grainTests returns a JSON path predicate for each way to read w as a grain's path
// and value. As in Salt, any colon may be the one that ends the path.
func grainTests(t term, w word) ([]string, error) {
	var tests, path []string
	for at := w.index(":"); at > 0 && len(path) < maxGrainDepth; at = w.index(":") {
		path, w = append(path, w[:at].String()), w[at+1:]
		var values []string
		for _, choice := range w.choices() {
			value, ok := valueTest(choice)
			if !ok {
				return nil, mistake("In %s, a grain can only be compared with a number.", t.typed)
			}
			values = append(values, value)
		}
		if len(values) == 0 {
			break
		}
		tests = append(tests, pathTest(path, values))
		if dotted := strings.Split(path[0], "."); len(dotted) > 1 {
			tests = append(tests, pathTest(slices.Concat(dotted, path[1:]), values))
		}
	}
	return tests, nil
}

// pathTest looks inside lists too, as JSON paths are lax unless told otherwise.
func pathTest(path, values []string) string {
	test := "exists(@"
	for _, name := range path {
		test += "." + pathString(name)
	}
	return test + " ? (" + strings.Join(values, " || ") + "))"
}

func valueTest(value word) (test string, ok bool) {
	operator, operand := value.comparison()
	text := operand.String()
	switch {
	case operator != "=" && decimalPattern.MatchString(text):
		// A minion may send a number as a string, which double also reads.
		return "@.double() " + operator + " " + text, true
	case operator != "=" && strings.IndexAny(text, "0123456789") == 0:
		return "", false
	case operator != "=":
		operand = value
	case text == "*" && operand.isGlob():
		return "@ != null", true
	}
	test = "@ like_regex " + pathString(operand.regex()) + ` flag "is"`
	if decimalPattern.MatchString(text) {
		test += " || @ == " + text
	}
	if yes, isFlag := yesOrNo(operand); isFlag && yes {
		test += " || @ == true"
	} else if isFlag {
		test += " || @ == false"
	}
	return test, true
}

// pathString writes a string literal of a JSON path, which has JSON's escapes.
func pathString(text string) string {
	literal, _ := json.Marshal(text) // a string always encodes
	return string(literal)
}
