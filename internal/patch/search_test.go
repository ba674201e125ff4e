package patch_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
)

func mixedFleet() []saltsim.Minion {
	host := func(id, manager string, packages ...saltsim.Package) saltsim.Minion {
		return saltsim.Minion{ID: id, Synced: true, Manager: manager, Packages: packages}
	}
	libssl := func(name, installed string) saltsim.Package {
		return saltsim.Package{Name: name, Source: "openssl", Installed: installed, Candidate: "3.0.11-1", Security: true}
	}
	curl := saltsim.Package{Name: "curl", Installed: "1:7.9-1", Candidate: "1:7.10-1", Security: true,
		Advisories: []string{"RLSA-2025:1"}, CVEs: []string{"CVE-2025-1000"}}
	held := curl
	held.Held = true
	return []saltsim.Minion{
		host("web-1", "apt", libssl("libssl3", "3.0.9-1"), libssl("libssl3:i386", "3.0.9-1"), saltsim.Package{Name: "curl", Installed: "8.0-1", Candidate: "8.1-1"}),
		host("web-2", "apt", libssl("libssl3", "3.0.11-1~deb12u1")),
		host("web-3", "apt", libssl("libssl3", "3.0.11-1"), saltsim.Package{Name: "100%_odd", Installed: "1"}),
		host("db-1", "dnf", curl),
		host("db-2", "dnf", held),
	}
}

// packages describes a search's results as "name minions/pending/security".
func (w world) packages(actor permit.Actor, query patch.PackageQuery) string {
	w.t.Helper()
	list, err := w.Patch.Packages(w.t.Context(), actor, query)
	apptest.Must(w.t, err)
	var rows []string
	for _, p := range list.Packages {
		rows = append(rows, fmt.Sprintf("%s %d/%d/%d", p.Name, p.Minions, p.Pending, p.Security))
	}
	return strings.Join(rows, ", ")
}

func TestSearch(t *testing.T) {
	w := start(t, mixedFleet()...)
	for _, c := range []struct {
		query         patch.PackageQuery
		want, targets string
	}{
		{patch.PackageQuery{}, "libssl3 3/2/2, curl 3/2/1, 100%_odd 1/0/0", "[db-1 web-1 web-2] [curl libssl3]"},
		{patch.PackageQuery{Sort: "name", Page: postgres.Page{Limit: 1, Offset: 1}}, "curl 3/2/1", "[db-1 web-1 web-2] [curl libssl3]"},
		{patch.PackageQuery{Search: " OpenSSL "}, "libssl3 3/2/2", "[web-1 web-2] [libssl3]"},
		{patch.PackageQuery{Search: "%"}, "100%_odd 1/0/0", "[] []"},
		{patch.PackageQuery{Search: "cve-2025-1000"}, "curl 2/1/1", "[db-1] [curl]"},
		{patch.PackageQuery{Search: "RLSA-2025:1"}, "curl 2/1/1", "[db-1] [curl]"},
		{patch.PackageQuery{Search: "CVE-2025-100"}, "", "[] []"},
		{patch.PackageQuery{Search: "curl", Show: patch.ShowSecurity}, "curl 3/2/1", "[db-1] [curl]"},
		{patch.PackageQuery{Search: "ssl", OlderThan: "3.0.10"}, "libssl3 1/1/1", "[web-1] [libssl3]"},
		{patch.PackageQuery{Search: "ssl", OlderThan: "3.0.11-1"}, "libssl3 2/2/2", "[web-1 web-2] [libssl3]"},
		{patch.PackageQuery{Name: "curl", OlderThan: "1:7.10"}, "curl 3/2/1", "[db-1 web-1] [curl]"},
		{patch.PackageQuery{Name: "curl", Version: "8.0-1"}, "curl 1/1/0", "[web-1] [curl]"},
		{patch.PackageQuery{Search: "\x00\xff", OlderThan: "\x00"}, "", "[] []"},
	} {
		what := fmt.Sprintf("%+v", c.query)
		equal(t, what, w.packages(w.admin, c.query), c.want)
		targets, err := w.Patch.Targets(t.Context(), w.admin, c.query)
		apptest.Must(t, err)
		equal(t, "targets of "+what, fmt.Sprint(fleet.NamedIDs(targets.Minions), targets.Packages), c.targets)
	}
	for code, query := range map[string]patch.PackageQuery{
		"unknown_sort": {Sort: "name; --"}, "unknown_filter": {Show: "all"}, "search_too_long": {OlderThan: strings.Repeat("1", 1001)}} {
		_, err := w.Patch.Packages(t.Context(), w.admin, query)
		refused(t, err, code)
	}

	spread, err := w.Patch.Spread(t.Context(), w.admin, patch.PackageQuery{Name: "libssl3", Show: patch.ShowPending, Page: postgres.Page{Limit: 1}})
	apptest.Must(t, err)
	equal(t, "versions", fmt.Sprint(spread.Installed, spread.Candidates), "[{3.0.11-1 deb 1} {3.0.11-1~deb12u1 deb 1} {3.0.9-1 deb 1}] [{3.0.11-1 deb 2 true [] []}]")
	first := spread.Holders[0]
	equal(t, "minions", fmt.Sprintln(spread.Matching, spread.Total, len(spread.Holders), first.Minion.ID, len(first.Installed), len(first.Updates)), "2 3 1 web-1 2 2\n")
	for older, want := range map[string]bool{"9": true, "1:9": false} {
		spread, err = w.Patch.Spread(t.Context(), w.admin, patch.PackageQuery{Name: "curl", OlderThan: older})
		apptest.Must(t, err)
		equal(t, "the epoch warning for "+older, spread.EpochIgnored, want)
	}

	webOnly := w.Limited(t, "view:minion:*", "view:inventory:web-[23]")
	equal(t, "a scoped user's packages", w.packages(webOnly, patch.PackageQuery{}), "libssl3 2/1/1, 100%_odd 1/0/0")
	_, err = w.Patch.Spread(t.Context(), webOnly, patch.PackageQuery{Name: "curl"})
	refused(t, err, "not_found")
	_, err = w.Patch.Inventory(t.Context(), webOnly, fleet.Name{ID: "db-1"})
	refused(t, err, "not_found")
	_, err = w.Patch.Packages(t.Context(), w.Limited(t, "view:minion:*"), patch.PackageQuery{})
	refused(t, err, "forbidden")
}

