package callformat_test

import (
	"testing"

	"github.com/saltern/saltern/internal/callformat"
)

func TestCommandLines(t *testing.T) {
	const f = callformat.CLI
	one := func(target callformat.Target) calls { return calls{ping(callformat.Local, target, nil)} }
	all := by("glob", "*")
	check(t, []example{
		{`salt '*' mod.fun arg arg kwarg=val kwarg=val`, f, calls{local("*", "mod.fun", args{"arg", "arg"}, kwargs{"kwarg": "val"})}, "more than once"},
		{`salt '*' state.sls apache`, f, calls{local("*", "state.sls", args{"apache"}, nil)}, ""},
		{`salt '*' state.sls mods=apache`, f, calls{local("*", "state.sls", nil, kwargs{"mods": "apache"})}, ""},
		{`salt '*' state.sls mods=apache test=true`, f, calls{local("*", "state.sls", nil, kwargs{"mods": "apache", "test": true})}, ""},
		{`salt '*' status.uptime,disk.usage ,hda1     # compound command`, f, calls{local("*", "status.uptime", nil, nil), local("*", "disk.usage", args{"hda1"}, nil)}, "compound"},
		{`salt '*' a.b,c.d x,y , k=1,2`, f, calls{local("*", "a.b", args{"x,y"}, nil), local("*", "c.d", nil, kwargs{"k": "1,2"})}, ""},
		{`salt --args-separator=: '*' a.b,c.d x,y:z`, f, calls{local("*", "a.b", args{"x,y"}, nil), local("*", "c.d", args{"z"}, nil)}, ""},
		{`salt -L 'a, b,1001' test.ping`, f, one(ids("a", "b", "1001")), ""},
		{`salt 'a b' test.ping --list`, f, one(ids("a", "b")), ""},
		{`salt -G os:Debian test.ping`, f, one(by("grain", "os:Debian")), ""},
		{`salt -E 'web\d+' test.ping`, f, one(by("pcre", `web\d+`)), ""},
		{`salt -C 'G@os:Debian and web*' test.ping`, f, one(by("compound", "G@os:Debian and web*")), ""},
		{`salt -N web test.ping`, f, one(by("nodegroup", "web")), ""},
		{`salt -P a:b test.ping`, f, one(by("grain_pcre", "a:b")), ""},
		{`salt -I a:b test.ping`, f, one(by("pillar", "a:b")), ""},
		{`salt -J a:b test.ping`, f, one(by("pillar_pcre", "a:b")), ""},
		{`salt -S 10.0.0.0/8 test.ping`, f, one(by("ipcidr", "10.0.0.0/8")), ""},
		{`salt -R %web test.ping`, f, one(by("range", "%web")), ""},
		{`salt -vt5 --out json \* test.ping`, f, calls{ping(callformat.Local, all, kwargs{"timeout": int64(5)})}, "--out was ignored"},
		{`salt -b 10 '*' test.ping`, f, calls{ping(callformat.LocalBatch, all, kwargs{"batch": "10"})}, ""},
		{`salt --subset=2 '*' test.ping`, f, calls{ping(callformat.LocalSubset, all, kwargs{"subset": int64(2)})}, ""},
		{`salt --async '*' test.ping`, f, calls{ping(callformat.LocalAsync, all, nil)}, ""},
		{`salt --no-parse=v '*' a.b v=1.10 w=1.10 -- -1`, f, calls{local("*", "a.b", args{int64(-1)}, kwargs{"v": "1.10", "w": 1.1})}, "changes its spelling"},
		{`salt '*' a.b '"k=1"' "a \"b\" \$c" $'d\n'`, f, calls{local("*", "a.b", args{`a "b" $c`, "d\n"}, kwargs{"k": int64(1)})}, ""},
		{`salt-run jobs.lookup_jid 20261225103726027772`, f, calls{master(callformat.Runner, "jobs.lookup_jid", args{"20261225103726027772"}, nil)}, "64 bits"},
		{`salt-call --local test.ping`, f, one(callformat.Target{}), "no target"},
	})
}

