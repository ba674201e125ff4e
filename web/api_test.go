package web_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/idempotency"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/web"
	jobsapi "github.com/saltern/saltern/web/api/jobs"
	"github.com/saltern/saltern/web/webtest"
)

func TestTheManualsScriptPatchesOnce(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"curl", "jq"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Fatalf("this test needs %s; `make test` installs it", program)
		}
	}
	script := regexp.MustCompile("(?s)```sh\n(#!/bin/sh\n.*?)```").FindStringSubmatch(readDoc(t, "api.md"))[1]
	minions := apptest.Hosts("db-1", "web-1", "web-2", "kept")
	minions[0].Behaviour, minions[3].Package("linux-image").KeptBack = saltsim.FailingPostinst, true
	env := apptest.Start(t, apptest.Options{Minions: minions})
	apptest.Must(t, env.Rollouts.SetPolicy(t.Context(), env.User(t, "admin"), rollout.Policy{Approval: rollout.ApproveAlways}))
	site := webtest.Serve(t, env.Console, web.Options{})
	variables := []string{"PATH=" + os.Getenv("PATH"), "URL=" + site.URL, "TOKEN=" + newToken(site.As(t, "operator")), "APPROVER_TOKEN=" + newToken(site.As(t, "approver"))}
	run := func(search, change string, succeeds bool, want ...string) {
		t.Helper()
		command := exec.CommandContext(t.Context(), "sh", "-c", script)
		command.Env = append([]string{"SEARCH=" + search, "CHANGE=" + change}, variables...)
		output, err := command.CombinedOutput()
		for _, text := range want {
			if (err == nil) != succeeds || !strings.Contains(string(output), text) {
				t.Fatalf("the script (%v) said this, want %q:\n%s", err, text, output)
			}
		}
	}
	run("id:web-*", "CHG-1", true, "web-1: 2 pending", "openssl 3.0.2", "Rollout 1: succeeded", "web-2: succeeded, rebooted", "web-2: 0 pending")
	run("id:web-*", "CHG-1", true, "Rollout 1: succeeded")
	run("id:db-*", "CHG-1", false, "idempotency_key_reused")
	run("id:db-*", "CHG-2", false, "Rollout 2: failed", "db-1: failed")
	run("id:kept", "CHG-3", false, "Rollout 3: failed", "kept: incomplete Kept back: linux-image.", "kept: 1 pending. An ordinary upgrade would leave")
	for _, id := range []string{"web-1", "web-2"} {
		if applies, reboots := len(env.Sim.Applies(id)), len(env.Sim.Reboots(id)); applies != 1 || reboots != 1 {
			t.Errorf("%s had %d applies and %d reboots", id, applies, reboots)
		}
	}
}

