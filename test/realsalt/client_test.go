//go:build realsalt

package realsalt_test

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/ability"
	"github.com/saltern/saltern/internal/callformat"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/test/saltlab"
)

const clientPatience = 3 * time.Minute

// clientLab is a master under the generated ACL, with one minion, web1.
type clientLab struct {
	*saltlab.Lab
	web    *saltlab.Minion
	master *salt.Master
	read   *salt.Reader
}

func TestClient(t *testing.T) {
	// The raw calls below need rights that the generated block leaves to the master's owner.
	acl := strings.NewReplacer(
		"      - '*':\n", "      - '*':\n        - 'test\\.(arg|sleep|retcode)$'\n",
		"      - '@runner':\n", "      - '@runner':\n        - 'test\\.arg$'\n",
	).Replace(salt.ExternalAuth(saltlab.Eauth, saltlab.Username, salt.Config{}))
	lab := &clientLab{Lab: saltlab.Start(t, saltlab.Options{ACL: acl, FileRoots: []string{formulaRoot}})}
	lab.web = lab.AddMinion(t, "web1", saltlab.MinionOptions{
		Installed: []saltlab.Package{{Name: "hello", Version: "1.9"}},
		Available: []saltlab.Package{{Name: "hello", Version: "1.10", Security: true}},
	})
	lab.master = lab.connect(t, nil)
	lab.read = lab.master.Read()
	t.Log("Salt", lab.SaltVersion(t))

	t.Run("the generated ACL grants every right", lab.testRights)
	t.Run("reads", lab.testReads)
	t.Run("ad hoc calls", lab.testAdHocCalls)
	t.Run("kill", lab.testKill)
	t.Run("patching", lab.testPatching)
	t.Run("events", lab.testEvents)
	t.Run("a denied call", lab.testDenial)
	t.Run("a second eauth backend", lab.testSecondEauth)
	t.Run("salt-api restarts under load", lab.testRestartUnderLoad)
	t.Run("a dead minion", lab.testDeadMinion)
	// Last, because rejecting or deleting a key makes minions authenticate again.
	t.Run("odd key ids", lab.testOddKeys)
}

func TestClientWithoutEnabledClients(t *testing.T) {
	lab := &clientLab{Lab: saltlab.Start(t, saltlab.Options{Config: map[string]any{"netapi_enable_clients": []string{"local", "wheel"}}})}
	_, err := lab.connect(t, nil).Read().Present(t.Context())
	if salt.KindOf(err) != salt.ClientDisabled || !strings.Contains(err.Error(), salt.EnableClientsLine) {
		t.Fatalf("got %v, want an error that names the setting", err)
	}
}

func (l *clientLab) connect(t *testing.T, change func(*salt.Config)) *salt.Master {
	t.Helper()
	config := salt.Config{
		URL: l.URL, CAFile: l.CAFile, Username: l.Username, Eauth: l.Eauth, AllowRaw: true,
		Password:      func(context.Context) (string, error) { return l.Password, nil },
		MinionTimeout: 5 * time.Second, JobPollInterval: 500 * time.Millisecond, InitialBackOff: 200 * time.Millisecond, MaxBackOff: time.Second,
	}
	if change != nil {
		change(&config)
	}
	master := clientGot(salt.NewMaster(config))(t)
	t.Cleanup(func() {
		if err := master.Close(context.Background()); err != nil {
			t.Errorf("log out: %v", err)
		}
	})
	return master
}

func (l *clientLab) testRights(t *testing.T) {
	account := clientGot(l.master.Login(t.Context()))(t)
	for _, right := range salt.RequiredRights(l.master.Config()) {
		if !right.GrantedBy(account.Perms) {
			t.Errorf("%s is not granted", right.Name())
		}
	}
	if account.Lifetime.Round(time.Hour) != 12*time.Hour || account.ServerTime.IsZero() {
		t.Errorf("account = %+v", account)
	}
}

