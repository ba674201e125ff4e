package web_test

import (
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/web"
	"github.com/saltern/saltern/web/webtest"
)

// rolloutJSON is the part of a rollout that scripts rely on.
type rolloutJSON struct {
	ID      int64  `json:"id"`
	Status  string `json:"status"`
	Minions []struct {
		ID      string              `json:"id"`
		Status  string              `json:"status"`
		Changes []map[string]string `json:"changes"`
	} `json:"minions"`
}

func awaitRollout(t *testing.T, client *webtest.Client, path, status string) (found rolloutJSON) {
	t.Helper()
	apptest.Eventually(t, "the rollout to be "+status, func() bool {
		found = webtest.Decode[rolloutJSON](client.Get("/api" + path).Want(http.StatusOK))
		return found.Status == status
	})
	return found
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

	path := fmt.Sprint("/rollouts/", webtest.Decode[rolloutJSON](create(object{"minion_ids": []string{"web-01"}}).Want(http.StatusCreated)).ID)
	planned := awaitRollout(t, script, path, "planned").Minions[0]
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
	awaitRollout(t, script, path, "succeeded")
	apply(confirmation).Want(http.StatusConflict, `"guard":"dry_run"`)
	script.Get("/api/patches/web-01").Want(http.StatusOK, `"scan":"ok"`, `"pending_count":0`, `"reboot_required":true`)
	script.Get("/api/rollouts").Want(http.StatusOK, `"total":1`, `"change_reference":"CHG-1"`)
}

func TestARefusedConfirmationKeepsWhatWasTyped(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts("web-01", "web-02")})
	operator := webtest.Serve(t, env.Console, web.Options{}).As(t, "operator")
	path := operator.Form("/rollouts", url.Values{"all": {"yes"}, "scope": {"security"}}).Want(http.StatusSeeOther).Header.Get("Location")
	awaitRollout(t, operator, path, "planned")
	if page := operator.Get(path).Want(http.StatusOK, "Security updates", "openssl", "2 minions"); strings.Contains(page.Body, "linux-image") {
		t.Error("a security-only plan shows another update")
	}

	operator.Form(path+"/apply", url.Values{"change_reference": {`"><b>CHG`}}).
		Want(http.StatusUnprocessableEntity, `value="&#34;&gt;&lt;b&gt;CHG"`, "Confirm that this is a real apply.")
	operator.Form(path+"/drop", url.Values{"minion": {"default/web-02"}}).Want(http.StatusSeeOther)
	operator.Get(path).Want(http.StatusOK, "Apply to 1 minion", "Removed from the plan by operator")
	operator.Form(path+"/cancel", nil).Want(http.StatusSeeOther)
	awaitRollout(t, operator, path, "cancelled")
}

func TestALiveUpdateKeepsWhatTheUserIsTyping(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts("web-01", "web-02")})
	site := webtest.Serve(t, env.Console, web.Options{})
	colleague := site.As(t, "operator")
	path := colleague.Form("/rollouts", url.Values{"all": {"yes"}}).Header.Get("Location")
	browser := site.Browse(t, "admin")
	browser.Open(path)
	browser.Click("#confirm_real_apply")
	browser.Type("#change_reference", "CHG-7")

	colleague.Form(path+"/drop", url.Values{"minion": {"default/web-02"}}).Want(http.StatusSeeOther)
	browser.WaitFor("button", "Apply to 1 minion")
	if kept := webtest.Evaluate[string](browser, `[document.activeElement.id, change_reference.value, confirm_real_apply.checked].join()`); kept != "change_reference,CHG-7,true" {
		t.Errorf("focus, text and tick are %s", kept)
	}
}

func TestAnOperatorAndAnApproverTakeARolloutThroughItsWaves(t *testing.T) {
	t.Parallel()
	var ids []string
	for i := range 10 {
		ids = append(ids, fmt.Sprint("web-", i))
	}
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts(ids...)})
	env.Sim.SetBehaviour("web-1", saltsim.FailingPostinst)
	site := webtest.Serve(t, env.Console, web.Options{})

	operator := site.Browse(t, "operator")
	operator.Click("nav a", "Patching")
	operator.Click("#all")
	operator.Click("button", "Dry run")
	operator.WaitFor("summary", "10 minions", "2 packages")
	operator.Type("#change_reference", "CHG-9")
	operator.Type("#reboot", "If needed")
	operator.Click("summary", "Waves")
	operator.Type("#wave", "three")
	// The buttons below it move when the pace does.
	operator.WaitFor("#pace", `"three" is not a whole number`)
	operator.Click("#confirm_real_apply")
	operator.Click("#allow_more_than_eight_minions")
	operator.Click("button", "Request approval for 10 minions")
	operator.WaitFor("[role=alert]", "not a whole number")
	webtest.Evaluate[string](operator, `wave.value = ""`)
	operator.Type("#wave", "3")
	operator.WaitFor("#pace", "It starts as soon as it is approved. The canary, 1 minion, goes first and must succeed. The other 9 go in 3 waves, up to 3 at a time. It pauses at 1 failure.")
	operator.Click("button", "Request approval for 10 minions")
	operator.WaitFor("#approval", "waits for a second person")

	approver := site.Browse(t, "approver")
	approver.Click("nav a", "Rollouts", "1")
	approver.WaitFor("h2", "Waiting for you")
	approver.Click("tbody a", "Rollout")
	approver.WaitFor("#rollout-facts", "CHG-9", "waves of 3", "If needed")
	approver.Click("#approval [type=checkbox]")
	approver.Click("button", "Approve 10 minions")

	operator.WaitFor("#rollout-status", "Paused")
	operator.WaitFor("#hosts tbody tr:first-child", "web-1", "Failed", "linux-image")
	operator.WaitFor("#progress", "4 of 10")
	operator.Click("button", "Resume 6 minions")
	operator.WaitFor("#rollout-status", "Failed")
	operator.WaitFor("#hosts header", "1 failed", "9 succeeded")
	operator.WaitFor("#timeline", "Approved the plan.", "Paused.", "Resumed.", "Wave 3 started.")
	operator.WaitFor("button", "Retry 1 minion")
	if good, bad := len(env.Sim.Reboots("web-9")), len(env.Sim.Reboots("web-1")); good != 1 || bad != 0 {
		t.Errorf("%d reboots of a patched minion and %d of the failed one", good, bad)
	}
}
