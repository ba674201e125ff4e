package salt

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/ability"
	"github.com/saltern/saltern/internal/saltsim"
)

func curlPlan() []Change { return []Change{{Package: "curl", Old: "1.9", New: "1.10"}} }

// goodRequest passes every guard.
func goodRequest(now time.Time, ids ...string) ApplyRequest {
	req := ApplyRequest{
		JID: NewJID(now), Minions: ids, ChangeReference: "CHG-1", Confirmed: true,
		DryRunPassed: map[string]time.Time{}, Running: Results[[]RunningJob]{},
		Plan: curlPlan(), Ticket: Ticket{"run-1", now.Add(10 * time.Minute), map[string]string{}},
	}
	for _, id := range ids {
		req.DryRunPassed[id], req.BootIDs[id] = now, "boot"
		req.Running[id] = Result[[]RunningJob]{Value: []RunningJob{{Function: "test.sleep"}}}
	}
	return req
}

func guardsOf(err error) []Guard {
	refusals, _ := errors.AsType[GuardError](err)
	var guards []Guard
	for _, refusal := range refusals {
		guards = append(guards, refusal.Guard)
	}
	return guards
}

func TestEachGuardRefusesBeforeAnythingIsSent(t *testing.T) {
	t.Parallel()
	var c clock
	now := c.now()
	api, m := serve(t, returning(acceptedJob), func(config *Config) { config.Now = c.now })
	applier := must(m.Apply())(t)
	on := func(ids ...string) func(*ApplyRequest) {
		return func(r *ApplyRequest) { *r = goodRequest(now, ids...) }
	}
	running := func(function string) func(*ApplyRequest) {
		return func(r *ApplyRequest) {
			r.Running["web2"] = Result[[]RunningJob]{Value: []RunningJob{{Function: function}}}
		}
	}
	nine := strings.Fields("a b c d e f g h i")
	for guard, changes := range map[Guard][]func(*ApplyRequest){
		GuardConfirm:         {func(r *ApplyRequest) { r.Confirmed = false }},
		GuardChangeReference: {func(r *ApplyRequest) { r.ChangeReference = "" }, func(r *ApplyRequest) { r.ChangeReference = " \t\u00a0\u200b" }},
		GuardExactIDs:        {on(), on(""), on("web*"), on("web?"), on("[w]eb"), on("a,b"), on("lab box"), on("a\u00a0b"), on("a\u200b"), on("web1", "a\n")},
		GuardBatchSize:       {on(nine...)},
		GuardDryRun: {
			func(r *ApplyRequest) { delete(r.DryRunPassed, "web2") },
			func(r *ApplyRequest) { r.DryRunPassed["web2"] = now.Add(-time.Hour - time.Second) },
			func(r *ApplyRequest) { r.DryRunPassed["web2"] = now.Add(time.Hour) },
		},
		GuardIdle: {
			func(r *ApplyRequest) { r.Running = nil },
			func(r *ApplyRequest) { r.Running["web2"] = Result[[]RunningJob]{Failure: notReturned()} },
			running("state.apply"), running("state.highstate"), running("test.ping,state.sls"), running("pkg.upgrade"),
		},
		GuardRequest: {
			func(r *ApplyRequest) { r.JID = "" }, func(r *ApplyRequest) { r.Plan = []Change{} },
			func(r *ApplyRequest) { r.Plan = []Change{{New: "1"}} }, func(r *ApplyRequest) { r.RunID = "" },
			func(r *ApplyRequest) { r.StartBy = now }, func(r *ApplyRequest) { delete(r.BootIDs, "web2") },
			func(r *ApplyRequest) { r.Mode = "dist" },
		},
	} {
		for i, change := range changes {
			req := goodRequest(now, "web1", "web2")
			change(&req)
			clearance, err := applier.Clear(req)
			if fmt.Sprint(guardsOf(err)) != fmt.Sprint([]Guard{guard}) || MayHaveReached(err) {
				t.Errorf("%s %d: got %v: %v", guard, i, guardsOf(err), err)
			}
			failsAs(t, errOf(applier.Apply(t.Context(), clearance)), Refused, false, "needs a clearance")
		}
	}
	equal(t, api.traffic(), [2]int{})

	edge := goodRequest(now, nine[:8]...)
	edge.DryRunPassed["a"] = now.Add(-time.Hour)
	must(applier.Clear(edge))(t)
	many := goodRequest(now, nine...)
	many.AllowMoreThanEight = true
	must(applier.Clear(many))(t)
}

