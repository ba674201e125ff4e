package compliance_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app"
	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres/pgtest"
	"github.com/saltern/saltern/internal/saltsim"
)

func TestEveryWayOfNotKnowingIsUnknown(t *testing.T) {
	// It never had the formula, or Saltern would bring it back.
	bare := saltsim.Minion{ID: "bare"}
	w := start(t, host("dead"), host("failing"), host("windows"), bare, host("replaced"), host("sent"), host("unrefreshed"), host("fine"))
	w.Sim.Update("windows", func(m *saltsim.Minion) { m.Behaviour = saltsim.UnsupportedOS })
	w.Sim.Override("failing", "patchreport.status", saltsim.Return{Value: "ERROR: boom"})
	w.scan()
	w.Stop()
	w.Sim.ReplaceKey("replaced")
	for _, sql := range []string{
		"UPDATE minions SET online = false WHERE id = 'dead'",
		"UPDATE minions SET key_seen_at = key_seen_at + interval '1 hour' WHERE id = 'replaced'",
		"UPDATE scans SET outdated = true FROM minions WHERE ref = minion_ref AND id = 'sent'",
		"UPDATE scans SET refresh_error = 'no route' FROM minions WHERE ref = minion_ref AND id = 'unrefreshed'",
	} {
		_, err := w.DB.Exec(t.Context(), sql)
		w.must(err)
	}
	// With the background work stopped, it is the reader who has them judged.
	equal(t, "verdicts", w.verdicts(""), map[string]string{
		"dead":        "unknown: It does not answer; the last good scan was less than a day ago.",
		"failing":     "unknown: Its last scan failed; the last good scan was less than a day ago.",
		"windows":     "unknown: Updates cannot be read on this system.",
		"bare":        "unknown: It has not been set up for scanning.",
		"replaced":    "unknown: It has a new key, and has not been scanned since.",
		"sent":        "unknown: It was sent updates, and has not been scanned since.",
		"unrefreshed": "unknown: Its package lists could not be refreshed, so it may have missed updates.",
		"fine":        "compliant: Nothing is waiting.",
	})
}

func TestStatusMovesWithTheClockAlone(t *testing.T) {
	critical := securityFix("sudo")
	critical.Severity = "critical"
	w := start(t, host("a", critical))
	w.Stop()
	for _, c := range []struct {
		day  int
		want string
	}{
		{3, "compliant: sudo has waited 3 days; the limit is 7."},
		{4, "due_soon: sudo has waited 4 days; the limit is 7."},
		{8, "overdue: sudo has waited 8 days; the limit is 7."},
		{13, "unknown: It has not been scanned for 13 days; the limit is 12."},
	} {
		w.goTo(c.day)
		equal(t, fmt.Sprint("day ", c.day), w.verdicts("")["a"], c.want)
	}
}

func TestAnOutageIsFilledInEvenIfAScanComesFirst(t *testing.T) {
	critical := securityFix("sudo")
	critical.Severity = "critical"
	w := start(t, host("a", critical))
	w.Stop()
	w.goTo(20)
	_, err := w.DB.Exec(t.Context(), "UPDATE scans SET good_at = $1, lists_updated_at = $1", w.Now())
	w.must(err)
	for number, want := range map[int]compliance.State{3: compliance.Compliant, 4: compliance.DueSoon, 11: compliance.Overdue,
		12: compliance.Unknown, 19: compliance.Unknown, 20: compliance.Overdue} {
		equal(t, fmt.Sprint("day ", number), w.hosts(compliance.HostQuery{Filter: compliance.Filter{Day: w.day(number)}})[0].State, want)
	}
}

func TestAScanThatKnowsLessRestartsNoClock(t *testing.T) {
	critical := securityFix("sudo")
	critical.Severity = "critical"
	w := start(t, host("vanished", critical), host("vaguer", critical), host("newer", critical))
	w.goTo(8)
	w.change("vanished", "sudo", func(p *saltsim.Package) { p.Candidate = "" })
	w.change("vaguer", "sudo", func(p *saltsim.Package) { p.Security, p.SecurityUnknown, p.Severity = false, true, "" })
	w.installByHand("sudo", "newer")
	w.scan()
	w.goTo(9)
	w.change("vanished", "sudo", func(p *saltsim.Package) { p.Candidate = "1.1" })
	w.change("newer", "sudo", func(p *saltsim.Package) { p.Candidate = "1.2" })
	w.scan()
	equal(t, "verdicts", w.verdicts(""), map[string]string{
		"vanished": "overdue: sudo has waited 9 days; the limit is 7.",
		"vaguer":   "overdue: sudo has waited 9 days; the limit is 7.",
		"newer":    "compliant: sudo has waited less than a day; the limit is 7.",
	})
}

