package callformat_test

import (
	"flag"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/saltern/saltern/internal/callformat"
)

func TestWrittenText(t *testing.T) {
	apply := local("web*", "state.apply", args{"nginx"}, kwargs{"test": true, "pillar": kwargs{"v": "1.10"}})
	single := local("", "state.single", args{"pkg.installed", "vim"}, kwargs{"version": "1.10"})
	for _, c := range []struct {
		format callformat.Format
		calls  calls
		want   string
	}{
		{callformat.CLI, calls{apply}, `salt 'web*' state.apply nginx pillar='{"v": "1.10"}' test=true`},
		{callformat.CLI, calls{local("w", "a.b", nil, nil), local("w", "c.d", args{"no"}, nil)}, `salt w a.b,c.d , '"no"'`},
		{callformat.CLI, calls{ping(callformat.LocalBatch, ids("a", "b"), kwargs{"batch": "10%"})}, `salt -L --batch=10% a,b test.ping`},
		{callformat.CLI, calls{local("=", "a.b", nil, nil)}, `salt '=' a.b`},
		{callformat.Python, calls{apply}, "import salt.client\n\nlocal = salt.client.LocalClient()\n" +
			"local.cmd('web*', 'state.apply', arg=['nginx'], kwarg={'pillar': {'v': '1.10'}, 'test': True})"},
		{callformat.JSON, calls{master(callformat.Runner, "a.b", args{"010", 1.0}, nil)}, "[{\n  \"client\": \"runner\",\n  \"fun\": \"a.b\",\n  \"arg\": [\"\\\"010\\\"\", 1.0]\n}]"},
		{callformat.URLEncoded, calls{apply}, "client=local&tgt=web*&fun=state.apply&arg=nginx&arg=pillar=%7B%22v%22%3A+%221.10%22%7D&arg=test=true"},
		{callformat.State, calls{single}, "pkg_installed:\n  pkg.installed:\n    - name: vim\n    - version: \"1.10\""},
		{callformat.StateShort, calls{single}, "vim:\n  pkg.installed:\n    - version: \"1.10\""},
		{callformat.StateSplit, calls{single}, "vim:\n  pkg:\n    - installed\n    - version: \"1.10\""},
		{callformat.Orchestrate, calls{local("w", "a.b", args{"{{x}}"}, nil)}, "a_b:\n  salt.function:\n    - name: a.b\n    - tgt: w\n    - arg:\n      - \"\\x7b\\x7bx}}\""},
		{callformat.Reactor, calls{local("w", "a.b", nil, kwargs{"k": "no"})}, "a_b:\n  local.a.b:\n    - tgt: w\n    - kwarg:\n        k: \"no\""},
		{callformat.Schedule, calls{local("w", "a.b", args{"x"}, nil)}, "schedule:\n  a_b:\n    function: a.b\n    args:\n      - x\n    days: 1"},
		{callformat.Mine, calls{local("", "a.b", nil, nil), local("", "a.b", args{"x"}, nil)}, "mine_functions:\n  a.b: []\n  a_b:\n    - x\n    - mine_function: a.b"},
		{callformat.Overstate, calls{ping(callformat.Local, by("grain", "os:Debian"), nil)}, "test_ping:\n  match: \"G@os:Debian\"\n  function:\n    test.ping: []"},
	} {
		if got := callformat.Write(c.format, c.calls...); got.Text != c.want+"\n" {
			t.Errorf("%s: got\n%s%s\nwant\n%s", c.format, got.Text, got.Reason, c.want)
		}
	}
	if got := callformat.Write(callformat.Mine, apply); !hasNote(got.Notes, "target is left out") {
		t.Errorf("the target was dropped silently: %+v", got)
	}
}

func TestFormatsSayWhatTheyCannotExpress(t *testing.T) {
	batch := ping(callformat.LocalBatch, by("glob", "*"), kwargs{"batch": "1"})
	for _, c := range []struct {
		format callformat.Format
		call   callformat.Call
		reason string
	}{
		{callformat.CLI, master(callformat.Wheel, "key.list_all", nil, nil), "wheel"},
		{callformat.CLI, ping(callformat.Local, ids("a b"), nil), "comma or a space"},
		{callformat.CLI, ping(callformat.Local, by("pillar_exact", "a:b"), nil), "no flag"},
		{callformat.State, local("*", "test.ping", nil, nil), "state.single"},
		{callformat.State, local("*", "state.single", args{"pkg.removed", "vim"}, kwargs{"test": true}), "whole run"},
		{callformat.Mine, master(callformat.Runner, "a.b", nil, nil), "master"},
		{callformat.Mine, local("", "a.b", args{kwargs{"k": "v"}}, nil), "positional mapping"},
		{callformat.Mine, local("", "a.b", nil, kwargs{"mine_function": "c.d"}), "another meaning"},
		{callformat.Schedule, batch, "batch"},
		{callformat.Reactor, batch, "at once"},
		{callformat.Orchestrate, local("", "a.b", nil, nil), "needs a target"},
		{callformat.Overstate, ping(callformat.Local, by("grain", "a:b c"), nil), "compound"},
		{callformat.URLEncoded, master(callformat.Wheel, "a.b", nil, kwargs{"k": true}), "plain text"},
		{callformat.JSON, local("*", "a.b", args{"test=False"}, nil), "keyword"},
		{callformat.JSON, local("*", "a.b", args{1}, nil), "type int"},
	} {
		if got := callformat.Write(c.format, c.call); got.Text != "" || !strings.Contains(got.Reason, c.reason) {
			t.Errorf("%s, %+v: got %+v, want a reason with %q", c.format, c.call, got, c.reason)
		}
	}
}

