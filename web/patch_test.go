package web_test

import (
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/web"
	"github.com/saltern/saltern/web/webtest"
)

// patchingForm returns the hidden fields of the form that holds a text.
func patchingForm(t *testing.T, page webtest.Reply, text string) url.Values {
	t.Helper()
	for _, form := range regexp.MustCompile(`(?s)<form.*?</form>`).FindAllString(page.Body, -1) {
		if strings.Contains(form, text) {
			values := url.Values{}
			for _, field := range regexp.MustCompile(`type="hidden" name="(.*?)" value="(.*?)"`).FindAllStringSubmatch(form, -1) {
				values.Add(field[1], html.UnescapeString(field[2]))
			}
			return values
		}
	}
	t.Fatalf("no form holds %q", text)
	return nil
}

func patchingAwait(t *testing.T, client *webtest.Client, path, text string) {
	t.Helper()
	apptest.Eventually(t, path+" to say "+text, func() bool { return strings.Contains(client.Get(path).Body, text) })
}

func TestPatchStatusShowsFiguresOnlyForAGoodScan(t *testing.T) {
	t.Parallel()
	host, windows := apptest.Host("web"), apptest.Host("windows")
	host.Packages = append(host.Packages, saltsim.Package{Name: "docker", Installed: "1", Candidate: "2", Held: true},
		saltsim.Package{Name: "grub", Installed: "1", Candidate: "2", KeptBack: true})
	windows.Behaviour = saltsim.UnsupportedOS
	env := apptest.Start(t, apptest.Options{Minions: []saltsim.Minion{host, windows, {ID: "new", Key: saltsim.Pending}}})
	client := webtest.Serve(t, env.Console, web.Options{}).As(t, "operator")
	const (
		figures = "3 map[grub:2 linux-image:6.1.2 openssl:3.0.2] [grub] [docker] false true true"
		nothing = "<nil> map[] [] [] <nil> <nil> <nil>"
	)
	describe := func(status map[string]any) (values []string) {
		for _, name := range []string{"pending_count", "pending_upgrades", "kept_back", "held", "reboot_required", "patching_needed", "needs_attention"} {
			values = append(values, fmt.Sprint(status[name]))
		}
		return values
	}
	expect := func(id, scan string, kind any, current, lastGood string) {
		t.Helper()
		status := webtest.Decode[map[string]any](client.Get("/api/patches/" + id).Want(http.StatusOK))
		old, _ := status["last_good"].(map[string]any)
		if status["id"] != id || status["scan"] != scan || status["failure_kind"] != kind || strings.Join(describe(status), " ") != current ||
			(old == nil) != (lastGood == "") || old != nil && strings.Join(describe(old), " ") != lastGood {
			t.Errorf("%s when %s: %v", id, scan, status)
		}
	}
	expect("web", "ok", nil, figures, "")
	expect("windows", "unsupported", nil, nothing, "")
	expect("new", "unknown", nil, nothing, "")
	client.Get("/api/patches/nobody").Want(http.StatusNotFound)

	env.Sim.Override("web", "patchreport.status", saltsim.Return{Value: "ERROR: <b>no lists</b>", Retcode: 1})
	client.JSON(http.MethodPost, "/api/scans", map[string]any{"minion_ids": []string{"web"}}).Want(http.StatusAccepted)
	patchingAwait(t, client, "/patching", "ERROR: &lt;b&gt;no lists")
	expect("web", "failed", "string_response", nothing, figures)

	env.Sim.ClearOverride("web", "patchreport.status")
	client.JSON(http.MethodPost, "/api/scans", map[string]any{"minion_ids": []string{"web"}}).Want(http.StatusAccepted)
	patchingAwait(t, client, "/api/patches/web", `"scan":"ok"`)
	env.Stop()
	env.Advance(2 * time.Hour)
	expect("web", "stale", nil, nothing, figures)
}

func TestAMinionWhoseListsHaveNoDateIsListed(t *testing.T) {
	t.Parallel()
	undated := apptest.Host("undated")
	undated.ListsUpdated = time.Now().AddDate(1, 0, 0)
	env := apptest.Start(t, apptest.Options{Minions: []saltsim.Minion{undated}})
	env.AwaitScans(t)
	viewer := webtest.Serve(t, env.Console, web.Options{}).As(t, "viewer")
	viewer.Get("/patching").Want(http.StatusOK, "The age of its package lists is not known.")
	viewer.Get("/minions/undated").Want(http.StatusOK, "Its package lists are old")
}

