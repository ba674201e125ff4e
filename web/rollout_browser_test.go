//go:build !quick

package web_test

import (
	"context"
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
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/web"
	"github.com/saltern/saltern/web/webtest"
)

func TestReviewingAPlanKeepsWhatWasTyped(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts("web-01", "web-02", "web-03")})
	site := webtest.Serve(t, env.Console, web.Options{})
	client := site.As(t, "operator")
	path := client.Form("/rollouts", url.Values{"all": {"yes"}}).Header.Get("Location")
	client.AwaitRollout(path, "planned")
	browser := site.Browse(t, "admin")
	browser.Open(path)
	browser.Type("#change_reference", "CHG-7")

	browser.Click("button", "Leave out web-02")
	browser.WaitFor("[role=alert]", "Left web-02 out of the plan.")
	browser.WaitFor("button", "Apply to 2 minions")
	browser.Click("a.tally", "1 skipped")
	browser.WaitFor("a.tally[aria-current]", "1 skipped")
	if kept := webtest.Evaluate[string](browser, `change_reference.value + location.search`); kept != "CHG-7?status=skipped" {
		t.Errorf("the text and the address are %s", kept)
	}
	if sent := apptest.Scalar[int](t, env.DB, "SELECT count(*) FROM audit_log WHERE action = 'rollout.drop'"); sent != 1 {
		t.Errorf("the form was sent %d times", sent)
	}

	browser.Open(path)
	browser.Type("#name", "January")
	browser.Click("#hosts a", "web-01")
	browser.WaitFor("h1", "web-01")
	webtest.Evaluate[bool](browser, `setTimeout(() => history.back()) > 0`)
	browser.WaitFor("#confirmation")
	apptest.Eventually(t, "the name to be restored", func() bool {
		return webtest.Evaluate[string](browser, `document.getElementById("name").value`) == "January"
	})
}

func TestAConfirmationCannotOvertakeLeavingAMinionOut(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts("web-01", "web-02", "web-03")})
	site := webtest.Serve(t, env.Console, web.Options{})
	client := site.As(t, "operator")
	path := client.Form("/rollouts", url.Values{"all": {"yes"}}).Header.Get("Location")
	client.AwaitRollout(path, "planned")
	held, release := context.WithCancel(t.Context())
	defer release()
	var arrived atomic.Int32
	site.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if strings.HasSuffix(r.URL.Path, "/drop") {
			arrived.Add(1)
			<-held.Done()
		}
		return false
	})
	browser := site.Browse(t, "admin")
	browser.Open(path)
	browser.Type("#change_reference", "CHG-7")
	browser.Click("[name=confirm_real_apply]")

	browser.Click("button", "Leave out web-02")
	browser.Click("button", "Leave out web-03")
	browser.Click("a.tally", "3")
	browser.WaitFor("a.tally[aria-current]", "3")
	browser.Click("button", "Apply to 3 minions")
	if webtest.Evaluate[bool](browser, `document.body.hasAttribute("data-sending")`) {
		t.Fatal("the confirmation is on its way")
	}
	apptest.Eventually(t, "both requests", func() bool { return arrived.Load() == 2 })
	release()
	browser.WaitFor("body:not([data-changing])")
	browser.Click("button", "Apply to 1 minion")
	client.AwaitRollout(path, "succeeded")
	if applies := []int{len(env.Sim.Applies("web-01")), len(env.Sim.Applies("web-02")), len(env.Sim.Applies("web-03"))}; !slices.Equal(applies, []int{1, 0, 0}) {
		t.Errorf("applies: %v", applies)
	}
}

func TestAMinionsTablesFitALaptop(t *testing.T) {
	t.Parallel()
	var ids []string
	for i := range 4 {
		ids = append(ids, fmt.Sprint("application-frankfurt-", i))
	}
	minions := apptest.Hosts(ids...)
	minions[0].Packages = []saltsim.Package{{Name: "java-17-openjdk-headless", Installed: "1:17.0.17-6.el9_6.alma.1", Candidate: "1:17.0.17-7.el9_6.alma.1", Security: true}}
	env := apptest.Start(t, apptest.Options{Minions: minions})
	env.AwaitScans(t)
	site := webtest.Serve(t, env.Console, web.Options{})
	client := site.As(t, "operator")
	client.AwaitRollout(client.Form("/rollouts", url.Values{"all": {"yes"}}).Header.Get("Location"), "planned")
	browser := site.Browse(t, "viewer")
	for _, path := range []string{"/minions/" + ids[0], "/minions?open=" + ids[0]} {
		browser.Open(path)
		browser.WaitFor(".updates", "java-17")
		browser.WaitFor("tr", "patch.apply")
		if cut := webtest.Evaluate[string](browser, `[...document.querySelectorAll(".table:not([aria-label=Minions])")]
			.filter(table => table.scrollWidth > table.clientWidth).map(table => table.ariaLabel).join()`); cut != "" {
			t.Errorf("%s cuts off: %s", path, cut)
		}
	}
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

func TestAPatternShowsWhatItMatchesAsItIsTyped(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts("web-1", "web-2")})
	env.AwaitScans(t)
	site := webtest.Serve(t, env.Console, web.Options{})
	b := site.Browse(t, "admin")
	b.Open("/settings/patching")
	b.Type("#pattern", "Linux-*")
	b.WaitFor("#pattern-preview", "It matches nothing", "Did you mean linux-*?")
	b.Type("#minion", "web-1")
	b.Type("#reason", "Vendor kernel")
	b.WaitFor("#pattern-preview", "installed on 1 minion.")
	b.Click("button", "Exclude")
	b.WaitFor("body", "Linux-* matches no package")
	b.Click("[name=allow_no_match]")
	b.Click("button", "Exclude")
	b.WaitFor("#exclusion-1", "Linux-*", "Vendor kernel")

	b.Open("/compliance/exemptions/new")
	b.Type("#package", "open*")
	b.WaitFor("#pattern-preview", "It matches 1 package on 2 of 2 hosts: openssl.")
	b.Type("#list", "web-2")
	b.WaitFor("#pattern-preview", "on 1 of 1 host:")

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
	operator.Click("#order-options summary")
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

func TestPatchingACVEFromTheForm(t *testing.T) {
	t.Parallel()
	browser := webtest.Serve(t, startWithFlaws(t).Console, web.Options{}).Browse(t, "admin")
	inspect := func() {
		t.Helper()
		for _, problem := range browser.Inspect() {
			t.Error(problem)
		}
	}
	browser.Open("/patching")
	if webtest.Evaluate[bool](browser, `document.getElementById("cves").checkVisibility()`) {
		t.Error("the field for CVEs shows before that scope is chosen")
	}
	browser.Click("input[name=all]")
	webtest.Evaluate[string](browser, `document.getElementById("scope").value = "cves"`)
	browser.Type("#cves", "cve-2030-1000, CVE-2030-1001")
	browser.Click("button", "Dry run")
	browser.WaitFor("#fixes", "This plan fixes 25 CVEs, 1 exploited")
	browser.Click("#fixes summary")
	browser.Click("#fixes a", "Show all 25")
	browser.WaitFor("#fixes a", "CVE-2030-1002")
	inspect()

	browser.Type("#change_reference", "CHG-1")
	browser.Click("input[name=confirm_real_apply]")
	browser.Click("button", "Apply to 2 minions")
	browser.WaitFor("#fixes", "It installed the fixes for 25 CVEs, 1 exploited")
	browser.WaitFor("#hosts", "A fix is published, but not offered to it: openssl.")
	inspect()
}
