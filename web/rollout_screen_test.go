package web_test

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/notify/notifytest"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/web"
	rolloutapi "github.com/saltern/saltern/web/api/rollout"
	"github.com/saltern/saltern/web/webtest"
)

// planSearch runs the dry run of a search to its end, and returns the rollout's path.
func planSearch(t *testing.T, client *webtest.Client, search string) string {
	t.Helper()
	created := client.JSON(http.MethodPost, "/api/rollouts", map[string]any{"search": search}).Want(http.StatusCreated)
	path := fmt.Sprint("/rollouts/", webtest.Decode[rolloutapi.Rollout](created).ID)
	client.AwaitRollout(path, "planned")
	return path
}

// freezeOne freezes a minion from an hour ago, and returns the freeze's end.
func freezeOne(admin *webtest.Client, now time.Time, id string) time.Time {
	until := now.Add(48 * time.Hour).UTC().Truncate(time.Minute)
	admin.JSON(http.MethodPost, "/api/groups", map[string]any{"name": "frozen", "minion_ids": []string{id}}).Want(http.StatusCreated)
	admin.JSON(http.MethodPost, "/api/freezes", map[string]any{"reason": "Stocktake", "from": now.Add(-time.Hour).Format(time.RFC3339),
		"until": until.Format(time.RFC3339), "group_ids": []int{1}}).Want(http.StatusCreated)
	return until
}

func TestAZeroNeverBecomesADefault(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts("web-1", "web-2", "web-3")})
	admin := webtest.Serve(t, env.Console, web.Options{}).As(t, "admin")
	path := planSearch(t, admin, "*")
	for _, typed := range []string{"wave=0", "wave=0%25", "wave=%25", "max_in_flight=0", "spread_grain=os&spread_limit=0", "reboot_timeout_minutes=0"} {
		form, err := url.ParseQuery("change_reference=CHG-1&confirm_real_apply=yes&" + typed)
		apptest.Must(t, err)
		admin.Form(path+"/apply", form).Want(http.StatusUnprocessableEntity, `value="CHG-1"`)
	}
	for _, name := range []string{"wave_size", "wave_percent", "max_in_flight", "spread_limit", "reboot_timeout_minutes"} {
		admin.JSON(http.MethodPost, "/api"+path+"/apply", map[string]any{"change_reference": "CHG-1", "confirm_real_apply": true, "options": map[string]int{name: 0}}).
			Want(http.StatusUnprocessableEntity, `"options","`+name+`"`)
	}
	admin.JSON(http.MethodPost, "/api"+path+"/preview", map[string]any{"options": map[string]int{"canary": 1, "failure_budget": 0, "soak_minutes": 0, "wave_size": 1}}).
		Want(http.StatusOK, `"canary":1,"waves":[1,1],"at_once":1,"ready":3`)
	admin.AwaitRollout(path, "planned")

	admin.Form("/settings/compliance/policies", url.Values{"name": {"Tight"}, "security": {"7"}, "critical": {"0"}, "other": {"30"}, "reboot": {"7"}, "scan": {"3"}, "lists": {"7"}}).
		Want(http.StatusUnprocessableEntity, "critical updates must be from 1")
	admin.JSON(http.MethodPost, "/api/compliance/policies", map[string]any{"name": "Tight", "limits": map[string]int{"security_days": 7, "critical_days": 0,
		"other_days": 30, "reboot_days": 7, "scan_days": 3, "lists_days": 7, "warning_days": 1}}).Want(http.StatusUnprocessableEntity, `"critical_days"`)
}

