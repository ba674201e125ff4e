package salt

import (
	"context"
	"encoding/json"
	"math"
	"math/rand/v2"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/callformat"
	"github.com/saltern/saltern/internal/saltsim"
)

// The list is repeated here on purpose: widening it must take two edits and a line in the manual.
func allowedReads() []string {
	return []string{
		"cache.grains", "grains.get", "grains.items", "jobs.list_jobs", "key.finger", "key.list_all", "key.print",
		"manage.present", "manage.status", "manage.up", "patchreport.status", "pkg.list_pkgs",
		"pkg.list_upgrades", "saltutil.find_job", "saltutil.running", "test.ping",
	}
}

func TestTheReadPolicyIsExactlyTheAllowList(t *testing.T) {
	var functions []string
	for _, r := range readPolicy().rules {
		functions = append(functions, r.Function)
		equal(t, r.writes, false)
	}
	equal(t, slices.Sorted(slices.Values(functions)), allowedReads())
}

// A new method of Reader is found and called without any change to this test.
func TestEveryReaderMethodSendsOnlyAllowListedCalls(t *testing.T) {
	t.Parallel()
	safeGET := regexp.MustCompile(`^/(events|keys|(jobs|minions)/\w+)$`)
	for method := range reflect.TypeFor[*Reader]().Methods() {
		t.Run(method.Name, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			sim, m := simulate(t, saltsim.Options{Perms: saltsim.AllPerms()}, func(c *Config) { c.ReadOnly = true })
			job := must(m.Read().Submit(ctx, "", local("test.ping")))(t)
			spy := &pathSpy{}
			reader := m.Read()
			spy.next, reader.handle.client.Transport = reader.handle.client.Transport, spy

			samples := []any{ctx, web1(), []Key{{Bucket: Accepted, ID: "web1"}}, job.JID, job, patience, true, local("test.ping"), func(Event) { cancel() }, func(Job) bool { return false }}
			in := []reflect.Value{reflect.ValueOf(reader)}
			for i := 1; i < method.Type.NumIn(); i++ {
				at := slices.IndexFunc(samples, func(s any) bool { return reflect.TypeOf(s).AssignableTo(method.Type.In(i)) })
				if at < 0 {
					t.Fatalf("add a sample of %s", method.Type.In(i))
				}
				in = append(in, reflect.ValueOf(samples[at]))
			}
			invoke := method.Func.Call
			if method.Type.IsVariadic() {
				invoke = method.Func.CallSlice
			}
			for _, out := range invoke(in) {
				switch out := out.Interface().(type) {
				case error:
					t.Fatal(out)
				case *Reader:
					must(out.Ping(ctx, web1()))(t)
				case *Follower:
					equal(t, []error{out.Probe(ctx, web1()), out.Err}, []error{nil, nil})
				}
			}

			if len(spy.requests) == 0 || len(sim.Changes()) > 0 {
				t.Errorf("sent %v and changed %v", spy.requests, sim.Changes())
			}
			for _, sent := range spy.requests {
				if path, isGET := strings.CutPrefix(sent, "GET "); sent != "POST /" && (!isGET || !safeGET.MatchString(path)) {
					t.Errorf("sent %s", sent)
				}
			}
			for _, entry := range sim.Ledger() {
				// GET /jobs/{jid} runs jobs.list_job.
				if !slices.Contains(append(allowedReads(), "jobs.list_job"), entry.Function) {
					t.Errorf("ran %s", entry.Function)
				}
			}
		})
	}
}

type pathSpy struct {
	next     http.RoundTripper
	requests []string
}

func (s *pathSpy) RoundTrip(r *http.Request) (*http.Response, error) {
	s.requests = append(s.requests, r.Method+" "+r.URL.Path)
	return s.next.RoundTrip(r)
}

func TestAllowListedCalls(t *testing.T) {
	t.Parallel()
	_, m := simulate(t, saltsim.Options{})
	for _, call := range []callformat.Call{
		local("test.ping"), local("grains.get", "os"), with(local("grains.get"), "key", "os"),
		with(local("pkg.list_upgrades"), "refresh", false), withOption(local("patchreport.status"), "timeout", int64(9)),
		onMaster(callformat.RunnerAsync, "manage.up"), onMaster(callformat.Runner, "cache.grains", "*"),
		onMaster(callformat.Wheel, "key.list_all"), onMaster(callformat.Wheel, "key.finger", "web*"),
	} {
		equal(t, CheckCall(call, Config{}), Verdict{AllowListed: true, Raw: true})
		reply := must(m.Read().Execute(t.Context(), call))(t)
		if !reply.Minions.AllSucceeded() && !strings.Contains(string(reply.Value), "web1") {
			t.Errorf("%s returned %+v", call.Function, reply)
		}
	}
}

