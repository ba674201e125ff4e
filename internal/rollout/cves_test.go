package rollout_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/advisory"
	"github.com/saltern/saltern/internal/advisory/osvtest"
	"github.com/saltern/saltern/internal/app"
	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/internal/vulnerability"
)

const (
	inTLS, inKernel, inPager, unfixable, unrated = "CVE-2030-1001", "CVE-2030-1002", "CVE-2030-1003", "CVE-2030-1004", "CVE-2030-1005"
)

func flaw(cve, severity, source, fixed string) osvtest.Record {
	return osvtest.Record{ID: "DEBIAN-" + cve, CVEs: []string{cve}, Severity: severity, Published: time.Now().Add(-48 * time.Hour),
		Affected: []osvtest.Affected{{Ecosystem: "Debian:12", Package: source, Fixed: fixed}}}
}

func flaws() []osvtest.Record {
	notice := flaw(inTLS, "", "openssl", "3.0-3")
	notice.ID = "DSA-9000-1"
	return []osvtest.Record{notice, flaw(inTLS, "important", "openssl", "3.0-3"), flaw(inKernel, "important", "linux", "6.1.9-1"),
		flaw(inPager, "low", "less", "2"), flaw(unfixable, "important", "tar", ""), flaw(unrated, "", "sed", "2")}
}

// startFed has imported the records, and knows inTLS to be exploited.
func startFed(t *testing.T, records []osvtest.Record, minions ...saltsim.Minion) bench {
	t.Helper()
	feeds := advisory.Options{OSVURL: t.TempDir(), KEVURL: filepath.Join(t.TempDir(), "kev.json")}
	apptest.Must(t, osvtest.Write(feeds.OSVURL, records...))
	apptest.Must(t, osvtest.WriteKEV(feeds.KEVURL, map[string]time.Time{inTLS: time.Now()}))
	env := apptest.Start(t, apptest.Options{Minions: minions, Console: func(options *app.Options) { options.Feeds = feeds }})
	apptest.Must(t, env.Advisories.Refresh(t.Context()))
	return bench{env, env.User(t, "operator")}
}

func tls(installed, candidate string) saltsim.Package {
	return saltsim.Package{Name: "libssl3", Source: "openssl", Installed: installed, Candidate: candidate, Security: true}
}

func vim() saltsim.Package {
	return saltsim.Package{Name: "vim", Installed: "1", Candidate: "2", Security: true}
}

func altered(p saltsim.Package, change func(*saltsim.Package)) saltsim.Package {
	change(&p)
	return p
}

func withKernel(id string) saltsim.Minion {
	return having(id, vim(), saltsim.Package{Name: "linux-image-6.1.0-37-amd64", Source: "linux-signed-amd64", Installed: "6.1.8-1"},
		saltsim.Package{Name: "linux-image-amd64", Source: "linux-signed-amd64", Installed: "6.1.8-1", Candidate: "6.1.9-1", Security: true, AddsPackages: true},
		saltsim.Package{Name: "linux-image-6.1.0-38-amd64", Source: "linux-signed-amd64", Candidate: "6.1.9-1", NeedsReboot: true})
}

func byCVE(ids ...string) rollout.Scope { return rollout.Scope{CVEs: ids} }

// carryOut plans a scope, and applies the plan if there is one. It also returns the plan.
func (b bench) carryOut(t *testing.T, scope rollout.Scope, ids ...string) (planned, ended rollout.Rollout) {
	t.Helper()
	if planned = b.atRest(t, b.create(t, scope, ids...)); planned.Status != rollout.Planned {
		return planned, planned
	}
	return planned, b.apply(t, planned.ID)
}

func packagesIn(host rollout.Host) string {
	return strings.Join(slicex.Map(host.Plan, func(change salt.Change) string { return change.Package }), " ")
}

func leftOn(host rollout.Host) (left string) {
	if host.Shortfall == nil {
		return ""
	}
	for _, omission := range host.Shortfall.Left {
		left += omission.Package + ":" + omission.Why + " "
	}
	return strings.TrimSpace(left + string(host.Shortfall.Unknown))
}

type ending struct {
	minion     saltsim.Minion
	status     rollout.HostStatus
	plan, left string
}

