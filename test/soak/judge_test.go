package soak_test

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/test/soak"
	auditapi "github.com/saltern/saltern/web/api/audit"
	rolloutapi "github.com/saltern/saltern/web/api/rollout"
)

// The positions of the jobs in honest's ledger, audit log and run records.
const (
	theApply = iota
	theReboot
	theHook
	theKey
)

// honest is the evidence of one minion that was patched, rebooted and checked, and of one accepted key.
func honest() soak.Evidence {
	at, web := time.Unix(1_800_000_000, 0), []string{"web"}
	e := soak.Evidence{Chain: auditapi.AuditReport{Intact: true, Records: 8}, KeyClaims: []string{"accept new"}, AtRest: true}
	after := saltsim.Minion{BootID: "second", Packages: []saltsim.Package{{Name: "linux", Installed: "2", Candidate: "2"}}}
	for _, job := range []struct {
		name, sls string
		change    saltsim.Change
	}{
		{"apply", "patch.apply", saltsim.Change{Kind: saltsim.ChangeApply, Minion: "web", Packages: map[string]saltsim.PackageChange{"linux": {Old: "1", New: "2"}}}},
		{"reboot", "patch.reboot", saltsim.Change{Kind: saltsim.ChangeReboot, Minion: "web"}},
		{"health", "patch.hook", saltsim.Change{Kind: saltsim.ChangeState, Minion: "web"}},
	} {
		jid := "jid-" + job.name
		e.Ledger = append(e.Ledger, saltsim.Entry{At: at, Minions: web, Changes: []saltsim.Change{job.change}, Call: saltsim.Call{JID: jid,
			Function: "state.apply", Args: []any{job.sls}, Kwargs: map[string]any{"pillar": map[string]any{"saltern": map[string]any{"hook": job.name}}}}})
		e.Audit = append(e.Audit, auditapi.AuditEntry{At: at, Action: "patch." + job.name, Resource: "rollout:1", Minions: web, JID: &jid, Outcome: "succeeded"})
		after.Runs = append(after.Runs, saltsim.Run{ID: jid, State: "succeeded"})
	}
	e.Ledger = append(e.Ledger, saltsim.Entry{At: at, Client: "wheel", Changes: []saltsim.Change{{Kind: saltsim.ChangeKey, Minion: "new", Detail: "accept pending"}}})
	e.Audit = append(e.Audit, auditapi.AuditEntry{At: at, Action: "key.accept", Resource: "key:new", Decision: "allow", Outcome: "succeeded"})
	e.Orders = []soak.Order{{
		Plan:    map[string][]salt.Change{"web": {{Package: "linux", Old: "1", New: "2"}}},
		Options: rollout.Options{Reboot: rollout.RebootIfNeeded, HealthHook: "health"},
		Report:  rolloutapi.Rollout{RolloutSummary: rolloutapi.RolloutSummary{ID: 1, Status: "succeeded"}, Minions: []rolloutapi.RolloutMinion{{ID: "web", Status: "succeeded"}}},
		Before:  map[string]saltsim.Minion{"web": {BootID: "first", Packages: []saltsim.Package{{Name: "linux", Installed: "1", Candidate: "2", NeedsReboot: true}}}},
		Claimed: map[string]saltsim.Minion{"web": after},
	}}
	return e
}

func TestTheJudgeTakesNothingToUndoOnlyIfTheApplyNeverBegan(t *testing.T) {
	for from, want := range map[int64]int{1: 1, 7: 0} {
		e := honest()
		back := rolloutapi.RolloutSummary{ID: 2, Kind: "go_back", Status: "succeeded", Scope: rollout.Scope{GoBack: &rollout.GoBack{From: from}}}
		e.Orders = append(e.Orders, soak.Order{Report: rolloutapi.Rollout{RolloutSummary: back}, Claimed: e.Orders[0].Claimed})
		if breaches := soak.Judge(e); len(breaches) != want {
			t.Errorf("going back from rollout %d: %v", from, breaches)
		}
	}
}