func TestTotalsFollowScansAndKeys(t *testing.T) {
	w := start(t, mixedFleet()...)
	// A scope that happens to cover everything is counted afresh, and not from the totals.
	counting := w.Limited(t, "view:minion:?*", "view:inventory:?*")
	expect := func(want string) {
		t.Helper()
		apptest.Eventually(t, "the totals to be "+want, func() bool { return w.packages(w.admin, patch.PackageQuery{Sort: "name"}) == want })
		equal(t, "counted afresh", w.packages(counting, patch.PackageQuery{Sort: "name"}), want)
	}
	w.Sim.Update("web-3", func(m *saltsim.Minion) {
		m.Packages = []saltsim.Package{{Name: "curl", Installed: "8.0-1", Candidate: "8.1-1"}}
	})
	w.Sim.Update("web-2", func(m *saltsim.Minion) { m.Packages[0].Installed = "3.0.11-1" })
	w.rescan("web-2", "web-3")
	expect("curl 4/3/1, libssl3 2/1/1")

	for _, step := range []struct {
		key  saltsim.KeyState
		want string
	}{{saltsim.Rejected, "curl 3/2/1, libssl3 1/0/0"}, {saltsim.Accepted, "curl 4/3/1, libssl3 2/1/1"}} {
		w.Sim.Update("web-1", func(m *saltsim.Minion) { m.Key = step.key })
		apptest.Must(t, w.Pollers.PollNow(t.Context(), fleet.PollKeys, salt.DefaultMaster))
		expect(step.want)
	}
}