func minionsOf(cases []ending) []saltsim.Minion {
	return slicex.Map(cases, func(c ending) saltsim.Minion { return c.minion })
}

// wantEndings has a rollout for each minion. What a plan foresaw must be what is left after it.
func (b bench) wantEndings(t *testing.T, scope rollout.Scope, cases []ending) {
	t.Helper()
	for _, c := range cases {
		planned, ended := b.carryOut(t, scope, c.minion.ID)
		host := ended.Hosts[0]
		if host.Status != c.status || packagesIn(host) != c.plan || leftOn(host) != c.left || leftOn(planned.Hosts[0]) != c.left {
			t.Errorf("%s is %s with the plan %q, foresaw %q and lacks %q; want %s, %q and %q\n%s",
				host.ID, host.Status, packagesIn(host), leftOn(planned.Hosts[0]), leftOn(host), c.status, c.plan, c.left, host.Message())
		}
		if good := c.status == rollout.HostSucceeded || c.status == rollout.HostUpToDate; good != (ended.Status == rollout.Succeeded) {
			t.Errorf("the rollout on %s ended %s", host.ID, ended.Status)
		}
	}
}

func TestACVEsRolloutInstallsItsFixAndNothingElse(t *testing.T) {
	t.Parallel()
	stock := having("stock", tls("3.0-1", "3.0-3"), vim())
	stock.SiteFormula = true
	cases := []ending{
		{having("affected", tls("3.0-1", "3.0-3"), vim()), rollout.HostSucceeded, "libssl3", ""},
		{having("fixed-already", tls("3.0-3", "3.0-4"), vim()), rollout.HostUpToDate, "", ""},
		{having("lacks-it", vim(), altered(tls("1", "2"), func(p *saltsim.Package) { p.Name, p.Source, p.Held = "nginx", "", true })), rollout.HostUpToDate, "", ""},
		{having("old-lists", altered(tls("3.0-1", ""), func(p *saltsim.Package) { p.Published = "3.0-3" }), vim()), rollout.HostSucceeded, "libssl3", ""},
		{having("frozen-mirror", tls("3.0-1", ""), vim()), rollout.HostIncomplete, "", "libssl3:not_offered"},
		{having("lagging-mirror", tls("3.0-1", "3.0-2"), vim()), rollout.HostIncomplete, "libssl3", "libssl3:not_offered"},
		{having("held", altered(tls("3.0-1", "3.0-3"), func(p *saltsim.Package) { p.Held = true })), rollout.HostIncomplete, "", "libssl3:held"},
		{having("kept-back", altered(tls("3.0-1", "3.0-3"), func(p *saltsim.Package) { p.KeptBack = true })), rollout.HostIncomplete, "", "libssl3:kept_back"},
		{having("phased", altered(tls("3.0-1", "3.0-3"), func(p *saltsim.Package) { p.Phased = true })), rollout.HostIncomplete, "", "libssl3:not_offered"},
		{having("excluded", tls("3.0-1", "3.0-3"), vim()), rollout.HostExcluded, "", "libssl3:excluded"},
		{with(having("uncovered", tls("3.0-1", "3.0-3"), vim()), func(m *saltsim.Minion) { m.Grains = map[string]any{"os": "Kali", "os_family": "Debian"} }),
			rollout.HostIncomplete, "", string(vulnerability.UncoveredRelease)},
		{stock, rollout.HostPlanFailed, "", ""},
	}
	b := startFed(t, flaws(), minionsOf(cases)...)
	b.exclude(t, "excluded", "openssl")
	b.wantEndings(t, byCVE(inTLS), cases)
	for _, c := range cases {
		if minion, _ := b.Sim.Minion(c.minion.ID); minion.Package("vim") != nil && minion.Package("vim").Installed != "1" {
			t.Errorf("%s got an update that fixes nothing in the scope", minion.ID)
		}
	}
}

