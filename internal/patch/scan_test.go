package patch_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/internal/schedule"
)

func cleanHost(id string) saltsim.Minion {
	return saltsim.Minion{ID: id, Synced: true, Packages: []saltsim.Package{{Name: "bash", Installed: "5.2"}}}
}

func TestNoFailureLooksClean(t *testing.T) {
	wellFormed := map[string]any{"pending_upgrades": map[string]any{}, "pending_count": 0, "kept_back": []any{}, "held": []any{},
		"kernelpkg_needs_reboot": nil, "reboot_required_file": false, "last_upgrade_epoch": nil, "last_upgrade_source": nil,
		"contract": 1, "manager": "apt", "packages": []any{}, "half_configured": []any{}, "running": false, "runs": []any{}}
	failures := map[string]struct {
		answer saltsim.Return
		kind   salt.FailureKind
	}{
		"text":    {saltsim.Return{Value: "ERROR: no lists \x00", Retcode: 1}, salt.StringResponse},
		"false":   {saltsim.Return{Value: false}, salt.FalseResponse},
		"errors":  {saltsim.Return{Value: []string{"broken"}}, salt.ErrorList},
		"empty":   {saltsim.Return{Value: map[string]any{}}, salt.UnexpectedShape},
		"null":    {saltsim.Return{}, salt.UnexpectedShape},
		"partial": {saltsim.Return{Value: map[string]any{"pending_count": 0}}, salt.UnexpectedShape},
		"retcode": {saltsim.Return{Value: wellFormed, Retcode: 1}, salt.NonzeroRetcode},
		"dead":    {kind: salt.NotReturned},
		"frozen":  {kind: salt.NotReturned},
	}
	ids, minions := []string{"healthy", "windows"}, []saltsim.Minion{cleanHost("healthy"), cleanHost("windows")}
	for id := range failures {
		ids, minions = append(ids, id), append(minions, cleanHost(id))
	}
	w := start(t, minions...)
	clean := func() int {
		counts, err := w.Fleet.Count(t.Context(), w.admin, fleet.Query{})
		apptest.Must(t, err)
		return counts.ByNeed[fleet.NeedNothing]
	}
	equal(t, "clean at first", clean(), len(ids))

	for id, failure := range failures {
		if failure.kind != salt.NotReturned {
			w.Sim.Override(id, statusFunction, failure.answer)
		}
	}
	for id, behaviour := range map[string]saltsim.Behaviour{"dead": saltsim.Dead, "frozen": saltsim.Frozen, "windows": saltsim.UnsupportedOS} {
		w.Sim.Update(id, func(m *saltsim.Minion) { m.Behaviour = behaviour })
	}
	w.rescan(ids...)
	for id, failure := range failures {
		got := w.report(id).Minion
		if got.Scan != fleet.ScanFailed || got.FailureKind != string(failure.kind) || got.FailureText == "" || got.GoodAt == nil {
			t.Errorf("%s: got %+v, want a failure of kind %s that keeps the last good scan", id, got.PatchFacts, failure.kind)
		}
	}
	equal(t, "windows", w.report("windows").Minion.Scan, fleet.ScanUnsupported)
	equal(t, "clean", clean(), 1)

	w.Sim.Update("dead", func(m *saltsim.Minion) { m.Behaviour = saltsim.Healthy })
	apptest.Must(t, w.Pollers.PollNow(t.Context(), fleet.PollPresence, salt.DefaultMaster))
	w.await("dead", "to be scanned once it is back", func(r patch.Report) bool { return r.Minion.Scan == fleet.ScanOK })
}