func TestRefusedCallsCauseNoTraffic(t *testing.T) {
	t.Parallel()
	api, m := serve(t, returning(`{}`))
	targeting := func(target callformat.Target) callformat.Call {
		return callformat.Call{Client: callformat.Local, Function: "test.ping", Target: target}
	}
	for _, c := range []struct {
		call callformat.Call
		says string
		raw  bool
	}{
		{local("cmd.run", "id"), "cmd.run is not on the allow-list", true},
		{local("Test.Ping"), "not on the allow-list", true},
		{local("pkg.refresh_db"), "not on the allow-list", true},
		{with(local("state.apply", "nginx"), "test", true), "not on the allow-list", true},
		{local("pkg.list_upgrades"), "refresh is spelled out as False", true},
		{with(local("pkg.list_upgrades"), "refresh", "false"), "spelled out as False", true},
		{with(local("pkg.list_upgrades", true), "refresh", false), "Positional argument 1", true},
		{with(with(local("pkg.list_upgrades"), "refresh", false), "fromrepo", "x"), `"fromrepo"`, true},
		{with(local("grains.get", "os"), "key", "id"), "twice", true},
		{withOption(local("test.ping"), "ret", "smtp"), `option "ret"`, true},
		{withOption(local("test.ping"), "timeout", int64(0)), "whole number", true},
		{onMaster(callformat.Runner, "test.ping"), "the runner test.ping", true},
		{with(onMaster(callformat.Runner, "jobs.list_jobs"), "ext_source", "x"), `"ext_source"`, true},
		{onMaster(callformat.Wheel, "config.values"), "the wheel function config.values", true},

		{local("grains.get", "a=b"), "keyword", false},
		{local("grains.get", map[string]any{"__kwarg__": true, "key": "os"}), "keyword", false},
		{local("test.ping,cmd.run"), "not one function", false},
		{local("test.ping\n"), "not one function", false},
		{local(""), "not one function", false},
		{onMaster("ssh", "test.ping"), `client "ssh"`, false},
		{onMaster(callformat.LocalBatch, "test.ping"), "client local_batch", false},
		{onMaster("", "test.ping"), "client", false},
		{targeting(callformat.Target{}), "no target", false},
		{targeting(callformat.Target{Type: "list"}), "at least one", false},
		{targeting(callformat.Target{Type: "list", IDs: []string{"web\xff"}}), "UTF-8", false},
		{targeting(callformat.Target{Type: "magic", Expression: "*"}), "target type", false},
		{withOption(local("state.apply", "nginx"), "test", true), "ignores", false},
		{withOption(local("cmd.run", "id"), "batch", "10%"), "ignores", false},
		{withOption(local("test.ping"), "token", "abc"), `"token"`, false},
		{withOption(local("test.ping"), "jid", testJID), `"jid"`, false},
		{local("test.arg", math.NaN()), "NaN", false},
	} {
		verdict := CheckCall(c.call, Config{})
		if verdict.AllowListed || verdict.Raw != c.raw || !strings.Contains(verdict.Reason, c.says) {
			t.Errorf("%+v: got %+v, want raw %t and …%s…", c.call, verdict, c.raw, c.says)
		}
		failsAs(t, errOf(m.Read().Execute(t.Context(), c.call)), Refused, false, "")
		if !c.raw {
			failsAs(t, errOf(must(m.Raw())(t).Execute(t.Context(), c.call)), Refused, false, c.says)
		}
	}
	alias := callformat.Call{Client: callformat.Local, Function: "cmd.run", Target: callformat.Target{Type: "list", IDs: []string{",web1,"}}}
	failsAs(t, errOf(must(m.Raw())(t).Execute(t.Context(), alias)), Refused, false, "between its commas")
	failsAs(t, errOf(m.Read().Job(t.Context(), "../run")), Refused, false, "not a job id")
	equal(t, api.traffic(), [2]int{})
}