func (l *clientLab) testReads(t *testing.T) {
	ctx, web := t.Context(), []string{"web1"}
	clientWant(t, clientValue(t, clientGot(l.read.Ping(ctx, web))(t)), true)
	for _, read := range []struct {
		call callformat.Call
		want string
	}{
		{callformat.Call{Client: callformat.Runner, Function: "manage.up"}, `["web1"]`},
		{callformat.Call{Client: callformat.Runner, Function: "manage.status"}, `{"up": ["web1"], "down": []}`},
		{callformat.Call{Client: callformat.Local, Function: "grains.get", Args: []any{"id"}}, `"web1"`},
		{callformat.Call{Client: callformat.Local, Function: "pkg.list_pkgs"}, `"hello": "1.9"`},
		{callformat.Call{Client: callformat.Local, Function: "pkg.list_upgrades", Kwargs: map[string]any{"refresh": false}}, `{"hello": "1.10"}`},
	} {
		if read.call.Client == callformat.Local {
			read.call.Target = callformat.Target{Type: "list", IDs: web}
		}
		reply := clientGot(l.read.Execute(ctx, read.call))(t)
		if got := string(reply.Value) + string(reply.Minions["web1"].Value); !strings.Contains(got, read.want) {
			t.Errorf("%s gave %s, want %s", read.call.Function, got, read.want)
		}
	}
	// Presence goes by address, and every minion here is on loopback.
	if present := clientGot(l.read.Present(ctx))(t); len(present) > 0 {
		clientWant(t, present, web)
	}
	for name, grains := range map[string]json.RawMessage{
		"live":   clientValue(t, clientGot(l.read.Grains(ctx, web))(t)),
		"cached": clientGot(l.read.CachedGrains(ctx, []string{"web1", "ghost"}))(t)["web1"],
	} {
		var decoded struct{ ID string }
		if err := json.Unmarshal(grains, &decoded); err != nil || decoded.ID != "web1" {
			t.Errorf("%s grains have id %q: %v", name, decoded.ID, err)
		}
	}
	clientWant(t, len(clientValue(t, clientGot(l.read.Running(ctx, web))(t))), 0)
	clientWant(t, clientGot(l.read.KeyNames(ctx))(t), []salt.Key{{Bucket: salt.Accepted, ID: "web1"}})
	if _, err := l.read.Job(ctx, salt.NewJID(time.Now())); !errors.Is(err, salt.ErrUnknownJob) {
		t.Errorf("an unknown job gave %v", err)
	}
	jobs := clientGot(l.read.JobsExcept(ctx, func(job salt.Job) bool { return job.Function != "grains.get" }))(t)
	if len(jobs) != 1 || jobs[0].User != l.Username || time.Since(jobs[0].Started).Abs() > time.Hour {
		t.Errorf("jobs = %+v", jobs)
	}
}

