package web_test

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/web"
	complianceapi "github.com/saltern/saltern/web/api/compliance"
	patchapi "github.com/saltern/saltern/web/api/patch"
	"github.com/saltern/saltern/web/webtest"
)

func patchedHost(id string, change func(*saltsim.Minion)) saltsim.Minion {
	minion := saltsim.Minion{ID: id, Synced: true, Packages: []saltsim.Package{{Name: "curl", Installed: "1"}}, Repositories: []string{"Debian/stable"}}
	change(&minion)
	return minion
}

func holding(p saltsim.Package) func(*saltsim.Minion) {
	p.Name, p.Installed, p.Candidate, p.Held = "curl", "1", "2", true
	return func(m *saltsim.Minion) { m.Packages = []saltsim.Package{p} }
}

// reasonOf returns the first reason why a minion is not clean, or "clean".
func reasonOf(client *webtest.Client, id string) string {
	status := webtest.Decode[patchapi.PatchStatus](client.Get("/api/patches/" + id).Want(http.StatusOK))
	if status.Clean != (len(status.Reasons) == 0) {
		return fmt.Sprint("clean is ", status.Clean, " with ", status.Reasons)
	}
	return append(status.Reasons, patchapi.Cause{Reason: "clean"})[0].Reason
}

func standingOf(client *webtest.Client, id string) string {
	for _, host := range webtest.Decode[complianceapi.ComplianceHostList](client.Get("/api/compliance/hosts").Want(http.StatusOK)).Hosts {
		if host.ID == id {
			return host.State + " " + host.Cause
		}
	}
	return ""
}

