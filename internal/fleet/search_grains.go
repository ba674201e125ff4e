package fleet

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/saltern/saltern/internal/callformat"
	"github.com/saltern/saltern/internal/index"
	"github.com/saltern/saltern/internal/postgres"
)

const maxGrainDepth = 8

var (
	decimalPattern = regexp.MustCompile(`^-?(0|[1-9][0-9]{0,17})(\.[0-9]{1,18})?$`)
	// ipv6Pattern is loose, to match a piece of an address.
	ipv6Pattern = regexp.MustCompile(`^[0-9a-fA-F]{0,4}(:[0-9a-fA-F]{0,4})+$`)
)

// grainOrWord reads a term that names no field. With a colon in it, it could be
// a grain, an id, an IPv6 address or a fingerprint, and it matches as any of them.
func (c *condition) grainOrWord() (test, error) {
	tests, masks, err := grainTests(c.term, c.word)
	if err != nil {
		return nil, err
	}
	if text := c.String(); ipv6Pattern.MatchString(text) {
		tests = append(tests, `exists(@.ipv6 ? (@ like_regex `+pathString(text)+` flag "i"))`)
	}
	var others []test
	if IsFingerprint(c.String()) {
		others = append(others, c.fingerprint())
	}
	if len(tests) == 0 {
		return anyOf(append(others, plainWord(c.word))...), nil
	}
	// The commas separate the grain's values, so the id must hold the whole term.
	pattern, text := c.folded(), strings.ToLower(c.String())
	inID := func(r row) truth { return truthOf(strings.Contains(r.foldedID, text)) }
	if c.isGlob() {
		inID = func(r row) truth { return truthOf(pattern.matches(r.id)) }
	}
	return anyOf(append(others, c.anyGrain(tests, masks), inID, otherName(text))...), nil
}

// namedGrain reads grain:NAME:VALUE, which reaches a grain that has a field's name.
func (c *condition) namedGrain(w word) (test, error) {
	tests, masks, err := grainTests(c.term, w)
	if err != nil {
		return nil, err
	}
	if len(tests) == 0 {
		return nil, mistake("%s needs a name and a value, as in grain:env:prod.", c.typed)
	}
	return c.anyGrain(tests, masks), nil
}

func (c *condition) anyGrain(tests, masks []string) test {
	found, masked := c.withGrain(tests), &lookup{refs: roaring.New()}
	if len(masks) > 0 {
		masked = c.withGrain(masks)
	}
	return func(r row) truth {
		// A secret's value is not stored, so it is known neither to match nor not to.
		if !r.hasGrains || masked.has(r) && !found.has(r) {
			return unknown
		}
		return truthOf(found.has(r))
	}
}

func (c *condition) withGrain(tests []string) *lookup {
	grains := "grains"
	if c.lastKnown {
		grains = "CASE WHEN missing IS NULL THEN grains ELSE grains || missing END"
	}
	path := "$ ? (" + strings.Join(tests, " || ") + ")"
	return c.lookUp(grains+path, func(ctx context.Context, conn postgres.Conn, among *roaring.Bitmap) (*roaring.Bitmap, error) {
		return index.Collect(index.Query(ctx, conn, "SELECT minion_ref FROM minion_grains WHERE "+grains+" @? $1::text::jsonpath", "minion_ref", among, path))
	})
}

// grainTests returns a JSON path predicate for each way to read w as a grain's path
// and value. As in Salt, any colon may be the one that ends the path. masks find where such a grain is masked.
func grainTests(t term, w word) (tests, masks []string, err error) {
	var path []string
	for at := w.index(":"); at > 0 && len(path) < maxGrainDepth; at = w.index(":") {
		path, w = append(path, w[:at].String()), w[at+1:]
		var values []string
		for _, choice := range w.choices() {
			value, ok := valueTest(choice)
			if !ok {
				return nil, nil, mistake("In %s, a grain can only be compared with a number.", t.typed)
			}
			values = append(values, value)
		}
		if len(values) == 0 {
			break
		}
		readings := [][]string{path}
		if dotted := strings.Split(path[0], "."); len(dotted) > 1 {
			readings = append(readings, slices.Concat(dotted, path[1:]))
		}
		for _, reading := range readings {
			if tests = append(tests, pathTest(reading, values)); slices.ContainsFunc(reading, callformat.NamesSecret) {
				masks = append(masks, pathTest(reading, []string{"@ == " + pathString(callformat.RedactedText)}))
			}
		}
	}
	return tests, masks, nil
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