func texts() *rapid.Generator[string] {
	pieces := rapid.SampledFrom(strings.Split("1.10|010|no|None|~|a=b|=|#| #|: |- |'|\"|\\|\n|\r|\t| |,|[|]|{|}|{{|{%|$x|`|*|&|!|%|“|’|–|\u00a0|\u2028|\ufeff|é|x|20261225103726027772", "|"))
	return rapid.OneOf(rapid.String(), rapid.Map(rapid.SliceOfN(pieces, 0, 4), func(parts []string) string { return strings.Join(parts, "") }))
}

func values(depth int) *rapid.Generator[any] {
	choices := []*rapid.Generator[any]{
		texts().AsAny(), texts().AsAny(), rapid.Int64().AsAny(), rapid.Float64().AsAny(), rapid.SampledFrom(args{nil, true, false}),
	}
	if depth > 0 {
		inner := values(depth - 1)
		choices = append(choices, rapid.SliceOfN(inner, 0, 3).AsAny(), rapid.MapOfN(texts(), inner, 0, 3).AsAny())
	}
	return rapid.OneOf(choices...)
}

// expressible draws a call that the format has to express in full.
func expressible(t *rapid.T, format callformat.Format) callformat.Call {
	is := func(formats ...callformat.Format) bool { return slices.Contains(formats, format) }
	positional := values(2).Filter(func(value any) bool {
		_, isMapping := value.(kwargs)
		return local("", "a.b", args{value}, nil).Validate() == nil && (!isMapping || !is(callformat.Mine))
	})
	names := rapid.StringMatching(`x[a-zé_.-]{0,4}`)
	if !is(callformat.Overstate) {
		names = rapid.OneOf(names, texts())
	}
	call := local("", "mod.fun", rapid.SliceOfN(positional, 0, 3).Draw(t, "args"), rapid.MapOfN(names, values(2), 0, 3).Draw(t, "kwargs"))
	expression := texts().Filter(func(text string) bool { return text != "" && !strings.Contains(text, "\x00") })
	switch {
	case is(callformat.State, callformat.StateShort, callformat.StateSplit):
		call.Function, call.Args, call.Kwargs["name"] = "state.single", args{"mod.fun"}, texts().Draw(t, "name")
	case is(callformat.Schedule, callformat.Mine):
	case is(callformat.Overstate):
		call.Target = by("compound", expression.Draw(t, "target"))
	default:
		clients := []callformat.Client{callformat.Local, callformat.Local, callformat.Runner}
		if is(callformat.CLI, callformat.Python, callformat.JSON, callformat.URLEncoded) {
			clients = append(clients, callformat.LocalAsync, callformat.RunnerAsync)
		}
		if is(callformat.Python, callformat.JSON, callformat.Reactor) {
			clients = append(clients, callformat.Wheel)
		}
		if call.Client = rapid.SampledFrom(clients).Draw(t, "client"); call.Client.Family() != callformat.Local {
			break
		}
		call.Target = by(rapid.SampledFrom([]string{"glob", "list", "compound", "pcre"}).Draw(t, "type"), expression.Draw(t, "target"))
		if call.Target.Type == "list" {
			call.Target = ids(rapid.SliceOfN(rapid.StringMatching(`[a-z0-9*'é-]{1,4}`), 1, 3).Draw(t, "ids")...)
		}
	}
	return call
}

// seed fixes rapid's seed unless -rapid.seed is given.
func seed(t *testing.T) {
	t.Helper()
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		if err := flag.Set("rapid.seed", "1"); err != nil {
			t.Fatal(err)
		}
	}
}

func TestRoundTrips(t *testing.T) {
	seed(t)
	for _, format := range callformat.Formats() {
		t.Run(format.Name(), rapid.MakeCheck(func(t *rapid.T) {
			want := calls{expressible(t, format)}
			if format != callformat.URLEncoded && format != callformat.StateShort && format != callformat.StateSplit && rapid.Bool().Draw(t, "two") {
				want = append(want, expressible(t, format))
			}
			written := callformat.Write(format, want...)
			got, err := callformat.Parse(written.Text, callformat.Detect)
			if err != nil || got.Format != format || !slices.EqualFunc(got.Calls, want, callformat.Call.Equal) {
				t.Fatalf("wrote %+v\nread %#v, %v\nwant %#v", written, got, err, want)
			}
		}))
	}
}

func TestArgumentsLineRoundTrips(t *testing.T) {
	seed(t)
	rapid.Check(t, func(t *rapid.T) {
		drawn := expressible(t, callformat.CLI)
		want := local("*", "a.b", drawn.Args, drawn.Kwargs)
		got, _, err := callformat.Form{Target: "*", Function: "a.b", Line: want.Line()}.Call()
		if err != nil || !got.Equal(want) {
			t.Fatalf("%s\nread %#v, %v\nwant %#v", want.Line(), got, err, want)
		}
	})
}
