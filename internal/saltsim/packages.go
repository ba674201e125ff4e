package saltsim

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

const mirrorFailure = "Temporary failure resolving 'mirror.example.com'"

type changeSet = map[string]PackageChange

// scope narrows an upgrade that has no plan.
type scope struct {
	SecurityOnly bool            `json:"security_only"`
	Packages     []string        `json:"packages"`
	Exclude      []string        `json:"exclude"`
	AlsoSecurity []string        `json:"also_security"`
	Tested       []testedVersion `json:"tested"`
}

// asTold returns a package with a security update if the caller knows that it has one.
func (s scope) asTold(p Package) Package {
	if name, _, _ := p.identity(""); slices.Contains(s.AlsoSecurity, p.Name) || slices.Contains(s.AlsoSecurity, name) {
		p.Security, p.SecurityUnknown = true, false
	}
	return p
}

func (s scope) names(p Package) bool {
	name, _, source := p.identity("")
	return len(s.Packages) == 0 || slices.ContainsFunc(s.Packages, func(wanted string) bool {
		return wanted == p.Name || wanted == name || wanted == source
	})
}

func (s scope) excludes(p Package) bool {
	name, _, source := p.identity("")
	return slices.ContainsFunc(s.Exclude, func(entry string) bool {
		pattern, version, exact := strings.Cut(entry, "=")
		return (!exact || version == p.Candidate) && slices.ContainsFunc([]string{p.Name, name, source}, glob(pattern))
	})
}

func (s scope) includes(p Package) bool {
	return s.names(p) && (s.asTold(p).Security || !s.SecurityOnly) && !s.excludes(p)
}

// whyLeft says why an update that a run does not install counts against its scope, or is "" if it does not.
func (s scope) whyLeft(p Package) string {
	p = s.asTold(p)
	ordinary := !p.Security && !p.SecurityUnknown
	switch {
	case !p.hasUpdate() || p.state() == "phased" || !s.names(p) || ordinary && (s.SecurityOnly || p.Held && len(s.Packages) == 0):
		return ""
	case s.excludes(p):
		return "excluded"
	case p.Held:
		return "held"
	case s.SecurityOnly && !p.Security:
		return "unclassified"
	}
	return "kept_back"
}

// upgrade resolves a plain or a full upgrade.
func (n *Minion) upgrade(full bool, only scope) changeSet {
	changes := changeSet{}
	keptBackGoes, adds := false, false
	for _, p := range n.Packages {
		if p.hasUpdate() && only.includes(p) && (p.state() == "installable" || full && p.state() == "kept_back") {
			changes[p.Name] = PackageChange{Old: p.Installed, New: p.Candidate}
			keptBackGoes, adds = keptBackGoes || p.KeptBack, adds || p.KeptBack || p.AddsPackages
		}
	}
	// Additions and removals are what kept those packages back.
	for _, p := range n.Packages {
		switch {
		case adds && p.Installed == "" && p.Candidate != "":
			changes[p.Name] = PackageChange{New: p.Candidate}
		case keptBackGoes && p.Installed != "" && p.Obsolete:
			changes[p.Name] = PackageChange{Old: p.Installed}
		}
	}
	return changes
}

// stockPreview is a full upgrade as Salt's pkg module sees it, to which a
// half-configured package is not installed.
func (n *Minion) stockPreview() changeSet {
	changes := n.upgrade(true, scope{})
	for _, p := range n.Packages {
		if p.HalfConfigured {
			changes[p.Name] = PackageChange{New: cmp.Or(p.Candidate, p.Installed)}
		}
	}
	return changes
}

// names lists the packages that pass a test, sorted and never nil.
func (n *Minion) names(wanted func(Package) bool) []string {
	names := []string{}
	for _, p := range n.Packages {
		if wanted(p) {
			names = append(names, p.Name)
		}
	}
	slices.Sort(names)
	return names
}

func (n *Minion) withUpdate(state string) []string {
	return n.names(func(p Package) bool { return p.hasUpdate() && p.state() == state })
}

func (n *Minion) listPackages(versionsAsList bool) object {
	versions := object{}
	packages := slices.Concat(n.SharedPackages, n.Packages)
	if n.Steady != nil {
		for _, row := range n.Steady() {
			packages = append(packages, Package{Name: row[0], Installed: row[2]})
		}
	}
	for _, p := range packages {
		switch {
		case p.Installed == "" || p.HalfConfigured:
		case versionsAsList:
			versions[p.Name] = []string{p.Installed}
		default:
			versions[p.Name] = p.Installed
		}
	}
	return versions
}

// install carries out a transaction. It returns the changes as Salt's pkg module
// reports them, where a package that failed to configure seems to have gone,
// and the names of those packages.
func (m *Master) install(t *task, changes changeSet) (done changeSet, broken []string) {
	h := t.host
	done = changeSet{}
	h.Packages = slices.Clone(h.Packages)
	for i, name := range slices.Sorted(maps.Keys(changes)) {
		p, change := h.Package(name), changes[name]
		if p == nil {
			continue
		}
		p.Installed, p.SourceVersion, p.earlierSourceVersion = change.New, p.NextSourceVersion, p.SourceVersion
		p.HalfConfigured = p.FailsToConfigure || i == 0 && h.Behaviour == FailingPostinst
		switch {
		case change.New == "":
			p.Candidate, p.HalfConfigured = "", false
		case p.HalfConfigured:
			broken, change.New = append(broken, name), ""
		case p.NeedsReboot && !slices.Contains(h.RebootReasons, name):
			h.RebootReasons = append(slices.Clip(h.RebootReasons), name)
		}
		if p.RestartsMinion {
			t.orphaned, t.afterReturn = true, func() { m.restartMinion(h) }
		}
		done[name] = change
		h.LastUpgrade = m.now()
	}
	return done, broken
}

// cutOff leaves the first package of a transaction unpacked but not configured.
func (m *Master) cutOff(h *host, changes changeSet) {
	h.Packages = slices.Clone(h.Packages)
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		if p := h.Package(name); p != nil {
			p.HalfConfigured, h.LastUpgrade = true, m.now()
			return
		}
	}
}

func scriptFailure(name string) string {
	return name + ": the configuration test failed\ndpkg: error processing package " + name + " (--configure):\n" +
		" installed " + name + " package post-installation script subprocess returned error exit status 1"
}

func installFailure(broken []string) string {
	return "Problem encountered upgrading packages. Additional info follows:\n\n" +
		"dpkg: error processing package " + broken[0] + " (--configure):\n" +
		" installed " + broken[0] + " package post-installation script subprocess returned error exit status 1\n" +
		"Errors were encountered while processing:\n " + strings.Join(broken, "\n ") + "\n" +
		"E: Sub-process /usr/bin/dpkg returned an error code (1)"
}
