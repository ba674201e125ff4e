package salt

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/callformat"
	"github.com/saltern/saltern/internal/saltsim"
)

func goodStep(runID string) StepRequest {
	now := time.Now()
	return StepRequest{JID: NewJID(now), Minions: web1(), ChangeReference: "CHG-1", Running: Results[[]RunningJob]{"web1": {}},
		Ticket: Ticket{runID, now.Add(time.Hour), map[string]string{"web1": "boot"}}}
}

// hookOrReboot clears a reboot if no hook is named.
func hookOrReboot(applier *Applier, hook string, req StepRequest) (*Clearance, error) {
	if hook == "" {
		return applier.ClearReboot(req)
	}
	return applier.ClearHook(hook, req)
}

func TestHookNames(t *testing.T) {
	for _, name := range []string{"drain", "k8s.drain", "2nd_try-b", strings.Repeat("a", 100)} {
		equal(t, CheckHookName(name), nil)
	}
	for _, name := range []string{"", "*", "dr?in", "a,patch.apply", "../apply", "a/b", "a..b", ".a", "a.", "a b", "a\n", "é", "-a",
		"patch.hooks.drain", strings.Repeat("a", 101)} {
		if CheckHookName(name) == nil {
			t.Errorf("%q passed as a hook's name", name)
		}
	}
}

func TestEachGuardRefusesAStep(t *testing.T) {
	t.Parallel()
	api, m := serve(t, returning(acceptedJob))
	applier := must(m.Apply())(t)
	for guard, changes := range map[Guard][]func(*StepRequest){
		GuardChangeReference: {func(r *StepRequest) { r.ChangeReference = " " }},
		GuardExactIDs: {
			func(r *StepRequest) { r.Minions = nil },
			func(r *StepRequest) {
				r.Minions, r.Running["w*"], r.BootIDs["w*"] = []string{"w*"}, r.Running["web1"], "boot"
			},
		},
		GuardIdle: {
			func(r *StepRequest) { r.Running = nil },
			func(r *StepRequest) { r.Running["web1"] = Result[[]RunningJob]{Failure: notReturned()} },
			func(r *StepRequest) {
				r.Running["web1"] = Result[[]RunningJob]{Value: []RunningJob{{Function: "state.apply"}}}
			},
		},
		GuardRequest: {
			func(r *StepRequest) { r.JID = "" }, func(r *StepRequest) { r.RunID = "" }, func(r *StepRequest) { r.BootIDs = nil },
			func(r *StepRequest) { r.StartBy = time.Time{} },
		},
	} {
		for i, change := range changes {
			for _, hook := range []string{"drain", ""} {
				req := goodStep("run-1")
				change(&req)
				if _, err := hookOrReboot(applier, hook, req); fmt.Sprint(guardsOf(err)) != fmt.Sprint([]Guard{guard}) {
					t.Errorf("%s %d for %q: got %v", guard, i, hook, err)
				}
			}
		}
	}
	for _, name := range []string{"", "*"} {
		equal(t, guardsOf(errOf(applier.ClearHook(name, goodStep("run-1")))), []Guard{GuardRequest})
	}
	equal(t, api.traffic(), [2]int{})
}

func TestNoHandleSendsAStepWithoutAClearance(t *testing.T) {
	t.Parallel()
	api, m := serve(t, returning(acceptedJob))
	raw := must(m.Raw())(t)
	for _, hook := range []string{"drain", ""} {
		body := must(hookOrReboot(must(m.Apply())(t), hook, goodStep("run-1")))(t).body
		for _, h := range []*handle{m.Read().handle, must(m.Scan())(t).handle, must(m.Apply())(t).handle, raw.handle} {
			failsAs(t, errOf(h.callEncoded(t.Context(), body)), Refused, false, "")
		}
	}
	for _, call := range []callformat.Call{
		local("state.apply", "nginx,patch.hook"), local("state.sls", "patch/hook"), local("state.apply", "patch.h*"),
		local("state.single", "saltern.hooked", "x"), local("cmd.run", "salt-call state.apply patch.hook"),
	} {
		failsAs(t, errOf(raw.Execute(t.Context(), call)), Refused, false, "Patching page")
	}
	equal(t, api.traffic(), [2]int{})
	equal(t, CheckCall(local("state.apply", "patch.hooks.undrain"), m.Config()).Raw, true)
	equal(t, onState("patch.hooks.drain", "").GrantedBy(permsOf(t, "file", "saltern", Config{})), false)
}

