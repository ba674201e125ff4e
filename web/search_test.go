package web_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	searchapi "github.com/saltern/saltern/web/api/search"
	"github.com/saltern/saltern/web/webtest"
)

func TestSearchFindsEveryKindWithinTheUsersRights(t *testing.T) {
	t.Parallel()
	ids := []string{"app", `odd "*\ id`, "CHG-3"}
	for i := range 9 {
		ids = append(ids, fmt.Sprint("a-app-", i))
	}
	e := startEstate(t, leakMark, apptest.Hosts(ids...)...)
	e.Stop()
	admin, scoped := e.as("admin"), e.as(estateScoped)
	search := func(client *webtest.Client, text string) webtest.Reply {
		return client.Get("/search?q=" + url.QueryEscape(text))
	}

	rollout, job := "/rollouts/"+e.visible["confirmed"], e.visible["job"]
	for text, want := range map[string]string{
		" WEB-1 ": "/minions/web-1", "app": "/minions/app", ids[1]: "/minions/" + url.PathEscape(ids[1]), "openssl": "/packages/openssl",
		e.visible["confirmed"]: rollout, "#" + e.visible["confirmed"]: rollout, "Rollout " + e.visible["confirmed"]: rollout, "chg-2": rollout,
		job: "/jobs/" + job,
	} {
		if got := search(admin, text).Header.Get("Location"); got != want {
			t.Errorf("%q leads to %q, want %s", text, got, want)
		}
	}
	for text, want := range map[string][]string{
		"":               {"Search everything"},
		"web":            {`href="/minions/web-1"`, `href="/minions/web-2"`},
		"a-app":          {"the first 8", `href="/minions?q=a-app"`},
		"CHG-":           {`href="` + rollout + `"`},
		"CHG-3":          {`href="/minions/CHG-3"`, `href="/rollouts/` + e.mixed["confirmed"] + `"`},
		e.marks["cve"]:   {`href="/packages/openssl"`},
		job[:len(job)-1]: {`href="/jobs/` + job + `"`},
		"%":              {"Nothing matches"},
		"cpus:many":      {"Nothing matches", "cpus"},
	} {
		search(admin, text).Want(http.StatusOK, want...)
	}
	admin.Get("/search?q=web-1&stay=yes").Want(http.StatusOK, `href="/minions/web-1"`)
	search(admin, strings.Repeat("x", 1001)).Want(http.StatusUnprocessableEntity, "at most 1000 characters")
	if body := admin.Get("/rollouts?q=CHG-2").Want(http.StatusOK, rollout).Body; strings.Contains(body, "CHG-3") {
		t.Error("the Rollouts page ignores its filter")
	}
	admin.Get("/api/rollouts?q=CHG-2").Want(http.StatusOK, `"total":1,`)

	found := webtest.Decode[searchapi.SearchResults](admin.Get("/api/search?q=app").Want(http.StatusOK)).Minions
	if len(found.Matches) != 8 || !found.More || found.Matches[0] != (searchapi.SearchMatch{ID: "app", Master: "default", Exact: true}) || found.Matches[1].Exact {
		t.Errorf("minions = %+v, want the exact one, seven others and more", found)
	}

	for _, hidden := range []string{e.hidden["minion"], e.hidden["package"], "#" + e.hidden["rollout"], e.marks["reference"], e.hidden["job"]} {
		search(admin, hidden).Want(http.StatusSeeOther)
		search(scoped, hidden).Want(http.StatusOK, "Nothing matches")
	}
	apptest.Must(t, e.Accounts.ProvisionRole(t.Context(), "minions-only", "view:minion:*"))
	limited := e.as("minions-only")
	search(limited, "web-1").Want(http.StatusSeeOther)
	for _, text := range []string{"openssl", "CHG-2", job} {
		search(limited, text).Want(http.StatusOK, "Nothing matches")
	}
}
