package saltsim

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/saltern/saltern/internal/slicex"
)

// step is one thing that a remedy does.
type step struct {
	Action  string `json:"action"`
	Name    string `json:"name"`
	Version string `json:"version"`
}

// checkRemedy refuses the remedies that make no sense.
func checkRemedy(o order, dry bool) refusal {
	switch {
	case !slices.Contains([]string{"restart", "repair", "hold", "release"}, o.Remedy):
		return refusal{"bad_request", "The request is malformed: remedy must be one of hold, release, repair, restart."}
	case (o.Remedy == "hold" || o.Remedy == "release") != (len(o.Names) > 0):
		return refusal{"bad_request", "The request is malformed: a hold or a release needs names, and no other remedy takes them."}
	case !dry && o.Steps == nil:
		return refusal{"bad_request", "The request is malformed: a real remedy needs steps."}
	}
	return refusal{}
}

func (m *Master) planRemedy(h *host, o order) (steps []step, spared map[string]string, why refusal) {
	switch {
	case o.Remedy == "restart":
		steps, spared = h.planRestart(o)
	case h.LockHolder != "":
		return nil, nil, refusal{"busy", h.LockHolder + " holds the package lock"}
	case o.Remedy == "repair":
		steps = h.planRepair()
	case h.NoVersionlock:
		return nil, nil, refusal{reason: "Holding packages needs the versionlock plugin, which this host lacks."}
	default:
		steps, spared = h.planHolds(o)
	}
	if o.Steps == nil {
		return steps, spared, refusal{}
	}
	reviewed := slices.DeleteFunc(slices.Clone(steps), func(s step) bool { return !slices.Contains(o.Steps, s) })
	if o.Remedy == "repair" && len(reviewed) < len(steps) {
		return nil, nil, refusal{"plan_outdated", "The plan is outdated: the repair needs more than was reviewed."}
	}
	return reviewed, spared, refusal{}
}

func (n *Minion) planRepair() (steps []step) {
	for _, name := range n.names(func(p Package) bool { return p.HalfConfigured }) {
		steps = append(steps, step{cmp.Or(n.Package(name).RepairedBy, "configure"), name, n.Package(name).Installed})
	}
	if n.Interrupted && steps == nil {
		steps = []step{{Action: "configure", Name: "dpkg"}}
	}
	return steps
}

func (p Package) isLocked() bool { return p.Held && cmp.Or(p.WithheldBy, "hold") == "hold" }

func (n *Minion) heldPackages() []string {
	return list(slicex.Union(n.names(Package.isLocked), n.Holds))
}

func (n *Minion) planHolds(o order) (steps []step, spared map[string]string) {
	spared = map[string]string{}
	installed, held := n.listPackages(false), n.heldPackages()
	for _, name := range slicex.Union(o.Names) {
		version, p := text(installed[name]), n.Package(name)
		if p != nil {
			version = p.Installed
		}
		switch {
		case version == "":
			spared[name] = "not_installed"
		case o.Remedy == "release" && p != nil && p.Held && !p.isLocked():
			spared[name] = "other_rule"
		case slices.Contains(held, name) == (o.Remedy == "hold"):
			spared[name] = "already"
		default:
			steps = append(steps, step{o.Remedy, name, version})
		}
	}
	return steps, spared
}

// take carries out one step. It returns what was printed, and whether the step had its effect.
func (n *Minion) take(s step) (output string, worked bool) {
	n.Packages = slices.Clone(n.Packages)
	p := n.Package(s.Name)
	switch s.Action {
	case "restart":
		n.StaleServices = less(n.StaleServices, []string{s.Name})
		return "systemctl restart " + s.Name, !slices.Contains(n.FailsOnRestart, s.Name)
	case "configure", "install", "remove":
		if n.Interrupted = false; p != nil && p.FailsToConfigure {
			return scriptFailure(s.Name), false
		} else if p != nil {
			p.HalfConfigured = false
		}
		return "Setting up " + s.Name + " (" + s.Version + ") ...", true
	}
	hold := s.Action == "hold"
	switch n.Holds = less(n.Holds, []string{s.Name}); {
	case p != nil && (!p.Held || p.isLocked()):
		p.Held = hold
	case hold:
		n.Holds = slicex.Union(n.Holds, []string{s.Name})
	}
	if hold {
		return s.Name + " set on hold.", true
	}
	return "Canceled hold on " + s.Name + ".", true
}

