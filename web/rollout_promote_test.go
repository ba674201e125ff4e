package web_test

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/web"
	"github.com/saltern/saltern/web/webtest"
)

// startStaged has a finished rollout of the minion "staging", whose path it returns.
func startStaged(t *testing.T) (*webtest.Site, string) {
	t.Helper()
	minions := apptest.Hosts("staging", "prod-1", "prod-2", "prod-3")
	minions[1].Packages[0].StillOffered, minions[1].Packages[0].Candidate = []string{"3.0.2"}, "3.0.3"
	minions[2].Packages = append(minions[2].Packages, saltsim.Package{Name: "nginx", Installed: "1.22", Candidate: "1.24"})
	minions[3].Grains = map[string]any{"os": "Debian", "os_family": "Debian", "osrelease": "12", "osarch": "arm64"}
	site := webtest.Serve(t, apptest.Start(t, apptest.Options{Minions: minions}).Console, web.Options{})
	admin := site.As(t, "admin")
	path := admin.Form("/rollouts", url.Values{"minion": {"default/staging"}}).Header.Get("Location")
	admin.AwaitRollout(path, "planned")
	wantAbsent(t, admin.Get(path), `id="promote"`)
	admin.Form(path+"/apply", url.Values{"change_reference": {"CHG-1"}, "confirm_real_apply": {"yes"}}).Want(http.StatusSeeOther)
	admin.AwaitRollout(path, "succeeded")
	return site, path
}

func TestPromotedRolloutsLinkToEachOther(t *testing.T) {
	t.Parallel()
	site, source := startStaged(t)
	admin := site.As(t, "admin")
	for _, search := range []string{" ", "id:nobody"} {
		admin.Get(admin.Form(source+"/promote", url.Values{"search": {search}}).Header.Get("Location")).Want(http.StatusOK, `id="promote"`)
	}
	admin.Get(source+"?promote=id:nobody").Want(http.StatusOK, `value="id:nobody"`)
	admin.JSON(http.MethodPost, "/api"+source+"/promote", map[string]any{}).Want(http.StatusUnprocessableEntity)
	admin.JSON(http.MethodPost, "/api"+source+"/promote", map[string]any{"search": "*", "minion_ids": []string{"prod-1"}}).Want(http.StatusUnprocessableEntity, "bad_selection")

	admin.JSON(http.MethodPost, "/api"+source+"/promote", map[string]any{"search": "id:prod-*"}).
		Want(http.StatusCreated, `"id":2,`, `"follows":{"id":1,"as":"promotion"}`, `"promotion":{"from":1,"platforms":["Debian 12 amd64"]`)
	const promoted = "/rollouts/2"
	scope := admin.AwaitRollout(promoted, "planned").Scope
	admin.Get("/api"+promoted).Want(http.StatusOK, `{"package":"nginx","why":"untested"}`, `{"package":"openssl","why":"newer_untested"}`, `"code":"untested_platform"`)
	admin.Get(promoted).Want(http.StatusOK, "as tested in rollout 1", "Promoted from", `href="`+source+`"`, "Never tested, and left out: nginx.", "(Debian 12 arm64)")
	admin.Get(source).Want(http.StatusOK, "Promoted to", `href="`+promoted+`"`)
	admin.Get("/api"+source).Want(http.StatusOK, `"follow_ups":[{"id":2,"as":"promotion"}]`)
	admin.Get(source+"/report.csv").Want(http.StatusOK, "Promoted from,Promoted to", ",,2\r\n")
	admin.Get(promoted+"/report.csv").Want(http.StatusOK, "nginx (untested)", ",1,\r\n")
	admin.Get(admin.Form(promoted+"/replan", nil).Header.Get("Location")).Want(http.StatusOK, "Retry of", "Its versions were tested in")
	admin.JSON(http.MethodPost, "/api/rollouts", map[string]any{"search": "*", "promotion": scope.Promotion}).Want(http.StatusUnprocessableEntity, "bad_scope")
}
