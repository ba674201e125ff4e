package saltsim

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// formulaModule is the name of the formula's custom state module.
const formulaModule = "patchrun"

// order is the "saltern" pillar of a run.
type order struct {
	Mode    string            `json:"mode"`
	Scope   scope             `json:"scope"`
	Plan    []plannedChange   `json:"plan"`
	RunID   string            `json:"run_id"`
	StartBy float64           `json:"start_by"`
	BootIDs map[string]string `json:"boot_ids"`
}

type plannedChange struct {
	Package string `json:"package"`
	PackageChange
}

// refusal is why the formula changed nothing. The zero value is none.
type refusal struct{ code, reason string }

func (m *Master) beginFormula(t *task, sls, id string) state {
	h := t.host
	functions := map[string]string{"patch.setup": "ready", "patch.refresh": "refreshed", "patch.apply": "applied", "patch.reboot": "rebooted"}
	s := state{id: id, module: formulaModule, function: functions[sls]}
	switch name := s.module + "." + s.function; {
	case !h.Synced:
		s.finish = settled(outcome{result: false,
			comment: fmt.Sprintf("State '%s' was not found in SLS '%s'\nReason: '%[1]s' is not available.\n", name, sls)})
	case sls == "patch.setup":
		s.finish = settled(outcome{result: true, comment: "The patching modules are loaded"})
	case h.Behaviour == UnsupportedOS:
		s.finish = settled(outcome{result: false, comment: h.unsupportedReason()})
	case sls == "patch.refresh":
		s.finish = func() outcome { return m.refreshState(t) }
	case sls == "patch.reboot":
		s.finish = m.beginReboot(t)
	default:
		s.finish = m.beginApply(t)
	}
	return s
}

func (m *Master) refreshState(t *task) outcome {
	if t.IsDryRun() {
		return outcome{comment: "The package lists would be refreshed"}
	}
	m.noteTask(t, ChangeRefresh, "")
	if !m.refreshLists(t.host) {
		return outcome{result: false, comment: refreshFailure}
	}
	return outcome{result: true, comment: "The package lists were refreshed"}
}

// readOrder reads a run's pillar and makes the checks that applies and reboots share.
func (m *Master) readOrder(t *task, kind string) (order, refusal) {
	h := t.host
	var o order
	pillar, _ := t.Kwargs["pillar"].(object)
	if err := convert(pillar["saltern"], &o); err != nil {
		return order{}, refusal{"bad_request", "The saltern pillar is malformed: " + err.Error()}
	}
	real := !t.IsDryRun()
	switch {
	case o.Mode != "" && o.Mode != "upgrade" && o.Mode != "full":
		return o, refusal{"bad_request", "The mode must be upgrade or full"}
	case real && (o.Plan != nil || kind == "reboot") && (o.RunID == "" || o.StartBy == 0 || o.BootIDs == nil):
		return o, refusal{"bad_request", "This run needs run_id, start_by and boot_ids"}
	case real && o.RunID != "" && slices.ContainsFunc(h.Runs, func(r Run) bool { return r.ID == o.RunID }):
		return o, refusal{"repeat", "Run " + o.RunID + " has been here before"}
	case o.StartBy != 0 && float64(m.now().Unix()) > o.StartBy:
		return o, refusal{"late", "The run had to start by " + time.Unix(int64(o.StartBy), 0).UTC().Format(time.RFC3339)}
	case o.BootIDs != nil && o.BootIDs[h.ID] != h.BootID:
		return o, refusal{"boot_mismatch", "The host has rebooted since the plan was made"}
	case h.inTransaction():
		return o, refusal{"busy", "Another run is still in progress"}
	}
	return o, refusal{}
}

// resolvePlan returns what remains of a plan, if exactly that can be installed.
func (n *Minion) resolvePlan(plan []plannedChange) (changeSet, refusal) {
	changes := changeSet{}
	for _, planned := range plan {
		var p Package
		if found := n.Package(planned.Package); found != nil {
			p = *found
		}
		var problem string
		switch {
		case planned.Package == "" || planned.Old == planned.New:
			return nil, refusal{"bad_request", "Each entry of the plan needs a package and two different versions"}
		case p.Installed == planned.New:
			continue
		case p.Installed != planned.Old:
			problem = fmt.Sprintf("is at %q, not %q", p.Installed, planned.Old)
		case p.Held:
			problem = "is held"
		case planned.New != "" && planned.New != p.Candidate && !slices.Contains(p.StillOffered, planned.New):
			problem = "is no longer offered at " + planned.New
		}
		if problem != "" {
			return nil, refusal{"plan_outdated", "The plan is outdated: " + planned.Package + " " + problem}
		}
		changes[planned.Package] = planned.PackageChange
	}
	return changes, refusal{}
}

