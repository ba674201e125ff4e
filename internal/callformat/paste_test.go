package callformat_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/saltern/saltern/internal/callformat"
)

func TestPastedCommands(t *testing.T) {
	want := calls{local("*", "cmd.run", args{"ls /"}, nil)}
	var examples []example
	for text, note := range map[string]string{
		"$ salt '*' cmd.run 'ls /'":                                  "prompt",
		"# salt '*' cmd.run 'ls /'":                                  "prompt",
		"root@master:~# salt '*' cmd.run 'ls /'\nroot@master:~# ":    "prompt",
		"(venv) [me@salt srv]$ sudo -u root salt '*' cmd.run ls\\ /": "sudo",
		"master:/srv # /usr/bin/salt '*' cmd.run 'ls /'":             "prompt",
		"salt ‘*’ cmd.run “ls /”":                                    "Curly",
		"salt ’*’ cmd.run ‘ls /'":                                    "Curly",
		"salt\u00a0'*' cmd.run\u200b 'ls /'":                         "Non-breaking",
		"salt –no-color '*' cmd.run 'ls /'":                          "long dash",
		"salt '*' \\\r\n  cmd.run \\ \r\n> 'ls /'\r\n":               "",
		"```sh\nsalt '*' cmd.run 'ls /'\n```\n":                      "Markdown",
		"`salt '*' cmd.run 'ls /'`":                                  "Markdown",
		"salt '*' cmd.run 'ls /' | less":                             "pipe",
		"#!/bin/sh\n# it's a list\nsalt '*' cmd.run 'ls /'":          "",
		"# salt '*' system.reboot\nsalt '*' cmd.run 'ls /'":          "commented out",
	} {
		examples = append(examples, example{text, callformat.CLI, want, note})
	}
	check(t, append(examples,
		example{"salt '*' cmd.run 'echo “it’s” – a\n$ salt b'", callformat.CLI, calls{local("*", "cmd.run", args{"echo “it’s” – a\n$ salt b"}, nil)}, "kept"},
		example{"salt '*' a.b pillar=‘{“k”: “it’s”}’", callformat.CLI, calls{local("*", "a.b", nil, kwargs{"pillar": kwargs{"k": "it’s"}})}, "Curly"},
		example{"c.cmd(‘*’, “cmd.run”, [‘ls /’])", callformat.Python, want, "Curly"},
		example{"{“client”: “local”, “tgt”: “*”, “fun”: “cmd.run”, “arg”: “ls /”}", callformat.JSON, want, "Curly"},
		example{"x:\n\u00a0 local.cmd.run:\n    - tgt:\u00a0‘*’\n    - arg: [“ls /”]", callformat.Reactor, want, "Curly"},
	))
}

func asUTF16(text string, order binary.AppendByteOrder) string {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		encoded = order.AppendUint16(encoded, unit)
	}
	return string(encoded)
}

func TestEveryFormatSurvivesEditors(t *testing.T) {
	call := local("", "state.single", args{"file.managed"}, kwargs{"name": "/é😀"})
	for _, format := range callformat.Formats() {
		if format == callformat.Orchestrate || format == callformat.Reactor {
			call.Target = by("glob", "*")
		} else {
			call.Target = callformat.Target{}
		}
		text := callformat.Write(format, call).Text
		for _, saved := range []string{
			"\ufeff" + text,
			strings.ReplaceAll(text, "\n", "\r\n"),
			strings.ReplaceAll(text, "\n", "\r"),
			strings.ReplaceAll(text, "\n", "  \n"),
			"\n\n    " + strings.ReplaceAll(text, "\n", "\n    "),
			strings.TrimSpace(text),
			text + "\x1a",
			asUTF16("\ufeff"+text, binary.LittleEndian),
			asUTF16("\ufeff"+text, binary.BigEndian),
		} {
			check(t, []example{{saved, format, calls{call}, ""}})
		}
	}
}

