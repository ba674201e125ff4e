package patch_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/internal/schedule"
)

// staleHost has old lists that hide an update.
func staleHost(id string) saltsim.Minion {
	return saltsim.Minion{ID: id, Synced: true, ListsAge: 30 * 24 * time.Hour, Packages: []saltsim.Package{{Name: "curl", Installed: "8.0", Published: "8.1"}}}
}

// sent returns the minions that were sent a state, in order.
func (w world) sent(sls string) (ids []string) {
	for _, run := range w.Sim.StateRuns() {
		if run.Args[0] == any(sls) {
			ids = append(ids, run.Minions...)
		}
	}
	return ids
}

func TestSetUp(t *testing.T) {
	good, bad := apptest.Host("good"), apptest.Host("bad")
	good.Synced, bad.Synced = false, false
	w := start(t, good, bad)
	if m := w.report("good").Minion; m.Scan != fleet.ScanFailed || !m.NeedsSetup {
		t.Fatalf("got %+v, want it to need set-up", m.PatchFacts)
	}
	err := w.Patch.SetUp(t.Context(), w.Limited(t, "view:*", "collect:inventory:good"), apptest.Names("good", "bad"))
	refused(t, err, "forbidden")

	w.Sim.Override("bad", "state.apply", saltsim.Return{Value: []string{"No matching sls found for 'patch.setup' in env 'base'"}, Retcode: 1})
	err = w.Patch.SetUp(t.Context(), w.admin, apptest.Names("good", "bad"))
	apptest.Must(t, err)
	w.settle()
	equal(t, "good", w.report("good").Minion.Scan, fleet.ScanOK)
	if m := w.report("bad").Minion; !m.NeedsSetup || m.FailureKind != patch.SetupFailed || !strings.Contains(m.FailureText, "Set-up failed: No matching sls") {
		t.Errorf("got %+v, want the cause", m.PatchFacts)
	}
	equal(t, "audit", w.outcomes("patch.setup"), []audit.Result{audit.Refused, audit.Failed})
	equal(t, "sent", len(w.sent("patch.setup")), 2)
}

func TestRefresh(t *testing.T) {
	cut := staleHost("cut")
	cut.RefreshFails = true
	w := start(t, staleHost("old"), staleHost("patching"), cut)
	w.lock("patching")
	equal(t, "stale at first", w.report("old").Minion.StaleLists, true)
	_, err := w.Patch.Refresh(t.Context(), w.Limited(t, "view:*"), apptest.Names("old"))
	refused(t, err, "forbidden")
	_, err = w.Patch.Refresh(t.Context(), w.admin, apptest.Names("patching"))
	refused(t, err, "minion_busy")

	started, err := w.Patch.Refresh(t.Context(), w.admin, apptest.Names("old", "patching", "cut"))
	apptest.Must(t, err)
	equal(t, "started", started, patch.Started{Count: 2, Busy: []string{"patching"}})
	w.settle()
	if old := w.report("old"); old.Minion.StaleLists || old.Minion.PendingCount != 1 || old.Refreshing || old.RefreshError != "" {
		t.Errorf("got %+v, want the update that the old lists hid", old)
	}
	failed, err := w.Patch.FailedRefreshes(t.Context(), w.admin)
	if cut := w.report("cut"); err != nil || cut.RefreshError == "" || !cut.Minion.StaleLists || len(failed) != 1 || failed[0] != cut.Minion.Ref {
		t.Errorf("got %+v, %v, %v, want a failed refresh", cut, failed, err)
	}

	w.Advance(time.Minute)
	w.Sim.Update("cut", func(m *saltsim.Minion) { m.ListsUpdated = w.Now() })
	w.rescan("cut")
	equal(t, "the error once the host has refreshed by itself", w.report("cut").RefreshError, "")

	w.Sim.Inject(saltsim.Fault{Function: "state.apply", Status: http.StatusBadGateway, AfterRunning: true})
	_, err = w.Patch.Refresh(t.Context(), w.admin, apptest.Names("old"))
	refused(t, err, "salt_failed")
	w.settle()
	equal(t, "sent, and never twice", len(w.sent("patch.refresh")), 3)
	equal(t, "audit", w.outcomes("patch.refresh"), []audit.Result{audit.Refused, audit.Refused, audit.Failed, audit.Succeeded})
}

