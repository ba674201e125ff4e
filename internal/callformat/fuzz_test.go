package callformat_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/callformat"
)

// checkRead holds for whatever was read: it is valid, and JSON can carry it.
func checkRead(t *testing.T, text string, read calls, err error) {
	t.Helper()
	if err != nil {
		fault, ok := errors.AsType[*callformat.Error](err)
		if !ok || fault.Message == "" || fault.Line < 1 || fault.Column < 1 || fault.Line+fault.Column > len(text)+2 {
			t.Fatalf("the fault has no place or cause: %#v", err)
		}
		return
	}
	for _, call := range read {
		if err := call.Redacted().Validate(); err != nil || call.Validate() != nil {
			t.Fatalf("%#v is not valid: %v", call, err)
		}
	}
	for _, written := range callformat.WriteAll(read...) {
		if (written.Text == "") == (written.Reason == "") {
			t.Fatalf("%+v needs a text or a reason", written)
		}
		atLimit := strings.Contains(written.Reason, "64 levels") || strings.Contains(written.Reason, "256 KiB")
		if written.Format == callformat.JSON && written.Text == "" && !atLimit {
			t.Fatalf("%#v cannot be JSON: %s", read, written.Reason)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, call := range (calls{
		local("web*", "state.single", args{"pkg.installed", "vim"}, kwargs{"k": kwargs{"a": args{1.5, nil, "é\n"}}}),
		master(callformat.RunnerAsync, "a.b", args{"010"}, kwargs{"k": true}),
		master(callformat.Wheel, "a.b", nil, kwargs{"match": "w"}),
		ping(callformat.LocalBatch, ids("a", "b"), kwargs{"batch": "2", "timeout": int64(5)}),
	}) {
		for _, written := range callformat.WriteAll(call) {
			if written.Text != "" {
				f.Add(written.Text)
			}
		}
	}
	f.Add("me@h:~$ sudo salt -vt5 ‘*’ a.b,c.d \\\r\n $'x\\n' , \"y\" | z")
	f.Add(">>> a = ('x' r'y', -1)\n>>> runner.cmd('a.b', a, kwarg=dict(k=1))")
	f.Add("schedule:\n  a: &a\n    function: a.b\n    args:\n    - |\n      x\n  b: {<<: *a}")
	f.Add("x:\n  salt.state:\n    - tgt: w\n    - sls: [a]")
	f.Add("x:\n  caller.a.b:\n    - args: [k: v]")
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := callformat.Parse(text, callformat.Detect)
		checkRead(t, text, parsed.Calls, err)
		chosen := callformat.Formats()[len(text)%len(callformat.Formats())]
		if chosen != parsed.Format {
			parsed, err = callformat.Parse(text, chosen)
			checkRead(t, text, parsed.Calls, err)
		}
	})
}

func FuzzForm(f *testing.F) {
	f.Add(`a "b c" k=[1, {x: 'y'}] '- &a !!str b: *a #' 1:2.5 0x1F`)
	f.Add(`k={<<: [{a: 1}], ? b: "\u00e9"}`)
	f.Fuzz(func(t *testing.T, text string) {
		call, _, err := callformat.Form{Target: "*", Function: "a.b", Line: text, Args: []string{"k=" + text}}.Call()
		checkRead(t, text, calls{call}, err)
	})
}