func TestFaultsAreNamedWhereTheyWerePasted(t *testing.T) {
	bomb := "[&a0 [x, x, x, x]"
	pythonBomb := "a = [1]\n"
	for i := range 30 {
		bomb += fmt.Sprintf(", &a%d [*a%d, *a%[2]d, *a%[2]d]", i+1, i)
		pythonBomb += "a = [a, a, a]\n"
	}
	bomb += "]"
	deep := strings.Repeat("[", 65) + strings.Repeat("]", 65)
	for _, c := range []struct{ text, at, message string }{
		{"", "1:1", "no call"},
		{"hello there", "1:1", "any known format"},
		{"salt '*' a.b caf\xe9", "1:17", "UTF-8"},
		{"salt '*'", "1:1", "target and a function"},
		{"salt '' test.ping", "1:6", "target is empty"},
		{"salt a b test.ping", "1:8", "module.function"},
		{"\ufeff$ sudo salt ‘*’ \\\r\n  cmd.run é 'ls", "2:13", "never closed"},
		{"salt '*' mod.fun1,mod.fun2 arg,arg arg,arg kwarg=val,kwarg=val  # accurate?", "1:10", "2 functions but 4 groups"},
		{"salt '*' a.b,c.d", "1:10", "2 functions but 1 groups"},
		{"salt -G -L a test.ping", "1:9", "one target flag"},
		{"salt --preview-target '*' system.reboot", "1:6", "not supported"},
		{"salt --async -b 1 '*' test.ping", "1:1", "only one of"},
		{"salt --batch= 0 A.A", "1:6", "needs a value"},
		{"// exported\n[{}]", "1:1", "no comment"},
		{"[{},\n]", "2:1", "no comma after"},
		{"x: " + strings.Repeat(", |#", 60_000), "1:7", "YAML"},
		{"salt -t soon '*' test.ping", "1:6", "must be a number"},
		{`salt '*' cmd.run "echo $HOME"`, "1:24", "substitute"},
		{"salt '*' a.b; reboot", "1:13", "shell would act"},
		{"salt '*' a.b k={a,b}", "1:14", "braces"},
		{"salt '*' state.apply \\", "1:22", "line may be missing"},
		{"salt '*' state.apply \\\n", "1:22", "line may be missing"},
		{"salt '*' test.ping\nweb:\n    True", "2:1", "their output"},
		{"salt '*' a.b k=.inf", "1:14", "infinity"},
		{"c.cmd('*', 'mod.fun', [arg])", "1:24", "value is unknown"},
		{"c.cmd('jobs.active', [])", "1:1", "could be"},
		{"a = []\na.append('test=True')\nc.cmd('*', 'a.b', a)", "2:3", "finished value"},
		{"import salt\nif x:\n  c.cmd('*', 'a.b')", "2:1", "not run"},
		{"c.cmd('*', 'state.apply', test=True)", "1:27", "really run"},
		{"c.cmd('*', 'a.b', ['x' % y])", "1:24", "expected"},
		{"c.cmd('*', 'a.b', [f'{x}'])", "1:20", "f-strings"},
		{"c.cmd('*', 'a.b', expr_form='grain')", "1:19", "tgt_type"},
		{"[{\n    \"client\": \"local\",\n    \"fun\": \"mod.fun\",\n    \"arg\": \"val\",\n    \"arg\": \"kwarg=val\"\n}]", "5:5", "ambiguous"},
		{"{\"client\": \"local\",\r\n}", "2:1", "no comma after"},
		{`{"client": "local", "fun": "a.b", "test": true}`, "1:35", "really run"},
		{`{"client": "local", "fun": "a.b", "batch": "1"}`, "1:35", "every minion at once"},
		{`{"client": "local", "fun": "a.b", "tgt": [1001], "tgt_type": "list"}`, "1:43", "in quotes"},
		{`{"client": "wheel", "fun": "a.b", "kwarg": {"k": 1}}`, "1:1", "both"},
		{"client=clientname&fun=mod.fun&arg=arg", "1:8", "client must be"},
		{"client=local&fun=a.b&arg=100%", "1:26", "%25"},
		{"somename:\n  cmd.mod.fun:\n    - kwarg: val\n    - arg:\n      - arg", "3:14", "kwarg must be a mapping"},
		{"x:\n  local.a.b:\n    - tgt: {{ data['id'] }}", "3:12", "Jinja"},
		{"x:\n  local.a.b:\n    - tgt: *", "3:13", "in quotes"},
		{"x:\n\tpkg.installed: []", "2:1", "YAML"},
		{"x:\n  cmd.run:\n    - onchanges: [y]", "3:7", "within a state run"},
		{"x: a.b\nx: c.d", "2:1", "twice"},
		{"x: a.b\n---\ny: c.d", "2:1", "second document"},
		{"x: pkg.installed\ny:\n  salt.runner: []", "2:1", "mixes"},
		{"mine_functions:\n  cmd.run: [A=b ls]", "2:13", "as a keyword"},
		{"schedule:\n  x:\n    function: state.apply\n    test: true", "4:5", "really run"},
		{"salt '*' a.b " + strings.Repeat("x", callformat.MaxBytes), "1:1", "256 KiB"},
		{strings.Repeat("salt a b.c\n", 201), "201:8", "200 calls"},
		{"salt '*' a.b '[" + deep + "]'", "1:14", "64 levels"},
		{deep, "1:65", "64 levels"},
		{"x = " + deep, "1:69", "64 levels"},
		{"x: " + deep, "", "64 levels"},
		{"x: &x [*x]", "", "64 levels"},
		{"x: &x {<<: *x}", "", "64 levels"},
		{"x: " + bomb, "", "too much data"},
		{"salt '*' a.b '" + bomb + "'", "1:14", "too much data"},
		{pythonBomb + "c.cmd('*', 'a.b', a)", "", "too much data"},
	} {
		_, err := callformat.Parse(c.text, callformat.Detect)
		fault, ok := errors.AsType[*callformat.Error](err)
		if !ok || !strings.Contains(fault.Message, c.message) || c.at != "" && c.at != fmt.Sprintf("%d:%d", fault.Line, fault.Column) {
			t.Errorf("%.80q: got %v, want %s %q", c.text, err, c.at, c.message)
		}
	}
}