func TestASlowMinionHoldsUpNobody(t *testing.T) {
	w := start(t, apptest.Hosts("quick", "slow")...)
	before := w.Now()
	w.Sim.Update("slow", func(m *saltsim.Minion) {
		m.Override = func(call saltsim.Call) (saltsim.Return, bool) {
			return saltsim.Return{Lost: true}, call.Function == statusFunction
		}
	})
	apptest.Must(t, w.Patch.RequestScan(t.Context(), w.admin, apptest.Names("quick", "slow")))
	w.await("quick", "to be stored", func(r patch.Report) bool { return r.Minion.GoodAt.After(before) })
	if slow := w.report("slow").Minion; slow.ScannedAt.After(before) {
		t.Fatalf("the slow minion was given up on: %+v", slow.PatchFacts)
	}

	w.Advance(11 * time.Minute)
	w.await("slow", "to be given up on", func(r patch.Report) bool { return r.Minion.Scan == fleet.ScanFailed })
	if slow := w.report("slow").Minion; slow.Status != fleet.Online || !strings.Contains(slow.FailureText, "10 minutes") {
		t.Errorf("got %+v, want an online minion that ran out of time", slow)
	}
}

func TestAScanOutlastsAPingThatItsMinionIsSlowToAnswer(t *testing.T) {
	w := start(t, apptest.Host("slow"))
	before, pings := w.Now(), len(w.Sim.Calls("test.ping"))
	w.Sim.Update("slow", func(m *saltsim.Minion) { m.Lag = time.Minute })
	w.Sim.Override("slow", statusFunction, saltsim.Return{Lost: true})
	apptest.Must(t, w.Patch.RequestScan(t.Context(), w.admin, apptest.Names("slow")))
	w.await("slow", "to be pinged", func(patch.Report) bool {
		return apptest.Scalar[bool](t, w.DB, "SELECT EXISTS (SELECT FROM scan_jobs WHERE probed)") || w.report("slow").Minion.ScannedAt.After(before)
	})
	if slow := w.report("slow").Minion; slow.Status != fleet.Online || slow.ScannedAt.After(before) || len(w.Sim.Calls("test.ping")) == pings {
		t.Errorf("it was given up on, or never pinged: %+v", slow.PatchFacts)
	}
}

func TestARoundIsSpreadOnlyWhenItComesOnTime(t *testing.T) {
	var minions []saltsim.Minion
	for i := range 110 {
		minions = append(minions, cleanHost(fmt.Sprintf("web-%03d", i)))
	}
	w := start(t, minions...)
	scannedBy := func(cause func()) (batches []int) {
		seen := len(w.Sim.Calls(statusFunction))
		cause()
		w.settle()
		for _, call := range w.Sim.Calls(statusFunction)[seen:] {
			batches = append(batches, len(call.Minions))
		}
		return batches
	}
	poll := func() { apptest.Must(t, w.Pollers.PollNow(t.Context(), fleet.PollPatches, salt.DefaultMaster)) }
	equal(t, "run now", scannedBy(poll), []int{100, 10})

	last := apptest.Scalar[time.Time](t, w.DB, `SELECT last_success_at FROM pollers WHERE name = 'patches'`)
	w.Advance(last.Add(30 * time.Minute).Sub(w.Now()))
	equal(t, "the first half of a round", scannedBy(poll), []int{100})
	equal(t, "the second half", scannedBy(func() {
		w.Advance(15 * time.Minute)
		w.exec(`UPDATE tasks SET due_at = now() WHERE kind = 'patch.dispatch'`)
	}), []int{10})
}

func TestScansThatSaltRefusedAreShownAndSentAgain(t *testing.T) {
	w := start(t, apptest.Host("web"))
	before := w.Now()
	w.Sim.Inject(saltsim.Fault{Function: statusFunction, Status: http.StatusBadGateway, Times: -1})
	apptest.Eventually(t, "the poller to fail", func() bool {
		return w.Pollers.PollNow(t.Context(), fleet.PollPatches, salt.DefaultMaster) != nil
	})
	w.Sim.ClearFaults()
	w.await("web", "to be scanned", func(r patch.Report) bool { return r.Minion.GoodAt.After(before) })

	w.Sim.Inject(saltsim.Fault{Path: "/jobs/", Status: http.StatusBadGateway, Times: -1})
	if w.Pollers.PollNow(t.Context(), fleet.PollPatches, salt.DefaultMaster) == nil {
		t.Error("the poller succeeded though no answer can be read")
	}
	w.Advance(11 * time.Minute)
	w.await("web", "to show that its answer was not read", func(r patch.Report) bool { return strings.Contains(r.Minion.FailureText, "could not be read") })
}