func TestEveryRefusingGuardIsNamedWithItsMinions(t *testing.T) {
	refusals := CheckGuards(ApplyRequest{Minions: []string{"web*", "db1"}}, time.Now(), time.Hour)
	equal(t, guardsOf(refusals), []Guard{GuardConfirm, GuardChangeReference, GuardExactIDs, GuardDryRun, GuardIdle})
	equal(t, refusals[2].Minions, []string{"web*"})
	equal(t, refusals[3].Message, "No dry run has passed in the last 60 minutes on db1, web*.")
}

func TestOnlyTheClearedBytesAreSent(t *testing.T) {
	t.Parallel()
	var c clock
	api, m := serve(t, returning(acceptedJob), func(config *Config) { config.Now = c.now })
	applier := must(m.Apply())(t)
	req := goodRequest(c.now(), "web1")
	req.JID, req.BootIDs["other"] = testJID, "not sent"
	clearance := must(applier.Clear(req))(t)
	req.Minions[0], req.Plan[0].New = "web2", "6.6.6"

	altered := strings.Replace(string(clearance.body), `["web1"]`, `["web2"]`, 1)
	failsAs(t, throughGate(withClearance(t.Context(), clearance), applier.handle, post("/", []byte(altered))), Refused, false, "exactly that request")
	failsAs(t, throughGate(t.Context(), applier.handle, post("/", clearance.body)), Refused, false, "exactly that request")
	failsAs(t, errOf(applier.Apply(t.Context(), &Clearance{})), Refused, false, "needs a clearance")
	failsAs(t, errOf(must(connect(t, api.url, api.ca).Apply())(t).Apply(t.Context(), clearance)), Refused, false, "this master")
	equal(t, api.traffic(), [2]int{})

	copied := *clearance
	must(applier.Apply(t.Context(), clearance))(t)
	failsAs(t, errOf(applier.Apply(t.Context(), &copied)), Refused, true, "used already")
	equal(t, api.sent()[0].body, `[{"arg":["patch.apply"],"client":"local_async","fun":"state.apply","jid":"`+testJID+`","kwarg":{"pillar":{"saltern":`+
		`{"boot_ids":{"web1":"boot"},"plan":[{"new":"1.10","old":"1.9","package":"curl"}],"run_id":"run-1","start_by":1767323645}},`+
		`"queue":false,"saltenv":"base","test":false},"tgt":["web1"],"tgt_type":"list"}]`)
}

func TestAClearanceExpires(t *testing.T) {
	t.Parallel()
	var c clock
	api, m := serve(t, returning(acceptedJob), func(config *Config) { config.Now = c.now })
	applier := must(m.Apply())(t)
	for age, wait := range map[time.Duration]time.Duration{0: 5*time.Minute + time.Second, 59 * time.Minute: 61 * time.Second} {
		req := goodRequest(c.now(), "web1")
		req.DryRunPassed["web1"] = c.now().Add(-age)
		clearance := must(applier.Clear(req))(t)
		c.advance(wait)
		failsAs(t, errOf(applier.Apply(t.Context(), clearance)), Refused, false, "expired")
	}
	equal(t, api.traffic(), [2]int{})
}

func TestASitesOwnNamesGetNoPillar(t *testing.T) {
	t.Parallel()
	api, m := serve(t, returning(acceptedJob), func(c *Config) { c.PatchState, c.StatusFunction = "site.updates", "site.status" })
	applier := must(m.Apply())(t)
	must(applier.DryRun(t.Context(), testJID, web1(), DryRunOptions{}))(t)
	req := goodRequest(time.Now(), "web1")
	req.JID, req.Plan = testJID, nil
	must(applier.Apply(t.Context(), must(applier.Clear(req))(t)))(t)
	must(must(m.Scan())(t).PatchStatus(t.Context(), web1(), nil))(t)
	const start, end = `[{"arg":["site.updates"],"client":"local_async","fun":"state.apply","jid":"` + testJID + `",`, `"tgt":["web1"],"tgt_type":"list"}]`
	equal(t, api.sent()[0].body, start+`"kwarg":{"queue":false,"saltenv":"base","test":true},`+end)
	equal(t, api.sent()[1].body, start+`"kwarg":{"queue":false,"saltenv":"base","test":false},`+end)
	equal(t, api.sent()[2].body, `[{"client":"local","fun":"site.status","tgt":["web1"],"tgt_type":"list","timeout":120}]`)

	failsAs(t, errOf(m.Read().Execute(t.Context(), local("site.status"))), Refused, false, "allow-list")
	failsAs(t, errOf(applier.DryRun(t.Context(), testJID, []string{"web*"}, DryRunOptions{})), Refused, false, "glob")
	failsAs(t, errOf(applier.DryRun(t.Context(), "", web1(), DryRunOptions{})), Refused, false, "chosen beforehand")
}

