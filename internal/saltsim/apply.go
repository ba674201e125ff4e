package saltsim

import (
	"maps"
	"slices"
	"strings"
)

const (
	bootFailure = "Too little disk space in /boot for another kernel."
	// unfinished begins each failure that a repair would mend.
	unfinished = "An earlier run "
)

// planApply works out what a run would change, or why it cannot.
func (m *Master) planApply(h *host, o order) (plan resolution, why refusal) {
	if o.Mode != "kernels" && !m.refreshLists(h, o.Without...) && o.Mode != "back" {
		return resolution{}, refusal{reason: h.refreshFailure()}
	}
	if h.LockHolder != "" {
		return resolution{}, refusal{"busy", h.LockHolder + " holds the package lock"}
	}
	broken := h.names(func(p Package) bool {
		return p.HalfConfigured && (o.Mode != "back" || !slices.ContainsFunc(o.Plan, func(planned plannedChange) bool { return planned.Package == p.Name }))
	})
	switch seen := h.lacking(o.Without); {
	case o.Mode == "kernels":
		return h.resolveKernels(o)
	case len(broken) > 0:
		why.reason = unfinished + "left packages half-configured: " + strings.Join(broken, ", ") + "."
	case h.Interrupted:
		why.reason = unfinished + "was interrupted, and the package database needs repair."
	case o.Mode == "back":
		return seen.resolveBack(o, h.RefreshFails)
	case o.Plan != nil:
		return seen.resolvePlan(o)
	case o.Scope.Tested != nil:
		plan.changes = seen.upgradeToTested(o.Mode == "full", o.Scope)
	default:
		plan.changes = seen.upgrade(o.Mode == "full", o.Scope)
	}
	return plan, why
}

// applyFacts are the fields that a dry run and a real one share, and those of them that a record has too.
func (h *host) applyFacts(o order, plan resolution) (facts, notes object) {
	facts, notes = h.formulaFacts(nil, ""), object{}
	if seen := h.lacking(o.Without); o.upgrades() {
		facts["kept_back"] = seen.names(func(p Package) bool {
			_, goes := plan.changes[p.Name]
			return !goes && p.hasUpdate() && p.state() == "kept_back" && (o.Plan != nil || o.Scope.includes(p) && (o.Scope.Tested == nil || o.Scope.hasTested(p, p.Candidate)))
		})
		if !h.OldFormula {
			facts["left"] = seen.left(plan.changes, o)
		}
	}
	if o.Mode != "kernels" {
		notes = h.refreshNotes()
	}
	if plan.omitted != nil {
		notes["omitted"] = plan.omitted
	}
	maps.Copy(facts, notes)
	return facts, notes
}

func (m *Master) beginApply(t *task) func() outcome {
	h := t.host
	var plan resolution
	o, why := m.readOrder(t, "apply")
	if why == (refusal{}) {
		plan, why = m.planApply(h, o)
	}
	if h.BootFull && o.upgrades() && needsBootRoom(plan.changes) {
		why = refusal{reason: bootFailure}
	}
	if why != (refusal{}) {
		return m.decline(t, "apply", o, why)
	}
	changes := plan.changes
	facts, notes := h.applyFacts(o, plan)
	if units := h.wouldRestart(changes); t.IsDryRun() && h.canRemedy() && o.Mode != "kernels" && len(units) > 0 {
		facts["would_restart"] = units
	}
	switch {
	case t.IsDryRun() && len(changes) == 0:
		return atOnce(outcome{result: true, comment: "There is nothing to install.", saltern: facts})
	case t.IsDryRun():
		return atOnce(outcome{comment: countPackages(changes) + " would change.", changes: changes, saltern: facts})
	}
	runID := m.openRun(t, "apply", o)
	h.Runs[0].stages = stagesOf(changes)
	m.noteChange(t.entry, Change{Kind: ChangeApply, Minion: h.ID, Detail: o.RunID, Packages: changes})
	t.detached, t.interrupt = true, func() { m.cutOff(h, changes) }
	return func() outcome {
		ending := Run{State: "succeeded", Message: countPackages(changes) + " changed.", Changes: changes, notes: notes}
		switch o.Mode {
		case "back":
			m.goBack(h, changes)
		case "kernels":
			h.removeKernels(changes)
		default:
			m.runUpgrade(t, o, &ending)
		}
		maps.Copy(facts, ending.notes)
		m.closeRun(h, runID, ending)
		return outcome{result: ending.State == "succeeded", comment: ending.Message, changes: ending.Changes, saltern: facts}
	}
}

// runUpgrade installs the run's changes, and corrects its ending.
func (m *Master) runUpgrade(t *task, o order, ending *Run) {
	h, changes := t.host, ending.Changes
	var notKept []string
	if o.Keep {
		notKept = h.keep(changes)
	}
	done, broken := m.install(t, changes)
	// Unlike Salt's pkg module, the formula reports the version that was unpacked.
	for _, name := range broken {
		done[name] = changes[name]
	}
	ending.Message, ending.Changes = countPackages(done)+" changed.", done
	if len(broken) > 0 {
		ending.State, ending.log = "failed", scriptFailure(broken[0])+"\nE: Sub-process /usr/bin/dpkg returned an error code (1)\n"
		ending.Message += "\n" + installFailure(broken) + "\nLeft half-configured: " + strings.Join(broken, ", ") + "."
	}
	ending.Message += note("Local configuration files were kept in place of new versions", h.KeptConfigs) +
		note("rpm set these local configuration files aside as .rpmsave", h.ReplacedConfigs)
	for field, names := range map[string][]string{"kept_configs": h.KeptConfigs, "replaced_configs": h.ReplacedConfigs, "not_kept": notKept} {
		if len(names) > 0 && !h.OldFormula {
			ending.notes[field] = names
		}
	}
	h.failIfStopped(ending, h.disturb(done))
	if len(broken) == 0 && o.Downloads != "" {
		h.setDownloads(o.Downloads, nil)
	}
}