func TestEachMinionIsAskedForItsOwnPackages(t *testing.T) {
	t.Parallel()
	pager := saltsim.Package{Name: "less", Installed: "1", Candidate: "2"}
	b := startFed(t, flaws(), having("a", tls("3.0-1", "3.0-3"), altered(pager, func(p *saltsim.Package) { p.Installed, p.Candidate = "2", "3" })),
		having("b", tls("3.0-3", "3.0-4"), pager), having("c", vim()))
	_, ended := b.carryOut(t, rollout.Scope{CVEs: []string{" cve‑2030‑1003,\ndsa-9000-1 CVE-2030-1003"}}, "a", "b", "c")
	wantStatuses(t, ended, rollout.Succeeded, rollout.HostSucceeded, rollout.HostSucceeded, rollout.HostUpToDate)
	if got := slicex.Map(ended.Hosts, packagesIn); !slices.Equal(got, []string{"libssl3", "less", ""}) {
		t.Errorf("the plans are %q", got)
	}
	if !slices.Equal(ended.Scope.CVEs, []string{inPager}) || !slices.Equal(ended.Scope.Advisories, []string{"DSA-9000-1"}) {
		t.Errorf("the scope is %+v", ended.Scope)
	}
}

func TestAScopeThatNobodyCouldMeetIsRefused(t *testing.T) {
	t.Parallel()
	b := startFed(t, flaws(), having("a", vim()))
	for words, scope := range map[string]rollout.Scope{
		"know of CVE-2030-9999.":         byCVE(inTLS, "cve-2030-9999"),
		"Name at least one CVE":          byCVE(" , "),
		"at least one CVE or advisory":   {Advisories: []string{}},
		"is not the id of":               byCVE("CVE-2030-*"),
		"is not a severity":              {MinSeverity: "high"},
		"Combine them with no other":     {CVEs: []string{inTLS}, MinSeverity: "low"},
		"choose the packages by themsel": {MinSeverity: "low", Packages: []string{"vim"}},
		"installs no packages":           {CVEs: []string{inTLS}, RebootOnly: true},
	} {
		if _, err := b.Rollouts.Create(t.Context(), b.operator, apptest.Names("a"), scope); !fault.Is(err, fault.Invalid) || !strings.Contains(err.Error(), words) {
			t.Errorf("%+v: %v, want %q", scope, err, words)
		}
	}
	if runs := b.Sim.StateRuns(); len(runs) > 0 {
		t.Errorf("Salt was sent %+v", runs)
	}
}

func TestAKernelIsFixedOnlyOnceItRuns(t *testing.T) {
	t.Parallel()
	b := startFed(t, flaws(), withKernel("left"), withKernel("rebooted"))
	_, ended := b.carryOut(t, byCVE(inKernel), "left")
	wantStatuses(t, ended, rollout.Failed, rollout.HostIncomplete)
	if host := ended.Hosts[0]; packagesIn(host) != "linux-image-6.1.0-38-amd64 linux-image-amd64" || leftOn(host) != "linux-image-amd64:needs_restart" || !host.OwesReboot() {
		t.Errorf("the plan was %q, and it lacks %q", packagesIn(host), leftOn(host))
	}
	retry, err := b.Rollouts.Replan(t.Context(), b.operator, ended.ID)
	apptest.Must(t, err)
	again := b.atRest(t, retry)
	wantStatuses(t, again, rollout.Failed, rollout.HostIncomplete)
	wantMessage(t, again.Hosts[0], "the old code may still run")
	if !slices.Equal(again.Scope.CVEs, []string{inKernel}) || packagesIn(again.Hosts[0]) != "" {
		t.Errorf("the retry of %+v plans %q", again.Scope, packagesIn(again.Hosts[0]))
	}

	id := b.atRest(t, b.create(t, byCVE(inKernel), "rebooted")).ID
	b.order(t, id, rollout.Options{Reboot: rollout.RebootIfNeeded})
	wantStatuses(t, b.atRest(t, id), rollout.Succeeded, rollout.HostSucceeded)
	_, ended = b.carryOut(t, byCVE(inKernel), "rebooted")
	wantStatuses(t, ended, rollout.Succeeded, rollout.HostUpToDate)
}

func TestWhatHasNoFixOrAnOldFeedIsNotCalledFixed(t *testing.T) {
	t.Parallel()
	cases := []ending{{having("a", saltsim.Package{Name: "tar", Installed: "1", Candidate: "2"}), rollout.HostIncomplete, "", "tar:no_fix"}}
	b := startFed(t, flaws(), minionsOf(cases)...)
	b.wantEndings(t, byCVE(unfixable), cases)
	cases[0].status, cases[0].left = rollout.HostUpToDate, ""
	b.wantEndings(t, rollout.Scope{MinSeverity: "low"}, cases)

	b.exec(t, "UPDATE feeds SET checked_at = now() - interval '4 days'")
	cases[0].status, cases[0].left = rollout.HostIncomplete, string(vulnerability.OldFeed)
	b.wantEndings(t, byCVE(inTLS), cases)
}