func TestAMinionIsScannedWhenItStartsOrIsPatched(t *testing.T) {
	w := start(t, apptest.Host("web"))
	apptest.Eventually(t, "a start to cause a scan", func() bool {
		// An event is lost if the stream is not open yet, so the start is repeated.
		w.Sim.Update("web", func(m *saltsim.Minion) { m.Package("bash").Candidate = "5.3" })
		w.Sim.RestartMinion("web")
		w.settle()
		return w.report("web").Minion.PendingCount == 3
	})

	w.Sim.Update("web", func(m *saltsim.Minion) { m.Packages = cleanHost("").Packages })
	applier, err := w.Masters[salt.DefaultMaster].Apply()
	apptest.Must(t, err)
	_, err = applier.DryRun(t.Context(), salt.NewJID(w.Now()), []string{"web"}, salt.DryRunOptions{})
	apptest.Must(t, err)
	w.await("web", "to be scanned after a run of the patch state", func(r patch.Report) bool { return r.Minion.PendingCount == 0 })
}

func TestAMinionStaysOutdatedUntilItsRolloutReadsItBack(t *testing.T) {
	w := start(t, cleanHost("web"))
	minion := w.report("web").Minion
	w.lock("web")
	apptest.Must(t, w.DB.Tx(t.Context(), func(tx pgx.Tx) error { return w.Patch.MarkOutdated(t.Context(), tx, []int64{minion.Ref}) }))
	w.rescan("web")
	equal(t, "after a scan that may have come before the apply", w.report("web").Minion.Scan, fleet.ScanStale)

	_, err := w.Patch.Scan(t.Context(), minion.Master, []fleet.Identity{minion.Identity})
	apptest.Must(t, err)
	equal(t, "after the read-back", w.report("web").Minion.Scan, fleet.ScanOK)
}

func TestANewerCandidateKeepsTheFirstSeenTime(t *testing.T) {
	w := start(t, apptest.Host("web"))
	first := w.report("web").Updates[0]
	w.Advance(time.Hour)
	w.Sim.Update("web", func(m *saltsim.Minion) {
		m.Package("openssl").Candidate, m.Package("linux-image").Installed, m.Package("bash").Candidate = "3.0.3", "6.1.2", "5.3"
	})
	w.rescan("web")
	report := w.report("web")
	if got := report.Updates[0]; got.Candidate != "3.0.3" || !got.Since.Equal(first.Since) || !report.Minion.OldestPending.Equal(first.Since) {
		t.Errorf("got %+v and oldest %v, want 3.0.3 since %v", got, report.Minion.OldestPending, first.Since)
	}
	equal(t, "gone", apptest.Scalar[[]string](t, w.DB, `SELECT array_agg(package) FROM pending_updates WHERE until_at = $1`, report.Minion.GoodAt), []string{"linux-image"})

	w.Sim.Update("web", func(m *saltsim.Minion) { m.Package("openssl").Held = true })
	w.rescan("web")
	equal(t, "oldest once a fix is withheld", w.report("web").Minion.OldestPending, report.Minion.OldestPending)

	w.Sim.Update("web", func(m *saltsim.Minion) { m.Package("openssl").Security = false })
	w.rescan("web")
	equal(t, "oldest once an ordinary update is held", w.report("web").Minion.OldestPending, report.Minion.GoodAt)
}

