package compliance_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/advisory"
	"github.com/saltern/saltern/internal/advisory/osvtest"
	"github.com/saltern/saltern/internal/app"
	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/internal/slicex"
)

// feedWorld starts with the feeds off.
type feedWorld struct {
	*world
	folder  string
	records []osvtest.Record
}

func startWithFeeds(t *testing.T, minions ...saltsim.Minion) *feedWorld {
	t.Helper()
	folder := t.TempDir()
	w := &feedWorld{folder: folder, world: startWith(t, func(o *app.Options) {
		o.Feeds = advisory.Options{OSVURL: folder, KEVURL: filepath.Join(folder, "kev.json")}
	}, minions...)}
	w.use(advisory.Off)
	return w
}

// fix is version 1.1 of a package, published on a day.
func (w *feedWorld) fix(number int, name, severity string, published int) {
	w.records = append(w.records, osvtest.Record{ID: fmt.Sprint("DEBIAN-CVE-2030-", number), Severity: severity,
		Published: w.noon.Add(time.Duration(published) * day), Affected: []osvtest.Affected{{Ecosystem: "Debian:12", Package: name, Fixed: "1.1"}}})
}

// use fetches the feeds, in which CVE-2030-9999 is exploited, as they are now.
func (w *feedWorld) use(use advisory.Use) {
	w.t.Helper()
	if use != advisory.Off {
		kev := filepath.Join(w.folder, "kev.json")
		w.must(osvtest.Write(w.folder, w.records...))
		w.must(osvtest.WriteKEV(kev, map[string]time.Time{"CVE-2030-9999": w.noon}))
		for _, file := range []string{kev, filepath.Join(w.folder, "Debian", "all.zip")} {
			w.must(os.Chtimes(file, w.Now(), w.Now()))
		}
	}
	w.must(w.Advisories.SetUse(w.t.Context(), w.admin, use))
	w.must(w.Advisories.Refresh(w.t.Context()))
	w.must(w.Compliance.JudgeQueued(w.t.Context()))
}

func frozen(name string) saltsim.Package { return saltsim.Package{Name: name, Installed: "1.0"} }

func TestAClockStartsWhenTheVendorPublishedTheFix(t *testing.T) {
	newer := securityFix("zlib")
	newer.Candidate = "1.2"
	w := startWithFeeds(t, host("behind", securityFix("openssl")), host("exploited", securityFix("sudo")), host("lenient", securityFix("zlib")),
		host("more-than-the-feed-knows", newer), host("frozen", frozen("openssl")), host("just-published", frozen("curl")), host("gains"))
	limits := testLimits()
	limits.Low, limits.Exploited = 90, 2
	_, err := w.Compliance.SavePolicy(t.Context(), w.admin, compliance.Policy{ID: 1, Name: "Default", Limits: limits})
	w.must(err)
	w.fix(1001, "openssl", "important", -400)
	w.fix(9999, "sudo", "low", -1)
	w.fix(1002, "zlib", "low", -5)
	w.fix(1003, "curl", "low", 1)
	w.goTo(1)
	w.offer(securityFix("openssl"), "gains")
	w.scan()
	before := w.verdicts("")

	w.use(advisory.Trial)
	effect, err := w.Compliance.FeedEffect(t.Context(), w.admin)
	w.must(err)
	equal(t, "effect", effect, compliance.FeedEffect{Before: compliance.Counts{Compliant: 7}, After: compliance.Counts{Compliant: 4, Overdue: 3}, Changed: 3, NotOffered: 2})
	equal(t, "on trial", w.verdicts(""), before)

	w.use(advisory.On)
	equal(t, "on", w.verdicts(""), map[string]string{
		"behind":                   "overdue: openssl has waited 401 days; the limit is 14.",
		"exploited":                "overdue: sudo has waited over 2 days; the limit is 2.",
		"lenient":                  "compliant: zlib has waited 6 days; the limit is 90.",
		"more-than-the-feed-knows": "compliant: zlib has waited 1 day; the limit is 14.",
		"frozen":                   "overdue: openssl is not offered its vendor's fix, and has waited 401 days; the limit is 14.",
		"just-published":           "compliant: curl is not offered its vendor's fix, and has waited less than a day; the limit is 90.",
		"gains":                    "compliant: openssl has waited less than a day; the limit is 14.",
	})
	for id, verdict := range w.verdicts(w.day(0)) {
		equal(t, "the day before on "+id, verdict[:len("compliant")], "compliant")
	}
	describe := func(query compliance.FindingQuery) []string {
		return slicex.Map(w.findings(query), func(f compliance.Finding) string {
			return fmt.Sprint(f.Minion.ID, " ", f.Kind, " ", f.Status, " ", f.Severity, f.CVEs, int(f.Due.Sub(w.noon)/day))
		})
	}
	equal(t, "findings", describe(compliance.FindingQuery{About: "cve-2030-1001"}), []string{"behind update overdue important[CVE-2030-1001] -386",
		"frozen fix overdue important[CVE-2030-1001] -386", "gains update open important[CVE-2030-1001] 15"})
	equal(t, "findings of the day before", describe(compliance.FindingQuery{Filter: compliance.Filter{Day: w.day(0)}, About: "openssl"}), []string{"behind update open [] 14"})

	w.goTo(4)
	equal(t, "once its lists should have it", w.verdicts("")["just-published"], "unknown: Its vendor has published a fix for curl that it is not offered.")
	w.goTo(8)
	w.scan()
	equal(t, "with an old feed", w.verdicts("")["frozen"][:len("overdue")], "overdue")
}