func TestPython(t *testing.T) {
	const f, setup = callformat.Python, "import salt.client\nc = salt.client.LocalClient()\n\nc = LocalClient(__opts__)\narg = 'x'\nkey = 'k'; val = 1\n"
	uptime := calls{local("*", "status.uptime", nil, kwargs{"human_readable": true})}
	positional := calls{local("*", "mod.fun", args{"x"}, nil)}
	check(t, []example{
		{setup + `c.cmd('*', 'mod.fun', arg)`, f, positional, "not a list"},
		{setup + `c.cmd('*', 'mod.fun', [arg])`, f, positional, ""},
		{setup + `c.cmd('*', 'mod.fun', arg=[arg])`, f, positional, ""},
		{setup + `c.cmd('*', 'mod.fun', kwarg={key: val})`, f, calls{local("*", "mod.fun", nil, kwargs{"k": int64(1)})}, ""},
		{`c.cmd('*', 'status.uptime')`, f, calls{local("*", "status.uptime", nil, nil)}, "taken to be a LocalClient"},
		{`c.cmd('*', 'status.uptime', 'human_readable=True')`, f, uptime, "not a list"},
		{`c.cmd('*', 'status.uptime', ['human_readable=True'])`, f, uptime, ""},
		{`c.cmd('*', 'status.uptime', arg=['human_readable=True'])`, f, uptime, ""},
		{`c.cmd('*', 'status.uptime', kwarg={'human_readable': True})`, f, uptime, ""},
		{"c.cmd('*', 'status.uptime', kwarg={'human_readable': True},\n    username='saltdev', password='saltdev', eauth='auto')", f, uptime, "credentials"},
		{`ret = local.cmd('*', 'a.b', ('1.10', -2, 1e3, None, r'\d' "\x41\d", ('x')))`, f, calls{local("*", "a.b", args{"1.10", int64(-2), 1000.0, nil, `\dA\d`, "x"}, nil)}, ""},
		{`print(local.cmd_async(['a', 'b'], 'test.ping', [], 'list'))`, f, calls{ping(callformat.LocalAsync, ids("a", "b"), nil)}, ""},
		{`local.cmd_batch('*', 'test.ping')`, f, calls{ping(callformat.LocalBatch, by("glob", "*"), kwargs{"batch": "10%"})}, ""},
		{`local.cmd('*', ['a.b', 'c.d'], [[], ['k=1']])`, f, calls{local("*", "a.b", nil, nil), local("*", "c.d", nil, kwargs{"k": int64(1)})}, ""},
		{">>> r = salt.runner.RunnerClient(opts)\n>>> r.cmd('a.b', ['010'],\n...   kwarg=dict(k='010'))\n{'it': 1}\n>>>", f, calls{master(callformat.Runner, "a.b", args{int64(10)}, kwargs{"k": "010"})}, "prompts"},
		{`runner.cmd_async({'fun': 'jobs.lookup_jid', 'jid': '1', 'password': os.environ['P']})`, f, calls{master(callformat.RunnerAsync, "jobs.lookup_jid", nil, kwargs{"jid": "1"})}, "credentials"},
		{"with WheelClient(opts) as w:\n    w.cmd('key.finger', ['web'])", f, calls{master(callformat.Wheel, "key.finger", args{"web"}, nil)}, ""},
		{`wheel.cmd_sync({'fun': 'key.finger', 'match': 'web'})`, f, calls{master(callformat.Wheel, "key.finger", nil, kwargs{"match": "web"})}, ""},
		{`salt.client.Caller().cmd('a.b', '1', k='1')`, f, calls{local("", "a.b", args{int64(1)}, kwargs{"k": "1"})}, ""},
	})
}

func TestStates(t *testing.T) {
	state := calls{local("", "state.single", args{"mod.fun"}, kwargs{"name": "arg0", "kwarg": "val"})}
	vim := calls{local("", "state.single", args{"pkg.installed"}, kwargs{"name": "vim"})}
	check(t, []example{
		{"arg0:\n  mod:\n    - fun\n    - kwarg: val", callformat.StateSplit, state, "state.single"},
		{"arg0:\n  mod.fun:\n    - kwarg: val", callformat.StateShort, state, "no target"},
		{"id:\n  mod.fun:\n    - name: arg0\n    - kwarg: val", callformat.State, state, ""},
		{"curl http://h:\n  cmd.run", callformat.StateShort, calls{local("", "state.single", args{"cmd.run"}, kwargs{"name": "curl http://h"})}, ""},
		{"A=b make:\n  cmd.run: []", callformat.StateShort, calls{local("", "state.single", args{"cmd.run"}, kwargs{"name": "A=b make"})}, ""},
		{"vim: pkg.installed", callformat.StateShort, vim, ""},
		{"vim:\n  pkg.installed:\n    - require:\n      - file: x", callformat.StateShort, vim, `"require" was ignored`},
		{"/x:\n  file.managed:\n    - mode: 0644\n    - replace: no\n    - contents: |\n        “a”\n    - comment: it’s “b”", callformat.StateShort,
			calls{local("", "state.single", args{"file.managed"}, kwargs{"name": "/x", "mode": int64(644), "replace": false, "contents": "“a”\n", "comment": "it’s “b”"})}, ""},
	})
}