// throughGate skips the builders and the first check, as a bug above the transport would.
func throughGate(ctx context.Context, h *handle, req request) error {
	_, _, err := h.exchange(ctx, req, "token")
	return err
}

func TestTheTransportChecksTheBytes(t *testing.T) {
	t.Parallel()
	api, m := serve(t, returning(`{}`))
	const ping = `{"client":"local","fun":"test.ping","tgt":"*"}`
	requests := []request{
		post("/run", []byte("["+ping+"]")), post("/hook", nil), post("/minions", []byte("["+ping+"]")), post("/keys", nil),
		post("/login", []byte("{}")), post("/?fun=cmd.run", []byte("["+ping+"]")), post("//", []byte("["+ping+"]")),
		get("/"), get("/stats"), get("/ws"), get("/Keys"), get("/keys/"), get("/keys/.."), get("/jobs/%2e%2e"), get("/jobs/a/b"),
		get("/jobs/a%2Fb"), get("/jobs/a%252Fb"), get("/events?token=x"), get("/jobs/1?x=1"),
		{method: http.MethodDelete, path: "/keys/web1"}, {method: http.MethodGet, path: "/keys", body: []byte("[]")},
	}
	for _, body := range []string{
		``, `[]`, `[null]`, ping, "[" + ping + "," + ping + "]",
		"[" + ping + `][{"client":"local","fun":"cmd.run","tgt":"*"}]`, "[" + ping + "] ", "\uFEFF[" + ping + "]",
		`[{"client":"local","fun":"cmd.run","fun":"test.ping","tgt":"*"}]`,
		`[{"client":"local","fun":"test.ping","fun":"cmd.run","tgt":"*"}]`,
		`[{"client":"local","fun":"test.ping","f\u0075n":"cmd.run","tgt":"*"}]`,
		`[{"Fun":"test.ping","client":"local","fun":"cmd.run","tgt":"*"}]`,
		`[{"FUN":"cmd.run","client":"local","fun":"test.ping","tgt":"*"}]`,
		`[{"client":"local","fun":"pkg.list_upgrades","kwarg":{"Refresh":false},"tgt":"*"}]`,
		`[{"client":"local","fun":"pkg.list_upgrades","kwarg":{"refresh":true,"refresh":false},"tgt":"*"}]`,
		`[{"client":"local","fun":"pkg.list_upgrades","refresh":false,"tgt":"*"}]`,
		`[{"client":"local","fun":"pkg.list_upgrades","kwarg":null,"tgt":"*"}]`,
		`[{"client":"local","fun":"test.ping","tgt":"\ud800"}]`,
		`[{"client":"local","fun":["test.ping","cmd.run"],"tgt":"*"}]`,
		`[{"arg":"os","client":"local","fun":"grains.get","tgt":"*"}]`,
		`[{"arg":["a=b"],"client":"local","fun":"grains.get","tgt":"*"}]`,
		`[{"client":"local","fun":"test.ping","tgt":"web1,web2","tgt_type":"list"}]`,
		`[{"client":"local","fun":"test.ping","tgt":[1001],"tgt_type":"list"}]`,
		`[{"client":"local","fun":"test.ping","module_executors":["sudo"],"tgt":"*"}]`,
		`[{"client":"runner_async","fun":"manage.up"}]`,
		`[{"client":"runner","fun":"manage.up","removekeys":true}]`,
		`[{"client":"wheel","fun":"key.finger","kwarg":{"match":"a"},"match":"b"}]`,
	} {
		requests = append(requests, post("/", []byte(body)))
	}
	reader := m.Read().handle
	for _, req := range requests {
		if err := throughGate(t.Context(), reader, req); KindOf(err) != Refused {
			t.Errorf("%s %s %s: got %v", req.method, req.path, req.body, err)
		}
	}
	for url, contentType := range map[string]string{api.url + "/": "application/x-yaml", strings.Replace(api.url, "https", "http", 1) + "/": jsonType} {
		req := must(http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader("["+ping+"]")))(t)
		req.Header.Set("Content-Type", contentType)
		equal(t, KindOf(errOf(reader.client.Do(req))), Refused) //nolint:bodyclose // There is no response.
	}
	equal(t, api.traffic(), [2]int{})
	equal(t, throughGate(t.Context(), reader, post("/", []byte("["+ping+"]"))), nil)
}

