package patch_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/clean"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/internal/slicex"
)

func using(id string, sources ...saltsim.Repository) saltsim.Minion {
	minion := cleanHost(id)
	minion.Sources = append(sources, saltsim.Repository{ID: "vendor", Vendor: true})
	return minion
}

func (w world) repositories(actor permit.Actor, query patch.RepositoryQuery) patch.RepositoryList {
	w.t.Helper()
	list, err := w.Patch.Repositories(w.t.Context(), actor, query)
	apptest.Must(w.t, err)
	return list
}

func summaries(list patch.RepositoryList) []string {
	return slicex.Map(list.Repositories, func(r patch.Repository) string {
		return fmt.Sprint(r.ID, " ", r.Failing, "/", r.Minions, " ", r.KeyExpiring, " ", r.Problems)
	})
}

func TestRepositoriesAreCountedForWhoeverMaySeeTheirMinions(t *testing.T) {
	gone, soon := saltsim.Repository{ID: "tools", Problem: "404"}, saltsim.Repository{ID: "agent", KeyExpires: time.Now().AddDate(0, 0, 30)}
	old, ending := using("old"), using("db-2", saltsim.Repository{ID: "tools"}, saltsim.Repository{ID: "far", KeyExpires: time.Now().AddDate(1, 0, 0)})
	old.CannotRemedy, ending.SupportEnd = true, time.Now().AddDate(0, 3, 0).Format(time.DateOnly)
	w := start(t, using("web-1", gone, soon), using("web-2", gone), using("db-1", saltsim.Repository{ID: "tools", Problem: "timeout"}), ending, old)

	all := w.repositories(w.admin, patch.RepositoryQuery{})
	equal(t, "all", summaries(all), []string{"tools 3/4 false [{404 2} {timeout 1}]", "agent 0/1 true []", "vendor 0/4 false []", "far 0/1 false []"})
	equal(t, "counts", []int{all.Total, all.Failing, all.Expiring, all.Unreported, len(all.Releases), all.Releases[0].Minions}, []int{4, 1, 1, 1, 1, 1})
	equal(t, "rows", apptest.Scalar[int](t, w.DB, "SELECT count(*) FROM repositories"), 6)
	equal(t, "a page", summaries(w.repositories(w.admin, patch.RepositoryQuery{Page: postgres.Page{Offset: 1, Limit: 1}})), []string{"agent 0/1 true []"})
	equal(t, "a search", w.repositories(w.admin, patch.RepositoryQuery{Search: "AGE", Show: patch.ShowFailing}).Matching, 0)

	scoped := w.Limited(t, "view:minion:*", "view:inventory:web-2")
	own := w.repositories(scoped, patch.RepositoryQuery{})
	equal(t, "in a scope", summaries(own), []string{"tools 1/1 false [{404 1}]", "vendor 0/1 false []"})
	equal(t, "releases in a scope", len(own.Releases), 0)
	for by, want := range map[patch.Narrowing][2]int{{Repository: "tools"}: {4, 1}, {Repository: "tools", Failing: true}: {3, 1}, {Repository: "agent"}: {1, 0}, {Repository: "none"}: {}} {
		for i, actor := range []permit.Actor{w.admin, scoped} {
			refs, err := w.Patch.Narrow(t.Context(), actor, by)
			if apptest.Must(t, err); refs == nil || len(refs) != want[i] {
				t.Errorf("%+v gives %s %v", by, actor.Username, refs)
			}
		}
	}
	_, err := w.Patch.Repositories(t.Context(), w.admin, patch.RepositoryQuery{Show: "broken"})
	refused(t, err, "unknown_filter")
}

func TestAFailingRepositoryIsNotCleanUntilARefreshShowsItMended(t *testing.T) {
	w := startWith(t, apptest.Options{DailyRefresh: true, Minions: []saltsim.Minion{using("web", saltsim.Repository{ID: "tools", Problem: "404"})}})
	w.look("patch.refresh")
	w.await("web", "to be refreshed, though its lists are fresh", func(r patch.Report) bool { return r.RefreshError != "" })
	report := w.report("web")
	equal(t, "cause", report.Minion.Causes()[0], clean.Cause{Reason: clean.RepositoryFailing, Subject: "tools"})
	equal(t, "may go without", report.Dispensable, []string{"tools"})

	w.Sim.Update("web", func(m *saltsim.Minion) { m.Sources = using("web").Sources })
	_, err := w.Patch.Refresh(t.Context(), w.admin, apptest.Names("web"))
	apptest.Must(t, err)
	w.await("web", "to be clean", func(r patch.Report) bool { return r.Minion.Verdict.Clean() })
	w.look("patch.prune_repositories")
	equal(t, "still stored", apptest.Scalar[string](t, w.DB, "SELECT string_agg(key, ' ') FROM repositories"), "vendor")
}

func TestNoCredentialOfARepositoryIsStored(t *testing.T) {
	w := start(t, using("web",
		saltsim.Repository{ID: "https://me:hunter2@example.com/a stable", URL: "https://me:hunter2@example.com/a", Problem: "Failed to fetch https://hunter2@example.com/a/InRelease 401\x00"},
		saltsim.Repository{ID: "b", Name: "https://example.com/b?hunter2", URL: "https://example.com/b?auth=hunter2&arch=x"}))
	_, err := w.Patch.Refresh(t.Context(), w.admin, apptest.Names("web"))
	apptest.Must(t, err)
	w.await("web", "to be refreshed", func(r patch.Report) bool { return r.RefreshError != "" })
	stored := apptest.Scalar[string](t, w.DB, "SELECT (SELECT json_agg(r) FROM repositories r)::text || (SELECT json_agg(s) FROM scans s)::text")
	if strings.Contains(stored, "hunter2") || !strings.Contains(stored, "example.com/a/InRelease 401") {
		t.Errorf("stored: %s", stored)
	}
}
