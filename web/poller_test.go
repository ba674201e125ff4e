package web_test

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/web"
	doctorapi "github.com/saltern/saltern/web/api/doctor"
	pollerapi "github.com/saltern/saltern/web/api/poller"
	"github.com/saltern/saltern/web/webtest"
)

func TestSaltAndPollerSettings(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Stopped: true, Minions: apptest.Hosts("web1"), OtherMasters: map[string][]saltsim.Minion{"eu": nil}})
	site := webtest.Serve(t, env.Console, web.Options{})
	admin, operator := site.As(t, "admin"), site.As(t, "operator")
	keysEvery := func(seconds int) any { return map[string]any{"interval_seconds": map[string]int{"keys": seconds}} }

	for _, path := range []string{"/settings/salt", "/settings/pollers", "/api/settings/salt", "/api/settings/pollers"} {
		operator.Get(path).Want(http.StatusForbidden)
		admin.Get(path).Want(http.StatusOK)
	}
	operator.Form("/settings/pollers", url.Values{"seconds.keys": {"20"}}).Want(http.StatusForbidden)
	operator.JSON(http.MethodPost, "/api/settings/salt/check", nil).Want(http.StatusForbidden)
	if requests := env.Sim.Stats().Requests; requests != 0 {
		t.Errorf("showing the pages sent Salt %d requests", requests)
	}

	admin.Form("/settings/pollers", url.Values{"seconds.keys": {"1.5"}, "seconds.grains": {"77"}}).Want(http.StatusUnprocessableEntity, "from 10 to 86400", `value="77"`)
	admin.Form("/settings/pollers", url.Values{"seconds.keys": {" 45 "}}).Want(http.StatusSeeOther)
	admin.Get("/settings/pollers").Want(http.StatusOK, `value="45"`, `value="300"`, "Last runs on eu")
	admin.JSON(http.MethodPut, "/api/settings/pollers", keysEvery(0)).Want(http.StatusUnprocessableEntity, "cannot be turned off")
	changed := webtest.Decode[pollerapi.PollerSettings](admin.JSON(http.MethodPut, "/api/settings/pollers", keysEvery(30)).Want(http.StatusOK))
	if want := (pollerapi.PollerCadence{Name: "keys", IntervalSeconds: 30, DefaultSeconds: 60, MinSeconds: 10, MaxSeconds: 86400}); changed.Pollers[0] != want {
		t.Errorf("got %+v, want %+v", changed.Pollers[0], want)
	}
	admin.JSON(http.MethodPost, "/api/settings/pollers/keys/run?master=eu", nil).Want(http.StatusAccepted)
	admin.JSON(http.MethodPost, "/api/settings/pollers/nothing/run", nil).Want(http.StatusNotFound)
	admin.Get("/api/audit?action=settings.pollers.update").Want(http.StatusOK, `"old_seconds":45`, `"new_seconds":30`, `"deny"`)
	admin.Get("/api/audit?action=poller.run").Want(http.StatusOK, "poller:keys")

	env.Sims["eu"].SetPerms([]any{".*"})
	admin.Form("/settings/salt/check", url.Values{"master": {"eu"}}).Want(http.StatusSeeOther)
	admin.Get("/settings/salt").Want(http.StatusOK, `jobs\.list_job$`, "Not checked yet")
	checked := webtest.Decode[doctorapi.SaltSettings](admin.JSON(http.MethodPost, "/api/settings/salt/check", nil).Want(http.StatusOK))
	if len(checked.Masters) != 2 || !checked.Masters[0].OK || checked.Masters[1].OK {
		t.Errorf("got %+v, want only the first master in order", checked)
	}
	admin.Get("/api/audit?action=settings.salt.check").Want(http.StatusOK, "settings:salt")
}
