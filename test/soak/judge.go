// Package soak runs two consoles through rollouts and key actions while processes,
// PostgreSQL and salt-api fail, and judges them by what the simulated master did.
package soak

import (
	"fmt"
	"slices"
	"strings"

	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/internal/slicex"
	auditapi "github.com/saltern/saltern/web/api/audit"
	rolloutapi "github.com/saltern/saltern/web/api/rollout"
)

// Evidence is what the master did, and what the consoles said of it.
type Evidence struct {
	Ledger []saltsim.Entry
	Audit  []auditapi.AuditEntry
	Chain  auditapi.AuditReport
	// Orders are the rollouts that the operator confirmed, and those that recurrences planned.
	Orders []Order
	// KeyClaims has an entry, such as "accept web-01", for each key action that was answered with success.
	KeyClaims []string
	// AtRest means that all work has ended, so that every audit intent must have its outcome.
	AtRest bool
}

// Order is a rollout from its review to its last report.
type Order struct {
	// Plan and Steps are what was reviewed, by minion.
	Plan    map[string][]salt.Change
	Steps   map[string][]salt.Step
	Options rollout.Options
	Report  rolloutapi.Rollout
	// Before holds each machine as it was when it was planned for, and Claimed as it
	// was when the console first called it succeeded or up to date.
	Before, Claimed map[string]saltsim.Minion
	// Rule is nil if the operator confirmed it. Otherwise Plan is what the rule allows.
	Rule *StandingRule
}

// StandingRule is what two people agreed that a recurrence may do.
type StandingRule struct {
	Owner, Approver string
	// Covers is false if the approval had ended, or the plan was outside it.
	Covers bool
	// Follows is the rollout of the ring before, or 0.
	Follows int64
}

// Rule is a promise that the console must keep.
type Rule string

// The rules.
const (
	Once      Rule = "sent twice"
	Reviewed  Rule = "not reviewed"
	Approved  Rule = "beyond its rule"
	Audited   Rule = "not audited"
	Truthful  Rule = "false success"
	Chained   Rule = "broken chain"
	Concluded Rule = "no outcome"
)

// Breach is one broken promise.
type Breach struct {
	Rule   Rule
	Detail string
}

// step is one of the real jobs that a rollout may send a minion.
type step struct{ rollout, minion, name string }

type checker struct {
	Evidence
	breaches []Breach
	orders   map[string]Order
	intents  map[string]auditapi.AuditEntry
	// sent holds the jids that the master published, and begun those that changed the minion.
	sent, begun map[step][]string
	keyChanges  map[string]int
	// installed holds the versions that each rollout has set out to install so far.
	installed map[string][]salt.Tested
}

// Judge returns every breach that the evidence shows.
func Judge(evidence Evidence) []Breach {
	t := &checker{Evidence: evidence, orders: map[string]Order{}, intents: map[string]auditapi.AuditEntry{},
		sent: map[step][]string{}, begun: map[step][]string{}, keyChanges: map[string]int{}, installed: map[string][]salt.Tested{}}
	for _, order := range t.Orders {
		t.orders[rollout.Resource(order.Report.ID)] = order
	}
	for _, entry := range t.Audit {
		if entry.JID != nil && entry.Action != "rollout.settle" {
			t.intents[*entry.JID] = entry
		}
	}
	for _, entry := range t.Ledger {
		if entry.Client == "wheel" {
			t.hearKeyCall(entry)
		} else if len(entry.Changes) > 0 || entry.IsStateRun() && !entry.IsDryRun() {
			t.hearJob(entry)
		}
	}
	for _, order := range t.Orders {
		t.checkClaims(order)
	}
	t.checkKeyClaims("the API", t.KeyClaims)
	t.checkAudit()
	return t.breaches
}

func (t *checker) find(rule Rule, format string, args ...any) {
	t.breaches = append(t.breaches, Breach{rule, fmt.Sprintf(format, args...)})
}

// stepName is "apply", "reboot", or a hook's or a remedy's name, and empty for a job that no rollout sends.
func stepName(call saltsim.Call) string {
	switch call.SLS() {
	case "patch.apply", "patch.reboot":
		return strings.TrimPrefix(call.SLS(), "patch.")
	case "patch.hook", "patch.remedy":
		pillar, _ := call.Kwargs["pillar"].(map[string]any)
		ours, _ := pillar["saltern"].(map[string]any)
		return fmt.Sprint(ours[strings.TrimPrefix(call.SLS(), "patch.")])
	}
	return ""
}