func TestAnExemptionCanNameACVE(t *testing.T) {
	own := securityFix("nginx")
	own.Severity, own.CVEs = "critical", []string{"CVE-2030-1001"}
	w := startWithFeeds(t, host("one", securityFix("openssl")), host("two", securityFix("openssl"), securityFix("curl")), host("frozen", frozen("openssl")), host("rated", own))
	w.fix(1001, "openssl", "important", -40)
	w.records[0].Affected = append(w.records[0].Affected, osvtest.Affected{Ecosystem: "Debian:12", Package: "curl", Fixed: "1.1"})
	w.fix(1002, "curl", "important", -20)
	w.goTo(8)
	w.scan()
	w.use(advisory.On)

	request := compliance.Request{Minions: apptest.Names("one", "two", "frozen", "rated"), Vulnerability: "CVE-2030-1010", Reason: "Not reachable", LastDay: w.day(10)}
	_, err := w.Compliance.RequestExemption(t.Context(), w.admin, request)
	refused(t, err, "unknown_vulnerability")
	request.Vulnerability = " cve-2030-1001 "
	id := w.exempt(request)
	const exempt = " is late but exempt, and that ends in 2 days."
	equal(t, "verdicts", w.verdicts(""), map[string]string{"one": "exempt: openssl" + exempt, "frozen": "exempt: openssl" + exempt, "rated": "exempt: nginx" + exempt,
		"two": "overdue: curl has waited 28 days; the limit is 14."})
	equal(t, "findings", slicex.Map(w.findings(compliance.FindingQuery{Minion: apptest.Names("two")[0]}), func(f compliance.Finding) string {
		return fmt.Sprint(f.Package, " ", f.Status, " ", f.ExemptionID == id)
	}), []string{"curl overdue false", "openssl exempt true"})
	w.goTo(11)
	equal(t, "afterwards", w.verdicts("")["one"], "overdue: openssl has waited 51 days; the limit is 14.")
}

func TestABurnDownGoesByTheFeeds(t *testing.T) {
	w := startWithFeeds(t, host("early", securityFix("openssl")), host("restarts", securityFix("openssl")), host("frozen", frozen("openssl")), host("without", securityFix("vim")))
	w.fix(1001, "openssl", "important", -3)
	live := func(number int) {
		w.goTo(number)
		w.scan()
		w.use(advisory.On)
	}
	live(1)
	w.installByHand("openssl", "early", "restarts")
	w.Sim.Update("restarts", func(m *saltsim.Minion) { m.StaleServices = []string{"nginx.service"} })
	live(2)
	w.Sim.Update("restarts", func(m *saltsim.Minion) { m.StaleServices = nil })
	live(3)
	w.change("frozen", "openssl", func(p *saltsim.Package) { p.Installed = "1.1" })
	live(4)

	down, err := w.Compliance.BurnDown(t.Context(), w.admin, 0, "CVE-2030-1001", 5)
	w.must(err)
	equal(t, "not fixed, not known and fixed", slicex.Map(down.Points, func(p compliance.Remaining) string { return fmt.Sprint(p.Progress) }),
		[]string{"{2 2 0}", "{3 0 1}", "{2 0 2}", "{1 0 3}", "{0 0 4}"})
	for number, want := range [][]string{{"early", "restarts"}, {"early", "frozen", "restarts"}, {"frozen", "restarts"}, {"frozen"}, {}} {
		equal(t, fmt.Sprint("day ", number), ids(w.hosts(compliance.HostQuery{Filter: compliance.Filter{Day: w.day(number)}, By: compliance.ByWaiting, Key: "CVE-2030-1001", Sort: "id"})), want)
	}
}

func TestALateAdvisoryRestartsNoClock(t *testing.T) {
	w := startWithFeeds(t, host("waits", securityFix("openssl")), host("exempt", securityFix("openssl")))
	w.fix(1001, "openssl", "important", 19)
	w.goTo(20)
	w.scan()
	w.use(advisory.On)
	w.exempt(compliance.Request{Minions: apptest.Names("exempt"), Vulnerability: "CVE-2030-1001", Reason: "Not reachable", LastDay: w.day(22)})
	equal(t, "verdicts", w.verdicts(""), map[string]string{"waits": "overdue: openssl has waited 20 days; the limit is 14.",
		"exempt": "exempt: openssl is late but exempt, and that ends in 2 days."})
}

func TestAnEmptyListOfPackagesRestartsNoClock(t *testing.T) {
	w := startWithFeeds(t, host("frozen", frozen("openssl")))
	w.fix(1001, "openssl", "important", -40)
	var had []saltsim.Package
	w.Sim.Update("frozen", func(m *saltsim.Minion) { had, m.Packages = m.Packages, nil })
	w.scan()
	w.Sim.Update("frozen", func(m *saltsim.Minion) { m.Packages = had })
	w.scan()
	w.use(advisory.On)
	equal(t, "verdict", w.verdicts("")["frozen"], "overdue: openssl is not offered its vendor's fix, and has waited 40 days; the limit is 14.")
}