func (l *clientLab) testAdHocCalls(t *testing.T) {
	ctx, raw := t.Context(), clientGot(l.master.Raw())(t)
	all := callformat.Target{Type: "glob", Expression: "web*"}
	reply := clientGot(l.read.Execute(ctx, callformat.Call{Client: callformat.Local, Target: all, Function: "test.ping"}))(t)
	clientWant(t, string(clientValue(t, reply.Minions)), "true")
	for _, call := range []callformat.Call{
		{Client: callformat.Wheel, Function: "key.finger", Args: []any{"web*"}},
		{Client: callformat.Runner, Function: "cache.grains", Args: []any{"*"}},
	} {
		if value := clientGot(l.read.Execute(ctx, call))(t).Value; !strings.Contains(string(value), `"web1"`) {
			t.Errorf("%s returned %s", call.Function, value)
		}
	}
	nothing := callformat.Call{Client: callformat.Local, Target: callformat.Target{Type: "glob", Expression: "none*"}, Function: "test.ping"}
	if _, err := l.read.Submit(ctx, "", nothing); !errors.Is(err, salt.ErrNoMinions) {
		t.Errorf("an empty target gave %v", err)
	}

	// Every value must arrive with the type that it left with.
	args, kwargs := []any{"1.10", "no", "[a]", "é<&>", int64(7), 2.0}, map[string]any{"version": "1.10", "token": "010"}
	const wantArgs = `["1.10", "no", "[a]", "é<&>", 7, 2.0]`
	onMinion := clientGot(raw.Execute(ctx, callformat.Call{Client: callformat.Local, Target: all, Function: "test.arg", Args: args, Kwargs: kwargs}))(t)
	onMaster := clientGot(raw.Execute(ctx, callformat.Call{Client: callformat.Runner, Function: "test.arg", Args: args, Kwargs: kwargs}))(t)
	for _, echo := range []json.RawMessage{clientValue(t, onMinion.Minions), onMaster.Value} {
		got := labDecode[struct {
			Args   json.RawMessage
			Kwargs map[string]any
		}](t, echo)
		clientWant(t, string(got.Args), wantArgs)
		clientWant(t, []any{got.Kwargs["version"], got.Kwargs["token"]}, []any{"1.10", "010"})
	}

	failing := callformat.Call{Client: callformat.Local, Target: all, Function: "test.retcode", Args: []any{int64(3)}}
	job := l.wait(t, clientGot(raw.Submit(ctx, salt.NewJID(time.Now()), failing))(t))
	for _, results := range []salt.Results[json.RawMessage]{job.Results([]string{"web1"}), clientGot(raw.Execute(ctx, failing))(t).Minions} {
		clientWant(t, results["web1"].Failure, &salt.Failure{Kind: salt.NonzeroRetcode, Text: "The run ended with return code 3."})
	}
}

func (l *clientLab) testKill(t *testing.T) {
	ctx, web, jid := t.Context(), []string{"web1"}, salt.NewJID(time.Now())
	sleep := callformat.Call{Client: callformat.Local, Target: callformat.Target{Type: "list", IDs: web}, Function: "test.sleep", Args: []any{int64(600)}}
	clientWant(t, clientGot(clientGot(l.master.Raw())(t).Submit(ctx, jid, sleep))(t), salt.Submitted{JID: jid, Minions: web})
	clientEventually(t, func() bool { return clientValue(t, clientGot(l.read.FindJob(ctx, web, jid))(t)) })
	clientWant(t, clientValue(t, clientGot(l.read.Running(ctx, web))(t)), []salt.RunningJob{{JID: jid, Function: "test.sleep", Args: []any{int64(600)}}})

	killer := clientGot(l.master.Kill())(t)
	clientWant(t, clientValue(t, clientGot(killer.Kill(ctx, web, jid))(t)), true)
	clientEventually(t, func() bool { return !clientValue(t, clientGot(l.read.FindJob(ctx, web, jid))(t)) })
	clientWant(t, clientValue(t, clientGot(killer.Kill(ctx, web, jid))(t)), false)
}