func TestStepsRunOnceOnTheSimulator(t *testing.T) {
	t.Parallel()
	sim, m := simulate(t, saltsim.Options{})
	sim.Update("web1", func(n *saltsim.Minion) {
		n.BootID, n.RebootDelay, n.States = "boot", time.Hour, map[string]bool{"patch.hooks.drain": true, "patch.hooks.health": false}
	})
	applier := must(m.Apply())(t)
	for _, c := range []struct{ hook, runID, refused, problem string }{
		{"drain", "a", "", ""}, {"drain", "a", "repeat", "refused"}, {"health", "b", "", "patch.hooks.health failed"},
		{"absent", "c", "", "No matching sls"}, {"", "d", "", ""}, {"drain", "e", "busy", "refused"},
	} {
		clearance := must(hookOrReboot(applier, c.hook, goodStep(c.runID)))(t)
		job := must(m.Read().WaitForJob(t.Context(), must(applier.Apply(t.Context(), clearance))(t), time.Minute))(t)
		run := DecodeStepRun(job.Returns["web1"])
		if run.Refused != c.refused || !strings.Contains(run.Problem, c.problem) || (c.problem == "") != (run.Problem == "") {
			t.Errorf("%+v: got %+v", c, run)
		}
		failsAs(t, errOf(applier.Apply(t.Context(), clearance)), Refused, true, "used already")
	}
	var changes, records []string
	for _, change := range sim.Changes() {
		changes = append(changes, string(change.Kind)+" "+change.Detail)
	}
	equal(t, changes, []string{"state patch.hooks.drain", "state patch.hooks.health", "reboot d"})
	for _, run := range must(m.Read().PatchStatus(t.Context(), web1(), nil))(t)["web1"].Value.Runs {
		records = append(records, run.Kind+" "+run.State)
	}
	equal(t, records, []string{"hook refused", "reboot running", "hook failed", "hook failed", "hook succeeded"})
}

func TestOnlyTheFormulasOwnSuccessPassesAStep(t *testing.T) {
	state := func(id, result, facts string) string {
		return fmt.Sprintf(`"saltern_|-%s_|-%[1]s_|-x":{"result":%s,"comment":"","changes":{}%s}`, id, result, facts)
	}
	const ours, ranOne = `,"saltern":{"contract":1}`, `,"saltern":{"contract":1,"hook_states":1}`
	passed := "{" + state(hookStateID, "true", ranOne) + "}"
	equal(t, DecodeStepRun(Return{Value: json.RawMessage(passed)}), PatchRun{})
	equal(t, DecodeStepRun(Return{Value: json.RawMessage("{" + state(rebootStateID, "true", ours) + "}")}), PatchRun{})
	equal(t, DecodeStepRun(Return{Value: json.RawMessage("{" + state(rebootStateID, "null", ours) + "}")}).Preview, true)
	if DecodeStepRun(Return{Value: json.RawMessage(passed), Retcode: 2}).Problem == "" {
		t.Error("a non-zero return code passed")
	}
	for _, value := range []string{
		``, `{}`, `true`, `"error"`, `["No matching sls found"]`,
		"{" + state("other", "true", ranOne) + "}", "{" + state(hookStateID, "true", "") + "}",
		"{" + state(hookStateID, "true", ours) + "}", "{" + state(hookStateID, "false", ranOne) + "}",
		"{" + state(hookStateID, "null", ranOne) + "}", "{" + state(rebootStateID, "true", `,"saltern":7`) + "}",
		"{" + state(hookStateID, "true", ranOne) + "," + state("other", "false", "") + "}",
		"{" + state(hookStateID, "true", ranOne) + "," + state("other", "null", "") + "}",
	} {
		if DecodeStepRun(Return{Value: json.RawMessage(value)}).Problem == "" {
			t.Errorf("%s passed", value)
		}
	}
}