func TestPatchingPages(t *testing.T) {
	t.Parallel()
	var minions []saltsim.Minion
	for i := range 52 {
		host := apptest.Host(fmt.Sprintf("web-%02d", i))
		host.Packages[0].CVEs, host.StaleServices = []string{"CVE-2025-1000"}, []string{"nginx.service"}
		minions = append(minions, host)
	}
	site := apptest.Host("site")
	site.SiteFormula = true
	env := apptest.Start(t, apptest.Options{Minions: append(minions, site,
		saltsim.Minion{ID: "old", Synced: true, ListsAge: 30 * 24 * time.Hour, Packages: []saltsim.Package{{Name: "g++/x", Installed: "1"}}},
		saltsim.Minion{ID: "cut", Synced: true, RefreshFails: true, Packages: []saltsim.Package{{Name: "bash", Installed: "1"}}})})
	served := webtest.Serve(t, env.Console, web.Options{})
	admin, viewer := served.As(t, "admin"), served.As(t, "viewer")
	rolledOut := func(form url.Values) (ids []string) {
		t.Helper()
		path := "/api" + admin.Form("/rollouts", form).Want(http.StatusSeeOther).Header.Get("Location")
		for _, minion := range webtest.Decode[struct{ Minions []struct{ ID string } }](admin.Get(path).Want(http.StatusOK)).Minions {
			ids = append(ids, minion.ID)
		}
		return ids
	}

	admin.Get("/minions/web-00").Want(http.StatusOK, "nginx.service", "/packages?q=CVE-2025-1000", "Security only")
	if page := admin.Get("/minions/site").Want(http.StatusOK, "Security unknown"); strings.Contains(page.Body, "Security only") {
		t.Error("a partial scope is offered for a site's own module")
	}
	viewer.Get("/minions/web-00/packages?q=SSL").Want(http.StatusOK, "openssl", "1–1 of 1")
	viewer.Get("/packages/g++%2Fx").Want(http.StatusOK, `href="/packages/g++%2Fx?version=1"`)
	viewer.Get("/packages/openssl?page=9").Want(http.StatusOK, "web-51", "51–53 of 53")
	viewer.Get("/api/packages?q=CVE-2025-1000").Want(http.StatusOK, `"name":"openssl"`, `"pending":52`)
	viewer.Get("/api/packages/openssl?limit=1").Want(http.StatusOK, `"total":53`, `"cves":["CVE-2025-1000"]`)
	viewer.Get("/api/package-targets?name=openssl").Want(http.StatusOK, `"own_module":[{"master":"default","id":"site"}]`)
	viewer.Get("/api/minions/old/packages").Want(http.StatusOK, `"name":"g++/x"`)

	// Old lists, and lists that cannot be refreshed, never look up to date.
	stale := admin.Get("/patching?need=stale_lists").Want(http.StatusOK, "Old lists on 1 minion")
	viewer.Form("/patching/refresh", patchingForm(t, stale, "Refresh now")).Want(http.StatusForbidden)
	admin.Get("/minions/old").Want(http.StatusOK, "Refresh now")
	admin.Form("/patching/refresh", patchingForm(t, stale, "Refresh now")).Want(http.StatusSeeOther)
	patchingAwait(t, admin, "/minions/old", "Up to date")
	admin.JSON(http.MethodPost, "/api/refreshes", map[string]any{"minion_ids": []string{"cut"}}).Want(http.StatusAccepted)
	patchingAwait(t, admin, "/patching", "Refresh failed on 1 minion")
	patchingAwait(t, admin, "/minions/cut", "It cannot refresh")
	if row := rowsOf(t, admin.Get("/patching?refresh=failed"))[0]; !strings.Contains(row, "Repository fails") || strings.Contains(row, "Old lists") {
		t.Errorf("a minion whose refresh failed is listed as %q", row)
	}
	if strings.Contains(admin.Get("/patching?refresh=failed&q=u").Body, "Save this search") {
		t.Error("a search is offered as a group without its filter")
	}
	if page := admin.Get("/minions/cut").Want(http.StatusOK, "Temporary failure resolving"); strings.Contains(page.Body, "Up to date") {
		t.Error("a minion whose refresh failed looks up to date")
	}

	admin.Form("/settings/patching/refresh", patchingForm(t, admin.Get("/settings/patching"), "Refresh daily")).Want(http.StatusSeeOther)
	admin.Get("/api/settings/patching").Want(http.StatusOK, `"daily_refresh":true`)
	admin.Form("/settings/patching/refresh", patchingForm(t, admin.Get("/settings/patching"), "Stop refreshing daily")).Want(http.StatusSeeOther)
	admin.Get("/api/settings/patching").Want(http.StatusOK, `"daily_refresh":false`)

	exclusion := url.Values{"pattern": {"linux-*"}, "minion": {"web-99"}, "reason": {"Vendor <kernel>"}}
	viewer.Form("/settings/patching/exclusions", exclusion).Want(http.StatusForbidden)
	admin.Form("/settings/patching/exclusions", exclusion).Want(http.StatusUnprocessableEntity, "No such minion", `value="linux-*"`)
	exclusion.Set("minion", "web-00")
	admin.Form("/settings/patching/exclusions", exclusion).Want(http.StatusSeeOther)
	for _, path := range []string{"/settings/patching", "/patching", "/minions/web-00", "/packages/linux-image"} {
		admin.Get(path).Want(http.StatusOK, "Vendor &lt;kernel&gt;")
	}
	viewer.Get("/api/patches/web-00").Want(http.StatusOK, `"excluded":["linux-image"]`)
	admin.JSON(http.MethodDelete, "/api/exclusions/1", nil).Want(http.StatusNoContent)
	admin.JSON(http.MethodPost, "/api/exclusions", map[string]any{"pattern": "grub*", "minion": "old", "reason": "Test", "allow_no_match": true}).Want(http.StatusCreated)
	admin.Get("/api/exclusions").Want(http.StatusOK, `"exclusions":[{"id":2,"pattern":"grub*"`)

	for path, want := range map[string][]string{"/patching?refresh=failed": {"cut"}, "/patching?q=web-5&need=security": {"web-50", "web-51"}} {
		form := patchingForm(t, admin.Get(path), "matching")
		if form.Set("all", "yes"); !slices.Equal(rolledOut(form), want) {
			t.Errorf("all matching %s is not %v", path, want)
		}
	}
	for _, path := range []string{"/packages?q=CVE-2025-1000", "/packages/openssl?older=3.0.2"} {
		form := patchingForm(t, admin.Get(path), "Patch this everywhere")
		if ids := rolledOut(form); len(ids) != 52 || form.Get("scope") != "packages" || form.Get("packages") != "openssl" {
			t.Errorf("patching %s everywhere sent %v to %v", path, form, ids)
		}
	}
}
