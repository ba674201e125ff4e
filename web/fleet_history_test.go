package web_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/web"
	rolloutapi "github.com/saltern/saltern/web/api/rollout"
	searchapi "github.com/saltern/saltern/web/api/search"
	"github.com/saltern/saltern/web/webtest"
)

func TestADeletedMinionKeepsItsPage(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts("db-1", "web-1")})
	env.AwaitScans(t)
	apptest.Must(t, env.Compliance.JudgeQueued(t.Context()))
	apptest.Must(t, env.Accounts.ProvisionRole(t.Context(), "web", "view:minion:web-*"))
	site := webtest.Serve(t, env.Console, web.Options{})
	admin := site.As(t, "admin")
	rollout := webtest.Decode[rolloutapi.Rollout](admin.JSON(http.MethodPost, "/api/rollouts", estateBody{"minion_ids": []string{"db-1"}}).Want(http.StatusCreated))
	admin.Get("/api/deleted-minions/db-1").Want(http.StatusNotFound, "not_deleted")
	admin.JSON(http.MethodDelete, "/api/keys/db-1", nil).Want(http.StatusNoContent)

	admin.Get("/minions/db-1").Want(http.StatusOK, "Its key has been gone since", "Latest rollouts", fmt.Sprintf(`/rollouts/%v"`, rollout.ID), "/audit?minion=db-1", "Debian")
	admin.Get("/minions/db-1/grains.json").Want(http.StatusOK, "os_family")
	admin.Get("/api/deleted-minions/db-1").Want(http.StatusOK, "deleted_at", "os_family")
	admin.Get("/api/minions/db-1/compliance").Want(http.StatusOK, `"state"`)
	admin.Get("/api/minions/db-1").Want(http.StatusNotFound)
	admin.Get("/minions/never").Want(http.StatusNotFound)
	for _, path := range []string{"/minions/db-1", "/api/deleted-minions/db-1"} {
		site.As(t, "web").Get(path).Want(http.StatusNotFound)
	}
}

func TestAMinionsTrailHasWhatWasSetForItsGroups(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts("db-1", "Web-1", "twin", "TWIN")})
	apptest.Must(t, env.Accounts.ProvisionRole(t.Context(), "web", "view:minion:Web-*", "view:audit:*"))
	admin := webtest.Serve(t, env.Console, web.Options{}).As(t, "admin")
	post := func(path string, body estateBody) any {
		return webtest.Decode[estateBody](admin.JSON(http.MethodPost, path, body).Want(http.StatusCreated))["id"]
	}
	exclude := func(pattern, group string) {
		post("/api/exclusions", estateBody{"pattern": pattern, "reason": "Pinned", "allow_no_match": true, "group": group})
	}
	front := post("/api/groups", estateBody{"name": "Front", "search": "id:web-*"})
	post("/api/groups", estateBody{"name": "Back", "search": "id:db-*"})
	exclude("early", "front")
	exclude("other", "Back")
	admin.JSON(http.MethodPut, fmt.Sprint("/api/groups/", front), estateBody{"name": "Shop", "search": "id:web-*"}).Want(http.StatusOK)
	post("/api/groups", estateBody{"name": "Front", "search": "id:db-*"})
	exclude("namesake", "Front")
	exclude("late", "Shop")
	post("/api/windows", estateBody{"name": "Sundays", "zone": "UTC", "weekdays": []string{"sunday"}, "opens": "01:00", "closes": "02:00", "group_ids": []any{front}})
	post("/api/exclusions", estateBody{"pattern": "own", "reason": "Pinned", "allow_no_match": true, "minion": "twin"})

	trail := func(actor permit.Actor, query audit.Query) string {
		entries, _, err := env.Audit.List(t.Context(), actor, query)
		apptest.Must(t, err)
		slices.Reverse(entries)
		entries = slicex.Filter(entries, func(entry audit.Entry) bool { return entry.Username == "admin" })
		return strings.Join(slicex.Map(entries, func(entry audit.Entry) string { return entry.Resource }), " ")
	}
	const want = "group:Front exclusion:early group:Shop exclusion:late window:1"
	whole, scoped := env.User(t, permit.Admin), env.User(t, "web")
	for _, c := range []struct {
		actor permit.Actor
		query audit.Query
		want  string
	}{
		{whole, audit.Query{Minion: "Web-1"}, want}, {whole, audit.Query{Minion: " web-1 ", Username: "ADMIN "}, want}, {scoped, audit.Query{Minion: "web-1"}, want},
		{scoped, audit.Query{Minion: "db-1"}, ""}, {whole, audit.Query{Minion: "twin "}, "exclusion:own"}, {whole, audit.Query{Minion: "TWIN"}, ""},
	} {
		if got := trail(c.actor, c.query); got != c.want {
			t.Errorf("%s, %q: got %q, want %q", c.actor.Username, c.query.Minion, got, c.want)
		}
	}
	admin.Get("/audit/export.csv?minion=web-1+").Want(http.StatusOK, "exclusion:late")
	env.AwaitScans(t)
	admin.Get("/api/compliance/findings?minion=WEB-1+").Want(http.StatusOK, `"Web-1"`)
	if found := webtest.Decode[searchapi.SearchResults](admin.Get("/api/search?q=sho")).Groups.Matches; len(found) != 1 || found[0].ID != "Shop" {
		t.Errorf("the search finds the groups %v", found)
	}
	if to := admin.Get("/search?q=shop").Header.Get("Location"); to != "/minions?q=group%3AShop" {
		t.Errorf("a group's name leads to %q", to)
	}
}
