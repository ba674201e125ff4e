//go:build realsalt

package realsalt_test

import (
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/callformat"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/test/saltlab"
	"github.com/saltern/saltern/web"
	jobsapi "github.com/saltern/saltern/web/api/jobs"
	"github.com/saltern/saltern/web/webtest"
)

func TestRunAndJobs(t *testing.T) {
	lab := saltlab.Start(t, saltlab.Options{FileRoots: []string{formulaRoot}})
	t.Log("Salt", lab.SaltVersion(t))
	minion := lab.AddMinion(t, "web-01", saltlab.MinionOptions{})
	c := startConsole(t, lab, func(config *salt.Config) { config.AllowRaw = true })
	apptest.Must(t, c.Pollers.PollNow(t.Context(), fleet.PollKeys, salt.DefaultMaster))
	admin := webtest.Serve(t, c, web.Options{}).As(t, "admin")

	run := func(text string) string {
		t.Helper()
		body := map[string]any{"text": text}
		preview := webtest.Decode[jobsapi.CallPreview](admin.JSON(http.MethodPost, "/api/run/preview", body).Want(http.StatusOK, `"allowed":true`))
		body["confirmation"] = preview.Calls[0].Confirmation
		return webtest.Decode[jobsapi.StartedJob](admin.JSON(http.MethodPost, "/api/run", body).Want(http.StatusAccepted)).JID
	}
	// settled waits on the history alone: asking for the job would look it up.
	settled := func(jid, outcome string) jobsapi.JobDetail {
		t.Helper()
		apptest.Eventually(t, "the master's record of "+jid, func() bool {
			return apptest.Scalar[bool](t, c.DB, "SELECT EXISTS (SELECT FROM jobs JOIN job_minions ON job_ref = ref WHERE jid = $1 AND confirmed)", jid)
		})
		return webtest.Decode[jobsapi.JobDetail](admin.Get("/api/jobs/"+jid).Want(http.StatusOK, `"outcome":"`+outcome+`","origin"`))
	}
	want := func(what string, job jobsapi.JobDetail, value any) {
		t.Helper()
		if got := job.Results[0].ReturnValue; !reflect.DeepEqual(got, value) {
			t.Errorf("%s returned %#v, want %#v", what, got, value)
		}
	}

	elsewhere := labDecode[struct{ JID string }](t, lab.Call(t, map[string]any{"client": "local_async", "tgt": "*", "fun": "state.apply",
		"arg": []string{"patch.setup"}, "kwarg": map[string]any{"test": true, "pillar": map[string]any{"db": "inline-value"}}})).JID
	want("an allow-listed call", settled(run("salt '*' grains.get id"), "succeeded"), "web-01")
	want("a raw call", settled(run("salt -C 'G@os_family:Debian and web*' cmd.run 'echo hi; exit 3'"), "failed"), "hi")
	admin.JSON(http.MethodPost, "/api/run/preview", map[string]any{"text": "salt -G os:Nothing cmd.run id"}).Want(http.StatusOK, "no_minions")
	want("a runner", settled(run("salt-run manage.present"), "succeeded"), []any{"web-01"})
	settled(run(`{"client": "wheel", "fun": "key.list_all"}`), "succeeded")

	texts := []any{"[a] #b", `"a#b"`, "1.10", "x #y", "a\nb"}
	quoted := callformat.Write(callformat.JSON, callformat.Call{Client: callformat.Runner, Function: "test.arg", Args: texts})
	want("a runner given text", settled(run(quoted.Text), "succeeded"), map[string]any{"args": texts, "kwargs": map[string]any{}})

	// Until it is set up, the minion lacks the state module.
	settled(elsewhere, "failed")
	if body := admin.Get("/api/jobs/"+elsewhere).Want(http.StatusOK, `"user":"saltlab-admin"`).Body; strings.Contains(body, "inline-value") {
		t.Errorf("the pillar shows in %s", body)
	}
	admin.Get("/api/minions/web-01/runs").Want(http.StatusOK, elsewhere, `"fail_count":1`, `"dry_run":true`)

	lab.Call(t, map[string]any{"client": "runner", "fun": "test.stdout_print"})
	apptest.Must(t, c.Pollers.PollNow(t.Context(), fleet.PollJobs, salt.DefaultMaster))
	// Salt 3006.0 does not list runner jobs, so the history is held to whatever this master lists.
	listed := labDecode[map[string]any](t, lab.Call(t, map[string]any{"client": "runner", "fun": "jobs.list_jobs", "search_function": "runner.test.stdout_print"}))
	admin.Get("/api/jobs?function=test.stdout_print").Want(http.StatusOK, fmt.Sprintf(`"total":%d`, len(listed)))
	for jid := range listed {
		want("a runner started elsewhere", settled(jid, "succeeded"), "bar")
	}

	sleeper := run("salt web-01 test.sleep 600")
	apptest.Eventually(t, "the job to start", func() bool { return strings.Contains(string(minion.Call(t, "saltutil.running", nil)), sleeper) })
	admin.JSON(http.MethodPost, "/api/jobs/"+sleeper+"/kill", nil).Want(http.StatusAccepted)
	admin.Get("/jobs/"+sleeper).Want(http.StatusOK, "Killed by admin")
	if running := string(minion.Call(t, "saltutil.running", nil)); strings.Contains(running, sleeper) {
		t.Errorf("still running: %s", running)
	}

	for _, job := range webtest.Decode[jobsapi.JobList](admin.Get("/api/jobs?origin=salt").Want(http.StatusOK)).Jobs {
		if job.User != nil && *job.User == lab.Username && job.Function != "saltutil.kill_job" {
			t.Errorf("a poller's call is listed: %+v", job)
		}
	}
}