func TestAPastFindingReadsAsItDidThen(t *testing.T) {
	w := start(t, host("a", saltsim.Package{Name: "curl", Installed: "1.0", Candidate: "1.1"}))
	exclusion, err := w.Patch.Exclude(t.Context(), w.admin, patch.Exclusion{Pattern: "cur?", Reason: "vendor", Minion: fleet.Name{ID: "a"}})
	w.must(err)
	w.liveTo(18)
	w.must(w.Patch.RemoveExclusion(t.Context(), w.admin, exclusion))
	w.change("a", "curl", func(p *saltsim.Package) { p.Candidate, p.Security, p.CVEs = "1.2", true, []string{"CVE-2027-1"} })
	w.scan()
	w.liveTo(20)
	for number, want := range map[int]string{17: "1.1 no open, excluded true, 30 days", 18: "1.2 yes overdue, excluded false, 14 days"} {
		f := w.findings(compliance.FindingQuery{Filter: compliance.Filter{Day: w.day(number)}})[0]
		equal(t, fmt.Sprint("day ", number), fmt.Sprintf("%s %s %s, excluded %t, %d days", f.Candidate, f.Security, f.Status, f.Excluded, f.Due.Sub(f.Since)/day), want)
	}
	burnDown, err := w.Compliance.BurnDown(t.Context(), w.admin, 0, "cve-2027-1", 4)
	w.must(err)
	equal(t, "the advisory's burn-down", notFixed(burnDown), []int{0, 1, 1, 1})
	equal(t, "its findings the day before", len(w.findings(compliance.FindingQuery{Filter: compliance.Filter{Day: w.day(17)}, About: "CVE-2027-1"})), 0)
}

func TestScansThatFindNothingNewAddNothingToTheRecord(t *testing.T) {
	w := start(t, host("a", saltsim.Package{Name: "tzdata", Installed: "1", Candidate: "2"}))
	count := func() int { return apptest.Scalar[int](t, w.DB, "SELECT count(*) FROM compliance_periods") }
	before := count()
	w.liveTo(25)
	equal(t, "periods", count(), before)
}

func TestHistoryPastItsRetentionIsDeleted(t *testing.T) {
	w := start(t, host("a", securityFix("openssl")))
	w.goTo(5)
	w.installByHand("openssl", "a")
	w.scan()
	w.liveTo(40)
	refused(t, w.Compliance.SaveSettings(t.Context(), w.admin, compliance.Settings{RetentionDays: 29, TimeZone: "UTC"}), "bad_retention")
	refused(t, w.Compliance.SaveSettings(t.Context(), w.admin, compliance.Settings{RetentionDays: 30, TimeZone: "Mars/Olympus"}), "bad_zone")
	w.must(w.Compliance.Upkeep(t.Context()))
	equal(t, "day 2 under the default", w.verdicts(w.day(2))["a"], "compliant: openssl has waited 2 days; the limit is 14.")

	w.must(w.Compliance.SaveSettings(t.Context(), w.admin, compliance.Settings{RetentionDays: 30, TimeZone: "UTC"}))
	w.must(w.Compliance.Upkeep(t.Context()))
	equal(t, "the first day kept", w.verdicts(w.day(10))["a"], "compliant: Nothing is waiting.")
	for on, code := range map[compliance.Day]string{w.day(9): "before_record", w.day(41): "future_date", "31.03.2027": "bad_date", "2027-02-30": "bad_date"} {
		_, _, err := w.Compliance.Count(t.Context(), w.admin, compliance.Filter{Day: on})
		refused(t, err, code)
	}
	equal(t, "rows left", apptest.Scalar[[]int](t, w.DB, `SELECT ARRAY[(SELECT count(*) FROM compliance_periods), (SELECT count(*) FROM pending_updates),
		(SELECT count(*) FROM audit_log WHERE action = 'compliance.prune')]`), []int{1, 0, 1})
}