func TestEachHandleSendsOnlyItsOwnCalls(t *testing.T) {
	t.Parallel()
	_, m := serve(t, returning(`{}`))
	handles := map[string]*handle{
		"read": m.Read().handle, "keys": must(m.Keys())(t).handle, "scan": must(m.Scan())(t).handle,
		"apply": must(m.Apply())(t).handle, "kill": must(m.Kill())(t).handle, "raw": must(m.Raw())(t).handle,
	}
	state := func(sls string) callformat.Call { return m.Config().stateCall(web1(), sls, false, nil) }
	without := func(call callformat.Call, name string) callformat.Call {
		delete(call.Kwargs, name)
		return call
	}
	deleting := func(match map[string]any) callformat.Call {
		return with(onMaster(callformat.Wheel, "key.delete_dict"), "match", match)
	}
	for _, c := range []struct {
		owner string
		call  callformat.Call
	}{
		{"keys", deleting(map[string]any{"minions": web1()})},
		{"", deleting(map[string]any{"minions": []string{"../master.pem"}})},
		{"", deleting(map[string]any{"local": []string{"master.pem"}})},
		{"", deleting(map[string]any{"minions": web1(), ".": []string{"master.pem"}})},
		{"", with(onMaster(callformat.Wheel, "key.accept"), "match", "*")},
		{"scan", state(RefreshState)},
		{"scan", state(SetupState)},
		{"scan", with(state(SetupState), "test", true)},
		{"", with(state(SetupState), "sync_mods", "modules,states")},
		{"", with(state(RefreshState), "saltenv", "dev")},
		{"", with(state(RefreshState), "queue", true)},
		{"", without(state(RefreshState), "saltenv")},
		{"", without(state(RefreshState), "queue")},
		{"", without(state(RefreshState), "test")},
		{"", without(state("patch.apply"), "test")},
		{"", with(with(state("patch.apply"), "test", true), "saltenv", "dev")},
		{"", state("patch.refresh,patch.apply")},
		{"", with(state(RefreshState), "mods", "patch.apply")},
		{"apply", with(state("patch.apply"), "test", true)},
		{"apply", with(with(state(DownloadState), "test", false), "pillar", map[string]any{"saltern": map[string]any{"downloads": "a", "plan": []any{}}})},
		{"", with(with(state(DownloadState), "test", false), "pillar", map[string]any{"saltern": map[string]any{"downloads": "a", "scope": map[string]any{}}})},
		{"", with(state(DownloadState), "test", false)},
		{"apply", with(with(state(RemedyState), "test", true), "pillar", map[string]any{"saltern": map[string]any{"remedy": "restart"}})},
		{"", with(with(state(RemedyState), "test", false), "pillar", map[string]any{"saltern": map[string]any{"remedy": "restart", "steps": []any{}}})},
		{"", with(with(state(RemedyState), "test", true), "pillar", map[string]any{"saltern": map[string]any{"remedy": "repair", "plan": []any{}}})},
		{"", with(state(RemedyState), "test", true)},
		{"", state("patch.apply")},
		{"", with(state("patch.apply"), "test", false)},
		{"", with(state("patch.apply"), "test", "True")},
		{"", with(with(state("patch.apply"), "test", true), "pillar", map[string]any{"saltern": map[string]any{}, "other": true})},
		{"", with(callformat.Call{Client: callformat.LocalAsync, Target: callformat.Target{Expression: "*"}, Function: "state.apply", Args: []any{"patch.apply"}}, "test", true)},
		{"kill", callformat.Call{Client: callformat.Local, Target: listTarget(web1()), Function: "saltutil.kill_job", Args: []any{testJID}}},
		{"raw", local("cmd.run", "id")},
	} {
		jid := map[bool]string{true: testJID}[c.call.Client == callformat.LocalAsync]
		body := must(encodeCall(c.call, jid))(t)
		for name, h := range handles {
			if err := throughGate(t.Context(), h, post("/", body)); (err == nil) != (name == c.owner) {
				t.Errorf("%s with %s: got %v", name, body, err)
			}
		}
	}
}