func TestInventoriesAreSharedAndNotRewritten(t *testing.T) {
	patched := apptest.Host("patched")
	patched.Packages[0].Installed = "3.0.2"
	w := start(t, apptest.Host("one"), apptest.Host("two"), patched)
	equal(t, "versions stored", apptest.Scalar[int](t, w.DB, `SELECT count(*) FROM package_versions`), 4)
	equal(t, "arguments of the first scan", len(w.Sim.Calls(statusFunction)[0].Kwargs), 0)

	const writes = `SELECT ARRAY(SELECT xmin::text FROM inventories UNION ALL SELECT xmin::text FROM pending_updates)`
	before := apptest.Scalar[[]string](t, w.DB, writes)
	w.rescan("one", "two", "patched")
	equal(t, "rows after a scan that found nothing new", apptest.Scalar[[]string](t, w.DB, writes), before)
	calls := w.Sim.Calls(statusFunction)
	if known, _ := calls[len(calls)-1].Kwargs["known"].([]any); len(known) != 5 {
		t.Errorf("the scan was told of %v, want two hashes and three digests", known)
	}

	w.Sim.Update("one", func(m *saltsim.Minion) { m.Package("openssl").Installed = "3.0.2" })
	w.rescan("one", "patched")
	equal(t, "a minion that became like another", w.installed("one"), []string{"bash 5.2", "linux-image 6.1.1", "openssl 3.0.2"})
}

func TestASitesOwnModuleWorks(t *testing.T) {
	site := apptest.Host("site")
	site.SiteFormula, site.Synced = true, false
	w := start(t, site, apptest.Host("ours"))
	w.rescan("site", "ours")
	for _, call := range w.Sim.Calls(statusFunction) {
		if strings.Contains(strings.Join(call.Minions, " "), "site") && len(call.Args)+len(call.Kwargs) > 0 {
			t.Errorf("the site's function was given %v %v", call.Args, call.Kwargs)
		}
	}
	report := w.report("site")
	if m := report.Minion; m.Scan != fleet.ScanOK || m.PendingCount != 2 || m.SecurityCount != nil || !m.PatchingNeeded || !report.Minion.Can.OwnModule() {
		t.Errorf("got %+v, want two updates of unknown security", report)
	}
	equal(t, "an update", []string{report.Updates[1].Package, report.Updates[1].Installed, report.Updates[1].Security}, []string{"openssl", "3.0.1", "unknown"})
	equal(t, "inventory", w.installed("site"), []string{"bash 5.2", "linux-image 6.1.1", "openssl 3.0.1"})
	targets, err := w.Patch.Targets(t.Context(), w.admin, patch.PackageQuery{Name: "openssl"})
	apptest.Must(t, err)
	equal(t, "patchable in part, and not", [][]string{fleet.NamedIDs(targets.Minions), fleet.NamedIDs(targets.OwnModule)}, [][]string{{"ours"}, {"site"}})

	w.Sim.Override("site", "pkg.list_pkgs", saltsim.Return{Value: "ERROR: rpmdb is locked", Retcode: 1})
	w.Sim.Update("ours", func(m *saltsim.Minion) { m.SiteFormula = true })
	w.rescan("site", "ours")
	inventory, err := w.Patch.Inventory(t.Context(), w.admin, fleet.Name{ID: "site"})
	if err != nil || len(inventory.Packages) != 3 || inventory.Error != "ERROR: rpmdb is locked" {
		t.Errorf("got %+v, %v, want the old packages and the error", inventory, err)
	}
	if report := w.report("ours"); report.Minion.Scan != fleet.ScanOK || !report.Minion.Can.OwnModule() {
		t.Errorf("a minion that went over to the site's module: %+v", report)
	}
}