func (h *host) formulaFacts(changes changeSet, refused string) object {
	keptBack := slices.DeleteFunc(h.withUpdate("kept_back"), func(name string) bool {
		_, goes := changes[name]
		return goes
	})
	return object{"contract": 1, "boot_id": h.BootID, "kept_back": keptBack, "refused": refused}
}

// refuse records a refused real run, but never over the record of the run that it repeats.
func (m *Master) refuse(t *task, kind string, o order, why refusal) func() outcome {
	h := t.host
	if !t.IsDryRun() && o.RunID != "" && !slices.ContainsFunc(h.Runs, func(r Run) bool { return r.ID == o.RunID }) {
		m.closeRun(h, m.openRun(t, kind, o), "refused", why.reason, nil)
	}
	return settled(outcome{result: false, comment: why.reason, saltern: h.formulaFacts(nil, why.code)})
}

func (m *Master) beginApply(t *task) func() outcome {
	h := t.host
	o, why := m.readOrder(t, "apply")
	var changes changeSet
	switch {
	case why.code != "":
	case o.Plan != nil:
		changes, why = h.resolvePlan(o.Plan)
	case !m.refreshLists(h):
		return settled(outcome{result: false, comment: refreshFailure, saltern: h.formulaFacts(nil, "")})
	default:
		changes = h.upgrade(o.Mode == "full", o.Scope)
	}
	switch {
	case why.code != "":
		return m.refuse(t, "apply", o, why)
	case t.IsDryRun() && len(changes) == 0:
		return settled(outcome{result: true, comment: "Nothing to upgrade", saltern: h.formulaFacts(nil, "")})
	case t.IsDryRun():
		return settled(outcome{comment: countPackages(changes) + " would be changed", changes: changes, saltern: h.formulaFacts(changes, "")})
	}
	runID := m.openRun(t, "apply", o)
	m.noteChange(t.entry, Change{Kind: ChangeApply, Minion: h.ID, Detail: o.RunID, Packages: changes})
	t.detached = true
	t.interrupt = func() {
		m.cutOff(h, changes)
		m.closeRun(h, runID, "interrupted", "The host went down during the run", nil)
	}
	return func() outcome {
		done, broken := m.install(t, changes)
		// Unlike Salt's pkg module, the formula reports the version that was unpacked.
		for _, name := range broken {
			done[name] = changes[name]
		}
		result := outcome{result: true, comment: countPackages(done) + " changed", changes: done, saltern: h.formulaFacts(nil, "")}
		ending := "succeeded"
		if len(broken) > 0 {
			ending, result.result = "failed", false
			result.comment = "Left half-configured: " + strings.Join(broken, ", ") + "\n" + installFailure(broken)
		}
		m.closeRun(h, runID, ending, result.comment, done)
		return result
	}
}

func (m *Master) beginReboot(t *task) func() outcome {
	h := t.host
	o, why := m.readOrder(t, "reboot")
	switch {
	case why.code != "":
		return m.refuse(t, "reboot", o, why)
	case t.IsDryRun():
		return settled(outcome{comment: "The host would reboot", saltern: h.formulaFacts(nil, "")})
	}
	runID := m.openRun(t, "reboot", o)
	m.noteTask(t, ChangeReboot, o.RunID)
	t.detached = true
	t.interrupt = func() { m.closeRun(h, runID, "interrupted", "The host went down during the run", nil) }
	t.afterReturn = func() { m.reboot(h) }
	return func() outcome {
		const comment = "The host reboots in a moment"
		m.closeRun(h, runID, "succeeded", comment, nil)
		return outcome{result: true, comment: comment, saltern: h.formulaFacts(nil, "")}
	}
}

// openRun records a run as running and returns its id.
func (m *Master) openRun(t *task, kind string, o order) string {
	run := Run{ID: o.RunID, Kind: kind, State: "running", Started: m.now()}
	if run.ID == "" {
		run.ID = "job-" + t.JID
	}
	t.host.Runs = append([]Run{run}, t.host.Runs...)
	return run.ID
}

func (m *Master) closeRun(h *host, id, ending, message string, changes changeSet) {
	if i := slices.IndexFunc(h.Runs, func(r Run) bool { return r.ID == id }); i >= 0 {
		h.Runs = slices.Clone(h.Runs)
		run := &h.Runs[i]
		run.State, run.Message, run.Changes, run.Finished = ending, message, changes, m.now()
	}
}

func countPackages(changes changeSet) string {
	if len(changes) == 1 {
		return "1 package"
	}
	return fmt.Sprintf("%d packages", len(changes))
}
