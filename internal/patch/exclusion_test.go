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
