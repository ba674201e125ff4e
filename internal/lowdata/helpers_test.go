package lowdata_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/lowdata"
)

type (
	args   = []any
	kwargs = map[string]any
	calls  = []lowdata.Call
)

// local builds a call on a glob, or with no target for "".
func local(glob, function string, positional args, keywords kwargs) lowdata.Call {
	call := lowdata.Call{Client: lowdata.Local, Function: function, Args: positional, Kwargs: keywords}
	if glob != "" {
		call.Target = lowdata.Target{Type: "glob", Expression: glob}
	}
	return call
}

func master(client lowdata.Client, function string, positional args, keywords kwargs) lowdata.Call {
	return lowdata.Call{Client: client, Function: function, Args: positional, Kwargs: keywords}
}

func ping(client lowdata.Client, target lowdata.Target, options kwargs) lowdata.Call {
	return lowdata.Call{Client: client, Target: target, Function: "test.ping", Options: options}
}

func by(kind, expression string) lowdata.Target {
	return lowdata.Target{Type: kind, Expression: expression}
}

func ids(list ...string) lowdata.Target { return lowdata.Target{Type: "list", IDs: list} }

type example struct {
	text   string
	format lowdata.Format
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
		for _, format := range []lowdata.Format{lowdata.Detect, e.format} {
			got, err := lowdata.Parse(e.text, format)
			switch {
			case err != nil:
				t.Errorf("%q as %q: %v", e.text, format, err)
			case got.Format != e.format || !slices.EqualFunc(got.Calls, e.want, lowdata.Call.Equal):
				t.Errorf("%q:\n got %s %#v\nwant %s %#v", e.text, got.Format, got.Calls, e.format, e.want)
			case e.note != "" && !hasNote(got.Notes, e.note):
				t.Errorf("%q: no note with %q in %q", e.text, e.note, got.Notes)
			}
		}
	}
}
