package saltsim

import (
	"maps"
	"slices"
)

// packageSize is what each simulated package weighs.
const packageSize = 1_400_000

// Publish puts a newer version in a minion's repository, beside those that it has. The minion learns of it at its next refresh.
func (m *Master) Publish(id, name, version string) {
	m.Update(id, func(n *Minion) {
		p := n.Package(name)
		for _, earlier := range []string{p.Candidate, p.Published} {
			if earlier != "" && earlier != p.Installed && !slices.Contains(p.StillOffered, earlier) {
				p.StillOffered = append(slices.Clip(p.StillOffered), earlier)
			}
		}
		p.Published = version
	})
}

// Withdraw deletes a version from a minion's repository, and at once from its lists.
func (m *Master) Withdraw(id, name, version string) {
	m.Update(id, func(n *Minion) {
		p := n.Package(name)
		p.StillOffered = slices.DeleteFunc(slices.Clone(p.StillOffered), func(offered string) bool { return offered == version })
		if p.Published == version {
			p.Published = ""
		}
		if p.Candidate != version {
			return
		}
		p.Candidate = ""
		if last := len(p.StillOffered) - 1; last >= 0 && p.Installed != version {
			p.Candidate, p.StillOffered = p.StillOffered[last], p.StillOffered[:last]
		}
	})
}

func (n *Minion) canHave(p Package, version, store string) bool {
	return version == p.Candidate || slices.Contains(p.StillOffered, version) || n.Downloads[store][p.Name] == version
}

// leaveOut takes what is gone from changes, with what needs it and what only that needed, and says what it took.
func (n *Minion) leaveOut(changes changeSet, gone []string) []object {
	why := map[string]string{}
	lacksDependency := slices.ContainsFunc(gone, func(name string) bool { return changes[name].Old == "" })
	adds, removes := false, false
	for _, p := range n.Packages {
		switch change := changes[p.Name]; {
		case change.Old == "" || change.New == "" || slices.Contains(gone, p.Name):
		case lacksDependency && (p.KeptBack || p.AddsPackages):
			why[p.Name] = "needs_gone"
		default:
			adds, removes = adds || p.KeptBack || p.AddsPackages, removes || p.KeptBack
		}
	}
	for name, change := range changes {
		if slices.Contains(gone, name) {
			why[name] = "gone"
		} else if change.Old == "" && !adds || change.New == "" && !removes {
			why[name] = "needs_gone"
		}
	}
	maps.DeleteFunc(changes, func(name string, _ PackageChange) bool { return why[name] != "" })
	return reasons(why, "package")
}

// setDownloads replaces a store, or with nil deletes it.
func (n *Minion) setDownloads(store string, versions map[string]string) {
	stores := map[string]map[string]string{store: versions}
	for name, others := range n.Downloads {
		if name != store {
			stores[name] = others
		}
	}
	if n.Downloads = stores; versions == nil {
		delete(stores, store)
	}
}

func (m *Master) beginDownload(t *task) func() outcome {
	h := t.host
	var plan resolution
	o, why := m.readOrder(t, "download")
	if o.Partial = true; why == (refusal{}) && len(o.Plan) > 0 && !t.IsDryRun() {
		plan, why = m.planApply(h, o)
	}
	facts := h.formulaFacts(nil, "")
	switch {
	case why != (refusal{}):
		return m.decline(t, "download", o, why)
	case t.IsDryRun():
		return atOnce(outcome{comment: "The packages would be downloaded.", saltern: facts})
	case h.DiskFull && len(o.Plan) > 0:
		facts["failed"] = "room"
		return atOnce(outcome{result: false, comment: "Too little disk space for /var/cache/saltern-downloads/" + o.Downloads + ".", saltern: facts})
	}
	return func() outcome {
		var versions map[string]string
		if len(o.Plan) > 0 {
			versions = map[string]string{}
		}
		for name, change := range plan.changes {
			if change.New != "" {
				versions[name] = change.New
			}
		}
		if h.setDownloads(o.Downloads, versions); len(o.Plan) > 0 {
			maps.Copy(facts, h.refreshNotes())
		}
		if facts["downloaded"] = (object{"packages": len(versions), "bytes": len(versions) * packageSize}); plan.omitted != nil {
			facts["omitted"] = plan.omitted
		}
		return outcome{result: true, comment: "The packages are as asked.", saltern: facts}
	}
}
