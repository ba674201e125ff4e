package saltsim

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// Repository is one that a minion takes packages from. A package is of the repository whose ID is its Origin.
type Repository struct {
	ID, Name, URL string
	// Vendor marks the source of the vendor's own fixes.
	Vendor bool
	// Problem, while it is set, fails every refresh that needs the repository.
	Problem    string
	KeyExpires time.Time
}

// repositories are the vendor's, unless Sources has one, and Sources.
func (n *Minion) repositories() []Repository {
	all := slices.Clone(n.Sources)
	if !slices.ContainsFunc(all, func(r Repository) bool { return r.Vendor }) {
		system, release := n.grain("os"), n.grain("osrelease")
		address := "mirror.example.com/" + strings.ToLower(strings.ReplaceAll(system, " ", "-"))
		all = slices.Insert(all, 0, Repository{ID: address + " " + release, Name: system + " " + release, URL: "https://" + address, Vendor: true})
	}
	for i := range all {
		if all[i].Vendor && n.mirrorFailed {
			all[i].Problem = mirrorFailure
		}
	}
	return all
}

func (n *Minion) describeRepositories() []object {
	described := []object{}
	for _, r := range n.repositories() {
		described = append(described, object{"id": r.ID, "name": cmp.Or(r.Name, r.ID), "url": r.URL, "vendor": r.Vendor, "problem": r.Problem,
			"key_expires_epoch": epochOrNull(r.KeyExpires)})
	}
	return described
}

// refreshNotes are the fields of a run that has just refreshed.
func (n *Minion) refreshNotes() object {
	var failed []object
	for _, r := range n.repositories() {
		if r.Problem != "" {
			failed = append(failed, object{"id": r.ID, "problem": r.Problem})
		}
	}
	if failed == nil || !n.canRemedy() {
		return object{}
	}
	return object{"failed_repositories": failed}
}

// checkWithout refuses to do without the vendor's fixes.
func (n *Minion) checkWithout(without []string) refusal {
	for _, r := range n.repositories() {
		if r.Vendor && slices.Contains(without, r.ID) {
			return refusal{"bad_request", "The request is malformed: " + r.ID + " carries the vendor's fixes, so no run goes without it."}
		}
	}
	return refusal{}
}

// refreshLists reports whether every repository that is needed has answered.
func (m *Master) refreshLists(h *host, without ...string) bool {
	h.mirrorFailed = h.RefreshFails
	if h.RefreshFails || slices.ContainsFunc(h.Sources, func(r Repository) bool { return r.Problem != "" && !slices.Contains(without, r.ID) }) {
		return false
	}
	h.ListsUpdated = m.now()
	if slices.ContainsFunc(h.Packages, func(p Package) bool { return p.Published != "" }) {
		h.Packages = slices.Clone(h.Packages)
		for i := range h.Packages {
			if p := &h.Packages[i]; p.Published != "" {
				p.Candidate, p.Published = p.Published, ""
			}
		}
	}
	return true
}

func (n *Minion) refreshFailure() string {
	var problems []string
	for _, r := range n.repositories() {
		if r.Problem != "" {
			problems = append(problems, r.Problem)
		}
	}
	return "Could not refresh the package lists, which date from " + n.ListsUpdated.UTC().Format("2006-01-02 15:04") + " UTC.\n" + strings.Join(problems, "\n")
}

// lacking returns the minion as a run sees it that takes nothing from some repositories, if they fail.
func (n *Minion) lacking(without []string) *Minion {
	seen := n.clone()
	for i := range seen.Packages {
		if p := &seen.Packages[i]; slices.Contains(without, p.Origin) &&
			slices.ContainsFunc(n.Sources, func(r Repository) bool { return r.ID == p.Origin && r.Problem != "" }) {
			p.Candidate, p.StillOffered, p.OldGone = "", nil, true
		}
	}
	return &seen
}
