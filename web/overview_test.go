package web_test

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/web"
	"github.com/saltern/saltern/web/webtest"
)

func TestTheChecklistFollowsANewConsoleToItsFirstScan(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{})
	site := webtest.Serve(t, env.Console, web.Options{})
	admin := site.As(t, "admin")
	checklist := regexp.MustCompile(`(?s)<ol class="first-steps">.*?</ol>`)
	badge := regexp.MustCompile(`(?s)class="badge .*?</svg>\s*([^<]+)`)
	awaitStates := func(want string) {
		t.Helper()
		apptest.Eventually(t, "the steps "+want, func() bool {
			var states []string
			for _, match := range badge.FindAllStringSubmatch(checklist.FindString(admin.Get("/").Want(http.StatusOK).Body), -1) {
				states = append(states, match[1])
			}
			return strings.Join(states, ", ") == want
		})
	}
	pollKeys := func() { admin.JSON(http.MethodPost, "/api/settings/pollers/keys/run", nil).Want(http.StatusAccepted) }
	setUp := func() {
		admin.Form("/patching/setup", url.Values{"all": {"yes"}, "need": {"setup"}}).Want(http.StatusSeeOther)
	}

	awaitStates("Done, Unconfirmed, To do, Waiting, Waiting, Optional")
	admin.Get("/").Want(http.StatusOK, "saltern formula /srv/salt")
	if checklist.MatchString(site.As(t, "viewer").Get("/").Want(http.StatusOK).Body) {
		t.Error("a viewer, who can take none of its steps, is shown the checklist")
	}

	env.Sim.StopAPI()
	pollKeys()
	awaitStates("Failed, Unconfirmed, To do, Waiting, Waiting, Optional")

	host := apptest.Host("web1")
	host.Synced = false
	env.Sim.Add(host)
	apptest.Must(t, env.Sim.StartAPI())
	pollKeys()
	awaitStates("Done, Unconfirmed, Done, To do, Waiting, Optional")

	env.Sim.Override("web1", "state.apply", saltsim.Return{Value: []string{"No matching sls found for 'patch.setup' in env 'base'"}, Retcode: 1})
	setUp()
	awaitStates("Done, Failed, Done, Failed, Waiting, Optional")

	env.Sim.ClearOverride("web1", "state.apply")
	setUp()
	awaitStates("")
}
