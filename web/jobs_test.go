package web_test

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/web"
	jobsapi "github.com/saltern/saltern/web/api/jobs"
	"github.com/saltern/saltern/web/webtest"
)

func serveJobs(t *testing.T) (*apptest.Env, *webtest.Site) {
	t.Helper()
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts("web-1", "web-2"),
		Salt: func(config *salt.Config) { config.AllowRaw = true },
		Simulator: func(sim *saltsim.Options) {
			sim.MasterConfig = salt.EnableClientsLine + "\nexternal_auth:\n  file:\n    saltern: ['.*', '@runner', '@wheel']\n"
		}})
	return env, webtest.Serve(t, env.Console, web.Options{})
}

func TestJobRoutes(t *testing.T) {
	t.Parallel()
	env, site := serveJobs(t)
	admin, viewer := site.As(t, "admin"), site.As(t, "viewer")
	run := func(body map[string]any) string {
		t.Helper()
		preview := webtest.Decode[jobsapi.CallPreview](admin.JSON(http.MethodPost, "/api/run/preview", body).Want(http.StatusOK))
		if preview.Calls[0].Raw {
			admin.JSON(http.MethodPost, "/api/run", body).Want(http.StatusConflict, "confirmation_required")
			body["confirmation"] = preview.Calls[0].Confirmation
		}
		return webtest.Decode[jobsapi.StartedJob](admin.JSON(http.MethodPost, "/api/run", body).Want(http.StatusAccepted, `"minions":["web-1"`)).JID
	}

	call := map[string]any{"target": "web-1,web-2", "target_type": "list", "fun": "grains.get", "args": []string{"os"}, "kwargs": map[string]any{"default": 1}}
	viewer.JSON(http.MethodPost, "/api/run", call).Want(http.StatusForbidden)
	jid := run(call)
	viewer.Get("/api/jobs/"+jid).Want(http.StatusOK, `"arguments":[]`, `"kwargs":{}`, `"success":true,"retcode":0,"return_value":null`, "reveal:output")
	viewer.Get("/jobs/"+jid).Want(http.StatusOK, "What someone else sent can hold secrets")
	admin.Get("/api/jobs/"+jid).Want(http.StatusOK, `"function":"grains.get"`, `"arguments":["os"]`, `"kwargs":{"default":1}`, `"target":"web-1,web-2"`,
		`"minions":["web-1","web-2"]`, `"success":true,"retcode":0,"return_value":"Debian"`)
	viewer.Get("/api/jobs?live=true").Want(http.StatusOK, `"total":1`, `"status":"complete"`, `"user":"admin"`, `"active_known":true`)
	if activity := webtest.Decode[jobsapi.JobActivity](viewer.Get("/api/jobs/activity").Want(http.StatusOK)); activity.Total != 1 || len(activity.Buckets) != 24 {
		t.Errorf("activity = %+v", activity)
	}
	for _, path := range []string{"/api/jobs?limit=501", "/api/jobs/activity?hours=0", "/api/minions/web-1/runs?limit=201", "/api/minions/web-1/compliance?limit=0"} {
		viewer.Get(path).Want(http.StatusUnprocessableEntity)
	}
	for _, path := range []string{"/api/jobs/20200101000000000000", "/api/jobs/%00%2F..", "/jobs/nothing"} {
		viewer.Get(path).Want(http.StatusNotFound)
	}
	viewer.Get("/jobs?q=%00&hours=x&page=9&status=%ff").Want(http.StatusOK)
	viewer.Get("/run").Want(http.StatusForbidden)

	sleeper := run(map[string]any{"text": "salt web-1 test.sleep 3000"})
	viewer.JSON(http.MethodPost, "/api/jobs/"+sleeper+"/kill", nil).Want(http.StatusForbidden)
	admin.JSON(http.MethodPost, "/api/jobs/"+sleeper+"/kill", nil).Want(http.StatusAccepted)
	viewer.Get("/api/jobs/"+sleeper).Want(http.StatusOK, `"results":[]`, "Killed by admin")

	env.Sim.Override("web-1", "state.apply", saltsim.Return{Value: map[string]any{"pkg_|-<b>_|-a_|-installed": map[string]any{"result": nil, "changes": map[string]any{"a": "2"}}}})
	dryRun := run(map[string]any{"text": "salt web-1 state.apply app test=True"})
	viewer.Get("/api/jobs/" + dryRun).Want(http.StatusOK)
	admin.Get("/jobs/"+dryRun).Want(http.StatusOK, "Dry run", "Would change", "&lt;b&gt;")
	viewer.Get("/api/minions/web-1/runs").Want(http.StatusOK, `"minion_id":"web-1","total":1`, `"change_count":1,"total_count":1,"status":"changed","dry_run":true`, `"blocked":false`)
	viewer.Get("/api/minions/web-1/compliance").Want(http.StatusOK, `"buckets":[{"jid":"`+dryRun)
	viewer.Get("/api/minions/nobody/compliance").Want(http.StatusOK, `"buckets":[]`)
	viewer.Get("/minions/web-1").Want(http.StatusOK, "only dry runs", "Would change")

	admin.Form("/run/review", url.Values{"text": {"salt '*' state.apply patch.apply"}}).Want(http.StatusOK, "Cannot run", "Go to Patching")
	admin.Form("/run/review", url.Values{"text": {"salt '*' cmd.run $HOME"}}).Want(http.StatusUnprocessableEntity, "line 1, column 18", "cmd.run $HOME")
	admin.Form("/run/review", url.Values{"mode": {"form"}, "fun": {"grains.get"}, "target": {"*"}, "arguments": {"1.10"}}).Want(http.StatusOK, "decimal number")
	admin.Get("/run?job="+jid).Want(http.StatusOK, "grains.get os default=1")
	admin.JSON(http.MethodPost, "/api/run/saved", map[string]any{"name": "Ping", "fun": "test.ping", "target": "*"}).Want(http.StatusCreated)
	admin.Get("/api/run/saved").Want(http.StatusOK, `"name":"Ping"`)
	admin.JSON(http.MethodDelete, "/api/run/saved/1", nil).Want(http.StatusNoContent)

	admin.Form("/settings/jobs", url.Values{"days": {"soon"}, "output_days": {"3"}}).Want(http.StatusUnprocessableEntity, `value="soon"`)
	admin.Form("/settings/jobs", url.Values{"days": {"9"}, "output_days": {"3"}}).Want(http.StatusSeeOther)
	admin.Get("/api/settings/jobs").Want(http.StatusOK, `{"days":9,"output_days":3}`)
	viewer.JSON(http.MethodPut, "/api/settings/jobs", jobsapi.JobRetention{Days: 1, OutputDays: 1}).Want(http.StatusForbidden)
}