func actionsByName(steps []step) object {
	actions := object{}
	for _, s := range steps {
		actions[s.Name] = s.Action
	}
	return actions
}

func phrase(steps []step) string {
	names := make([]string, len(steps))
	for i, s := range steps {
		names[i] = s.Name
	}
	return steps[0].Action + " " + strings.Join(names, ", ")
}

// beginRemedy is patch.remedy.
func (m *Master) beginRemedy(t *task) func() outcome {
	h := t.host
	var steps []step
	var spared map[string]string
	o, why := m.readOrder(t, "remedy")
	if malformed := checkRemedy(o, t.IsDryRun()); malformed != (refusal{}) {
		why = malformed
	}
	if why == (refusal{}) {
		steps, spared, why = m.planRemedy(h, o)
	}
	if why != (refusal{}) {
		return m.decline(t, "remedy", o, why)
	}
	facts, notes := h.formulaFacts(nil, ""), object{}
	if len(spared) > 0 {
		notes["spared"] = reasons(spared, "name")
	}
	maps.Copy(facts, notes)
	switch {
	case t.IsDryRun() && len(steps) == 0:
		return atOnce(outcome{result: true, comment: "There is nothing to do.", saltern: facts})
	case t.IsDryRun():
		facts["steps"] = steps
		return atOnce(outcome{comment: "Would " + phrase(steps) + ".", steps: steps, saltern: facts})
	}
	runID := m.openRun(t, "remedy", o)
	change := Change{Kind: ChangeRemedy, Minion: h.ID, Detail: o.RunID}
	for _, s := range steps {
		change.Steps = append(change.Steps, s.Action+" "+s.Name)
		phase := map[string]string{"restart": "restarting", "configure": "configuring"}[s.Action]
		h.Runs[0].stages = append(h.Runs[0].stages, stage{phase: phase, subject: s.Name})
	}
	m.noteChange(t.entry, change)
	t.detached = true
	return func() outcome {
		ending := m.carryOut(t, steps, notes)
		maps.Copy(facts, ending.notes)
		m.closeRun(h, runID, ending)
		done, _ := ending.notes["steps"].([]step)
		return outcome{result: ending.State == "succeeded", comment: ending.Message, steps: done, saltern: facts}
	}
}

func (m *Master) carryOut(t *task, steps []step, notes object) Run {
	h := t.host
	ending := Run{State: "succeeded", Message: "There is nothing to do.", notes: notes}
	var done, missed []step
	var problems, dead []string
	for _, s := range steps {
		// A restart stops at its first failure.
		if dead != nil {
			missed = append(missed, s)
			continue
		}
		output, worked := h.take(s)
		switch ending.log += output + "\n"; {
		case worked:
			done = append(done, s)
		case s.Action == "restart":
			missed, dead = append(missed, s), append(dead, s.Name)
		default:
			missed, problems = append(missed, s), append(problems, output)
		}
		if s.Name == minionUnit {
			t.orphaned, t.afterReturn = true, func() { m.restartMinion(h) }
		}
	}
	if done != nil {
		ending.Message, ending.notes["steps"] = "Done: "+phrase(done)+".", done
	}
	if missed != nil {
		ending.State, ending.Message = "failed", strings.Join(append([]string{"Could not " + phrase(missed) + "."}, problems...), "\n")
	}
	h.failIfStopped(&ending, h.stop(dead))
	return ending
}

// reasons lists why each of some names is left out, as a reply does.
func reasons(why map[string]string, field string) (listed []object) {
	for _, name := range slices.Sorted(maps.Keys(why)) {
		listed = append(listed, object{field: name, "why": why[name]})
	}
	return listed
}