func TestOldListsAreRefreshedDailyUnlessAnAdminTurnsThatOff(t *testing.T) {
	site := staleHost("site")
	site.SiteFormula = true
	w := startWith(t, apptest.Options{DailyRefresh: true, Minions: []saltsim.Minion{staleHost("old"), apptest.Host("patching"), site}})
	w.lock("patching")
	if on, err := w.Patch.DailyRefresh(t.Context(), w.admin); err != nil || !on {
		t.Fatalf("got %v, %v, want it on from the start", on, err)
	}
	apptest.Eventually(t, "a refresh that nobody asked for", func() bool {
		apptest.Must(t, schedule.Wake(t.Context(), w.DB, "patch.refresh", salt.DefaultMaster))
		return len(w.sent("patch.refresh")) > 0
	})
	refused(t, w.Patch.SetDailyRefresh(t.Context(), w.User(t, "operator"), true), "forbidden")
	choose := func(on bool) []string {
		apptest.Must(t, w.Patch.SetDailyRefresh(t.Context(), w.admin, on))
		w.awaitTask("patch.refresh")
		return w.sent("patch.refresh")
	}
	equal(t, "on the same day", choose(true), []string{"old"})
	equal(t, "once it is off", choose(false), []string{"old"})
	w.Advance(25 * time.Hour)
	equal(t, "while it is off", choose(false), []string{"old"})
	// A day ends the dry run too, and with it the lock, at a moment of its own.
	equal(t, "on the next day", slices.DeleteFunc(choose(true), func(id string) bool { return id == "patching" }), []string{"old", "old"})
	equal(t, "audited as", apptest.Scalar[string](t, w.DB, `SELECT min(username) FROM audit_log WHERE action = 'patch.refresh'`), permit.System().Username)
}

func TestAReadOnlyConsoleScansAndSendsNoState(t *testing.T) {
	w := startWith(t, apptest.Options{Minions: []saltsim.Minion{staleHost("old")}, Salt: func(c *salt.Config) { c.ReadOnly = true }})
	apptest.Must(t, w.Patch.SetDailyRefresh(t.Context(), w.admin, true))
	on, err := w.Patch.DailyRefresh(t.Context(), w.admin)
	equal(t, "the daily refresh", []any{on, err}, []any{false, nil})
	_, err = w.Patch.Refresh(t.Context(), w.admin, apptest.Names("old"))
	refused(t, err, "read_only")
	err = w.Patch.SetUp(t.Context(), w.admin, apptest.Names("old"))
	refused(t, err, "read_only")
	w.rescan("old")
	equal(t, "scan", w.report("old").Minion.Scan, fleet.ScanOK)
	equal(t, "state runs", len(w.Sim.StateRuns()), 0)
	equal(t, "audit", w.outcomes("patch.refresh"), []audit.Result{audit.Refused})
}

func TestAReadOnlyConsoleDoesNotKnowAMinionThatHasOnlyACustomFunction(t *testing.T) {
	w := startWith(t, apptest.Options{Minions: []saltsim.Minion{{ID: "site"}},
		Salt: func(c *salt.Config) { c.ReadOnly, c.StatusFunction = true, "site.status" }})
	w.rescan("site")
	if m := w.report("site").Minion; m.Scan != fleet.ScanFailed || !m.NeedsSetup {
		t.Errorf("got %+v, want a failed scan that asks for set-up", m.PatchFacts)
	}
	equal(t, "calls of the custom function", len(w.Sim.Calls("site.status")), 0)
}