func TestVersionsAndUpgradesGoWithTheLastThingThatNamesThem(t *testing.T) {
	rated := securityFix("openssl")
	rated.Severity, rated.CVEs = "high", []string{"CVE-2027-1"}
	w := start(t, host("a", rated, securityFix("curl")))
	w.change("a", "bash", func(p *saltsim.Package) { p.Installed = "5.3" })
	w.scan()
	w.must(w.Compliance.SaveSettings(t.Context(), w.admin, compliance.Settings{RetentionDays: 30, TimeZone: "UTC"}))
	stored := func() []string {
		w.must(w.Compliance.Upkeep(t.Context()))
		return apptest.Scalar[[]string](t, w.DB, `SELECT ARRAY(SELECT name || ' ' || version FROM package_versions WHERE name IN ('curl', 'openssl')
			UNION SELECT name || ' to ' || candidate FROM upgrades UNION SELECT 'rated ' || severity FROM ratings ORDER BY 1)`)
	}
	w.liveTo(15)
	w.installByHand("openssl", "a")
	w.scan()
	w.liveTo(40)
	equal(t, "while the record has the update", stored(), []string{"curl 1.0", "curl to 1.1", "openssl 1.1", "openssl to 1.1", "rated high"})
	w.liveTo(50)
	equal(t, "once it has not", stored(), []string{"curl 1.0", "curl to 1.1", "openssl 1.1"})

	// The console has seen this version before, under an id that is gone.
	w.change("a", "openssl", func(p *saltsim.Package) { p.Installed = "1.0" })
	w.scan()
	equal(t, "a version that is back", apptest.Scalar[string](t, w.DB,
		"SELECT string_agg(version, ' ') FROM inventories JOIN package_versions v ON v.id = ANY(versions) WHERE name = 'openssl'"), "1.0")
}

// Hosts join, leave, fail their scans and regroup at random. On every
// day the five states must sum to the population that the test itself kept.
func TestTheStatesSumToThePopulation(t *testing.T) {
	w := start(t, host("seed"))
	random := rand.New(rand.NewPCG(8, 3))
	present, everyID := map[string]bool{"seed": true}, []string{"seed"}
	chosen, err := w.Groups.Create(t.Context(), w.admin, group.Draft{Name: "Chosen", MinionIDs: everyID})
	w.must(err)
	w.exempt(compliance.Request{Minions: apptest.Names("seed"), Reason: "in storage", LastDay: w.day(17)})
	population := map[int]int{}
	for number := 5; number <= 40; number += 5 {
		w.goTo(number)
		joiner, leaver := fmt.Sprint("host-", number), pick(random, everyID...)
		w.Sim.Add(host(joiner, securityFix("openssl")), host(joiner+"b", securityFix("curl")))
		present[joiner], present[joiner+"b"], everyID = true, true, append(everyID, joiner, joiner+"b")
		if leaver != "seed" {
			w.Sim.Update(leaver, func(m *saltsim.Minion) { m.Key = pick(random, saltsim.Deleted, saltsim.Rejected) })
			delete(present, leaver)
		}
		w.pollKeys()
		w.AwaitScans(t)
		_, err := w.Groups.Update(t.Context(), w.admin, chosen.ID, group.Draft{Name: "Chosen", MinionIDs: []string{pick(random, everyID...), pick(random, everyID...)}})
		w.must(err)
		w.answering = slices.Sorted(maps.Keys(present))
		w.Sim.Override(pick(random, w.answering...), "patchreport.status", saltsim.Return{Value: "ERROR: the disk is full"})
		w.scan()
		for later := range 5 {
			population[number+later] = len(present)
		}
	}
	trend, err := w.Compliance.Trend(t.Context(), w.admin, 0, 36)
	w.must(err)
	var seen compliance.Counts
	for i, point := range trend.Points {
		filter := compliance.Filter{Day: point.Day}
		summary, err := w.Compliance.Summary(t.Context(), w.admin, filter, compliance.ByGroup)
		w.must(err)
		equal(t, "the population on "+string(point.Day), summary.Counts.Total(), population[5+i])
		equal(t, "the trend on "+string(point.Day), point.Counts, summary.Counts)
		sliced := 0
		for _, slice := range summary.Breakdown {
			sliced += slice.Counts.Total()
			equal(t, "the hosts of "+slice.Label, len(w.hosts(compliance.HostQuery{Filter: filter, By: compliance.ByGroup, Key: slice.Key})), slice.Counts.Total())
		}
		equal(t, "the breakdown's sum", sliced, population[5+i])
		for _, state := range compliance.States() {
			equal(t, "hosts that are "+string(state), len(w.hosts(compliance.HostQuery{Filter: filter, States: []compliance.State{state}})), summary.Counts.In(state))
		}
		seen = compliance.Counts{Compliant: seen.Compliant + point.Counts.Compliant, DueSoon: seen.DueSoon + point.Counts.DueSoon,
			Overdue: seen.Overdue + point.Counts.Overdue, Exempt: seen.Exempt + point.Counts.Exempt, Unknown: seen.Unknown + point.Counts.Unknown}
	}
	if min(seen.Compliant, seen.DueSoon, seen.Overdue, seen.Exempt, seen.Unknown) == 0 {
		t.Errorf("some state never came up: %+v", seen)
	}
}

