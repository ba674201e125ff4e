package saltsim_test

import (
	"context"
	"encoding/json"
	"math"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/saltsim"
)

func TestTargets(t *testing.T) {
	t.Parallel()
	a := start(t, saltsim.Options{},
		saltsim.Minion{ID: "web1", Grains: object{"os": "Debian", "ipv4": []any{"10.1.0.1"}, "tags": object{"tier": []string{"edge"}}}},
		saltsim.Minion{ID: "web2", Grains: object{"os": "Ubuntu", "ipv4": []any{"10.2.0.1"}}},
		saltsim.Minion{ID: "db/1", Grains: object{"os": "Debian"}},
		saltsim.Minion{ID: "web3", Key: saltsim.Pending})
	for _, c := range [][3]string{
		{"glob", "*1", `["db/1","web1"]`}, {"glob", "web[!1]", `["web2"]`}, {"glob", "web[1-3]", `["web1","web2"]`}, {"glob", "web[", `null`},
		{"pcre", "web", `["web1","web2"]`}, {"pcre", "eb", `null`}, {"list", "web2,web3", `["web2"]`},
		{"grain", "os:deb*", `["db/1","web1"]`}, {"grain", "tags:tier:edge", `["web1"]`}, {"grain_pcre", "os:(ubuntu|suse)", `["web2"]`},
		{"compound", "G@os:Debian and not db*", `["web1"]`}, {"compound", "db* or web* and S@10.2.0.0/16", `["db/1","web2"]`},
		{"compound", "( db* or web* ) not L@web1,web2", `["db/1"]`}, {"compound", "web* and", `null`}, {"compound", "( web*", `null`},
	} {
		t.Run(c[0]+" "+c[1], func(t *testing.T) {
			same(t, at(a.run(object{"client": "local_async", "fun": "test.ping", "tgt_type": c[0], "tgt": c[1]}), "minions"), c[2])
		})
	}
}

func TestFormBodyAndPositionalTestFlag(t *testing.T) {
	t.Parallel()
	a := start(t, saltsim.Options{}, patchable())
	form := url.Values{"client": {"local"}, "tgt": {"web"}, "fun": {"state.apply"}, "arg": {"patch.apply", "test=True"}}
	request := a.request(t.Context(), "POST", "/", form.Encode())
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if status, body, err := a.do(request); status != http.StatusOK || !strings.Contains(body, `"result": null`) {
		t.Fatalf("status %d, error %v, body %s", status, err, body)
	}
	same(t, []any{a.StateRuns()[0].IsDryRun(), a.StateRuns()[0].SLS(), a.Changes()}, `[true,"patch.apply",null]`)
}

func TestMasterConfigSetsRightsAndClients(t *testing.T) {
	t.Parallel()
	a := start(t, saltsim.Options{MasterConfig: `
netapi_enable_clients: [local, wheel]
external_auth:
  file:
    ^filename: /etc/salt/api-users
    saltern:
      - 'web*':
        - 'test\.ping$'
        - 'pkg\.list_upgrades$': {kwargs: {refresh: 'False$'}}
      - '@wheel': ['key\.list_all$']
`}, patchable(), saltsim.Minion{ID: "db"})
	for i, c := range []struct {
		low    object
		status int
	}{
		{lowstate("local", "web", "test.ping", nil), 200}, {lowstate("local", "db", "test.ping", nil), 401},
		{lowstate("local", "web", "pkg.list_upgrades", object{"refresh": false}), 200}, {lowstate("local", "web", "pkg.list_upgrades", nil), 401},
		{object{"client": "wheel", "fun": "key.list_all"}, 200}, {object{"client": "wheel", "fun": "key.delete", "match": "*"}, 401},
		{lowstate("local_async", "web", "test.ping", nil), 400},
	} {
		if status, _, _ := a.post(c.low); status != c.status {
			t.Errorf("call %d: status %d, want %d", i, status, c.status)
		}
	}
	same(t, []int{len(a.Ledger()), a.Stats().Denials}, `[3,3]`)
}

func TestLedgerTellsReadsFromChanges(t *testing.T) {
	t.Parallel()
	a := start(t, saltsim.Options{LedgerChangesOnly: true}, patchable(), saltsim.Minion{ID: "new", Key: saltsim.Pending})
	for _, function := range []string{"test.ping", "grains.items", "pkg.list_pkgs", "patchreport.status", "saltutil.running"} {
		a.call("web", function, nil)
	}
	a.call("web", "pkg.list_upgrades", object{"refresh": false})
	same(t, a.Ledger(), `null`)
	for _, function := range []string{"pkg.list_upgrades", "pkg.refresh_db", "cmd.run", "pkg.upgrade", "system.reboot"} {
		a.call("web", function, nil)
	}
	a.run(object{"client": "wheel", "fun": "key.accept", "match": "*"})
	a.run(object{"client": "wheel", "fun": "key.delete_dict", "match": object{"minions": []string{"../x"}}})
	var kinds []saltsim.ChangeKind
	for _, change := range a.Changes() {
		kinds = append(kinds, change.Kind)
	}
	same(t, kinds, `["refresh","refresh","command","apply","reboot","key","file"]`)
}

