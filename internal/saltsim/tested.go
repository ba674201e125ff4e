package saltsim

import (
	"maps"
	"slices"
)

// testedVersion is one that a run may install. An empty one allows the package's removal.
type testedVersion struct {
	Package string `json:"package"`
	Version string `json:"version"`
}

func (s scope) hasTested(p Package, version string) bool {
	return slices.Contains(s.Tested, testedVersion{p.Name, version})
}

// testedOffer returns the latest tested version that is on offer, if there is one.
func (s scope) testedOffer(p Package) string {
	for _, version := range slices.Backward(append(slices.Clone(p.StillOffered), p.Candidate)) {
		if version == p.Installed {
			break
		}
		if version != "" && s.hasTested(p, version) {
			return version
		}
	}
	return ""
}

// upgradeToTested takes each tested update whose additions and removals were tested too.
func (n *Minion) upgradeToTested(full bool, only scope) changeSet {
	changes := changeSet{}
	for _, p := range n.Packages {
		if !p.hasUpdate() || only.testedOffer(p) == "" {
			continue
		}
		own, tested := n.upgrade(full, scope{Packages: []string{p.Name}, Exclude: only.Exclude}), true
		for name, change := range own {
			if other := *n.Package(name); change.New == "" {
				tested = tested && only.hasTested(other, "")
			} else {
				change.New = only.testedOffer(other)
				own[name], tested = change, tested && change.New != ""
			}
		}
		if tested {
			maps.Copy(changes, own)
		}
	}
	return changes
}

// whyUntested corrects why an ordinary run would leave an update.
func (s scope) whyUntested(p Package, changes changeSet, why string) string {
	change, goes := changes[p.Name]
	switch {
	case why != "kept_back", goes && (change.New == p.Candidate || change.New == ""):
		return why
	case goes, s.testedOffer(p) == "" && s.hasTested(p, p.Installed):
		return "newer_untested"
	case p.KeptBack && s.hasTested(p, p.Candidate):
		return why
	}
	return "untested"
}