func TestReservedCallsAreRecognisedHoweverDressed(t *testing.T) {
	t.Parallel()
	config := func(c *Config) { c.PatchState = "site.updates" }
	api, m := serve(t, returning(`{}`), config)
	for reservation, calls := range map[Reservation][]callformat.Call{
		ReservedForPatching: {
			local("state.apply", "patch.apply"), local("state.sls", "site.updates"), local("state.apply", "patch.reboot"), local("state.apply", "patch.remedy"), local("state.apply", "patch.download"),
			with(local("state.apply", "patch.apply"), "test", true), with(local("state.apply"), "mods", "patch.apply"),
			local("state.apply", "nginx, patch.apply"), local("state.apply", []any{"nginx", "patch.setup"}),
			local("state.apply", "[nginx,patch.apply]"), local("state.apply", "patch/apply"), local("state.apply", "patch..apply"),
			local("state.apply", "site.updates.init"), local("state.apply", "pat*"), local("state.apply", "*"),
			local("state.apply", "p[!x]tch.appl?"), local("state.apply", "mods=patch.apply"),
			local("state.sls_id", "patch-apply", "patch.apply"), local("state.template", "salt://patch/apply.sls"),
			local("state.template", "/var/cache/salt/minion/files/base/patch/apply.sls"),
			local("state.template_str", "include:\n  - patch.apply"), local("state.single", "saltern.patched", "x"),
			local("state.high", map[string]any{"x": map[string]any{"saltern": []any{"patched"}}}),
			local("saltern_host.apply"), local("test.ping,state.apply", []any{}, []any{"patch.apply"}),
			local("cmd.run", `salt-call state.apply 'pat'ch.apply`),
			with(with(local("schedule.add", "job"), "function", "state.apply"), "job_args", []any{"patch.apply"}),
			onMaster(callformat.Runner, "salt.execute", "*", "state.apply", []any{"patch.apply"}),
			onMaster(callformat.Runner, "state.orchestrate", "patch.apply"),
		},
		ReservedForKeys: {
			onMaster(callformat.Wheel, "key.accept", "*"), onMaster(callformat.WheelAsync, "key.delete_dict"), onMaster(callformat.Wheel, "key.gen_accept", "x"),
			local("saltutil.wheel", "key.reject", "*"), local("saltutil.revoke_auth"), local("cmd.run", "/usr/bin/salt-key -yA"),
			with(onMaster(callformat.Runner, "manage.down"), "removekeys", true), onMaster(callformat.Runner, "manage.down", true),
			onMaster(callformat.Runner, "manage.key_regen"), onMaster(callformat.Runner, "manage.safe_accept", "x"),
		},
		ReservedForKill: {local("saltutil.kill_job", testJID), local("saltutil.term_all_jobs"), local("saltutil.signal_job", testJID, int64(9))},
	} {
		for _, call := range calls {
			if verdict := CheckCall(call, m.Config()); verdict.Reserved != reservation || verdict.Raw || verdict.AllowListed {
				t.Errorf("%+v: got %+v", call, verdict)
			}
			failsAs(t, errOf(must(m.Raw())(t).Execute(t.Context(), call)), Refused, false, "")
		}
	}
	equal(t, api.traffic(), [2]int{})
	for _, call := range []callformat.Call{
		local("state.apply", "nginx"), local("state.apply", "dispatch.apply"), local("cmd.run", "ls *"),
		local("service.status", "saltern.service"), onMaster(callformat.Runner, "manage.down"),
	} {
		equal(t, CheckCall(call, m.Config()).Raw, true)
	}
}

func TestValuesKeepTheirTypes(t *testing.T) {
	args := []any{"1.10", "no", "web*", int64(7), 2.0, nil}
	equal(t, string(must(encodeCall(local("test.arg", args...), ""))(t)),
		`[{"arg":["1.10","no","web*",7,2.0,null],"client":"local","fun":"test.arg","tgt":"*","tgt_type":"glob"}]`)
	// Salt parses a runner's positional strings as YAML, and would take a flat "token" for its own.
	equal(t, string(must(encodeCall(with(onMaster(callformat.Runner, "test.arg", args...), "token", "x"), ""))(t)),
		`[{"arg":["\"1.10\"","\"no\"","web*",7,2.0,null],"client":"runner","fun":"test.arg","kwarg":{"token":"x"}}]`)
}

