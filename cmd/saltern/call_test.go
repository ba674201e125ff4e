package main

import (
	"strings"
	"testing"
)

func TestCallExplain(t *testing.T) {
	for _, c := range []struct {
		command explainCommand
		input   string
		want    []string
	}{
		{explainCommand{Call: "$ sudo salt 'web*' pkg.install vim version=1.10"}, "",
			[]string{"Read as: Command line", `"web*" (glob)`, "version = 1.1 (decimal number)", "only with --allow-raw", "Reactor (reactor)"}},
		{explainCommand{}, "vim:\r\n  pkg.installed: []\r\n", []string{"state.single", "none: the Run page asks for one"}},
		{explainCommand{Call: "salt '*' test.ping"}, "", []string{"Run page    allow-listed"}},
		{explainCommand{Call: "salt '*' state.apply site.up", PatchState: "site.up"}, "", []string{"refused. This call runs a patch state"}},
		{explainCommand{Call: "salt '*' test.ping", To: "urlencoded"}, "", []string{"fun=test.ping"}},
		{explainCommand{Call: "salt-run manage.up", To: "mine"}, "", []string{"the format mine cannot express this"}},
		{explainCommand{Call: "salt '*' test.ping", To: "xml"}, "", []string{`there is no format "xml"`}},
		{explainCommand{Call: "salt '*' cmd.run $HOME"}, "", []string{"line 1, column 18"}},
	} {
		var out strings.Builder
		if err := c.command.explain(strings.NewReader(c.input), &out, &out); err != nil {
			out.WriteString(err.Error())
		}
		for _, want := range c.want {
			if !strings.Contains(out.String(), want) {
				t.Errorf("%+v: no %q in:\n%s", c.command, want, out.String())
			}
		}
	}
}