func (l *clientLab) testPatching(t *testing.T) {
	ctx, web := t.Context(), []string{"web1"}
	scanner, applier := clientGot(l.master.Scan())(t), clientGot(l.master.Apply())(t)
	if failure := clientGot(l.read.PatchStatus(ctx, web, nil))(t)["web1"].Failure; failure == nil || !failure.ModuleMissing() {
		t.Errorf("before the set-up, the status gave %+v", failure)
	}
	early := l.wait(t, clientGot(applier.DryRun(ctx, salt.NewJID(time.Now()), web, salt.DryRunOptions{}))(t))
	if run := l.master.DecodePatchRun(early.Returns["web1"]); run.Failure == nil || !run.Failure.ModuleMissing() {
		t.Errorf("before the set-up, the dry run gave %+v", run)
	}
	for _, start := range []func(context.Context, string, []string) (salt.Submitted, error){scanner.Setup, scanner.Refresh} {
		job := l.wait(t, clientGot(start(ctx, salt.NewJID(time.Now()), web))(t))
		clientWant(t, salt.DecodeStateRun(job.Returns["web1"]).Failure, nil)
	}
	before := clientValue(t, clientGot(scanner.PatchStatus(ctx, web, []string{}))(t))
	if !before.PatchingNeeded() || len(before.Packages) != 1 || before.Packages[0].Security != "yes" || len(before.Installed) == 0 {
		t.Fatalf("status = %+v", before)
	}

	plan := []salt.Change{{Package: "hello", Old: "1.9", New: "1.10"}}
	var preview salt.PatchRun
	for _, options := range []salt.DryRunOptions{{Mode: salt.ModeFull, Scope: salt.Scope{SecurityOnly: true}}, {Plan: plan}} {
		job := l.wait(t, clientGot(applier.DryRun(ctx, salt.NewJID(time.Now()), web, options))(t))
		preview = l.master.DecodePatchRun(job.Returns["web1"])
		clientWant(t, []any{job.IsDryRun(), preview.Problem, preview.Can.Has(ability.FollowPlans), preview.Preview, preview.Changes}, []any{true, "", true, true, plan})
	}
	clientWant(t, l.web.Installed(t)["hello"], "1.9")

	clearance := clientGot(applier.Clear(salt.ApplyRequest{
		JID: salt.NewJID(time.Now()), Minions: web, ChangeReference: "CHG-1", Confirmed: true,
		DryRunPassed: map[string]time.Time{"web1": time.Now()}, Running: clientGot(l.read.Running(ctx, web))(t),
		Plan: plan, Ticket: salt.Ticket{RunID: "run-1", StartBy: time.Now().Add(clientPatience), BootIDs: map[string]string{"web1": preview.BootID}},
	}))(t)
	job := l.wait(t, clientGot(applier.Apply(ctx, clearance))(t))
	run := l.master.DecodePatchRun(job.Returns["web1"])
	clientWant(t, []any{job.IsDryRun(), run.Problem, run.Preview, run.Changes}, []any{false, "", false, plan})
	clientWant(t, l.web.Installed(t)["hello"], "1.10")

	after := clientValue(t, clientGot(l.read.PatchStatus(ctx, web, nil))(t))
	if after.PatchingNeeded() || len(after.Runs) != 1 || after.Runs[0].RunID != "run-1" || !slices.Equal(after.Runs[0].Changes, plan) {
		t.Errorf("status = %+v", after)
	}
	clientWant(t, clientValue(t, clientGot(l.read.PatchStatus(ctx, web, []string{after.InstalledHash}))(t)).Installed, nil)
}

func (l *clientLab) testEvents(t *testing.T) {
	next := l.listen(t)
	next(func(e salt.Event) bool { return e.Kind == salt.EventConnected })
	ping := callformat.Call{Client: callformat.Local, Target: callformat.Target{Type: "list", IDs: []string{"web1"}}, Function: "test.ping"}
	jid := clientGot(l.read.Submit(t.Context(), salt.NewJID(time.Now()), ping))(t).JID
	started := next(func(e salt.Event) bool { return e.Kind == salt.EventJobNew && e.Job.JID == jid })
	clientWant(t, []any{started.Job.Target, started.Job.User, started.Time.IsZero()}, []any{ping.Target, l.Username, false})
	returned := next(func(e salt.Event) bool { return e.Kind == salt.EventJobReturn && e.Job.JID == jid })
	clientWant(t, []any{returned.Minion, string(returned.Return.Value)}, []any{"web1", "true"})

	l.RestartAPI(t)
	next(func(e salt.Event) bool { return e.Kind == salt.EventConnected })
	l.web.Restart(t)
	next(func(e salt.Event) bool { return e.Kind == salt.EventAuth && e.Minion == "web1" && e.Action == "accept" })
	next(func(e salt.Event) bool { return e.Kind == salt.EventMinionStart && e.Minion == "web1" })
}

