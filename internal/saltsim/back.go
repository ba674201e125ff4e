package saltsim

import (
	"maps"
	"slices"
	"strings"

	"github.com/saltern/saltern/internal/slicex"
)

// keep sets aside the versions that an upgrade will replace, and returns the packages for which it cannot.
func (n *Minion) keep(changes changeSet) (notKept []string) {
	kept := map[string][]string{}
	maps.Copy(kept, n.Kept)
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		switch old := changes[name].Old; {
		case old == "":
		case n.Package(name).CannotKeep:
			notKept = append(notKept, name)
		default:
			kept[name] = slicex.Union(kept[name], []string{old})
		}
	}
	n.Kept = kept
	return notKept
}

// resolveBack returns what can be undone. Unless the order allows for less, that has to be all of the plan.
func (n *Minion) resolveBack(o order, unreachable bool) (resolution, refusal) {
	changes, why := changeSet{}, map[string]string{}
	for _, planned := range n.narrowBack(o) {
		var p Package
		if found := n.Package(planned.Package); found != nil {
			p = *found
		}
		switch {
		case p.Installed == planned.New:
		case p.Installed != planned.Old || p.Name == "":
			why[planned.Package] = "changed"
		case p.Held:
			why[p.Name] = "held"
		case p.kernelRelease() != "" && p.kernelRelease() == n.runningKernel():
			why[p.Name] = "running_kernel"
		case planned.New != "" && (p.OldGone || unreachable) && !slices.Contains(n.Kept[p.Name], planned.New):
			why[p.Name] = "gone"
		default:
			changes[p.Name] = planned.PackageChange
		}
	}
	// A new dependency stays while the update that brought it in does.
	stays := slices.ContainsFunc(n.Packages, func(p Package) bool { return why[p.Name] != "" && (p.KeptBack || p.AddsPackages) })
	for name, change := range changes {
		if stays && (change.New == "" || change.Old == "") {
			why[name] = "needs_gone"
			delete(changes, name)
		}
	}
	if len(why) > 0 && !o.Partial {
		name := slices.Min(slices.Collect(maps.Keys(why)))
		return resolution{}, refusal{"plan_outdated", "The plan is outdated: " + name + " cannot go back (" + strings.ReplaceAll(why[name], "_", " ") + ")"}
	}
	return resolution{changes, reasons(why, "package")}, refusal{}
}

// narrowBack returns the part of the plan that the scope names, with the additions and removals that came with it.
func (n *Minion) narrowBack(o order) []plannedChange {
	brings := slices.ContainsFunc(n.Packages, func(p Package) bool { return o.Scope.names(p) && (p.KeptBack || p.AddsPackages) })
	return slices.DeleteFunc(slices.Clone(o.Plan), func(planned plannedChange) bool {
		p := Package{Name: planned.Package}
		if found := n.Package(planned.Package); found != nil {
			p = *found
		}
		return !o.Scope.names(p) && (!brings || planned.Old != "" && planned.New != "")
	})
}

// goBack undoes an upgrade, and whatever that broke.
func (m *Master) goBack(h *host, changes changeSet) {
	h.Packages = slices.Clone(h.Packages)
	h.StaleServices = h.wouldRestart(changes)
	for name, change := range changes {
		p := h.Package(name)
		p.Installed, p.SourceVersion, p.HalfConfigured = change.New, p.earlierSourceVersion, false
		h.StoppedServices, h.LastUpgrade = less(h.StoppedServices, p.Breaks), m.now()
		if slices.Contains(h.RebootReasons, name) {
			h.RebootReasons = less(h.RebootReasons, []string{name})
		} else if p.NeedsReboot {
			h.RebootReasons = slicex.Union(h.RebootReasons, []string{name})
		}
	}
}
