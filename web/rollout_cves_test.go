package web_test

import (
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/advisory"
	"github.com/saltern/saltern/internal/advisory/osvtest"
	"github.com/saltern/saltern/internal/app"
	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/web"
	maintenanceapi "github.com/saltern/saltern/web/api/maintenance"
	recurringapi "github.com/saltern/saltern/web/api/recurring"
	"github.com/saltern/saltern/web/webtest"
)

// startWithFlaws has 25 CVEs in openssl, of which the first is exploited. The minion "stale" is offered no fix.
func startWithFlaws(t *testing.T) *apptest.Env {
	t.Helper()
	feeds := advisory.Options{OSVURL: t.TempDir(), KEVURL: filepath.Join(t.TempDir(), "kev.json")}
	var records []osvtest.Record
	for i := range 25 {
		cve := fmt.Sprintf("CVE-2030-%d", 1000+i)
		records = append(records, osvtest.Record{ID: "DEBIAN-" + cve, CVEs: []string{cve}, Severity: []string{"important", "low", ""}[i%3], Published: time.Now().Add(-time.Hour),
			Affected: []osvtest.Affected{{Ecosystem: "Debian:12", Package: "openssl", Fixed: "3.0.2"}}})
	}
	apptest.Must(t, osvtest.Write(feeds.OSVURL, records...))
	apptest.Must(t, osvtest.WriteKEV(feeds.KEVURL, map[string]time.Time{"CVE-2030-1000": time.Now()}))
	stale := saltsim.Minion{ID: "stale", Synced: true, Packages: []saltsim.Package{{Name: "openssl", Installed: "3.0.1"}}}
	env := apptest.Start(t, apptest.Options{Minions: append(apptest.Hosts("web-1", "web-2"), stale), Console: func(options *app.Options) { options.Feeds = feeds }})
	apptest.Must(t, env.Advisories.Refresh(t.Context()))
	return env
}

func TestARolloutForACVESaysWhatItFixes(t *testing.T) {
	t.Parallel()
	admin := webtest.Serve(t, startWithFlaws(t).Console, web.Options{}).As(t, "admin")
	path := admin.Form("/rollouts", url.Values{"all": {"yes"}, "cves": {"cve-2030-1001,\r\nCVE-2030-1000"}}).Header.Get("Location")
	admin.AwaitRollout(path, "planned")
	plan := admin.Get(path).Want(http.StatusOK, "Fixes for CVE-2030-1000, CVE-2030-1001", "This plan fixes 25 CVEs, 1 exploited", "Fixes 25 CVEs, 1 exploited",
		`href="/vulnerabilities/CVE-2030-1000"`, "Show all 25", "A fix is published, but not offered to it: openssl.")
	wantAbsent(t, plan, "linux-image", "CVE-2030-1002")
	admin.Get(path+"?fixes=all").Want(http.StatusOK, "CVE-2030-1002")

	admin.Form(path+"/apply", url.Values{"change_reference": {"CHG-1"}, "confirm_real_apply": {"yes"}}).Want(http.StatusSeeOther)
	admin.AwaitRollout(path, "failed")
	admin.Get(path).Want(http.StatusOK, "2 succeeded, 1 ended incomplete", "It installed the fixes for 25 CVEs, 1 exploited")
	admin.Get("/api"+path).Want(http.StatusOK, `"scope":{"cves":["CVE-2030-1000","CVE-2030-1001"]}`, `"left":[{"package":"openssl","why":"not_offered"}]`,
		`"fixes":{"total":25,"exploited":1,"complete":true}`, `"vulnerabilities":[{"id":"CVE-2030-1000","severity":"important","exploited":true,"minions":2}`)
	admin.Get(path+"/report.csv").Want(http.StatusOK, "CVEs in plan,Exploited CVEs in plan", "openssl (not_offered),,\r\n", ",25,1\r\n")
}