func TestAFreezeBindsOnlyWhatWasTickedAndKeepsItsZone(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Stopped: true, Minions: apptest.Hosts("web-1")})
	admin := webtest.Serve(t, env.Console, web.Options{}).As(t, "admin")
	admin.JSON(http.MethodPost, "/api/groups", map[string]any{"name": "web", "search": "web*"}).Want(http.StatusCreated)
	if strings.Contains(admin.Get("/settings/windows/freezes/new").Want(http.StatusOK, "Every minion").Body, `value="yes" checked`) {
		t.Error("a new freeze has every minion ticked")
	}
	year := fmt.Sprint(env.Now().Year() + 2)
	form := url.Values{"reason": {"Golden week"}, "from": {year + "-05-01T09:00"}, "until": {year + "-05-06T18:00"}, "zone": {"Asia/Tokyo"}}
	admin.Form("/settings/windows/freezes", form).Want(http.StatusUnprocessableEntity, "or at least one group")
	form["everyone"], form["group"] = []string{"yes"}, []string{"1"}
	admin.Form("/settings/windows/freezes", form).Want(http.StatusUnprocessableEntity, "not both")
	form.Del("everyone")
	admin.Form("/settings/windows/freezes", form).Want(http.StatusSeeOther)
	admin.Get("/settings/windows").Want(http.StatusOK, "1 May "+year+" 09:00 JST", "1 May "+year+" 00:00 UTC")
	admin.Get("/settings/windows/freezes/1").Want(http.StatusOK, `value="`+year+`-05-01T09:00"`, `value="Asia/Tokyo"`)
	admin.Get("/api/freezes/1").Want(http.StatusOK, `"zone":"Asia/Tokyo"`)
}

func TestOverridesDeclinesAndFollowUpsReadAsWhatTheyAre(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts("db-1", "web-1")})
	site := webtest.Serve(t, env.Console, web.Options{})
	admin, approver := site.As(t, "admin"), site.As(t, "approver")
	confirm := func(path string) {
		admin.JSON(http.MethodPost, "/api"+path+"/apply", map[string]any{"change_reference": "CHG-1", "confirm_real_apply": true}).Want(http.StatusAccepted)
		approver.JSON(http.MethodPost, "/api"+path+"/approve", nil).Want(http.StatusOK)
	}
	admin.JSON(http.MethodPut, "/api/settings/approvals", map[string]any{"approval": "always"}).Want(http.StatusOK)
	freezeOne(admin, env.Now(), "web-1")
	first := planSearch(t, admin, "web-1")
	confirm(first)
	admin.Form(first+"/override", url.Values{"reason": {"Exploited"}}).Want(http.StatusSeeOther)
	if page := admin.Get(first).Want(http.StatusOK, "Nothing starts until someone else approves it", "Asked for, and not approved"); strings.Contains(page.Body, "gnores windows") {
		t.Error("the page says that windows are ignored before that is approved")
	}
	approver.Form(first+"/decline", url.Values{"reason": {"It can wait"}}).Want(http.StatusSeeOther)
	for _, path := range []string{first, "/rollouts"} {
		if strings.Contains(admin.Get(path).Want(http.StatusOK, "Declined").Body, "ancelled") {
			t.Errorf("%s says that it was cancelled", path)
		}
	}
	admin.Get("/api"+first).Want(http.StatusOK, `"status":"cancelled"`, `"declined_by":"approver","decline_reason":"It can wait"`)

	admin.JSON(http.MethodDelete, "/api/freezes/1", nil).Want(http.StatusNoContent)
	admin.JSON(http.MethodPost, "/api"+first+"/replan", nil).Want(http.StatusCreated, `"follows":{"id":1,"as":"retry"}`)
	admin.AwaitRollout("/rollouts/2", "planned")
	confirm("/rollouts/2")
	admin.AwaitRollout("/rollouts/2", "succeeded")
	reboots := webtest.Decode[rolloutapi.Rollout](admin.JSON(http.MethodPost, "/api/rollouts/2/reboots", nil).Want(http.StatusCreated))
	if !reboots.Scope.RebootOnly || *reboots.Follows != (rolloutapi.RolloutLink{ID: 2, As: "reboots"}) {
		t.Errorf("planned %+v", reboots.RolloutSummary)
	}
	admin.Get("/rollouts/2").Want(http.StatusOK, `Retry of <a href="/rollouts/1">`, `Its reboots are in <a href="/rollouts/3">`)
	admin.Get(first).Want(http.StatusOK, `Planned again as <a href="/rollouts/2">`)

	for _, path := range []string{"/rollouts/2/report.csv", "/minions.csv?q=web"} {
		page, script := admin.Get(path).Want(http.StatusOK, "web-1,default"), admin.Get("/api"+path).Want(http.StatusOK, "web-1,default")
		headings, _, _ := strings.Cut(page.Body, "\n")
		if !strings.HasPrefix(script.Body, headings) || strings.Count(script.Body, "\n") != 2 || script.Header.Get("Content-Type") != "text/csv; charset=utf-8" {
			t.Errorf("/api%s is %q", path, script.Body)
		}
	}
}

