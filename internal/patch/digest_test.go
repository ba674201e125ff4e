package patch_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
)

// scanOnce scans a minion, and says whether it was asked once and sent a "digest" or a "report".
func (w world) scanOnce(id string) string {
	w.t.Helper()
	before, seen := w.Now(), len(w.Sim.Calls(statusFunction))
	w.rescan(id)
	return apptest.Scalar[string](w.t, w.DB, `SELECT CASE WHEN $3 <> 1 THEN 'asked ' || $3 || ' times' WHEN outcome <> 'ok' OR good_at < $2 THEN 'no good scan'
		WHEN reported_at < $2 THEN 'digest' ELSE 'report' END FROM scans JOIN minions ON ref = minion_ref WHERE id = $1`, id, before, len(w.Sim.Calls(statusFunction))-seen)
}

func (w world) digest(id string) string {
	return apptest.Scalar[string](w.t, w.DB, `SELECT status_digest FROM scans JOIN minions ON ref = minion_ref WHERE id = $1`, id)
}

func TestAnUnchangedScanIsADigestWhileItsReportStands(t *testing.T) {
	old := apptest.Host("old")
	old.OldFormula = true
	w := start(t, apptest.Host("web"), old)
	w.rescan("web")
	for _, step := range []struct {
		name   string
		change func()
	}{
		{"a new update", func() { w.Sim.Update("web", func(m *saltsim.Minion) { m.Package("bash").Candidate = "5.3" }) }},
		{"a need to reboot", func() { w.Sim.Update("web", func(m *saltsim.Minion) { m.RebootReasons = []string{"libc6"} }) }},
		{"another release", func() { w.exec(`UPDATE minions SET osrelease = '13' WHERE id = 'web'`) }},
		{"a day", func() { w.exec(`UPDATE scans SET reported_at = reported_at - interval '25 hours'`) }},
		{"a failure", func() {
			w.Sim.Override("web", statusFunction, saltsim.Return{Value: "ERROR: no lists", Retcode: 1})
			w.rescan("web")
			w.Sim.ClearOverride("web", statusFunction)
		}},
	} {
		equal(t, "before "+step.name, w.scanOnce("web"), "digest")
		step.change()
		equal(t, "after "+step.name, w.scanOnce("web"), "report")
	}
	equal(t, "at last", []any{w.scanOnce("web"), w.report("web").Minion.Scan, len(w.report("web").Updates)}, []any{"digest", fleet.ScanOK, 3})

	equal(t, "the released formula", w.scanOnce("old"), "report")
	calls := w.Sim.Calls(statusFunction)
	equal(t, "the length of its hash", len(calls[len(calls)-1].Kwargs["known"].([]any)[0].(string)), 64)
}

func TestOnlyAMinionsOwnDigestIsEvidence(t *testing.T) {
	w := start(t, cleanHost("other"), cleanHost("web"))
	unchanged := func(digest string) map[string]any { return map[string]any{"contract": 4, "unchanged": digest} }
	for name, answer := range map[string]func() saltsim.Return{
		"another's":    func() saltsim.Return { return saltsim.Return{Value: unchanged(w.digest("other"))} },
		"a short one":  func() saltsim.Return { return saltsim.Return{Value: unchanged(w.digest("web")[:8])} },
		"an empty one": func() saltsim.Return { return saltsim.Return{Value: unchanged("")} },
		"a failed run": func() saltsim.Return { return saltsim.Return{Value: unchanged(w.digest("web")), Retcode: 1} },
	} {
		w.Sim.ClearOverride("web", statusFunction)
		w.rescan("other", "web")
		good := w.report("web").Minion.GoodAt
		w.Sim.Override("web", statusFunction, answer())
		w.rescan("other", "web")
		got := w.report("web").Minion
		equal(t, name, []any{got.Scan, got.GoodAt, w.report("other").Minion.Scan}, []any{fleet.ScanFailed, good, fleet.ScanOK})
	}

	w.Sim.ClearOverride("web", statusFunction)
	w.rescan("web")
	w.Sim.Override("web", statusFunction, saltsim.Return{Value: unchanged(w.digest("web"))})
	results, err := w.Patch.Scan(t.Context(), salt.DefaultMaster, []fleet.Identity{w.report("web").Minion.Identity})
	if err != nil || results["web"].Failure == nil {
		t.Errorf("a rollout's read-back took a digest for a report: %+v, %v", results["web"], err)
	}
}

func cleanHosts(count int) (minions []saltsim.Minion) {
	for i := range count {
		minions = append(minions, cleanHost(fmt.Sprintf("web-%04d", i)))
	}
	return minions
}

func TestALateRoundScansOnlyThoseWhoseTurnHasPassed(t *testing.T) {
	w := start(t, cleanHosts(210)...)
	last := apptest.Scalar[time.Time](t, w.DB, `SELECT last_success_at FROM pollers WHERE name = 'patches'`)
	w.Advance(last.Add(45 * time.Minute).Sub(w.Now()))
	before := w.Now()
	apptest.Must(t, w.Pollers.PollNow(t.Context(), fleet.PollPatches, salt.DefaultMaster))
	w.settle()
	equal(t, "scanned", apptest.Scalar[int](t, w.DB, `SELECT count(*) FROM scans WHERE attempted_at >= $1`, before), 200)
}
