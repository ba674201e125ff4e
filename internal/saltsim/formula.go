package saltsim

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

// formulaModule is the name of the formula's custom state module.
const formulaModule = "saltern"

var runIDPattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.:-]{0,127}$`)

// order is the "saltern" pillar of a run.
type order struct {
	Hook      string            `json:"hook"`
	Mode      string            `json:"mode"`
	Scope     scope             `json:"scope"`
	Plan      []plannedChange   `json:"plan"`
	RunID     string            `json:"run_id"`
	StartBy   float64           `json:"start_by"`
	BootIDs   map[string]string `json:"boot_ids"`
	Downloads string            `json:"downloads"`
	Partial   bool              `json:"partial"`
	KeepUntil float64           `json:"keep_until"`
	Keep      bool              `json:"keep"`
	Without   []string          `json:"without"`
	Remedy    string            `json:"remedy"`
	Names     []string          `json:"names"`
	Never     []string          `json:"never"`
	Steps     []step            `json:"steps"`
}

func (o order) upgrades() bool { return o.Mode == "" || o.Mode == "upgrade" || o.Mode == "full" }

type plannedChange struct {
	Package string `json:"package"`
	PackageChange
}

// refusal is why the formula changed nothing. Without a code it is a plain
// failure, and the zero value is none.
type refusal struct{ code, reason string }

func (m *Master) beginFormula(t *task, sls, id string) state {
	h := t.host
	functions := map[string]string{"patch.setup": "ready", "patch.refresh": "refreshed", "patch.apply": "patched", "patch.reboot": "rebooted", "patch.hook": "hooked",
		"patch.download": "downloaded", "patch.remedy": "remedied"}
	s := state{id: id, module: formulaModule, function: functions[sls]}
	switch name := s.module + "." + s.function; {
	case !h.Synced:
		s.finish = atOnce(outcome{result: false,
			comment: fmt.Sprintf("State '%s' was not found in SLS '%s'\nReason: '%[1]s' is not available.\n", name, sls)})
	case sls == "patch.setup":
		s.finish = atOnce(outcome{result: true, comment: "The patching modules are loaded", saltern: h.formulaFacts(nil, "")})
	case sls == "patch.hook":
		s.finish = m.beginHook(t)
	case h.Behaviour == UnsupportedOS:
		s.finish = atOnce(outcome{result: false, comment: h.unsupportedReason()})
	case sls == "patch.refresh":
		s.finish = func() outcome { return m.refreshState(t) }
	case sls == "patch.download":
		s.finish = m.beginDownload(t)
	case sls == "patch.remedy":
		s.finish = m.beginRemedy(t)
	case sls == "patch.reboot":
		s.finish = m.beginReboot(t)
	default:
		s.finish = m.beginApply(t)
	}
	return s
}

func (m *Master) refreshState(t *task) outcome {
	if t.IsDryRun() {
		return outcome{comment: "The package lists would be refreshed", saltern: t.host.formulaFacts(nil, "")}
	}
	m.noteTask(t, ChangeRefresh, "")
	if !m.refreshLists(t.host) {
		facts := t.host.formulaFacts(nil, "")
		maps.Copy(facts, t.host.notesOn(refusal{reason: t.host.refreshFailure()}))
		return outcome{result: false, comment: t.host.refreshFailure(), saltern: facts}
	}
	return outcome{result: true, comment: "The package lists were refreshed", saltern: t.host.formulaFacts(nil, "")}
}

func (n *Minion) notesOn(why refusal) object {
	switch {
	case why.reason == n.refreshFailure() && !n.OldFormula:
		notes := n.refreshNotes()
		notes["failed"] = "refresh"
		return notes
	case strings.HasPrefix(why.reason, unfinished) && n.canRemedy():
		return object{"failed": "interrupted"}
	case why.reason == bootFailure && n.canRemedy():
		return object{"failed": "boot"}
	}
	return nil
}

// readOrder reads a run's pillar and makes the checks that applies, hooks and reboots share.
func (m *Master) readOrder(t *task, kind string) (order, refusal) {
	h := t.host
	var o order
	pillar, _ := t.Kwargs["pillar"].(object)
	if err := convert(pillar["saltern"], &o); err != nil {
		return order{}, refusal{"bad_request", "The saltern pillar is malformed: " + err.Error()}
	}
	switch {
	case !o.upgrades() && (!h.canRemedy() || o.Mode != "back" && o.Mode != "kernels"):
		return o, refusal{"bad_request", "The mode must be upgrade or full"}
	case o.Mode == "back" && o.Plan == nil:
		return o, refusal{"bad_request", "The request is malformed: going back needs a plan."}
	case !h.canRemedy() && (o.Keep || o.Without != nil), kind != "remedy" && (o.Remedy != "" || o.Steps != nil):
		return o, refusal{"bad_request", "The request is malformed: saltern has an unknown key."}
	case h.checkWithout(o.Without) != refusal{}:
		return o, h.checkWithout(o.Without)
	case h.OldFormula && o.Scope.AlsoSecurity != nil:
		return o, refusal{"bad_request", "The request is malformed: scope has the unknown key 'also_security'."}
	case h.OldFormula && o.Scope.Tested != nil:
		return o, refusal{"bad_request", "The request is malformed: scope has the unknown key 'tested'."}
	case (o.Downloads != "" || o.Partial) && (h.contract() < 3 || o.Plan == nil), kind == "download" && o.Downloads == "":
		return o, refusal{"bad_request", "The request is malformed: downloads and partial need a plan."}
	case o.Downloads != "" && !runIDPattern.MatchString(o.Downloads):
		return o, refusal{"bad_request", fmt.Sprintf("%q is not a valid downloads", o.Downloads)}
	case o.RunID != "" && !runIDPattern.MatchString(o.RunID):
		return o, refusal{"bad_request", fmt.Sprintf("%q is not a valid run_id", o.RunID)}
	case (kind == "hook") != (o.Hook != "") || kind == "hook" && !hookPattern.MatchString(o.Hook):
		return o, refusal{"bad_request", fmt.Sprintf("%q is not a valid hook", o.Hook)}
	case !t.IsDryRun() && kind != "download" && (o.Plan != nil || kind != "apply") && (o.RunID == "" || o.StartBy == 0 || o.BootIDs == nil):
		return o, refusal{"bad_request", "This run needs run_id, start_by and boot_ids"}
	case o.RunID != "" && slices.ContainsFunc(h.Runs, func(r Run) bool { return r.ID == o.RunID }):
		return o, refusal{"repeat", "Run " + o.RunID + " has been here before"}
	case o.StartBy != 0 && float64(m.now().Unix()) > o.StartBy:
		return o, refusal{"late", "The run had to start by " + time.Unix(int64(o.StartBy), 0).UTC().Format(time.RFC3339)}
	case o.BootIDs != nil && o.BootIDs[h.ID] != h.BootID:
		return o, refusal{"boot_mismatch", "The host has rebooted since the plan was made"}
	case h.hasOpenRun():
		return o, refusal{"busy", "Another run is still in progress"}
	}
	return o, refusal{}
}

// resolution is what a run changes, and what it leaves out of its plan.
type resolution struct {
	changes changeSet
	omitted []object
}

// resolvePlan returns what remains of a plan, if exactly that can be installed or the order allows for less.
func (n *Minion) resolvePlan(o order) (resolution, refusal) {
	changes := changeSet{}
	var gone []string
	for _, planned := range o.Plan {
		var p Package
		if found := n.Package(planned.Package); found != nil {
			p = *found
		}
		var problem string
		switch {
		case planned.Package == "" || planned.Old == planned.New:
			return resolution{}, refusal{"bad_request", "Each entry of the plan needs a package and two different versions"}
		case changes[planned.Package] != PackageChange{}:
			return resolution{}, refusal{"bad_request", "The plan names " + planned.Package + " twice"}
		case p.Installed == planned.New:
			continue
		case p.Installed != planned.Old:
			problem = fmt.Sprintf("is at %q, not %q", p.Installed, planned.Old)
		case p.Held:
			problem = "is held"
		case planned.New != "" && !n.canHave(p, planned.New, o.Downloads):
			gone = append(gone, planned.Package)
		}
		if problem != "" {
			return resolution{}, refusal{"plan_outdated", "The plan is outdated: " + planned.Package + " " + problem}
		}
		changes[planned.Package] = planned.PackageChange
	}
	if gone == nil {
		return resolution{changes: changes}, refusal{}
	}
	outdated := refusal{"plan_outdated", "The plan is outdated: " + gone[0] + " is no longer offered at " + changes[gone[0]].New}
	if omitted := n.leaveOut(changes, gone); o.Partial && len(changes) > 0 {
		return resolution{changes, omitted}, refusal{}
	}
	return resolution{}, outdated
}

func (h *host) formulaFacts(keptBack []string, refused string) object {
	facts := object{"contract": h.contract(), "boot_id": h.BootID, "kept_back": list(keptBack), "refused": refused}
	if !h.OldFormula {
		facts["left"], facts["busy_with"] = []object{}, ""
		if refused == "busy" {
			facts["busy_with"] = cmp.Or(h.LockHolder, "another Saltern run")
		}
	}
	return facts
}

func (n *Minion) contract() int {
	switch {
	case n.OldFormula:
		return 1
	case n.CannotDownload:
		return 2
	case n.CannotRemedy:
		return 3
	}
	return 4
}

func (n *Minion) canRemedy() bool { return n.contract() >= 4 }

// left lists the updates in the scope that changes leave.
func (n *Minion) left(changes changeSet, o order) []object {
	left := []object{}
	for _, p := range n.Packages {
		why := o.Scope.whyLeft(p)
		if o.Scope.Tested != nil {
			why = o.Scope.whyUntested(p, changes, why)
		}
		// An update that a plan merely does not name is not kept back.
		if _, goes := changes[p.Name]; (!goes || why == "newer_untested") && why != "" && (why != "kept_back" || o.Plan == nil || p.KeptBack) {
			left = append(left, object{"package": p.Name, "why": why})
		}
	}
	return left
}

// decline ends a run that changes nothing. A real one is recorded, but never
// over the record of the run that it repeats.
func (m *Master) decline(t *task, kind string, o order, why refusal) func() outcome {
	h := t.host
	t.turnedAway = true
	ending, comment := "failed", why.reason
	if why.code != "" {
		ending, comment = "refused", "Refused: "+why.reason
	}
	facts, notes := h.formulaFacts(nil, why.code), h.notesOn(why)
	maps.Copy(facts, notes)
	if !t.IsDryRun() && kind != "download" && why.code != "repeat" && why.code != "bad_request" {
		m.closeRun(h, m.openRun(t, kind, o), Run{State: ending, Refused: why.code, Message: comment, notes: notes, log: why.reason + "\n"})
	}
	return atOnce(outcome{result: false, comment: comment, saltern: facts})
}

// beginReboot leaves the run open: only a new boot id shows that it succeeded.
func (m *Master) beginReboot(t *task) func() outcome {
	h := t.host
	o, why := m.readOrder(t, "reboot")
	switch {
	case why.code != "":
		return m.decline(t, "reboot", o, why)
	case t.IsDryRun():
		return atOnce(outcome{comment: "The host would reboot.", saltern: h.formulaFacts(nil, "")})
	}
	m.openRun(t, "reboot", o)
	m.noteTask(t, ChangeReboot, o.RunID)
	bootID := h.BootID
	t.detached, t.afterReturn = true, func() {
		m.after(h.RebootDelay, func() {
			if h.BootID == bootID && h.connected() {
				m.reboot(h)
			}
		})
	}
	return atOnce(outcome{result: true, comment: "The host reboots in one minute.", saltern: h.formulaFacts(nil, "")})
}

// openRun records a run as running and returns its id.
func (m *Master) openRun(t *task, kind string, o order) string {
	run := Run{ID: cmp.Or(o.RunID, fmt.Sprintf("local-%d-%d", m.now().Unix(), t.pid)), Kind: kind, State: "running", Started: m.now()}
	t.host.Runs = append([]Run{run}, t.host.Runs...)
	return run.ID
}

func (m *Master) closeRun(h *host, id string, ending Run) {
	if i := slices.IndexFunc(h.Runs, func(r Run) bool { return r.ID == id }); i >= 0 {
		h.Runs = slices.Clone(h.Runs)
		ending.ID, ending.Kind, ending.Started, ending.stages = id, h.Runs[i].Kind, h.Runs[i].Started, h.Runs[i].stages
		if ending.State != "interrupted" {
			ending.Finished = m.now()
		}
		h.Runs[i] = ending
	}
}

// closeOpenRuns closes the runs that were open when the machine went down.
func (m *Master) closeOpenRuns(h *host) {
	for _, run := range h.Runs {
		switch {
		case run.State != "running", run.Kind == "reboot" && h.rebooting:
		case run.Kind == "reboot":
			m.closeRun(h, run.ID, Run{State: "succeeded", Message: "The host rebooted."})
		default:
			m.closeRun(h, run.ID, Run{State: "interrupted", Message: "The run did not finish: the host restarted."})
		}
	}
}

func note(label string, items []string) string {
	if len(items) == 0 {
		return ""
	}
	return "\n" + label + ": " + strings.Join(items, ", ") + "."
}

func countPackages(changes changeSet) string {
	if len(changes) == 1 {
		return "1 package"
	}
	return fmt.Sprintf("%d packages", len(changes))
}