func TestAcceptingADeniedKeyReplacesTheMachine(t *testing.T) {
	t.Parallel()
	a := start(t, saltsim.Options{}, saltsim.Minion{ID: "web", DeniedTwin: true})
	accepted, denied := a.Fingerprint(saltsim.Accepted, "web"), a.Fingerprint(saltsim.Denied, "web")
	a.run(object{"client": "wheel", "fun": "key.accept_dict", "match": object{"minions_denied": []string{"web"}}, "include_denied": true})
	if now := a.Fingerprint(saltsim.Accepted, "web"); now == accepted || now != denied {
		t.Errorf("accepted %s, want the denied key %s", now, denied)
	}
	same(t, a.call("web", "test.ping", nil), `true`)
}

func TestOverrideSendsAnyValue(t *testing.T) {
	t.Parallel()
	a := start(t, saltsim.Options{}, saltsim.Minion{ID: "web"})
	a.Override("web", "test.ping", saltsim.Return{Value: []any{math.NaN(), json.RawMessage(`{"a":1,"a":2}`)}, Retcode: 3})
	_, body, _ := a.post(object{"client": "local", "tgt": "web", "fun": "test.ping", "full_return": true})
	if !strings.Contains(body, `"ret": [NaN, {"a":1,"a":2}], "retcode": 3`) {
		t.Errorf("got %s", body)
	}
	a.ClearOverride("web", "test.ping")
	same(t, a.call("web", "test.ping", nil), `true`)
}

func TestFaultsSpoilRepliesBeforeOrAfterRunning(t *testing.T) {
	t.Parallel()
	a := start(t, saltsim.Options{}, patchable())
	apply := lowstate("local_async", "web", "state.apply", nil, "patch.apply")
	a.FailNext(http.StatusBadGateway, 2)
	a.CutNextApply()
	for range 2 {
		status, _, _ := a.post(apply)
		same(t, []int{status, len(a.Ledger())}, `[502,0]`)
	}
	a.submit("web", "patch.apply", object{"test": true})
	if _, _, err := a.post(apply); err == nil || len(a.Applies("web")) != 1 {
		t.Errorf("a cut reply gave error %v after %d applies", err, len(a.Applies("web")))
	}

	a.Inject(saltsim.Fault{Path: "/keys", Hang: true, Times: -1})
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if status, _, err := a.do(a.request(ctx, "GET", "/keys", nil)); err == nil {
		t.Errorf("a hung request got status %d", status)
	}
	a.ClearFaults()
	a.ok("GET", "/keys", nil)
}

func TestShortOutageRecordsAJobThatNoMinionGets(t *testing.T) {
	t.Parallel()
	a := start(t, saltsim.Options{WaitScale: 10}, patchable())
	// The hook runs while the request is being admitted, and spoils nothing.
	arrived := make(chan struct{}, 1)
	a.Inject(saltsim.Fault{When: func(saltsim.Call) bool { arrived <- struct{}{}; return false }})
	eventually(t, "a submit has waited out an outage", func() bool {
		a.SetMasterDown(true)
		var submitting sync.WaitGroup
		submitting.Go(func() { _, _, _ = a.post(lowstate("local_async", "web", "test.ping", nil)) })
		<-arrived
		time.Sleep(5 * time.Millisecond)
		a.SetMasterDown(false)
		submitting.Wait()
		pings := a.Calls("test.ping")
		info := at(a.ok("GET", "/jobs/"+pings[len(pings)-1].JID, nil), "info", 0)
		return at(info, "Function") == "test.ping" && at(info, "Result", "web") == nil
	})
}

func TestJobsAndTokensExpire(t *testing.T) {
	t.Parallel()
	a := start(t, saltsim.Options{JobLifetime: time.Hour}, patchable())
	jid := a.submit("web", "patch.refresh", nil)
	same(t, at(a.result(jid, "web"), "success"), `true`)
	same(t, len(at(a.ok("GET", "/jobs", nil), "return", 0).(object)), `3`)
	a.advance(2 * time.Hour)
	same(t, at(a.ok("GET", "/jobs/"+jid, nil), "info", 0, "Error"), `"Cannot contact returner or no job with this jid"`)
	a.ExpireTokens()
	status, _, _ := a.post(lowstate("local", "web", "test.ping", nil))
	same(t, status, `401`)
}

func TestSimultaneousAppliesOnSlowMinionsRunOnce(t *testing.T) {
	t.Parallel()
	web := patchable()
	web.Behaviour, web.Delay, web.RunTime = saltsim.Slow, time.Millisecond, 5*time.Millisecond
	a := start(t, saltsim.Options{}, web)
	var callers sync.WaitGroup
	for range 10 {
		callers.Go(func() {
			for _, low := range []object{lowstate("local", "web", "state.apply", vimPlan(), "patch.apply"), lowstate("local", "web", "patchreport.status", nil)} {
				if status, body, err := a.post(low); status != http.StatusOK || strings.Contains(body, `"web": false`) {
					t.Errorf("status %d, error %v, body %s", status, err, body)
				}
			}
		})
	}
	callers.Wait()
	same(t, []int{len(a.StateRuns()), len(a.Applies("web"))}, `[10,1]`)
}