func TestALeastSeverityLeavesLesserFixes(t *testing.T) {
	t.Parallel()
	pager, sed := saltsim.Package{Name: "less", Installed: "1", Candidate: "2", Security: true}, saltsim.Package{Name: "sed", Installed: "1", Candidate: "2"}
	cases := []ending{
		{having("both", tls("3.0-1", "3.0-3"), pager), rollout.HostSucceeded, "libssl3", ""},
		{having("lesser", pager), rollout.HostUpToDate, "", ""},
		{having("not-rated", sed), rollout.HostUnclassified, "", "sed:unrated"},
		{having("not-in-the-feed", vim(), tls("3.0-1", "3.0-3")), rollout.HostSucceeded, "libssl3", "vim:unrated"},
		{having("frozen-mirror", tls("3.0-1", "")), rollout.HostIncomplete, "", "libssl3:not_offered"},
	}
	startFed(t, flaws(), minionsOf(cases)...).wantEndings(t, rollout.Scope{MinSeverity: "Moderate"}, cases)
}

func TestWithoutAFeedOnlyAMinionsOwnRatingsTell(t *testing.T) {
	t.Parallel()
	rated := saltsim.Package{Name: "curl", Installed: "1-1", Candidate: "1-2", Security: true, Severity: "critical", Advisories: []string{"ALAS-2030-1"}, CVEs: []string{inTLS, inPager}}
	rpm := func(id string, packages ...saltsim.Package) saltsim.Minion {
		return with(having(id, append(packages, vim())...), func(m *saltsim.Minion) { m.Manager = "dnf" })
	}
	cases := []ending{
		{rpm("names-it", rated), rollout.HostSucceeded, "curl", ""},
		{rpm("silent-on-it"), rollout.HostIncomplete, "", "no_feed"},
		{rpm("learns-late", altered(rated, func(p *saltsim.Package) { p.Candidate, p.Published = "", "1-2" })), rollout.HostIncomplete, "", "curl:unplanned no_feed"},
	}
	stale := with(rpm("stale-service", rated), func(m *saltsim.Minion) { m.StaleServices = []string{"nginx.service"} })
	b := start(t, append(minionsOf(cases), stale, rpm("by-advisory", rated), rpm("by-severity", rated), rpm("boots", altered(rated, func(p *saltsim.Package) { p.NeedsReboot = true })))...)
	b.wantEndings(t, byCVE(inTLS), cases)
	b.wantEndings(t, byCVE(inTLS), []ending{{cases[2].minion, rollout.HostSucceeded, "curl", ""}})
	b.wantEndings(t, rollout.Scope{Advisories: []string{"alas-2030-1"}}, []ending{{rpm("by-advisory"), rollout.HostSucceeded, "curl", ""}})
	b.wantEndings(t, rollout.Scope{MinSeverity: "critical"}, []ending{{rpm("by-severity"), rollout.HostIncomplete, "curl", "vim:unrated no_feed"}})

	_, ended := b.carryOut(t, byCVE(inTLS), "stale-service")
	wantStatuses(t, ended, rollout.Failed, rollout.HostIncomplete)
	_, ended = b.carryOut(t, byCVE(inTLS), "boots")
	if _, count := ended.CVEs.On(ended.Fixing()...); leftOn(ended.Hosts[0]) != "curl:needs_restart" || count != (rollout.CVECount{Total: 2, Unknown: 1}) {
		t.Errorf("it lacks %q, and fixed %+v", leftOn(ended.Hosts[0]), count)
	}
	planned := b.plan(t, "silent-on-it")
	if _, count := planned.CVEs.On(planned.Fixing()...); planned.Status != rollout.Planned || count.Said() {
		t.Errorf("a %s rollout without a feed counts %+v", planned.Status, count)
	}
}