func TestOnlyAnInstallationIsAFix(t *testing.T) {
	flawed := securityFix("curl")
	flawed.CVEs = []string{"CVE-2027-2"}
	own := host("own", flawed)
	own.SiteFormula = true
	w := start(t, host("overtaken", flawed), host("lost", flawed), host("vaguer", flawed), host("excused", flawed), own)
	w.liveTo(15)
	w.exempt(compliance.Request{Minions: apptest.Names("excused"), Reason: "too late", LastDay: w.day(30)})
	w.goTo(16)
	w.installByHand("curl", "excused")
	w.change("overtaken", "curl", func(p *saltsim.Package) { p.Installed, p.Candidate, p.CVEs = "1.1", "1.2", nil })
	w.change("vaguer", "curl", func(p *saltsim.Package) { p.CVEs = nil })
	for _, id := range []string{"lost", "own"} {
		w.change(id, "curl", func(p *saltsim.Package) { p.Candidate = "" })
	}
	w.scan()
	w.goTo(17)
	w.change("own", "curl", func(p *saltsim.Package) { p.Candidate = "1.1" })
	w.scan()

	var got []string
	for _, f := range w.findings(compliance.FindingQuery{FixedDays: 5}) {
		if f.Minion.ID != "own" {
			got = append(got, fmt.Sprint(f.Minion.ID, " ", f.Candidate, " ", f.Status, " ", f.FixedAt != nil))
		}
	}
	equal(t, "findings", got, []string{"excused 1.1 fixed_exempt true", "lost 1.1 withdrawn false",
		"overtaken 1.1 fixed_late true", "overtaken 1.2 open false", "vaguer 1.1 overdue false"})
	equal(t, "a site's own function", w.verdicts("")["own"], "overdue: curl has waited 17 days; the limit is 14.")
	burnDown, err := w.Compliance.BurnDown(t.Context(), w.admin, 0, "CVE-2027-2", 3)
	w.must(err)
	// A minion whose repository stops naming the CVE still waits for the upgrade that fixes it.
	equal(t, "the advisory's burn-down", notFixed(burnDown), []int{4, 1, 1})
	equal(t, "the hosts behind it", ids(w.hosts(compliance.HostQuery{Filter: compliance.Filter{Day: w.day(15)}, By: compliance.ByWaiting, Key: "CVE-2027-2", Sort: "id"})),
		[]string{"excused", "lost", "overtaken", "vaguer"})
}

func TestListsFromTheFutureProveNothing(t *testing.T) {
	w := start(t, host("scanned"))
	w.Sim.Update("scanned", func(m *saltsim.Minion) { m.ListsUpdated = time.Date(9999, time.December, 31, 0, 0, 0, 0, time.UTC) })
	w.scanAsItIs("scanned")
	equal(t, "verdicts", w.verdicts(""), map[string]string{"scanned": noLists})
}

const noLists = "unknown: It has no package lists, so it cannot see new updates."

func TestAnUpgradeForgetsStoredListsFromTheFuture(t *testing.T) {
	t.Parallel()
	db := pgtest.Upgraded(t, 32, `
		INSERT INTO masters (name) VALUES ('default');
		INSERT INTO minions (master, id, bucket, fingerprint, key_seen_at, online) SELECT 'default', unnest('{ahead,sane}'::text[]), 'accepted', 'aa', 'epoch', true;
		INSERT INTO scans (minion_ref, outcome, attempted_at, good_at, lists_updated_at, contract, security_count)
		SELECT ref, 'ok', now(), now(), CASE id WHEN 'ahead' THEN '9999-12-31' ELSE now() + interval '1 hour' END, 1, 0 FROM minions`)
	env := apptest.Start(t, apptest.Options{Stopped: true, Console: func(options *app.Options) { options.DB = db }})
	w := &world{Env: env, t: t, admin: env.User(t, permit.Admin)}
	verdicts := w.verdicts("")
	equal(t, "verdicts", []any{verdicts["ahead"], strings.HasPrefix(verdicts["sane"], "compliant")}, []any{noLists, true})
}