func TestExclusions(t *testing.T) {
	w := start(t, mixedFleet()...)
	web1, web2, db1 := w.report("web-1").Minion, w.report("web-2").Minion, w.report("db-1").Minion
	_, err := w.Groups.Create(t.Context(), w.admin, group.Draft{Name: "web", MinionIDs: []string{"web-1", "web-2"}})
	apptest.Must(t, err)
	exclude := func(e patch.Exclusion) error {
		_, err := w.Patch.Exclude(t.Context(), w.admin, e)
		return err
	}
	onGroup := patch.Exclusion{Pattern: "open[!a-r]s?", Reason: "FIPS review", Group: "web"}
	id, err := w.Patch.Exclude(t.Context(), w.admin, onGroup)
	apptest.Must(t, err)
	apptest.Must(t, exclude(patch.Exclusion{Pattern: " cu* ", Reason: "Vendor build", Minion: fleet.Name{ID: "web-1"}}))
	refused(t, exclude(onGroup), "duplicate")
	for _, pattern := range []string{"", "two words", "a[", "[^a]", `a\b`, "[a-]", strings.Repeat("a", 256)} {
		refused(t, exclude(patch.Exclusion{Pattern: pattern, Reason: "r", Group: "web"}), "bad_pattern")
	}
	refused(t, exclude(patch.Exclusion{Pattern: "a", Reason: " ", Group: "web"}), "bad_reason")
	refused(t, exclude(patch.Exclusion{Pattern: "a", Reason: "r"}), "bad_target")
	refused(t, exclude(patch.Exclusion{Pattern: "a", Reason: "r", Group: "none"}), "unknown_group")
	refused(t, exclude(patch.Exclusion{Pattern: "a", Reason: "r", Minion: fleet.Name{ID: "none"}}), "unknown_minion")
	operator := w.User(t, "operator")
	_, err = w.Patch.Exclude(t.Context(), operator, patch.Exclusion{Pattern: "a", Reason: "r", Group: "web"})
	refused(t, err, "forbidden")
	refused(t, w.Patch.RemoveExclusion(t.Context(), operator, id), "forbidden")

	patterns := func() map[int64][]string {
		found, err := w.Patch.ExcludedPatterns(t.Context(), []int64{web1.Ref, web2.Ref, db1.Ref})
		apptest.Must(t, err)
		return found
	}
	equal(t, "patterns", patterns(), map[int64][]string{web1.Ref: {"cu*", onGroup.Pattern}, web2.Ref: {onGroup.Pattern}})
	notes, err := w.Patch.Notes(t.Context(), operator, []fleet.Minion{web1, db1})
	apptest.Must(t, err)
	var shown []string
	for _, update := range append(notes[web1.Ref].Excluded, notes[db1.Ref].Excluded...) {
		shown = append(shown, update.Package+": "+update.ExcludedBy.Reason)
	}
	equal(t, "shown", shown, []string{"libssl3: FIPS review", "libssl3:i386: FIPS review", "curl: Vendor build"})
	equal(t, "still pending", w.report("web-1").Minion.PendingCount, 3)

	apptest.Must(t, w.Patch.RemoveExclusion(t.Context(), w.admin, id))
	refused(t, w.Patch.RemoveExclusion(t.Context(), w.admin, id), "not_found")
	equal(t, "patterns after the removal", patterns(), map[int64][]string{web1.Ref: {"cu*"}})
	equal(t, "audit", w.outcomes("exclusion.remove"), []audit.Result{audit.Refused, audit.Succeeded, audit.Refused})
}

func TestASearchTellsNothingOfHiddenMinions(t *testing.T) {
	w := start(t,
		saltsim.Minion{ID: "web", Synced: true, Manager: "dnf", Packages: []saltsim.Package{{Name: "libssl", Source: "openssl", Installed: "1-1"}}},
		saltsim.Minion{ID: "db", Synced: true, Manager: "dnf", Packages: []saltsim.Package{
			{Name: "libssl", Source: "vendor-ssl", Installed: "1-1", Candidate: "2-1", Security: true, CVEs: []string{"CVE-2025-1000"}}}})
	seenBy := func(actor permit.Actor) string {
		all, err := w.Patch.Packages(t.Context(), actor, patch.PackageQuery{})
		apptest.Must(t, err)
		found, err := w.Patch.Packages(t.Context(), actor, patch.PackageQuery{Search: "CVE-2025-1000"})
		apptest.Must(t, err)
		return fmt.Sprint(all.Packages[0].Sources, found.ByAdvisory)
	}
	equal(t, "an admin", seenBy(w.admin), "[openssl vendor-ssl] true")
	equal(t, "a scoped user", seenBy(w.Limited(t, "view:*:web")), "[openssl] false")
}