func TestEveryOutletGivesTheSameVerdict(t *testing.T) {
	t.Parallel()
	cases := []struct {
		id                      string
		change                  func(*saltsim.Minion)
		reason, standing, shown string
	}{
		{"stock", func(*saltsim.Minion) {}, "clean", "compliant up_to_date", "Up to date"},
		{"held-ordinary", holding(saltsim.Package{}), "clean", "compliant held", "Up to date"},
		{"held-fix", holding(saltsim.Package{Security: true}), "held", "compliant held", "Withheld by a hold"},
		{"held-unknown", holding(saltsim.Package{SecurityUnknown: true}), "held", "compliant held", "Needs attention"},
		{"pinned", holding(saltsim.Package{Security: true, WithheldBy: "pin", WithheldIn: "/etc/apt/preferences.d/curl"}), "held", "compliant held", "in /etc/apt/preferences.d/curl"},
		{"no-source", func(m *saltsim.Minion) { m.FixSource = "missing" }, "source_missing", "unknown source_missing", "It lacks the repository bookworm-security"},
		{"disabled", func(m *saltsim.Minion) { m.FixSource = "disabled" }, "source_disabled", "unknown source_disabled", "Enable that"},
		{"empty", func(m *saltsim.Minion) { m.FixSource = "empty" }, "source_empty", "unknown source_empty", "No source of fixes"},
		{"state-to-come", func(m *saltsim.Minion) { m.FixSource = "other" }, "source_missing", "unknown source_missing", "No source of fixes"},
		{"locked", func(m *saltsim.Minion) { m.FixSource = "release_locked" }, "release_locked", "unknown release_locked", "releasever"},
		{"ended", func(m *saltsim.Minion) { m.SupportEnd = "2024-06-30" }, "end_of_life", "unknown end_of_life", "Debian 12 is past its end of life"},
		{"ended-own-module", func(m *saltsim.Minion) {
			m.SiteFormula, m.Grains = true, map[string]any{"os": "Debian", "os_family": "Debian", "osrelease": "10"}
		}, "end_of_life", "unknown end_of_life", "Debian 10 is past"},
		{"kernel", func(m *saltsim.Minion) { m.PinnedKernel, m.UnusedKernel = "6.8.4-2-pve", "6.8.12-4-pve" }, "kernel_pinned", "unknown kernel_pinned", "6.8.4-2-pve in place of 6.8.12-4-pve"},
		{"stale", func(m *saltsim.Minion) { m.StaleServices = []string{"nginx.service"} }, "restart", "compliant restart", "Still running old code"},
		{"no-systemd", func(m *saltsim.Minion) { m.NoSystemd = true }, "clean", "compliant up_to_date", "Up to date"},
		{"interrupted", func(m *saltsim.Minion) { m.Interrupted = true }, "half_configured", "overdue half_configured", "An installation was interrupted"},
		{"dead-repository", func(m *saltsim.Minion) { m.Sources = []saltsim.Repository{{ID: "tools", Problem: "404 Not Found"}} },
			"repository_failing", "unknown repository_failing", "404 Not Found"},
		{"old-formula", func(m *saltsim.Minion) { m.OldFormula = true }, "old_formula", "unknown old_formula", "Old formula"},
	}
	var minions []saltsim.Minion
	counts := map[string]int{}
	for _, c := range cases {
		minions, counts[c.reason] = append(minions, patchedHost(c.id, c.change)), counts[c.reason]+1
	}
	env := apptest.Start(t, apptest.Options{Minions: minions})
	admin := webtest.Serve(t, env.Console, web.Options{}).As(t, "admin")
	admin.JSON(http.MethodPost, "/api/scans", map[string]any{"minion_ids": []string{"ended-own-module"}}).Want(http.StatusAccepted)
	apptest.Eventually(t, "a scan made with grains", func() bool { return reasonOf(admin, "ended-own-module") == "end_of_life" })

	rows, err := csv.NewReader(strings.NewReader(admin.Get("/minions.csv").Want(http.StatusOK).Body)).ReadAll()
	apptest.Must(t, err)
	matches := func(search, id string) bool {
		return webtest.Decode[patchapi.PatchList](admin.Get("/api/patches?q="+url.QueryEscape(search+" id:"+id))).Total == 1
	}
	for _, c := range cases {
		isClean, page := c.reason == "clean", admin.Get("/minions/"+c.id).Want(http.StatusOK, c.shown)
		_, row, _ := strings.Cut(admin.Get("/patching?q=id:"+c.id).Body, "<tbody>")
		exported := rows[slices.IndexFunc(rows, func(row []string) bool { return row[0] == c.id })][slices.Index(rows[0], "Clean")]
		figures := webtest.Decode[patchapi.PatchStatus](admin.Get("/api/patches/" + c.id))
		for outlet, saysClean := range map[string]bool{
			"its page": strings.Contains(page.Body, "Up to date"), "Patching": strings.Contains(row, "Up to date"), "the export": exported == "yes",
			"need:clean": matches("need:clean", c.id), "need:attention": !matches("need:attention,restart", c.id),
			"the API's flags": !*figures.NeedsAttention && (figures.RestartRequired == nil || !*figures.RestartRequired),
		} {
			if saysClean != isClean {
				t.Errorf("%s: by %s, clean is %t", c.id, outlet, saysClean)
			}
		}
		if reason, standing := reasonOf(admin, c.id), standingOf(admin, c.id); reason != c.reason || standing != c.standing {
			t.Errorf("%s: got %s and %s, want %s and %s", c.id, reason, standing, c.reason, c.standing)
		}
		if unknown := strings.HasPrefix(c.standing, "unknown"); matches("need:unknown", c.id) != unknown || (figures.SecurityCount == nil) == (isClean || c.reason == "restart" || c.reason == "half_configured") ||
			!isClean && !matches("reason:"+c.reason, c.id) {
			t.Errorf("%s: the searches or the security count %v disagree with %s", c.id, figures.SecurityCount, c.standing)
		}
	}
	for reason, count := range counts {
		admin.Get("/metrics").Want(http.StatusOK, fmt.Sprintf("saltern_patch_minions{reason=%q} %d\n", reason, count))
	}
}

