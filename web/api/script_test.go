package api_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/web"
	rolloutapi "github.com/saltern/saltern/web/api/rollout"
	"github.com/saltern/saltern/web/webtest"
)

func TestTheManualsScriptPatchesOnce(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"curl", "jq"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Fatalf("this test needs %s; `make test` installs it", program)
		}
	}
	manual, err := os.ReadFile("../../docs/api.md")
	apptest.Must(t, err)
	script := regexp.MustCompile("(?s)```sh\n(#!/bin/sh\n.*?)```").FindStringSubmatch(string(manual))[1]
	minions := apptest.Hosts("db-1", "web-1", "web-2", "kept")
	minions[0].Behaviour, minions[3].Package("linux-image").KeptBack = saltsim.FailingPostinst, true
	env := apptest.Start(t, apptest.Options{Minions: minions})
	apptest.Must(t, env.Rollouts.SetPolicy(t.Context(), env.User(t, "admin"), rollout.Policy{Approval: rollout.ApproveAlways}))
	site := webtest.Serve(t, env.Console, web.Options{})
	variables := []string{"PATH=" + os.Getenv("PATH"), "URL=" + site.URL, "TOKEN=" + site.As(t, "operator").NewToken(), "APPROVER_TOKEN=" + site.As(t, "approver").NewToken()}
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

func TestAScriptPatchesThroughTheAPI(t *testing.T) {
	t.Parallel()
	pending := saltsim.Minion{ID: "new-01", Key: saltsim.Pending}
	env := apptest.Start(t, apptest.Options{Minions: []saltsim.Minion{apptest.Host("web-01"), pending}})
	script := webtest.Serve(t, env.Console, web.Options{}).As(t, "operator")
	create := func(body any) webtest.Reply { return script.JSON(http.MethodPost, "/api/rollouts", body) }
	type object = map[string]any

	create(object{"minion_ids": []string{"web-01", "web-*", "ghost"}}).Want(http.StatusUnprocessableEntity, "web-*, ghost", `"code":"unknown_minion"`)
	create(object{"minion_ids": []string{"new-01"}}).Want(http.StatusUnprocessableEntity, "new-01", `"code":"key_not_accepted"`)
	create(object{"minion_ids": []string{}}).Want(http.StatusUnprocessableEntity, `"code":"no_minions"`)
	create(object{"minion_ids": []string{"web-01"}, "packages": []string{}}).Want(http.StatusUnprocessableEntity, `"code":"bad_scope"`)
	create(object{"minion_ids": []string{"web-01"}, "securityonly": true}).Want(http.StatusUnprocessableEntity, `"loc":["body","securityonly"]`)
	script.Get("/api/rollouts/1").Want(http.StatusNotFound, `"code":"not_found"`)

	path := fmt.Sprint("/rollouts/", webtest.Decode[rolloutapi.Rollout](create(object{"minion_ids": []string{"web-01"}}).Want(http.StatusCreated)).ID)
	script.AwaitRollout(path, "planned")
	// These are the names that scripts rely on, so the test spells them itself.
	planned := webtest.Decode[struct {
		Minions []struct {
			ID, Status string
			Changes    []map[string]string
		}
	}](script.Get("/api" + path)).Minions[0]
	want := []map[string]string{{"package": "linux-image", "old": "6.1.1", "new": "6.1.2"}, {"package": "openssl", "old": "3.0.1", "new": "3.0.2"}}
	if planned.ID != "web-01" || planned.Status != "planned" || !reflect.DeepEqual(planned.Changes, want) {
		t.Errorf("planned %+v", planned)
	}

	apply := func(body any) webtest.Reply { return script.JSON(http.MethodPost, "/api"+path+"/apply", body) }
	apply(nil).Want(http.StatusUnprocessableEntity, `"guard":"confirm_real_apply"`, `"guard":"change_reference"`)
	apply(object{"change_reference": "CHG-1", "confirm_real_apply": "yes"}).Want(http.StatusUnprocessableEntity, `"code":"invalid_request"`)
	confirmation := object{"change_reference": "CHG-1", "confirm_real_apply": true, "allow_more_than_eight_minions": false}
	script.Header.Set("Origin", "https://elsewhere.example")
	apply(confirmation).Want(http.StatusForbidden, `"code":"cross_origin"`)
	script.Header.Del("Origin")
	if len(env.Sim.Applies("web-01")) != 0 {
		t.Fatal("a refused request applied")
	}

	apply(confirmation).Want(http.StatusAccepted)
	script.AwaitRollout(path, "succeeded")
	apply(confirmation).Want(http.StatusConflict, `"guard":"dry_run"`)
	script.Get("/api/patches/web-01").Want(http.StatusOK, `"scan":"ok"`, `"pending_count":0`, `"reboot_required":true`)
	script.Get("/api/rollouts").Want(http.StatusOK, `"total":1`, `"change_reference":"CHG-1"`)
}
