package saltsim

import (
	"maps"
	"slices"
	"strings"

	"github.com/saltern/saltern/internal/slicex"
)

const minionUnit = "salt-minion.service"

func less(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(name string) bool { return slices.Contains(some, name) })
}

// wouldRestart lists the services that run old code now, or would after the changes.
func (n *Minion) wouldRestart(changes changeSet) []string {
	units := slicex.Union(n.StaleServices)
	for _, p := range n.Packages {
		if _, goes := changes[p.Name]; goes {
			units = slicex.Union(units, p.Services)
		}
	}
	return less(units, n.StoppedServices)
}

// stop ends units, and returns those that were active.
func (n *Minion) stop(units []string) []string {
	stopped := less(slicex.Union(units), n.StoppedServices)
	n.StoppedServices, n.StaleServices = slicex.Union(n.StoppedServices, stopped), less(n.StaleServices, stopped)
	return stopped
}

// disturb does to the services what an upgrade does, and returns those that it stopped.
func (n *Minion) disturb(changes changeSet) []string {
	var broken []string
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		if p := n.Package(name); p != nil {
			broken = append(broken, p.Breaks...)
		}
	}
	n.StaleServices = n.wouldRestart(changes)
	return n.stop(broken)
}

// failIfStopped fails a run that stopped units, if the formula watches them.
func (n *Minion) failIfStopped(ending *Run, stopped []string) {
	if len(stopped) == 0 || !n.canRemedy() {
		return
	}
	ending.State, ending.notes["failed"], ending.notes["stopped_units"] = "failed", "units", stopped
	ending.Message += "\nActive before, and not now: " + strings.Join(stopped, ", ") + "."
	for _, unit := range stopped {
		ending.log += "\nThe journal of " + unit + ":\nsystemd[1]: Starting " + unit + "...\n" +
			strings.TrimSuffix(unit, ".service") + "[4121]: the configuration has an unknown directive\n" +
			"systemd[1]: " + unit + ": Main process exited, code=exited, status=1/FAILURE\nsystemd[1]: Failed to start " + unit + ".\n"
	}
}

// finishBoot closes the record of the reboot that has just happened.
func (m *Master) finishBoot(h *host) {
	stopped := h.stop(h.FailsOnBoot)
	for _, run := range h.Runs {
		if run.State == "running" && run.Kind == "reboot" {
			ending := Run{State: "succeeded", Message: "The host rebooted.", notes: object{}}
			h.failIfStopped(&ending, stopped)
			m.closeRun(h, run.ID, ending)
		}
	}
}

func (n *Minion) planRestart(o order) (steps []step, spared map[string]string) {
	spared = map[string]string{}
	units := less(slicex.Union(n.StaleServices), []string{minionUnit})
	if slices.Contains(n.StaleServices, minionUnit) {
		units = append(units, minionUnit)
	}
	for _, unit := range units {
		switch {
		case slices.ContainsFunc(o.Never, func(pattern string) bool { return glob(pattern)(unit) }):
			spared[unit] = "never_restart"
		case slices.Contains(n.RebootOnly, unit):
			spared[unit] = "needs_reboot"
		default:
			steps = append(steps, step{Action: "restart", Name: unit})
		}
	}
	return steps, spared
}