func TestFiguresAgreeFromThePlanToItsCancellation(t *testing.T) {
	t.Parallel()
	idle := saltsim.Minion{ID: "idle-1", Synced: true, Packages: []saltsim.Package{{Name: "curl", Installed: "1"}}}
	env := apptest.Start(t, apptest.Options{Minions: append(apptest.Hosts("db-1", "web-1"), idle)})
	env.AwaitScans(t)
	site := webtest.Serve(t, env.Console, web.Options{})
	admin, approver := site.As(t, "admin"), site.As(t, "approver")
	admin.JSON(http.MethodPut, "/api/settings/approvals", map[string]any{"approval": "always"}).Want(http.StatusOK)
	admin.JSON(http.MethodPost, "/api/notifications/destinations", map[string]any{"name": "team", "channel": "mail", "kinds": []string{"finished"},
		"settings": notifytest.NewSink(t).Settings}).Want(http.StatusCreated)
	path := planSearch(t, admin, "*")
	wantAbsent(t, admin.Get("/rollouts").Want(http.StatusOK, "2 to patch"), "of 3 done", "<progress")
	admin.Get("/").Want(http.StatusOK, "2 to patch, of 3 minions in a dry run from admin.")

	admin.JSON(http.MethodPost, "/api"+path+"/apply", map[string]any{"change_reference": "CHG-1", "confirm_real_apply": true}).Want(http.StatusAccepted)
	approver.Get("/").Want(http.StatusOK, "CHG-1 on 2 minions")
	approver.Get(path).Want(http.StatusOK, "Approve 2 minions")

	admin.Form(path+"/cancel", nil).Want(http.StatusSeeOther)
	admin.Get("/rollouts").Want(http.StatusOK, "1 of 3 done")
	admin.Get(path).Want(http.StatusOK, "Of 3 minions")
	if got, want := apptest.Scalar[string](t, env.DB, "SELECT body FROM notify_deliveries"), "admin cancelled it. Minions: 2 skipped, 1 up to date."; got != want {
		t.Errorf("announced %q, want %q", got, want)
	}
}

func TestAPlanSaysWhatOvertookItAndWhoCannotSteerIt(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts("db-1", "web-1")})
	env.AwaitScans(t)
	site := webtest.Serve(t, env.Console, web.Options{})
	admin := site.As(t, "admin")
	order := map[string]any{"change_reference": "CHG-1", "confirm_real_apply": true}
	path := planSearch(t, admin, "*")
	other := planSearch(t, admin, "db-1")
	wantAbsent(t, admin.Get(path), "Patched since")
	admin.JSON(http.MethodPost, "/api"+other+"/apply", order).Want(http.StatusAccepted)
	admin.AwaitRollout(other, "succeeded")
	admin.JSON(http.MethodPost, "/api/freezes", map[string]any{"reason": "Stocktake", "everyone": true, "from": env.Now().Add(-time.Hour).Format(time.RFC3339),
		"until": env.Now().Add(48 * time.Hour).Format(time.RFC3339)}).Want(http.StatusCreated)
	admin.Get(path).Want(http.StatusOK, "Patched since this dry run", `db-1, by <a href="/rollouts/2">`, "No minion can start now.</strong> Once that changes, all 2 are in one wave")

	admin.JSON(http.MethodPost, "/api"+path+"/apply", order).Want(http.StatusAccepted)
	admin.AwaitRollout(path, "scheduled")
	admin.JSON(http.MethodPost, "/api/roles", map[string]any{"name": "web", "permissions": []string{"view:minion:web-*", "view:rollout:web-*", "apply:patch:web-*"}}).Want(http.StatusCreated)
	const note = "also has minions that you may not view"
	for role, partial := range map[string]bool{"admin": false, "web": true} {
		page, disabled := site.As(t, role).Get(path).Want(http.StatusOK), []string{}
		for _, node := range parsePage(t, page) {
			if nodeAttribute(node, "title") == rollout.NeedsEveryMinion {
				disabled = append(disabled, nodeText(node))
			}
		}
		if !partial {
			wantAbsent(t, page, note, rollout.NeedsEveryMinion)
		} else if wantAbsent(t, page.Want(http.StatusOK, note), "db-1"); !slices.Equal(disabled, []string{"Pause", "Cancel…"}) {
			t.Errorf("disabled %q", disabled)
		}
	}
}