func TestASitesOwnFlagsSayWhyARebootIsNeeded(t *testing.T) {
	const kernel, file = "A newer kernel is installed than the one that is running.", "The system's reboot-required file exists."
	w := start(t, saltsim.Minion{ID: "site", SiteFormula: true})
	for _, c := range []struct {
		kernel any
		file   bool
		want   string
	}{{true, false, kernel}, {nil, true, file}, {true, true, kernel + "|" + file}, {false, false, ""}} {
		w.Sim.Override("site", statusFunction, saltsim.Return{Value: map[string]any{
			"pending_upgrades": map[string]any{}, "pending_count": 0, "kept_back": []string{}, "held": []string{},
			"kernelpkg_needs_reboot": c.kernel, "reboot_required_file": c.file, "last_upgrade_epoch": nil, "last_upgrade_source": nil}})
		w.rescan("site")
		equal(t, "reasons", strings.Join(w.report("site").RebootReasons, "|"), c.want)
	}
}

func TestAnOutdatedMinionThatIsSlowIsAskedOnce(t *testing.T) {
	w := start(t, cleanHost("quick"), cleanHost("slow"))
	w.Sim.Update("slow", func(m *saltsim.Minion) {
		m.Override = func(call saltsim.Call) (saltsim.Return, bool) {
			return saltsim.Return{Lost: true}, call.Function == statusFunction
		}
	})
	seen, slow := len(w.Sim.Calls(statusFunction)), w.report("slow").Minion
	apptest.Must(t, w.DB.Tx(t.Context(), func(tx pgx.Tx) error { return w.Patch.MarkOutdated(t.Context(), tx, []int64{slow.Ref}) }))
	for range 4 {
		w.Advance(time.Minute)
		apptest.Must(t, schedule.Wake(t.Context(), w.DB, fleet.TaskPresenceChanged, slow.Master))
		apptest.Eventually(t, "the sweep", func() bool {
			return apptest.Scalar[bool](t, w.DB, `SELECT lease IS NULL AND due_at > now() FROM tasks WHERE kind = $1`, fleet.TaskPresenceChanged)
		})
		before := w.Now()
		apptest.Must(t, w.Patch.RequestScan(t.Context(), w.admin, apptest.Names("quick")))
		w.await("quick", "to be scanned", func(r patch.Report) bool { return r.Minion.GoodAt.After(before) })
	}
	asked := slices.DeleteFunc(w.Sim.Calls(statusFunction)[seen:], func(call saltsim.Entry) bool { return !slices.Contains(call.Minions, "slow") })
	equal(t, "scans sent to the slow minion", len(asked), 1)
}

func TestAScanRequestWakesOnlyItsOwnMaster(t *testing.T) {
	w := startWith(t, apptest.Options{Minions: []saltsim.Minion{cleanHost("web")}, OtherMasters: map[string][]saltsim.Minion{"east": nil}})
	const east = `kind = 'patch.dispatch' AND subject = 'east'`
	apptest.Eventually(t, "the other master to rest", func() bool {
		return apptest.Scalar[bool](t, w.DB, `WITH put_off AS (UPDATE tasks SET due_at = now() + interval '1 day'
			WHERE `+east+` AND lease IS NULL AND due_at > now() RETURNING kind) SELECT EXISTS (SELECT FROM put_off)`)
	})
	w.rescan("web")
	equal(t, "the other master still rests", apptest.Scalar[bool](t, w.DB, `SELECT due_at > now() + interval '1 hour' FROM tasks WHERE `+east), true)
}

func TestScansAreOfferedLessOftenWhileSaltRefusesThem(t *testing.T) {
	w := start(t, cleanHost("web"))
	w.Sim.Inject(saltsim.Fault{Function: statusFunction, Status: http.StatusBadGateway, Times: -1})
	apptest.Must(t, w.Patch.RequestScan(t.Context(), w.admin, apptest.Names("web")))
	w.Advance(5 * time.Minute)
	apptest.Eventually(t, "a pause of two minutes", func() bool {
		return apptest.Scalar[bool](t, w.DB, `SELECT EXISTS (SELECT FROM tasks
			WHERE kind = 'patch.dispatch' AND due_at - now() BETWEEN interval '1 minute' AND interval '2 minutes')`)
	})
}