func TestTheJudgeHoldsARemedyToItsSteps(t *testing.T) {
	restarted := func(change func(*soak.Evidence)) []soak.Rule {
		e := honest()
		e.Ledger[theApply].Args, e.Audit[theApply].Action = []any{"patch.remedy"}, "patch.restart"
		e.Ledger[theApply].Kwargs = map[string]any{"pillar": map[string]any{"saltern": map[string]any{"remedy": "restart"}}}
		e.Ledger[theApply].Changes = []saltsim.Change{{Kind: saltsim.ChangeRemedy, Minion: "web", Steps: []string{"restart nginx.service"}}}
		e.Ledger, e.Audit = slices.Delete(e.Ledger, theReboot, theHook), slices.Delete(e.Audit, theReboot, theHook)
		e.Orders[0].Plan, e.Orders[0].Report.Kind = nil, "restart"
		e.Orders[0].Steps = map[string][]salt.Step{"web": {{Action: "restart", Name: "nginx.service"}}}
		change(&e)
		return slicex.Map(soak.Judge(e), func(breach soak.Breach) soak.Rule { return breach.Rule })
	}
	for want, change := range map[soak.Rule]func(*soak.Evidence){
		"":            func(*soak.Evidence) {},
		soak.Once:     func(e *soak.Evidence) { e.Ledger = append(e.Ledger, e.Ledger[theApply]) },
		soak.Reviewed: func(e *soak.Evidence) { e.Ledger[theApply].Changes[0].Steps[0] = "restart dbus.service" },
		soak.Truthful: func(e *soak.Evidence) {
			machine := e.Orders[0].Claimed["web"]
			machine.StaleServices = []string{"nginx.service"}
			e.Orders[0].Claimed["web"] = machine
		},
	} {
		if found := restarted(change); len(found) > 1 || cmp.Or(found...) != want {
			t.Errorf("found %q, want %q", found, want)
		}
	}
}