func TestAReleaseEndsWithoutAScanAndAPinnedFixKeepsItsClock(t *testing.T) {
	t.Parallel()
	tomorrow := time.Now().UTC().AddDate(0, 0, 1)
	env := apptest.Start(t, apptest.Options{Minions: []saltsim.Minion{apptest.Host("web"),
		patchedHost("ending", func(m *saltsim.Minion) { m.SupportEnd = tomorrow.Format(time.DateOnly) })}})
	admin := webtest.Serve(t, env.Console, web.Options{}).As(t, "admin")
	openssl := func() patchapi.Update {
		return webtest.Decode[patchapi.PatchStatus](admin.Get("/api/patches/web")).Updates[0]
	}
	before := openssl()
	env.Sim.Update("web", func(m *saltsim.Minion) { m.Package("openssl").Held, m.Package("openssl").WithheldBy = true, "pin" })
	admin.JSON(http.MethodPost, "/api/scans", map[string]any{"minion_ids": []string{"web"}}).Want(http.StatusAccepted)
	apptest.Eventually(t, "the pin to be seen", func() bool { return openssl().State == "held" })
	if after := openssl(); !after.FirstSeenAt.Equal(before.FirstSeenAt) || *after.WithheldBy != "pin" {
		t.Errorf("got %+v, want it withheld by a pin since %s", after, before.FirstSeenAt)
	}

	if got := standingOf(admin, "ending"); got != "compliant up_to_date" {
		t.Errorf("before its last day is over it is %s", got)
	}
	env.Stop()
	env.Advance(49 * time.Hour)
	admin.SignIn("admin", apptest.Password)
	if got := standingOf(admin, "ending"); got != "unknown end_of_life" {
		t.Errorf("after its last day it is %s", got)
	}
}

func TestAStatedMirrorCountsForTheMembersThatHaveIt(t *testing.T) {
	t.Parallel()
	mirrored := func(m *saltsim.Minion) { m.FixSource, m.Repositories = "missing", []string{"Acme/bookworm"} }
	env := apptest.Start(t, apptest.Options{Minions: []saltsim.Minion{patchedHost("member", mirrored), patchedHost("outsider", mirrored),
		patchedHost("without", func(m *saltsim.Minion) { m.FixSource = "missing" })}})
	site := webtest.Serve(t, env.Console, web.Options{})
	admin := site.As(t, "admin")
	group := func(ids ...string) map[string]any { return map[string]any{"name": "acme", "minion_ids": ids} }
	want := func(when string, cleanOnes ...string) {
		t.Helper()
		for _, id := range []string{"member", "outsider", "without"} {
			isClean := slices.Contains(cleanOnes, id)
			if reason, standing := reasonOf(admin, id), standingOf(admin, id); (reason == "clean") != isClean || (standing == "compliant up_to_date") != isClean {
				t.Errorf("%s, %s is %s and %s", when, id, reason, standing)
			}
		}
	}
	admin.JSON(http.MethodPost, "/api/groups", group("member", "without")).Want(http.StatusCreated)
	want("at first")

	form := url.Values{"mirror_group": {"acme"}, "repository": {"Acme/bookwrom"}, "mirror_reason": {"Synced <nightly>"}}
	admin.Form("/settings/patching/mirrors", form).Want(http.StatusUnprocessableEntity, "They have Acme/bookworm, Debian/stable.", `value="Synced &lt;nightly&gt;"`)
	form.Set("repository", " Acme/bookworm ")
	site.As(t, "operator").Form("/settings/patching/mirrors", form).Want(http.StatusForbidden)
	admin.Form("/settings/patching/mirrors", form).Want(http.StatusSeeOther)
	want("once it is stated", "member")
	admin.Get("/api/mirrors").Want(http.StatusOK, `"repository":"Acme/bookworm"`, `"minions":1`)

	admin.JSON(http.MethodPut, "/api/groups/1", group("outsider", "without")).Want(http.StatusOK)
	want("after the group has changed", "outsider")
	admin.JSON(http.MethodDelete, "/api/mirrors/1", nil).Want(http.StatusNoContent)
	want("once it is withdrawn")
	admin.Get("/api/audit?action=mirror.remove").Want(http.StatusOK, "mirror:Acme/bookworm")
}