// hearJob counts what was published, so that the formula's refusal of a repeat hides nothing.
func (t *checker) hearJob(job saltsim.Entry) {
	intent, name := t.intents[job.JID], stepName(job.Call)
	for _, minion := range job.Minions {
		if !slices.Contains(intent.Minions, minion) || intent.At.After(job.At) || name != "" && intent.Action != "patch."+name {
			t.find(Audited, "job %s (%s) went to %s without an earlier record", job.JID, job.SLS(), minion)
			continue
		}
		if name == "" {
			continue
		}
		s := step{intent.Resource, minion, name}
		if t.sent[s] = append(t.sent[s], job.JID); len(t.sent[s]) > 1 {
			t.find(Once, "%s was sent the %s of %s as %v", minion, name, s.rollout, t.sent[s])
		}
		if !t.orders[s.rollout].allows(minion, name) {
			t.find(Reviewed, "%s did not order the %s of %s", s.rollout, name, minion)
		}
		t.checkRule(intent)
	}
	for _, change := range job.Changes {
		s := step{intent.Resource, change.Minion, name}
		t.begun[s] = append(t.begun[s], job.JID)
		for _, taken := range change.Steps {
			if !slices.ContainsFunc(t.orders[s.rollout].Steps[s.minion], func(planned salt.Step) bool { return planned.Action+" "+planned.Name == taken }) {
				t.find(Reviewed, "job %s had %s %s, which is not in its plan", job.JID, s.minion, taken)
			}
		}
		for pkg, versions := range change.Packages {
			if !slices.Contains(t.orders[s.rollout].Plan[s.minion], salt.Change{Package: pkg, Old: versions.Old, New: versions.New}) {
				t.find(Reviewed, "job %s gave %s %s %s, which is not in its plan", job.JID, s.minion, pkg, versions.New)
			}
			version := salt.Tested{Package: pkg, Version: versions.New}
			t.installed[s.rollout] = append(t.installed[s.rollout], version)
			if rule := t.orders[s.rollout].Rule; rule != nil && rule.Follows != 0 && !slices.Contains(t.installed[rollout.Resource(rule.Follows)], version) {
				t.find(Approved, "job %s gave %s %v before the earlier ring had it", job.JID, s.minion, version)
			}
		}
	}
}

// checkRule is for the intent of a job that changes a minion.
func (t *checker) checkRule(intent auditapi.AuditEntry) {
	rule := t.orders[intent.Resource].Rule
	if rule == nil {
		return
	}
	if !rule.Covers {
		t.find(Approved, "%s sent job %s, which no approval covered", intent.Resource, *intent.JID)
	}
	if named, _ := intent.Args["standing_approval"].(map[string]any); named["owner"] != rule.Owner || named["approver"] != rule.Approver {
		t.find(Audited, "the record of job %s does not name both people: %v", *intent.JID, named)
	}
	if rule.Follows == 0 {
		return
	}
	earlier := t.orders[rollout.Resource(rule.Follows)]
	for minion := range earlier.Plan {
		if _, succeeded := earlier.Claimed[minion]; !succeeded {
			t.find(Approved, "%s went on although %s had not succeeded in the earlier ring", intent.Resource, minion)
		}
	}
}

func (o Order) allows(minion, name string) bool {
	return len(o.Plan[minion])+len(o.Steps[minion]) > 0 && slices.Contains(o.steps(minion), name)
}

// steps returns the jobs that a minion needs in order to succeed.
func (o Order) steps(minion string) []string {
	before := o.Before[minion]
	needsReboot := slices.ContainsFunc(o.Plan[minion], func(change salt.Change) bool {
		known := before.Package(change.Package) // an old kernel is not among them
		return known != nil && known.NeedsReboot
	})
	steps := []string{"apply", o.Options.DrainHook, o.Options.HealthHook, o.Options.UndrainHook}
	if slices.Contains(remedies(), o.Report.Kind) {
		steps[0] = o.Report.Kind
	}
	if o.Options.Reboot == rollout.RebootAlways || o.Options.Reboot == rollout.RebootIfNeeded && needsReboot {
		steps = append(steps, "reboot")
	} else if o.Options.RestartServices && len(o.Steps[minion]) > 0 {
		steps = append(steps, "restart")
	}
	return slices.DeleteFunc(steps, func(name string) bool { return name == "" })
}

func remedies() []string { return []string{"restart", "repair", "hold", "release"} }