func TestSchedulerMineAndOverstate(t *testing.T) {
	keyword := calls{local("", "mod.fun", nil, kwargs{"kwarg": "val"})}
	highstate := callformat.Call{Client: callformat.Local, Target: by("compound", "a* or b*"), Function: "state.sls", Args: args{"x,y"}}
	check(t, []example{
		{"schedule:\n  somename:\n    function: mod.fun\n    args:\n      - arg\n    minutes: 30", callformat.Schedule, calls{local("", "mod.fun", args{"arg"}, nil)}, `"minutes" was ignored`},
		{"schedule:\n  a: &a\n    function: a.b\n    kwargs: {k: 1}\n  b:\n    <<: *a\n    function: c.d", callformat.Schedule, calls{local("", "a.b", nil, kwargs{"k": int64(1)}), local("", "c.d", nil, kwargs{"k": int64(1)})}, ""},
		{"mine_functions:\n  mod.fun: []   # no args", callformat.Mine, calls{local("", "mod.fun", nil, nil)}, ""},
		{"mine_functions:\n  mod.fun:\n    - arg\n    - arg", callformat.Mine, calls{local("", "mod.fun", args{"arg", "arg"}, nil)}, ""},
		{"mine_functions:\n  mod.fun:\n    - kwarg: val", callformat.Mine, keyword, ""},
		{"mine_functions:\n  alias:\n    mine_function: mod.fun\n    kwarg: val", callformat.Mine, keyword, ""},
		{"master: salt\nmine_functions:\n  alias:\n    - mine_function: mod.fun\n    - kwarg: val\n    - allow_tgt: db*", callformat.Mine, keyword, "outside"},
		{"somename:\n  function:\n    mod.fun:\n      - arg", callformat.Overstate, calls{local("", "mod.fun", args{"arg"}, nil)}, ""},
		{"web:\n  match: [a*, b*]\n  sls: [x, y]", callformat.Overstate, calls{highstate}, ""},
	})
}

func TestOrchestrateAndReactor(t *testing.T) {
	const o, r = callformat.Orchestrate, callformat.Reactor
	check(t, []example{
		{"cmd.run:\n  salt.function:\n    - tgt: '*'\n    - arg:\n      - ls /\n      - cwd=/tmp", o, calls{local("*", "cmd.run", args{"ls /"}, kwargs{"cwd": "/tmp"})}, ""},
		{"x:\n  salt:\n    - function\n    - name: a.b\n    - tgt: w\n    - arg: c d", o, calls{local("w", "a.b", args{"c", "d"}, nil)}, "split"},
		{"x:\n  salt.state:\n    - tgt: w\n    - sls: [a, b]\n    - test: True", o, calls{local("w", "state.sls", args{"a,b"}, kwargs{"test": true})}, ""},
		{"x:\n  salt.state:\n    - tgt: w\n    - highstate: True", o, calls{local("w", "state.highstate", nil, nil)}, ""},
		{"test.ping:\n  salt.function:\n    - tgt: w\n    - batch: 2", o, calls{ping(callformat.LocalBatch, by("glob", "w"), kwargs{"batch": "2"})}, ""},
		{"manage.up:\n  salt.runner:\n    - tgt: w", o, calls{master(callformat.Runner, "manage.up", nil, kwargs{"tgt": "w"})}, ""},
		{"key.finger:\n  salt.wheel:\n    - match: w", o, calls{master(callformat.Wheel, "key.finger", nil, kwargs{"match": "w"})}, ""},
		{"somename:\n  runner.mod.fun:\n    - kwarg: val", r, calls{master(callformat.Runner, "mod.fun", nil, kwargs{"kwarg": "val"})}, "no mapping"},
		{"somename:\n  cmd.mod.fun:\n    - tgt: val\n    - arg:\n      - arg", r, calls{local("val", "mod.fun", args{"arg"}, nil)}, ""},
		{"do_state_run:\n  cmd.state.sls:\n    - tgt: '*'\n    - arg:\n      - apache", r, calls{local("*", "state.sls", args{"apache"}, nil)}, ""},
		{"do_state_run:\n  cmd.state.sls:\n    - tgt: '*'\n    - kwarg:\n        mods: apache", r, calls{local("*", "state.sls", nil, kwargs{"mods": "apache"})}, ""},
		{"x:\n  local.state.sls:\n    - tgt: '*'\n    - args:\n      - mods: apache", r, calls{local("*", "state.sls", nil, kwargs{"mods": "apache"})}, ""},
		{"x:\n  wheel.key.finger:\n    - args:\n      - match: w", r, calls{master(callformat.Wheel, "key.finger", nil, kwargs{"match": "w"})}, ""},
		{"x:\n  caller.a.b:\n    - args: [c]", r, calls{local("", "a.b", args{"c"}, nil)}, ""},
	})
}