func TestSecretsInGrainsAndInOtherPeoplesJobs(t *testing.T) {
	lab := saltlab.Start(t, saltlab.Options{FileRoots: []string{formulaRoot}})
	lab.AddMinion(t, "web-01", saltlab.MinionOptions{Grains: map[string]any{"db_password": "hunter22"}})
	c := startConsole(t, lab, func(*salt.Config) {})
	site := webtest.Serve(t, c, web.Options{})
	admin, viewer := site.As(t, "admin"), site.As(t, "viewer")
	apptest.Eventually(t, "the grains", func() bool { return strings.Contains(viewer.Get("/api/minions/web-01").Body, "db_password") })
	grains := viewer.Get("/api/minions/web-01").Body
	if masked := strings.Count(grains, callformat.RedactedText); masked != 1 || strings.Contains(grains, "hunter22") {
		t.Errorf("%d grains are masked, want db_password and none of Salt's own: %s", masked, grains)
	}

	pki := labDecode[map[string]string](t, lab.Call(t, map[string]any{"client": "local", "tgt": "web-01", "fun": "config.get", "arg": []string{"pki_dir"}}))["web-01"]
	jid := labDecode[struct{ JID string }](t, lab.Call(t, map[string]any{"client": "local_async", "tgt": "web-01", "fun": "cmd.run",
		"arg": []string{"echo unmarked --password hunter22 && cat " + pki + "/minion.pem"}})).JID
	apptest.Eventually(t, "the result", func() bool { return strings.Contains(admin.Get("/api/jobs/"+jid).Body, `"confirmed":true`) })
	job := webtest.Decode[jobsapi.JobDetail](admin.Get("/api/jobs/" + jid))
	if got := job.Results[0].ReturnValue; got != "unmarked --password [REDACTED]\n[REDACTED]" || strings.Contains(fmt.Sprint(job.Arguments), "hunter22") {
		t.Errorf("an admin sees %v, which returned %q", job.Arguments, got)
	}
	if body := viewer.Get("/api/jobs/"+jid).Want(http.StatusOK, "reveal:output").Body; strings.Contains(body, "unmarked") {
		t.Errorf("a viewer sees %s", body)
	}
}