func TestTheFeedSettlesWhatIsASecurityUpdate(t *testing.T) {
	t.Parallel()
	point := altered(tls("3.0-1", "3.0-3"), func(p *saltsim.Package) { p.Security, p.SecurityUnknown = false, true })
	ordinary, doubtful := saltsim.Package{Name: "nano", Installed: "1", Candidate: "2"}, saltsim.Package{Name: "git", Installed: "1", Candidate: "2", SecurityUnknown: true}
	cases := []ending{
		{having("unknown", point, ordinary, doubtful, vim()), rollout.HostSucceeded, "libssl3 vim", "git:unclassified"},
		{having("says-no", altered(point, func(p *saltsim.Package) { p.SecurityUnknown = false }), ordinary), rollout.HostSucceeded, "libssl3", ""},
		{having("old-lists", altered(point, func(p *saltsim.Package) { p.Candidate, p.Published = "", "3.0-3" })), rollout.HostSucceeded, "libssl3", ""},
		{having("no-fix-in-it", altered(point, func(p *saltsim.Package) { p.Candidate, p.SecurityUnknown = "3.0-2", false })), rollout.HostIncomplete, "", "libssl3:not_offered"},
		{with(having("old-formula", point), func(m *saltsim.Minion) { m.OldFormula = true }), rollout.HostIncomplete, "", "libssl3:unplanned"},
	}
	startFed(t, flaws(), minionsOf(cases)...).wantEndings(t, rollout.Scope{SecurityOnly: true}, cases)
}

func TestAFrozenMirrorLeavesAnyRolloutIncomplete(t *testing.T) {
	t.Parallel()
	b := startFed(t, flaws(), having("a", tls("3.0-1", ""), vim()), having("b", tls("3.0-1", ""), vim()))
	b.wantEndings(t, rollout.Scope{}, []ending{{having("a"), rollout.HostIncomplete, "vim", "libssl3:not_offered"}})
	b.wantEndings(t, rollout.Scope{Packages: []string{"vim"}}, []ending{{having("b"), rollout.HostSucceeded, "vim", ""}})
}

func TestWhatAPlanFixesIsStoredOnceAndOutlastsIt(t *testing.T) {
	t.Parallel()
	pager := saltsim.Package{Name: "less", Installed: "1", Candidate: "2"}
	sibling := altered(tls("3.0-1", "3.0-3"), func(p *saltsim.Package) { p.Name = "openssl" })
	b := startFed(t, flaws(), having("db", pager, tls("3.0-1", "3.0-3")), having("web-1", tls("3.0-1", "3.0-3"), sibling), having("web-2", tls("3.0-1", "3.0-3")), having("web-3", vim()))
	says := func(r rollout.Rollout, want string) {
		t.Helper()
		fixed, count := r.CVEs.On(r.Fixing()...)
		if got := fmt.Sprint(fixed, count); got != want {
			t.Errorf("the %s rollout fixes %s, want %s", r.Status, got, want)
		}
	}
	planned := b.plan(t, "db", "web-1", "web-2", "web-3")
	says(planned, "[{{CVE-2030-1001 important true false} 3} {{CVE-2030-1003 low false false} 1}] {2 1 4 0}")
	if got := fmt.Sprint(slicex.Map(planned.Hosts, planned.CVEs.Counter())); got != "[{2 1 1 0} {1 1 1 0} {1 1 1 0} {0 0 1 0}]" {
		t.Errorf("the minions' plans fix %s", got)
	}
	partial, err := b.Rollouts.Get(t.Context(), b.Limited(t, "view:minion:web-*", "view:rollout:web-*"), planned.ID)
	apptest.Must(t, err)
	says(partial, "[{{CVE-2030-1001 important true false} 2}] {1 1 3 0}")

	b.plan(t, "db", "web-1")
	if sets := apptest.Scalar[int](t, b.DB, "SELECT count(*) FROM cve_sets"); sets != 2 {
		t.Errorf("two upgrades are stored as %d sets", sets)
	}
	b.Sim.SetBehaviour("db", saltsim.FailingPostinst)
	b.order(t, planned.ID, rollout.Options{FailureBudget: new(1)})
	says(b.awaitStatus(t, planned.ID, rollout.Failed), "[{{CVE-2030-1001 important true false} 2}] {1 1 3 0}")
}