func TestEveryWayOfAskingForVulnerabilities(t *testing.T) {
	t.Parallel()
	admin := webtest.Serve(t, startWithFlaws(t).Console, web.Options{}).As(t, "admin")
	for form, scope := range map[string]string{
		"scope=cves&cves=debian-cve-2030-1000":  `{"advisories":["DEBIAN-CVE-2030-1000"]}`,
		"advisories=DEBIAN-CVE-2030-1001":       `{"advisories":["DEBIAN-CVE-2030-1001"]}`,
		"scope=important&cves=&packages=":       `{"min_severity":"important"}`,
		"scope=security&cves=CVE-2030-1000":     `{"security_only":true}`,
		"scope=reboot&cves=&packages=":          `{"reboot_only":true}`,
		"scope=all&cves=&packages=&full=yes":    `{"full_upgrade":true}`,
		"scope=anything&cves=CVE-2030-1000&x=1": `{"cves":["CVE-2030-1000"]}`,
	} {
		values, err := url.ParseQuery(form + "&all=yes")
		apptest.Must(t, err)
		admin.Get("/api"+admin.Form("/rollouts", values).Header.Get("Location")).Want(http.StatusOK, `"scope":`+scope)
	}
	for _, empty := range []url.Values{{"all": {"yes"}, "scope": {"cves"}}, {"all": {"yes"}, "cves": {""}}} {
		admin.Get(admin.Form("/rollouts", empty).Header.Get("Location")).Want(http.StatusOK, "Name at least one CVE or advisory.")
	}
	admin.JSON(http.MethodPost, "/api/rollouts", map[string]any{"search": "*", "cves": []string{}}).Want(http.StatusUnprocessableEntity, "bad_scope")
	admin.JSON(http.MethodPost, "/api/rollouts", map[string]any{"search": "*", "cves": []string{"CVE-2030-9999"}}).Want(http.StatusUnprocessableEntity, "unknown_vulnerability")
	admin.JSON(http.MethodPost, "/api/rollouts", map[string]any{"search": "*", "min_severity": "critical"}).Want(http.StatusCreated, `"min_severity":"critical"`)
}

func TestWithoutAFeedAPlanCountsNoCVEs(t *testing.T) {
	t.Parallel()
	admin := webtest.Serve(t, apptest.Start(t, apptest.Options{Minions: apptest.Hosts("web-1")}).Console, web.Options{}).As(t, "admin")
	path := admin.Form("/rollouts", url.Values{"all": {"yes"}}).Header.Get("Location")
	admin.AwaitRollout(path, "planned")
	wantAbsent(t, admin.Get(path), `id="fixes"`, "0 CVEs", "no known CVE")
	wantAbsent(t, admin.Get("/api"+path), `"fixes"`)

	path = admin.Form("/rollouts", url.Values{"all": {"yes"}, "scope": {"critical"}}).Header.Get("Location")
	admin.AwaitRollout(path, "failed")
	admin.Get(path).Want(http.StatusOK, "It is not known whether it has the fixes.")
	admin.Get("/api"+path).Want(http.StatusOK, `"unknown":{"reason":"no_feed"`)
}

func TestARecurrenceKeepsAScopeOfVulnerabilities(t *testing.T) {
	t.Parallel()
	env := startWithFlaws(t)
	admin := webtest.Serve(t, env.Console, web.Options{}).As(t, "admin")
	admin.JSON(http.MethodPost, "/api/windows", maintenanceapi.WindowDraft{Name: "Weekly", Zone: "UTC", Opens: "10:00", Closes: "14:00",
		Weekdays: []string{env.Now().UTC().AddDate(0, 0, 3).Weekday().String()}}).Want(http.StatusCreated)
	form := url.Values{"name": {"Web"}, "search": {"web*"}, "scope": {"all"}, "cves": {"cve-2030-9999"}, "window_id": {"1"}, "lead_hours": {"1"}}
	admin.Form("/rollouts/recurring", form).Want(http.StatusUnprocessableEntity, "or clear the list", `value="cve-2030-9999"`)
	form.Set("scope", "cves")
	admin.Form("/rollouts/recurring", form).Want(http.StatusUnprocessableEntity, "know of CVE-2030-9999")
	form.Set("cves", "cve-2030-1000")
	admin.Form("/rollouts/recurring", form).Want(http.StatusSeeOther)
	admin.Get("/rollouts/recurring/1").Want(http.StatusOK, `value="cves" selected`, `value="CVE-2030-1000"`)

	form["scope"], form["cves"], form["lead_hours"] = []string{"important"}, nil, []string{"100"}
	admin.Form("/rollouts/recurring/1", form).Want(http.StatusSeeOther)
	admin.Get("/rollouts/recurring/1").Want(http.StatusOK, `value="important" selected`)
	apptest.Eventually(t, "the plan", func() bool {
		return len(webtest.Decode[recurringapi.Recurrence](admin.Get("/api/recurrences/1")).Results) == 1
	})
	if plan := admin.AwaitRollout("/rollouts/1", "planned").Minions[0].Changes; len(plan) != 1 || plan[0].Package != "openssl" {
		t.Errorf("the plan is %v", plan)
	}
}