// clearedApply dry-runs web1 and clears the apply of what that found.
func clearedApply(t *testing.T, m *Master) (*Applier, *Clearance, string) {
	t.Helper()
	applier := must(m.Apply())(t)
	options := DryRunOptions{Mode: ModeFull, Scope: Scope{Packages: []string{"curl"}}}
	job := must(m.Read().WaitForJob(t.Context(), must(applier.DryRun(t.Context(), NewJID(time.Now()), web1(), options))(t), patience))(t)
	run := m.DecodePatchRun(job.Returns["web1"])
	equal(t, []any{job.IsDryRun(), run.Problem, run.Can.Has(ability.FollowPlans), run.Preview, run.Changes}, []any{true, "", true, true, curlPlan()})
	req := goodRequest(time.Now(), "web1")
	req.BootIDs["web1"], req.Running = run.BootID, must(m.Read().Running(t.Context(), web1()))(t)
	return applier, must(applier.Clear(req))(t), req.JID
}

func TestTwentySimultaneousAppliesSendOne(t *testing.T) {
	t.Parallel()
	sim, m := simulate(t, saltsim.Options{})
	applier, clearance, jid := clearedApply(t, m)
	var applies sync.WaitGroup
	var sent atomic.Int32
	for range 20 {
		applies.Go(func() {
			if _, err := applier.Apply(t.Context(), clearance); err == nil {
				sent.Add(1)
			}
		})
	}
	applies.Wait()
	equal(t, []int{int(sent.Load()), len(sim.StateRuns()), len(sim.Applies("web1"))}, []int{1, 2, 1})
	job := must(m.Read().WaitForJob(t.Context(), Submitted{JID: jid}, patience))(t)
	run := m.DecodePatchRun(job.Returns["web1"])
	equal(t, []any{job.IsDryRun(), run.Problem, run.Preview, run.Changes}, []any{false, "", false, curlPlan()})
	status := must(m.Read().PatchStatus(t.Context(), web1(), nil))(t)["web1"].Value
	equal(t, []any{status.PatchingNeeded(), status.Runs[0].RunID, status.Runs[0].Changes}, []any{false, "run-1", curlPlan()})
}

func TestAnApplyWhoseReplyIsCutIsFoundByItsJobID(t *testing.T) {
	t.Parallel()
	sim, m := simulate(t, saltsim.Options{})
	applier, clearance, jid := clearedApply(t, m)
	sim.CutNextApply()
	failsAs(t, errOf(applier.Apply(t.Context(), clearance)), Unreachable, true, "broke")
	equal(t, len(sim.StateRuns()), 2)
	equal(t, must(m.Read().Job(t.Context(), jid))(t).Minions, web1())
}

func TestARunInProgressIsSeenAndCanBeKilled(t *testing.T) {
	t.Parallel()
	sim, m := simulate(t, saltsim.Options{})
	applier, clearance, jid := clearedApply(t, m)
	sim.Hold("web1")
	must(applier.Apply(t.Context(), clearance))(t)
	second := goodRequest(time.Now(), "web1")
	second.Running = must(m.Read().Running(t.Context(), web1()))(t)
	equal(t, guardsOf(errOf(applier.Clear(second))), []Guard{GuardIdle})
	equal(t, must(must(m.Kill())(t).Kill(t.Context(), []string{"web1", "web2"}, jid))(t), Results[bool]{"web1": {Value: true}, "web2": {}})
}

func TestSetupCuresAMissingModule(t *testing.T) {
	t.Parallel()
	sim, m := simulate(t, saltsim.Options{})
	sim.Update("web1", func(n *saltsim.Minion) { n.Synced = false })
	scanner := must(m.Scan())(t)
	equal(t, must(scanner.PatchStatus(t.Context(), web1(), nil))(t)["web1"].Failure.ModuleMissing(), true)
	submitted := must(scanner.Setup(t.Context(), testJID, []string{"web1", ",web2,"}))(t)
	equal(t, DecodeStateRun(must(m.Read().WaitForJob(t.Context(), submitted, patience))(t).Returns["web1"]).Failure, nil)
	status := must(scanner.PatchStatus(t.Context(), web1(), nil))(t)["web1"].Value
	equal(t, status.Installed != nil, true)
	equal(t, must(scanner.PatchStatus(t.Context(), web1(), []string{status.InstalledHash}))(t)["web1"].Value.Installed, nil)
}