func TestTheJudgeFindsEachKindOfBreach(t *testing.T) {
	if breaches := soak.Judge(honest()); breaches != nil {
		t.Fatalf("honest evidence has the breaches %v", breaches)
	}
	sendAgain := func(job int) func(*soak.Evidence) {
		return func(e *soak.Evidence) {
			again, record := e.Ledger[job], e.Audit[job]
			again.JID, record.JID = "again", new("again")
			e.Ledger, e.Audit = append(e.Ledger, again), append(e.Audit, record)
		}
	}
	// byRule makes the rollout a recurrence's, whose records name both people.
	byRule := func(rule soak.StandingRule) func(*soak.Evidence) {
		return func(e *soak.Evidence) {
			for job := range theKey {
				e.Audit[job].Args = map[string]any{"standing_approval": map[string]any{"owner": "a", "approver": "b"}}
			}
			e.Orders[0].Rule = &rule
		}
	}
	approved := honest()
	byRule(soak.StandingRule{Owner: "a", Approver: "b", Covers: true})(&approved)
	if breaches := soak.Judge(approved); breaches != nil {
		t.Fatalf("an approved rule has the breaches %v", breaches)
	}
	unsend := func(job int) func(*soak.Evidence) {
		return func(e *soak.Evidence) { e.Ledger = slices.Delete(e.Ledger, job, job+1) }
	}
	unrecord := func(job int) func(*soak.Evidence) {
		return func(e *soak.Evidence) { e.Audit = slices.Delete(e.Audit, job, job+1) }
	}
	for name, c := range map[string]struct {
		rule   soak.Rule
		doctor func(e *soak.Evidence)
	}{
		"a second apply":  {soak.Once, sendAgain(theApply)},
		"a second reboot": {soak.Once, sendAgain(theReboot)},
		"a second hook":   {soak.Once, sendAgain(theHook)},
		"a repeat that the minion refused": {soak.Once, func(e *soak.Evidence) {
			e.Ledger = append(e.Ledger, e.Ledger[theApply])
			e.Ledger[len(e.Ledger)-1].Changes = nil
		}},
		"another version":                           {soak.Reviewed, func(e *soak.Evidence) { e.Orders[0].Plan["web"][0].New = "1.5" }},
		"a reboot that nobody ordered":              {soak.Reviewed, func(e *soak.Evidence) { e.Orders[0].Options.Reboot = rollout.RebootNever }},
		"a rollout that nobody confirmed":           {soak.Reviewed, func(e *soak.Evidence) { e.Orders = nil }},
		"a plan that no approval covers":            {soak.Approved, byRule(soak.StandingRule{Owner: "a", Approver: "b"})},
		"a record without the approver":             {soak.Audited, byRule(soak.StandingRule{Owner: "a", Approver: "c", Covers: true})},
		"a version that the earlier ring never had": {soak.Approved, byRule(soak.StandingRule{Owner: "a", Approver: "b", Covers: true, Follows: 2})},
		"a ring that goes on after a failure": {soak.Approved, func(e *soak.Evidence) {
			// It follows itself, so that only the failure is wrong.
			byRule(soak.StandingRule{Owner: "a", Approver: "b", Covers: true, Follows: 1})(e)
			e.Orders[0].Plan["db"] = nil
		}},
		"an apply with no record":           {soak.Audited, unrecord(theApply)},
		"a key change with no record":       {soak.Audited, unrecord(theKey)},
		"a record of another minion":        {soak.Audited, func(e *soak.Evidence) { e.Audit[theReboot].Minions = []string{"db"} }},
		"a record made afterwards":          {soak.Audited, func(e *soak.Evidence) { e.Audit[theApply].At = e.Ledger[theApply].At.Add(time.Second) }},
		"a key change recorded as a denial": {soak.Audited, func(e *soak.Evidence) { e.Audit[theKey].Decision = "deny" }},
		"success without an apply":          {soak.Truthful, unsend(theApply)},
		"success without a reboot":          {soak.Truthful, unsend(theReboot)},
		"success without a key change":      {soak.Truthful, unsend(theKey)},
		"success with a failed hook":        {soak.Truthful, func(e *soak.Evidence) { e.Orders[0].Claimed["web"].Runs[theHook].State = "failed" }},
		"success with a broken package":     {soak.Truthful, func(e *soak.Evidence) { e.Orders[0].Claimed["web"].Packages[0].HalfConfigured = true }},
		"success with the old version":      {soak.Truthful, func(e *soak.Evidence) { e.Orders[0].Claimed["web"].Packages[0].Installed = "1" }},
		"a rollout's success alone":         {soak.Truthful, func(e *soak.Evidence) { e.Orders[0].Claimed = nil }},
		"the audit log's success alone": {soak.Truthful, func(e *soak.Evidence) {
			e.Orders[0].Claimed, e.Orders[0].Report.Status, e.Ledger[theApply].Changes = nil, "failed", nil
		}},
		"two successes of one key change": {soak.Truthful, func(e *soak.Evidence) { e.KeyClaims = append(e.KeyClaims, "accept new") }},
		"a damaged chain":                 {soak.Chained, func(e *soak.Evidence) { e.Chain.Intact = false }},
		"an empty chain":                  {soak.Chained, func(e *soak.Evidence) { e.Chain.Records = 0 }},
		"an intent with no outcome":       {soak.Concluded, func(e *soak.Evidence) { e.Audit[theKey].Outcome = "interrupted" }},
	} {
		evidence := honest()
		c.doctor(&evidence)
		if breaches := soak.Judge(evidence); !slices.ContainsFunc(breaches, func(b soak.Breach) bool { return b.Rule == c.rule }) {
			t.Errorf("%s: found %v, want %q", name, breaches, c.rule)
		}
	}
}
