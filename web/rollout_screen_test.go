package web_test

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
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
	path := fmt.Sprint("/rollouts/", webtest.Decode[rolloutJSON](created).ID)
	awaitRollout(t, client, path, "planned")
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

func TestTheConfirmationStatesThePaceOfWhatIsTyped(t *testing.T) {
	t.Parallel()
	windows := apptest.Host("windows")
	windows.Behaviour = saltsim.UnsupportedOS
	env := apptest.Start(t, apptest.Options{Minions: append(apptest.Hosts("web-1", "web-2", "web-3"), windows)})
	env.AwaitScans(t)
	site := webtest.Serve(t, env.Console, web.Options{})
	admin := site.As(t, "admin")
	path := planSearch(t, admin, "*")
	b := site.Browse(t, "operator")
	b.Open(path)
	b.WaitFor("main", "Left out: windows.")
	b.WaitFor(".plan summary", "2 packages", "1 security")
	b.WaitFor(".plan th", "openssl", "Security")
	admin.Get("/api"+path).Want(http.StatusOK, `"security":["openssl"]`)
	b.WaitFor("#pace", "It starts as soon as you confirm. All 3 go at the same time.", "Apply to 3 minions")

	b.Click("#order-options summary")
	b.Type("#max_in_flight", "1")
	b.WaitFor("#pace", "All 3 go one at a time.")
	// A live update brings the freeze, and keeps the pace of what was typed.
	until := freezeOne(admin, env.Now(), "web-1")
	b.WaitFor("#pace", "with 2 of its 3 minions", "All 3 go one at a time.", "web-1: Held back by a window or a freeze until", "Apply to 2 now, schedule 1")
	b.Type("#wave", "0")
	b.WaitFor("#pace", `"Wave" must be at least 1`)
	webtest.Evaluate[string](b, `document.getElementById("wave").value = ""`)
	b.Type("#change_reference", "CHG-1")
	b.Type("#name", "January")
	b.WaitFor("#pace", "one at a time")
	// A preview that is still on its way does not swallow the click.
	var asked atomic.Bool
	site.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if !strings.HasSuffix(r.URL.Path, "/preview") {
			return false
		}
		asked.Store(true)
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
		return true
	})
	b.Click("#confirm_real_apply")
	apptest.Eventually(t, "a preview to be asked for", asked.Load)
	b.Click("#pace button")
	b.WaitFor("#held-back", "1 minion cannot start now.", "web-1")
	b.WaitFor("#progress", "2 of 3 minions finished", "the 3 that the plan was confirmed for, of the rollout's 4 minions")

	admin.Get("/api"+path).Want(http.StatusOK, `"max_in_flight":1`, `"obstacle":{"why":"closed","opens":"`+until.Format(time.RFC3339), `"status":"unsupported"`)
	admin.Form("/rollouts", url.Values{"minion": {"default/web-2", "default/windows"}}).Want(http.StatusSeeOther)
	admin.Get("/rollouts/2").Want(http.StatusOK, "Left out: windows.")
	admin.Get("/rollouts?q=janu").Want(http.StatusOK, "January", "All updates", "2 of 4 done", "1 unsupported")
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
	awaitRollout(t, admin, path, "planned")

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
	awaitRollout(t, admin, "/rollouts/2", "planned")
	confirm("/rollouts/2")
	awaitRollout(t, admin, "/rollouts/2", "succeeded")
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

func TestAPatternShowsWhatItMatchesAsItIsTyped(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts("web-1", "web-2")})
	env.AwaitScans(t)
	site := webtest.Serve(t, env.Console, web.Options{})
	b := site.Browse(t, "admin")
	b.Open("/settings/patching")
	b.Type("#pattern", "Linux-*")
	b.WaitFor("#pattern-trial", "It matches nothing", "Did you mean linux-*?")
	b.Type("#minion", "web-1")
	b.Type("#reason", "Vendor kernel")
	b.WaitFor("#pattern-trial", "installed on 1 minion.")
	b.Click("button", "Exclude")
	b.WaitFor("body", "Linux-* matches no package")
	b.Click("[name=allow_no_match]")
	b.Click("button", "Exclude")
	b.WaitFor("#exclusion-1", "Linux-*", "Vendor kernel")

	b.Open("/compliance/exemptions/new")
	b.Type("#package", "open*")
	b.WaitFor("#pattern-trial", "It matches 1 package on 2 of 2 hosts: openssl.")
	b.Type("#list", "web-2")
	b.WaitFor("#pattern-trial", "on 1 of 1 host:")

	site.As(t, "admin").Form("/settings/patching/exclusions", url.Values{"pattern": {"Bash"}, "minion": {"web-1"}, "reason": {"Why"}, "allow_no_match": {"Linux-*"}}).
		Want(http.StatusUnprocessableEntity, "Bash matches no package")

	script := site.As(t, "operator")
	request := map[string]any{"minion_ids": []string{"web-1"}, "package": "opensll"}
	script.JSON(http.MethodPost, "/api/compliance/exemptions/preview", request).Want(http.StatusOK, `"packages":[],"minions":0,"total":1,"suggestions":["openssl"]`)
	request["reason"], request["last_day"] = "Vendor", env.Now().AddDate(0, 0, 9).Format(time.DateOnly)
	script.JSON(http.MethodPost, "/api/compliance/exemptions", request).Want(http.StatusUnprocessableEntity, `"code":"no_match"`, "Did you mean openssl?")
	request["allow_no_match"] = true
	script.JSON(http.MethodPost, "/api/compliance/exemptions", request).Want(http.StatusCreated)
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
	awaitRollout(t, admin, other, "succeeded")
	admin.JSON(http.MethodPost, "/api/freezes", map[string]any{"reason": "Stocktake", "everyone": true, "from": env.Now().Add(-time.Hour).Format(time.RFC3339),
		"until": env.Now().Add(48 * time.Hour).Format(time.RFC3339)}).Want(http.StatusCreated)
	admin.Get(path).Want(http.StatusOK, "Patched since this dry run", `db-1, by <a href="/rollouts/2">`, "No minion can start now.</strong> Once that changes, all 2 are in one wave")

	admin.JSON(http.MethodPost, "/api"+path+"/apply", order).Want(http.StatusAccepted)
	awaitRollout(t, admin, path, "scheduled")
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