// listen returns a function that waits for the next event that matches.
func (l *clientLab) listen(t *testing.T) func(func(salt.Event) bool) salt.Event {
	events := make(chan salt.Event, 10000)
	var listening sync.WaitGroup
	listening.Go(func() { l.read.Events(t.Context(), func(e salt.Event) { events <- e }) })
	t.Cleanup(listening.Wait)
	return func(matches func(salt.Event) bool) salt.Event {
		t.Helper()
		for deadline := time.After(clientPatience); ; {
			select {
			case event := <-events:
				if matches(event) {
					return event
				}
			case <-deadline:
				t.Fatal("the event did not arrive")
			}
		}
	}
}

func (l *clientLab) testDenial(t *testing.T) {
	master := l.connect(t, func(c *salt.Config) { c.PatchState = "patch.apply2" })
	raw := clientGot(master.Raw())(t)
	_, stateErr := clientGot(master.Apply())(t).DryRun(t.Context(), salt.NewJID(time.Now()), []string{"web1"}, salt.DryRunOptions{})
	_, runnerErr := raw.Execute(t.Context(), callformat.Call{Client: callformat.Runner, Function: "manage.versions"})
	_, wheelErr := raw.Execute(t.Context(), callformat.Call{Client: callformat.Wheel, Function: "key.finger_master"})
	_, localErr := raw.Execute(t.Context(), callformat.Call{Client: callformat.Local, Target: callformat.Target{Expression: "web1"}, Function: "test.version"})
	for line, err := range map[string]error{
		`- 'state\.apply$': {args: ['patch\.apply2$']}`: stateErr,
		`- 'manage\.versions$'`:                         runnerErr,
		`- 'key\.finger_master$'`:                       wheelErr,
		`- 'test\.version$'`:                            localErr,
	} {
		if salt.KindOf(err) != salt.ACLDenied || salt.MayHaveReached(err) || !strings.HasSuffix(err.Error(), line) {
			t.Errorf("got %v, want a denial that names %s", err, line)
		}
	}
	clientWant(t, clientValue(t, clientGot(master.Read().Ping(t.Context(), []string{"web1"}))(t)), true)
}

func (l *clientLab) testSecondEauth(t *testing.T) {
	master := l.connect(t, func(c *salt.Config) { c.Eauth = saltlab.SecondEauth })
	clientWant(t, clientGot(master.Login(t.Context()))(t).Eauth, saltlab.SecondEauth)
	clientWant(t, clientValue(t, clientGot(master.Read().Ping(t.Context(), []string{"web1"}))(t)), true)

	wrong := l.connect(t, func(c *salt.Config) { c.Password = func(context.Context) (string, error) { return "wrong", nil } })
	_, err := wrong.Login(t.Context())
	clientWant(t, salt.KindOf(err), salt.Login)
}

// testRestartUnderLoad checks each job against the master's cache: one that was
// accepted must be there, and one that "certainly did not run" must not.
func (l *clientLab) testRestartUnderLoad(t *testing.T) {
	ping := callformat.Call{Client: callformat.Local, Target: callformat.Target{Type: "list", IDs: []string{"web1"}}, Function: "test.ping"}
	var (
		mu       sync.Mutex
		outcomes = map[string]error{}
		accepted atomic.Int64
		stop     atomic.Bool
		workers  sync.WaitGroup
	)
	for range 4 {
		workers.Go(func() {
			for !stop.Load() && t.Context().Err() == nil {
				jid := salt.NewJID(time.Now())
				_, err := l.read.Submit(t.Context(), jid, ping)
				mu.Lock()
				outcomes[jid] = err
				mu.Unlock()
				if err == nil {
					accepted.Add(1)
				}
				time.Sleep(200 * time.Millisecond)
			}
		})
	}
	clientEventually(t, func() bool { return accepted.Load() >= 6 })
	l.RestartAPI(t)
	before := accepted.Load()
	clientEventually(t, func() bool { return accepted.Load() >= before+6 })
	stop.Store(true)
	workers.Wait()

	recorded := map[string]bool{}
	for _, job := range clientGot(l.read.JobsExcept(t.Context(), func(job salt.Job) bool { return job.Function != "test.ping" }))(t) {
		recorded[job.JID] = true
	}
	counts := map[string]int{}
	for jid, err := range outcomes {
		switch {
		case err == nil:
			counts["accepted"]++
			clientWant(t, recorded[jid], true)
		case salt.KindOf(err) == salt.ACLDenied:
			t.Errorf("a restart was taken for a denial: %v", err)
		case salt.MayHaveReached(err):
			counts["unknown"]++
		default:
			counts["not sent"]++
			clientWant(t, recorded[jid], false)
		}
	}
	if t.Log(counts); counts["not sent"] == 0 {
		t.Error("no call met the outage")
	}
}

