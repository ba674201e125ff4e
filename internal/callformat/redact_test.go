package callformat_test

import (
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/callformat"
)

func TestRedactedHidesSecretsAndLeavesTheOriginal(t *testing.T) {
	cases := map[string]string{
		`a.b name=bob passive=yes bypass=1`:             `a.b name=bob passive=yes bypass=1`,
		`state.apply x pillar={a: {b: 1}, c: [2]}`:      `state.apply x pillar={a: {b: R}, c: R}`,
		`state.apply pillar=encrypted`:                  `state.apply pillar=R`,
		`a.b [{k: {eauth: pam, username: bob, n: 1}}]`:  `a.b [{k: {eauth: R, username: R, n: 1}}]`,
		`a.b arg=[x, "pillar={a: 1}", "password=p"]`:    `a.b arg=[x, "pillar=[REDACTED]", "password=[REDACTED]"]`,
		`cmd.run "mysql -u bob --password=p q"`:         `cmd.run "mysql -u bob --password=[REDACTED]"`,
		`cmd.run "curl -H 'Authorization: Bearer t' h"`: `cmd.run "curl -H 'Authorization: [REDACTED]"`,
		`shadow.set_password bob hash`:                  `shadow.set_password bob R`,
		`shadow.gen_password p`:                         `shadow.gen_password R`,
		`grains.setval db_password p`:                   `grains.setval db_password R`,
	}
	for _, key := range strings.Fields("password passwd PW secret Token api_key apikey authorization new_password current_password connection_pass") {
		cases["a.b "+key+"=[1] k=[{"+key+": p}]"] = "a.b " + key + "=R k=[{" + key + ": R}]"
	}
	build := func(text string) callformat.Call {
		function, line, _ := strings.Cut(text, " ")
		line = strings.NewReplacer(": R", `: "[REDACTED]"`, "=R", `='"[REDACTED]"'`, " R", ` '"[REDACTED]"'`).Replace(" " + line)
		call, _, err := callformat.Form{Target: "*", Function: function, Line: line}.Call()
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		return call
	}
	for text, want := range cases {
		call := build(text)
		if got := call.Redacted(); !got.Equal(build(want)) {
			t.Errorf("%s: got %s, want %s", text, got.Line(), want)
		}
		if !call.Equal(build(text)) {
			t.Errorf("%s: the original changed", text)
		}
	}
	got := ping(callformat.Local, by("glob", "*"), kwargs{"username": "bob", "ret_kwargs": kwargs{"pw": "p"}}).Redacted()
	if want := (kwargs{"username": callformat.RedactedText, "ret_kwargs": kwargs{"pw": callformat.RedactedText}}); !got.Equal(ping(callformat.Local, by("glob", "*"), want)) {
		t.Errorf("options: got %v", got.Options)
	}
}
