package patch_test

import (
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
)

func TestTheLoserOfARaceToRemoveAnExclusionIsRefusedAndAudited(t *testing.T) {
	w := start(t, cleanHost("web"))
	id, err := w.Patch.Exclude(t.Context(), w.admin, patch.Exclusion{Pattern: "curl", Reason: "Vendor build", Minion: fleet.Name{ID: "web"}, AllowNoMatch: true})
	apptest.Must(t, err)

	// The removal still finds the exclusion in force, and then waits for the winner's row lock.
	lost := make(chan error, 1)
	apptest.Must(t, w.DB.Tx(t.Context(), func(winner pgx.Tx) error {
		var pid int
		if err := winner.QueryRow(t.Context(), "UPDATE exclusions SET until_at = $1 RETURNING pg_backend_pid()", w.Now()).Scan(&pid); err != nil {
			return err
		}
		go func() { lost <- w.Patch.RemoveExclusion(t.Context(), w.admin, id) }()
		apptest.Eventually(t, "the removal to wait", func() bool {
			return apptest.Scalar[bool](t, w.DB, "SELECT EXISTS (SELECT FROM pg_stat_activity WHERE $1 = ANY(pg_blocking_pids(pid)))", pid)
		})
		return nil
	}))
	refused(t, <-lost, "not_found")
	equal(t, "audit", w.outcomes("exclusion.remove"), []audit.Result{audit.Refused})
}

func TestWhatAPatternMatchesIsKnownBeforeItIsSaved(t *testing.T) {
	w := start(t, mixedFleet()...)
	_, err := w.Groups.Create(t.Context(), w.admin, group.Draft{Name: "db", MinionIDs: []string{"db-1", "db-2"}})
	apptest.Must(t, err)
	try := func(actor permit.Actor, e patch.Exclusion) string {
		c, err := w.Patch.CoverageOf(t.Context(), actor, e)
		apptest.Must(t, err)
		return fmt.Sprintf("%v %d/%d %v", c.Packages, c.Minions, c.Total, c.Suggestions)
	}
	for want, e := range map[string]patch.Exclusion{
		"[libssl3] 3/5 []":      {Pattern: " openssl "},
		"[libssl3] 1/5 []":      {Pattern: "libssl3:i386"},
		"[curl] 2/2 []":         {Pattern: "*", Group: "db"},
		"[curl libssl3] 1/1 []": {Pattern: "*l*", Minion: fleet.Name{ID: "web-1"}},
		"[] 0/5 [libssl*]":      {Pattern: "LibSSL*"},
		"[] 0/5 [openssl]":      {Pattern: "opensll"},
		"[] 0/5 [libssl3]":      {Pattern: "libssl"},
		"[] 0/2 []":             {Pattern: "openssl", Group: "db"},
	} {
		equal(t, e.Pattern, try(w.admin, e), want)
	}
	scoped := w.Limited(t, "edit:settings:*", "view:minion:db-*", "view:inventory:db-*")
	equal(t, "a near miss on hidden minions", try(scoped, patch.Exclusion{Pattern: "opensll"}), "[] 0/2 []")

	wrongCase := patch.Exclusion{Pattern: "Curl", Reason: "Vendor build", Group: "db"}
	_, err = w.Patch.Exclude(t.Context(), w.admin, wrongCase)
	refused(t, err, patch.CodeNoMatch)
	wrongCase.AllowNoMatch = true
	_, err = w.Patch.Exclude(t.Context(), w.admin, wrongCase)
	apptest.Must(t, err)
	equal(t, "audit", len(w.outcomes("exclusion.add")), 2)
}

func TestAnExclusionOfOneVersionLetsTheNextCome(t *testing.T) {
	waiting := func(id string) saltsim.Minion {
		return saltsim.Minion{ID: id, Synced: true, Packages: []saltsim.Package{{Name: "nginx", Installed: "1", Candidate: "1:2.0-1"}}}
	}
	older := waiting("older")
	older.CannotRemedy = true
	w := start(t, waiting("web"), older)
	web, old := w.report("web").Minion.Ref, w.report("older").Minion.Ref
	bad := []salt.Change{{Package: "nginx", Old: "1", New: "1:2.0-1"}, {Package: "removed", Old: "1"}}
	exclude := func(actor permit.Actor) error {
		return w.DB.Tx(t.Context(), func(tx pgx.Tx) error {
			_, err := w.Patch.ExcludeVersions(t.Context(), tx, actor, "It broke the site", map[int64][]salt.Change{web: bad, old: bad})
			return err
		})
	}
	err := exclude(w.Limited(t, "view:minion:*", "downgrade:patch:web"))
	refused(t, err, "forbidden")
	for range 2 {
		apptest.Must(t, exclude(w.User(t, "operator")))
	}
	equal(t, "audit", w.outcomes("exclusion.add"), []audit.Result{audit.Succeeded})
	patterns, err := w.Patch.ExcludedPatterns(t.Context(), []int64{web, old})
	apptest.Must(t, err)
	equal(t, "what the formulas are told", patterns, map[int64][]string{web: {"nginx=1:2.0-1"}, old: {"nginx"}})
	touched, err := w.Patch.TouchedPlans(t.Context(), "nginx=1:2.0-1", map[int64][]salt.Change{web: bad, old: {{Package: "nginx", Old: "1:2.0-1", New: "1"}}})
	apptest.Must(t, err)
	equal(t, "touched", touched, map[int64][]string{web: {"nginx"}})

	equal(t, "excluded", len(w.report("web").Excluded), 1)
	w.Sim.Update("web", func(m *saltsim.Minion) { m.Packages[0].Candidate = "1:2.0-2" })
	w.rescan("web")
	equal(t, "the next version excluded", len(w.report("web").Excluded), 0)

	listed, err := w.Patch.Exclusions(t.Context(), w.admin)
	apptest.Must(t, err)
	apptest.Must(t, w.Patch.RemoveAlike(t.Context(), w.admin, listed[0].ID))
	equal(t, "left after one removal", apptest.Scalar[int](t, w.DB, "SELECT count(*) FROM minion_exclusions"), 0)

	for pattern, code := range map[string]string{"nginx=": "bad_pattern", "nginx=2*": "bad_pattern", "=2": "bad_pattern", "nginx=1=2": "bad_pattern", "ngnix=2": patch.CodeNoMatch} {
		_, err = w.Patch.Exclude(t.Context(), w.admin, patch.Exclusion{Pattern: pattern, Reason: "Broken", Minion: fleet.Name{ID: "web"}})
		refused(t, err, code)
	}
	_, err = w.Patch.Exclude(t.Context(), w.admin, patch.Exclusion{Pattern: "ngin*=1:2.0-2", Reason: "Broken", Minion: fleet.Name{ID: "web"}})
	apptest.Must(t, err)
	equal(t, "excluded by hand", len(w.report("web").Excluded), 1)
}