func TestUnknownFormatIsRefused(t *testing.T) {
	if _, err := callformat.Parse("salt '*' test.ping", "toml"); err == nil || !strings.Contains(err.Error(), "urlencoded") {
		t.Errorf("got %v, want the list of formats", err)
	}
}

// Each text is also read cut short, and with one character missing, at every place.
func TestCredentialsAreNeverKeptOrRepeated(t *testing.T) {
	const secret = "hunter2"
	for _, text := range []string{
		"salt -a hunter2 --username hunter2 --password=hunter2 '*' test.ping",
		"c.cmd('*', 'test.ping', username='hunter2', password=hunter2, token='hunter2')",
		"runner.cmd_sync({'fun': 'a.b', 'eauth': 'hunter2', 'password': 'hunter2'})",
		`{"client": "local", "fun": "a.b", "Password": "hunter2", "token": "hunter2"}`,
		`{"client": "wheel", "fun": "a.b", "username": "hunter2", "password": "hunter2"}`,
		"client=runner&fun=a.b&password=hunter2%&eauth=hunter2",
		"x:\n  runner.a.b:\n    - password: hunter2",
		"x:\n  salt.function:\n    - name: a.b\n    - password: hunter2",
	} {
		parsed, err := callformat.Parse(text, callformat.Detect)
		if err != nil || !hasNote(parsed.Notes, "credentials") {
			t.Fatalf("%q: %v, notes %q", text, err, parsed.Notes)
		}
		if all := fmt.Sprint(parsed, callformat.WriteAll(parsed.Calls...)); strings.Contains(all, secret) {
			t.Errorf("%q kept its credentials: %s", text, all)
		}
		for i := range text {
			for _, damaged := range []string{text[:i], text[:i] + text[i+1:], text[:i] + "*" + text[i:], text[:i] + "!" + text[i:]} {
				if _, err := callformat.Parse(damaged, callformat.Detect); err != nil && strings.Contains(err.Error(), secret) {
					t.Errorf("%q: %v", damaged, err)
				}
			}
		}
	}
}

func TestUTF16WithoutItsMarkIsRefusedByName(t *testing.T) {
	if _, err := callformat.Parse(asUTF16("salt '*' test.ping", binary.LittleEndian), callformat.Detect); err == nil || !strings.Contains(err.Error(), "byte order mark") {
		t.Errorf("got %v", err)
	}
}
