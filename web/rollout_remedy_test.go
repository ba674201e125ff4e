package web_test

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/web"
	rolloutapi "github.com/saltern/saltern/web/api/rollout"
	"github.com/saltern/saltern/web/webtest"
)

// startTroubled has a minion for each problem that a remedy cures, and web-1 and web-2, on which an update breaks nginx.
func startTroubled(t *testing.T) *webtest.Site {
	t.Helper()
	minions := apptest.Hosts("web-1", "web-2", "stale", "half", "full", "cut-off")
	for i := range 2 {
		minions[i].Package("openssl").Breaks, minions[i].Package("openssl").Services = []string{"nginx.service"}, []string{"cron.service", "dbus.service"}
		minions[i].Log = "nginx: <emerg> unknown directive"
	}
	minions[2].StaleServices, minions[2].Package("bash").Held = []string{"cron.service", "dbus.service", "init.scope"}, true
	minions[3].Package("bash").HalfConfigured = true
	minions[4].BootFull, minions[4].OldKernels = true, []string{"6.1.0-9-amd64"}
	minions[5].Sources = []saltsim.Repository{{ID: "https://agent.example/apt stable", URL: "https://agent.example/apt", Problem: "404 Not Found"}}
	env := apptest.Start(t, apptest.Options{Minions: minions})
	env.AwaitScans(t)
	return webtest.Serve(t, env.Console, web.Options{})
}

func TestRemediesThroughTheAPI(t *testing.T) {
	t.Parallel()
	operator := startTroubled(t).As(t, "operator")
	carryOut := func(path string, body any, status string) (string, rolloutapi.Rollout) {
		t.Helper()
		created := webtest.Decode[struct{ ID json.Number }](operator.JSON(http.MethodPost, path, body).Want(http.StatusCreated))
		path = "/rollouts/" + created.ID.String()
		operator.AwaitRollout(path, "planned")
		operator.JSON(http.MethodPost, "/api"+path+"/apply", map[string]any{"change_reference": "CHG-1", "confirm_real_apply": true}).Want(http.StatusAccepted)
		return "/api" + path, operator.AwaitRollout(path, status)
	}
	on := func(id, field string, value any) map[string]any {
		return map[string]any{"minion_ids": []string{id}, field: value}
	}

	if _, done := carryOut("/api/rollouts", on("stale", "restart_only", true), "succeeded"); done.Kind != "restart" || len(done.Minions[0].StepsTaken) != 2 || done.Minions[0].Left[0].Why != "never_restart" {
		t.Errorf("the restart is %+v", done)
	}
	if _, done := carryOut("/api/rollouts", on("half", "repair", true), "succeeded"); done.Minions[0].Steps[0].Name != "bash" {
		t.Errorf("the repair is %+v", done)
	}
	carryOut("/api/rollouts", on("half", "hold", map[string]any{"packages": []string{"openssl"}, "reason": "=certified"}), "succeeded")
	operator.Get("/api/holds?q=CERT").Want(http.StatusOK, `"total":1`, `"reason":"=certified"`, `"withholds_fix":true`)
	operator.Get("/api/holds?minion=stale").Want(http.StatusOK, `"total":1`, `"reason":null`)

	broken, failed := carryOut("/api/rollouts", on("web-1", "security_only", true), "failed")
	log := operator.Get(broken+"/minions/web-1/log").Want(http.StatusOK, "nginx: <emerg> unknown directive")
	if !strings.HasPrefix(log.Header.Get("Content-Type"), "text/plain") || failed.Minions[0].Reasons[0].Code != "units_stopped" {
		t.Errorf("the log is %s, and the minion %+v", log.Header.Get("Content-Type"), failed.Minions[0])
	}
	operator.Get(broken + "/minions/web-2/log").Want(http.StatusNotFound)
	back, _ := carryOut(broken+"/go-back", map[string]any{"packages": []string{"openssl"}}, "succeeded")
	operator.JSON(http.MethodPost, back+"/exclude", nil).Want(http.StatusOK, `"abandoned":[{"package":"openssl","version":"3.0.2","excluded":true}]`)
}

func TestTheHoldFormKeepsItsSelectionAndWhatWasTyped(t *testing.T) {
	t.Parallel()
	operator := startTroubled(t).As(t, "operator")
	selection := url.Values{"scope": {"hold"}, "all": {"yes"}, "q": {"id:web-*"}}
	operator.Get(operator.Form("/rollouts", selection).Header.Get("Location")).Want(http.StatusOK, "On 2 minions: web-1, web-2", `name="q" value="id:web-*"`)
	selection.Set("packages", "openssl, bsah")
	selection.Set("reason", "Vendor <b>certified")
	operator.Form("/holds", selection).Want(http.StatusUnprocessableEntity, "bsah", "Vendor &lt;b&gt;certified", "On 2 minions")
}
