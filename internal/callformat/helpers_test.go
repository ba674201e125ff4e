package callformat_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/callformat"
)

type (
	args   = []any
	kwargs = map[string]any
	calls  = []callformat.Call
)

// local builds a call on a glob, or with no target for "".
func local(glob, function string, positional args, keywords kwargs) callformat.Call {
	call := callformat.Call{Client: callformat.Local, Function: function, Args: positional, Kwargs: keywords}
	if glob != "" {
		call.Target = callformat.Target{Type: "glob", Expression: glob}
	}
	return call
}

func master(client callformat.Client, function string, positional args, keywords kwargs) callformat.Call {
	return callformat.Call{Client: client, Function: function, Args: positional, Kwargs: keywords}
}

func ping(client callformat.Client, target callformat.Target, options kwargs) callformat.Call {
	return callformat.Call{Client: client, Target: target, Function: "test.ping", Options: options}
}

func by(kind, expression string) callformat.Target {
	return callformat.Target{Type: kind, Expression: expression}
}

func ids(list ...string) callformat.Target { return callformat.Target{Type: "list", IDs: list} }

type example struct {
	text   string
	format callformat.Format
	want   calls
	// note is part of a note that must be there.
	note string
}

func hasNote(notes []string, part string) bool {
	return slices.ContainsFunc(notes, func(note string) bool { return strings.Contains(note, part) })
}

// check reads each example with its format detected, and with it given.
func check(t *testing.T, examples []example) {
	t.Helper()
	for _, e := range examples {
		for _, format := range []callformat.Format{callformat.Detect, e.format} {
			got, err := callformat.Parse(e.text, format)
			switch {
			case err != nil:
				t.Errorf("%q as %q: %v", e.text, format, err)
			case got.Format != e.format || !slices.EqualFunc(got.Calls, e.want, callformat.Call.Equal):
				t.Errorf("%q:\n got %s %#v\nwant %s %#v", e.text, got.Format, got.Calls, e.format, e.want)
			case e.note != "" && !hasNote(got.Notes, e.note):
				t.Errorf("%q: no note with %q in %q", e.text, e.note, got.Notes)
			}
		}
	}
}