func (l *clientLab) testDeadMinion(t *testing.T) {
	l.PlantKey(t, saltlab.Accepted, "gone")
	results := clientGot(l.read.Ping(t.Context(), []string{"web1", "gone", "ghost"}))(t)
	clientWant(t, results.Failed(), []string{"ghost", "gone"})
	clientWant(t, results["gone"].Failure.Silent() && results["ghost"].Failure.Silent(), true)
}

func (l *clientLab) testOddKeys(t *testing.T) {
	ctx, keys := t.Context(), clientGot(l.master.Keys())(t)
	for _, id := range []string{"*", "web*", "a,b", "a", "[x]", "x", "1001", "lab box", "née"} {
		l.PlantKey(t, saltlab.Pending, id)
	}
	l.PlantKey(t, saltlab.Denied, "web1")
	for _, key := range clientGot(l.read.ListKeys(ctx))(t) {
		if len(key.Fingerprint) != 95 {
			t.Errorf("%+v has no SHA-256 fingerprint", key)
		}
	}
	next := l.listen(t)
	next(func(e salt.Event) bool { return e.Kind == salt.EventConnected })
	if err := errors.Join(
		keys.Accept(ctx, salt.Pending, []string{"*", "[x]", "1001", "lab box", "née"}),
		keys.Reject(ctx, salt.Pending, []string{"a,b"}),
		keys.Reject(ctx, salt.Accepted, []string{"[x]"}),
		keys.Accept(ctx, salt.Rejected, []string{"a,b"}),
		keys.Delete(ctx, salt.Pending, []string{"web*"}),
		keys.Delete(ctx, salt.Denied, []string{"web1"}),
	); err != nil {
		t.Fatal(err)
	}
	next(func(e salt.Event) bool {
		return e.Kind == salt.EventKey && e.Minion == "lab box" && e.Action == "accept"
	})
	got := map[salt.Bucket][]string{}
	for _, key := range clientGot(l.read.ListKeys(ctx))(t) {
		if key.ID != "gone" {
			got[key.Bucket] = append(got[key.Bucket], key.ID)
		}
	}
	clientWant(t, got, map[salt.Bucket][]string{
		salt.Accepted: {"*", "1001", "a,b", "lab box", "née", "web1"},
		salt.Pending:  {"a", "x"},
		salt.Rejected: {"[x]"},
	})
	clientWant(t, salt.KindOf(keys.Accept(ctx, salt.Pending, []string{"ghost"})), salt.FunctionFailed)
}

func (l *clientLab) wait(t *testing.T, submitted salt.Submitted) salt.Job {
	t.Helper()
	return clientGot(l.read.WaitForJob(t.Context(), submitted, clientPatience))(t)
}

// clientGot unwraps a call that must not fail.
func clientGot[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// clientValue returns web1's answer, which must not be a failure.
func clientValue[T any](t *testing.T, results salt.Results[T]) T {
	t.Helper()
	result, ok := results["web1"]
	if !ok || result.Failure != nil {
		t.Fatalf("web1 failed: %+v", result.Failure)
	}
	return result.Value
}

func clientWant[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func clientEventually(t *testing.T, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(clientPatience); !done(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting")
		}
	}
}