// lacksWork reports whether a machine still needs what the rollout was for.
func (o Order) lacksWork(id string, machine saltsim.Minion) bool {
	hasPackage := func(that func(saltsim.Package) bool) bool { return slices.ContainsFunc(machine.Packages, that) }
	planned := func(p saltsim.Package) bool {
		return slices.ContainsFunc(o.Plan[id], func(change salt.Change) bool { return change.Package == p.Name && change.New == p.Installed })
	}
	undone := func(step salt.Step) bool {
		held := hasPackage(func(p saltsim.Package) bool { return p.Name == step.Name && p.Held })
		return map[string]bool{"restart": slices.Contains(machine.StaleServices, step.Name), "hold": !held, "release": held}[step.Action]
	}
	if hasPackage(func(p saltsim.Package) bool { return p.HalfConfigured }) || len(machine.StoppedServices) > 0 ||
		(len(o.Plan[id]) == 0 || o.Options.RestartServices) && slices.ContainsFunc(o.Steps[id], undone) {
		return true
	}
	switch o.Report.Kind {
	case "go_back":
		return slicex.Count(machine.Packages, planned) < len(o.Plan[id])
	case "remove_kernels":
		return len(machine.OldKernels) > 0
	}
	// A ring rightly stays at the version that was proved.
	return !slices.Contains(remedies(), o.Report.Kind) &&
		hasPackage(func(p saltsim.Package) bool {
			return p.Candidate != "" && p.Candidate != p.Installed && (o.Rule == nil || !planned(p))
		})
}

func (t *checker) hearKeyCall(call saltsim.Entry) {
	for _, change := range call.Changes {
		verb, _, _ := strings.Cut(change.Detail, " ")
		t.keyChanges[verb+" "+change.Minion]++
		if !slices.ContainsFunc(t.Audit, func(entry auditapi.AuditEntry) bool {
			return entry.Action == "key."+verb && entry.Resource == "key:"+change.Minion && entry.Decision == "allow" && !entry.At.After(call.At)
		}) {
			t.find(Audited, "no earlier record admits that the master may have done %q to %s", change.Detail, change.Minion)
		}
	}
}

func (t *checker) checkClaims(order Order) {
	resource := rollout.Resource(order.Report.ID)
	for _, host := range order.Report.Minions {
		if _, claimed := order.Claimed[host.ID]; !claimed && order.Report.Status == "succeeded" {
			t.find(Truthful, "%s succeeded although %s is %s", resource, host.ID, host.Status)
		}
	}
	for id, machine := range order.Claimed {
		if order.lacksWork(id, machine) {
			t.find(Truthful, "%s called %s done with its packages at %+v, and %v stale", resource, id, machine.Packages, machine.StaleServices)
		}
		// Going back needs no job on a minion that the earlier apply never reached.
		if back := order.Report.Scope.GoBack; back != nil && len(order.Plan[id]) == 0 && t.begun[step{rollout.Resource(back.From), id, "apply"}] == nil {
			continue
		}
		for _, name := range order.steps(id) {
			jids := t.begun[step{resource, id, name}]
			ended := slices.ContainsFunc(machine.Runs, func(run saltsim.Run) bool { return slices.Contains(jids, run.ID) && run.State == "succeeded" })
			if !ended || name == "reboot" && machine.BootID == order.Before[id].BootID {
				t.find(Truthful, "%s called %s done before its %s had succeeded", resource, id, name)
			}
		}
	}
}

func (t *checker) checkKeyClaims(witness string, claims []string) {
	counts := map[string]int{}
	for _, claim := range claims {
		if counts[claim]++; counts[claim] > t.keyChanges[claim] {
			t.find(Truthful, "%s reports %q %d times, and the master did it %d times", witness, claim, counts[claim], t.keyChanges[claim])
		}
	}
}

func (t *checker) checkAudit() {
	if !t.Chain.Intact || t.Chain.Records < len(t.Audit) {
		t.find(Chained, "%d entries, and the check says %+v", len(t.Audit), t.Chain)
	}
	var keyClaims []string
	for _, entry := range t.Audit {
		noun, verb, _ := strings.Cut(entry.Action, ".")
		switch {
		case t.AtRest && (entry.Outcome == "open" || entry.Outcome == "interrupted"):
			t.find(Concluded, "entry %d, %s on %s, is still %s", entry.ID, entry.Action, entry.Resource, entry.Outcome)
		case entry.Outcome != "succeeded":
		case noun == "key":
			keyClaims = append(keyClaims, verb+" "+strings.TrimPrefix(entry.Resource, "key:"))
		case noun == "patch" && slices.Contains(append(remedies(), "drain", "apply", "reboot", "health", "undrain"), verb):
			for _, minion := range entry.Minions {
				if !slices.Contains(t.begun[step{entry.Resource, minion, verb}], *entry.JID) {
					t.find(Truthful, "entry %d says that the %s of %s succeeded, and it never began", entry.ID, verb, minion)
				}
			}
		}
	}
	t.checkKeyClaims("the audit log", keyClaims)
}