// Every body is sent to a master that would run anything. Those that the read
// policy passes must change nothing, and the rest must show that this can fail.
func TestNothingTheReadCheckPassesChangesTheMaster(t *testing.T) {
	t.Parallel()
	sim, m := simulate(t, saltsim.Options{Perms: saltsim.AllPerms()})
	control, unguarded := simulate(t, saltsim.Options{Perms: saltsim.AllPerms()})
	sim.Add(saltsim.Minion{ID: "new1", Key: saltsim.Pending})
	snapshot := func() (minions []saltsim.Minion) {
		for _, id := range []string{"web1", "web2", "new1"} {
			minion, _ := sim.Minion(id)
			minions = append(minions, minion)
		}
		return minions
	}
	before := snapshot()
	reader, raw := m.Read().handle, must(unguarded.Raw())(t).handle
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // Seeded, so that a failure repeats.
	passed, controls := map[string]bool{}, 0
	for range 20000 {
		body := randomBody(random)
		if passed[string(body)] {
			continue
		}
		_, err := reader.send(t.Context(), post("/", body))
		if KindOf(err) != Refused {
			passed[string(body)] = true
		} else if controls < 40 && KindOf(errOf(raw.send(t.Context(), post("/", body)))) != Refused {
			controls++
		}
		if passed[string(body)] && len(sim.Changes()) > 0 {
			t.Fatalf("%s changed %+v", body, sim.Changes())
		}
	}
	equal(t, snapshot(), before)
	if len(passed) < 100 || len(control.Changes()) == 0 {
		t.Errorf("the generator is too weak: %d bodies passed, and refused ones made %d changes", len(passed), len(control.Changes()))
	}
}

func randomBody(random *rand.Rand) []byte {
	pick := func(choices ...any) any { return choices[random.IntN(len(choices))] }
	value := func() any {
		return pick(true, false, false, "false", nil, 0, 5, "*", "os", "list", testJID, "refresh=True", "patch.apply", []any{"web1"},
			map[string]any{"__kwarg__": true, "refresh": true}, map[string]any{"minions_pre": []any{"new1"}})
	}
	rules := readPolicy().rules
	r := rules[random.IntN(len(rules))]
	kwargs := map[string]any{}
	for _, p := range r.params {
		if p.required || random.IntN(3) == 0 {
			kwargs[p.name] = value()
		}
	}
	low := map[string]any{"client": r.Client, "fun": r.Function, "kwarg": kwargs}
	if r.Client == callformat.Local {
		low["client"], low["tgt"] = pick("local", "local_async"), pick("*", "web1", "web?")
	}
	for range random.IntN(3) {
		switch random.IntN(5) {
		case 0:
			low["fun"] = pick("cmd.run", "pkg.list_upgrades", "pkg.upgrade", "pkg.refresh_db", "state.apply", "key.accept", "key.delete_dict", "manage.down")
		case 1:
			low["client"] = pick("local", "runner", "wheel", "wheel_async", "ssh")
		case 2:
			low["arg"] = pick([]any{value()}, []any{value(), value()}, value())
		case 3:
			kwargs[pick("refresh", "Refresh", "removekeys", "match", "test", "fun").(string)] = value()
		case 4:
			low[pick("refresh", "match", "tgt_type", "timeout", "ret", "Fun", "kwargs").(string)] = value()
		}
	}
	body, _ := json.Marshal([]any{low})
	if random.IntN(5) == 0 {
		splice := pick(`,"fun":"cmd.run"}]`, `,"f\u0075n":"pkg.upgrade"}]`, `,"kwarg":{"refresh":true}}]`, `},{"client":"wheel","fun":"key.accept","match":"*"}]`)
		return append(body[:len(body)-2], splice.(string)...)
	}
	return body
}

func FuzzReadPolicy(f *testing.F) {
	random := rand.New(rand.NewPCG(3, 4)) //nolint:gosec // Seeded.
	for range 20 {
		f.Add(randomBody(random))
	}
	p := readPolicy()
	f.Fuzz(func(t *testing.T, body []byte) {
		if _, err := p.check(t.Context(), post("/", body)); err != nil {
			return
		}
		var lows []map[string]any
		if err := json.Unmarshal(body, &lows); err != nil || len(lows) != 1 || !slices.Contains(allowedReads(), lows[0]["fun"].(string)) {
			t.Fatalf("passed %s", body)
		}
	})
}
