package web_test

import (
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/web"
	maintenanceapi "github.com/saltern/saltern/web/api/maintenance"
	"github.com/saltern/saltern/web/webtest"
)

func TestAnEditThatLiftsARuleFromMinionsAsksFirst(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts("web-1", "web-2", "web-3")})
	admin := webtest.Serve(t, env.Console, web.Options{}).As(t, "admin")
	create := func(path string, body estateBody) { admin.JSON(http.MethodPost, path, body).Want(http.StatusCreated) }
	create("/api/groups", estateBody{"name": "web", "list": "web-1 web-2 web-3"})
	create("/api/groups", estateBody{"name": "front", "search": "group:web"})
	create("/api/exclusions", estateBody{"pattern": "openssl", "reason": "Pinned", "group": "front"})
	create("/api/windows", estateBody{"name": "Night", "zone": "UTC", "weekdays": []string{"monday"}, "opens": "01:00", "closes": "02:00"})
	create("/api/recurrences", estateBody{"name": "Front", "search": "group:front", "window_id": 1, "lead_hours": 1})
	admin.JSON(http.MethodPut, "/api/settings/approvals", estateBody{"approval": "never", "always_approve_groups": []int{1}}).Want(http.StatusOK)
	// With no start, a freeze begins now, whatever its zone.
	admin.Form("/settings/windows/freezes", url.Values{"reason": {"Stocktake"}, "zone": {"america/new york"}, "group": {"1"},
		"until": {env.Now().Add(72 * time.Hour).Format("2006-01-02T15:04")}}).Want(http.StatusSeeOther)
	if from := webtest.Decode[maintenanceapi.Freeze](admin.Get("/api/freezes/1")).From; from.After(env.Now()) || env.Now().Sub(from) > time.Hour {
		t.Errorf("the freeze starts at %v, want now", from)
	}

	admin.Get("/audit").Want(http.StatusOK, "window:Night")

	save := func(list, consent string) webtest.Reply {
		return admin.Form("/settings/groups/1", url.Values{"name": {"web"}, "list": {list}, "consent": {consent}})
	}
	asked := save("web-1 web-2", "").Want(http.StatusConflict,
		"lifts the freeze “Stocktake” from web-3.", "lifts the exclusion of openssl from web-3.", "lifts the need for approval from web-3.")
	consent := html.UnescapeString(regexp.MustCompile(`name="consent" value="([^"]*)"`).FindStringSubmatch(asked.Body)[1])
	save("web-1", consent).Want(http.StatusConflict, "from web-2, web-3.")
	admin.Get("/api/groups/2").Want(http.StatusOK, `"member_count":3`)
	save("web-1 web-2", consent).Want(http.StatusSeeOther)
	save("web-1 web-2 web-3", "").Want(http.StatusSeeOther)
	admin.Form("/settings/groups/2", url.Values{"name": {"edge"}, "search": {"group:web"}}).Want(http.StatusConflict, "by its old name")
}

func TestAStraySpaceIsExplainedOrForgiven(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Minions: append(apptest.Hosts("web-1", "web-2"), estateTwin("web-twin"))})
	admin := webtest.Serve(t, env.Console, web.Options{}).As(t, "admin")
	for search, term := range map[string]string{"web-1, web-2": "web-1,", "env: prod": "env:"} {
		admin.Get("/minions?q="+url.QueryEscape(search)).Want(http.StatusOK, fmt.Sprint("Take out the space after ", term))
	}
	admin.Form("/settings/patching/exclusions", url.Values{"pattern": {"openssl"}, "reason": {"Pinned"}, "minion": {" WEB-1 "}}).Want(http.StatusSeeOther)
	admin.Get("/api/exclusions").Want(http.StatusOK, `"minion":"web-1"`)

	_, card, _ := strings.Cut(admin.Get("/").Body, "/minions?status=denied")
	if count := regexp.MustCompile(`>(\d+)<`).FindStringSubmatch(card); count == nil || count[1] != "1" {
		t.Errorf("the Overview counts %v denied, want 1 as on Keys", count)
	}
}