func TestAnIdempotencyKeyHasOneEffectAndOneAnswer(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts("db-1", "web-1")})
	sites := []*webtest.Site{webtest.Serve(t, env.Console, web.Options{}), webtest.Serve(t, env.Replica(t), web.Options{})}
	operator := sites[0].As(t, "operator")
	token := newToken(operator)
	post := func(site int, token, key, path, body string) webtest.Reply {
		client := sites[site%2].Anonymous(t)
		client.Header = http.Header{"Authorization": {"Bearer " + token}, "Idempotency-Key": {key}}
		return client.Do(http.MethodPost, path, "application/json", strings.NewReader(body))
	}
	race := func(status int, key, path, body string) string {
		t.Helper()
		replies := make([]webtest.Reply, 6)
		var senders sync.WaitGroup
		for i := range replies {
			senders.Go(func() { replies[i] = post(i, token, key, path, body+strings.Repeat(" ", i)) })
		}
		senders.Wait()
		firsts := 0
		for _, reply := range replies {
			if reply.Want(status).Body != replies[0].Body {
				t.Fatalf("two answers differ:\n%s\n%s", reply.Body, replies[0].Body)
			}
			if reply.Header.Get("Idempotent-Replayed") == "false" {
				firsts++
			}
		}
		if firsts != 1 {
			t.Fatalf("%d requests claim the effect", firsts)
		}
		return replies[0].Body
	}
	const plan, order = `{"minion_ids":["db-1","web-1"]}`, `{"change_reference":"CHG-1","confirm_real_apply":true}`

	created := race(http.StatusCreated, "plan", "/api/rollouts", plan)
	path := fmt.Sprint("/api/rollouts/", apptest.Scalar[int](t, env.DB, "SELECT id FROM rollouts"))
	awaitRollout(t, operator, strings.TrimPrefix(path, "/api"), "planned")
	operator.Get(path).Want(http.StatusOK, `"needs_approval":false`)
	post(0, token, "go", path+"/apply", `{}`).Want(http.StatusUnprocessableEntity, "guard_refused")
	post(0, token, "plan", path+"/apply", order).Want(http.StatusUnprocessableEntity, "idempotency_key_reused")
	post(0, token, "plan", "/api/rollouts", `{"minion_ids":["db-1"]}`).Want(http.StatusUnprocessableEntity, "idempotency_key_reused")
	post(0, token, strings.Repeat("k", 256), "/api/rollouts", plan).Want(http.StatusUnprocessableEntity, "255")
	applied := race(http.StatusAccepted, "go", path+"/apply", order)
	awaitRollout(t, operator, strings.TrimPrefix(path, "/api"), "succeeded")
	post(1, token, "plan", "/api/rollouts", plan).Want(http.StatusCreated, created)
	post(1, token, "go", path+"/apply", order).Want(http.StatusAccepted, applied)
	post(1, token, "again", path+"/apply", order).Want(http.StatusConflict)
	if narrow := post(1, newToken(operator, "view:minion:web-*", "view:rollout:web-*"), "plan", "/api/rollouts", plan); strings.Contains(narrow.Body, "db-1") {
		t.Errorf("a stored answer shows a hidden minion: %s", narrow.Body)
	}
	rollouts := func(want int) {
		t.Helper()
		operator.Get("/api/rollouts?minion=db-1").Want(http.StatusOK, fmt.Sprintf(`{"total":%d,`, want))
	}
	rollouts(1)
	operator.Get("/api/rollouts?open=true").Want(http.StatusOK, `{"total":0,`)
	if applies := len(env.Sim.Applies("web-1")); applies != 1 {
		t.Errorf("web-1 had %d applies", applies)
	}

	post(0, newToken(sites[0].As(t, "admin")), "plan", "/api/rollouts", plan).Want(http.StatusCreated)
	rollouts(2)
	env.Advance(idempotency.Lifetime + time.Second)
	post(0, token, "plan", "/api/rollouts", plan).Want(http.StatusCreated)
	rollouts(3)
}

func TestTheReferenceHasEveryRoute(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts("web-1")})
	site := webtest.Serve(t, env.Console, web.Options{})
	viewer := site.As(t, "viewer")
	viewer.Get("/settings/account").Want(http.StatusOK, `href="/api-reference"`)
	site.Anonymous(t).Get("/api/openapi.json").Want(http.StatusOK, `"openapi":"3.1.0"`, `"name":"Idempotency-Key"`)
	var shown strings.Builder
	for _, tag := range web.Spec().Tags {
		page := viewer.Get("/api-reference?section=" + tag.Name).Want(http.StatusOK).Body
		shown.WriteString(page)
		var compressed bytes.Buffer
		zipper := gzip.NewWriter(&compressed)
		_, _ = zipper.Write([]byte(page)) // a buffer cannot fail
		apptest.Must(t, zipper.Close())
		if compressed.Len() > 30_000 {
			t.Errorf("the section %s is %d bytes compressed, which leaves too little of 100 KB for the assets", tag.Name, compressed.Len())
		}
	}
	apptest.Must(t, chi.Walk(site.Server.Routes, func(method, path string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
		if strings.HasPrefix(path, "/api/") && !strings.HasPrefix(path, "/api/openapi") && !strings.Contains(shown.String(), "<strong>"+method+"</strong> "+path+"</code>") {
			t.Errorf("the reference lacks %s %s", method, path)
		}
		return nil
	}))
	viewer.Get("/api-reference").Want(http.StatusOK, "<code>minions[].changes[].package</code>", "<code>options.reboot</code>")

	viewer.Get("/api/minion-counts?patchable=true").Want(http.StatusOK, `"total":1`, `"online":1`, `"security":1`)
	viewer.Get("/api/permissions").Want(http.StatusOK, `{"right":"apply:patch","subject":"minion"`)
	job := "/api/jobs/" + webtest.Decode[jobsapi.StartedJob](site.As(t, "operator").JSON(http.MethodPost, "/api/run", map[string]any{"text": "salt web-1 test.ping"})).JID
	apptest.Eventually(t, "the job", func() bool { return strings.Contains(viewer.Get(job+"?outcome=succeeded").Body, `"results":[{`) })
	viewer.Get(job+"?q=db").Want(http.StatusOK, `"results":[]`)
	viewer.Get(job+"/call").Want(http.StatusOK, "test.ping")
	viewer.Get("/api/job-counts?q=test.ping").Want(http.StatusOK, `"succeeded":1`)
}