func TestSaltAPI(t *testing.T) {
	const u, j = callformat.URLEncoded, callformat.JSON
	dryRun := calls{local("", "state.sls", args{"apache"}, kwargs{"test": true})}
	check(t, []example{
		{"client=local&fun=mod.fun&arg=arg", u, calls{local("", "mod.fun", args{"arg"}, nil)}, ""},
		{"client=local&fun=mod.fun&arg=arg&arg=arg", u, calls{local("", "mod.fun", args{"arg", "arg"}, nil)}, ""},
		{"client=local&fun=mod.fun&arg=arg&arg=arg&arg=kwarg=val", u, calls{local("", "mod.fun", args{"arg", "arg"}, kwargs{"kwarg": "val"})}, ""},
		{"client=local&fun=state.sls&arg=apache", u, calls{local("", "state.sls", args{"apache"}, nil)}, ""},
		{"client=local&fun=state.sls&arg=apache&arg=test=true", u, dryRun, ""},
		{"client=local&tgt=%2A&fun=a.b&arg=x+y&arg=010&kwarg=%7Bk:+no%7D&arg=", u, calls{local("*", "a.b", args{"x y", int64(10)}, kwargs{"k": false})}, "drops empty"},
		{"client=local&tgt=a&tgt=b&tgt_type=list&fun=test.ping", u, calls{ping(callformat.Local, ids("a", "b"), nil)}, ""},
		{`[{"client": "local", "fun": "state.sls", "arg": ["apache", "test=true"]}]`, j, dryRun, ""},
		{`[{"client": "local", "fun": "state.sls", "kwarg": {"mods": "apache", "test": true}}]`, j, calls{local("", "state.sls", nil, kwargs{"mods": "apache", "test": true})}, ""},
		{`[{"client": "runner", "fun": "mod.fun", "kwarg": "val"}]`, j, calls{master(callformat.Runner, "mod.fun", nil, kwargs{"kwarg": "val"})}, "no mapping"},
		{`{"client": "runner", "fun": "a.b", "args": ["x"]}`, j, calls{master(callformat.Runner, "a.b", nil, kwargs{"args": []any{"x"}})}, `does not unpack "args"`},
		{`{"client": "wheel", "fun": "a.b", "kwargs": {"test": true}}`, j, calls{master(callformat.Wheel, "a.b", nil, kwargs{"kwargs": map[string]any{"test": true}})}, `does not unpack "kwargs"`},
		{`[{"client": "runner", "fun": "jobs.lookup_jid", "jid": "12345"}]`, j, calls{master(callformat.Runner, "jobs.lookup_jid", nil, kwargs{"jid": "12345"})}, ""},
		{`{"client": "local", "fun": "a.b", "arg": ["1.10", "v=1.10", "w=1"], "kwarg": {"w": "010"}, "colour": 1}`, j, calls{local("", "a.b", args{"1.10"}, kwargs{"v": 1.1, "w": "010"})}, `"colour" was ignored`},
		{`{"client": "runner", "fun": "a.b", "arg": ["1.10", "1:2", "a: b", "x #y"]}`, j, calls{master(callformat.Runner, "a.b", args{1.1, int64(62), "a: b", "x #y"}, nil)}, ""},
		{`{"client": "local", "fun": "a.b", "arg": [1.0, {"__kwarg__": true, "k": 1}]}`, j, calls{local("", "a.b", args{1.0}, kwargs{"k": int64(1)})}, ""},
		{`{"client": "local", "fun": "test.ping", "tgt": "a,b", "tgt_type": "list"}`, j, calls{ping(callformat.Local, ids("a", "b"), nil)}, ""},
	})
}
