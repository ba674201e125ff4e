package web_test

import (
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/web"
	patchapi "github.com/saltern/saltern/web/api/patch"
	rolloutapi "github.com/saltern/saltern/web/api/rollout"
	"github.com/saltern/saltern/web/webtest"
)

var (
	cureForm  = regexp.MustCompile(`(?s)<form class="inline" method="post" action="/rollouts">(.*?)</form>`)
	cureField = regexp.MustCompile(`name="([^"]*)" value="([^"]*)"`)
)

// cureOn returns the fields that a page's first enabled button with a label sends to /rollouts, or nil.
func cureOn(page webtest.Reply, label string) url.Values {
	for _, form := range cureForm.FindAllStringSubmatch(page.Body, -1) {
		if strings.Contains(form[1], label+"</button>") && !strings.Contains(form[1], " disabled") {
			fields := url.Values{}
			for _, field := range cureField.FindAllStringSubmatch(form[1], -1) {
				fields.Add(field[1], html.UnescapeString(field[2]))
			}
			return fields
		}
	}
	return nil
}

func TestTheButtonBesideAProblemPlansItsCure(t *testing.T) {
	t.Parallel()
	dead := saltsim.Repository{ID: "https://example.com/tools stable", Problem: "404"}
	cases := []struct {
		id            string
		change        func(*saltsim.Minion)
		label, action string
		pages         []string
	}{
		{"stale", func(m *saltsim.Minion) { m.StaleServices = []string{"nginx.service", "dbus.service"} }, "Restart services", "nginx.service",
			[]string{"/patching?need=restart&q=id:stale", "/compliance/hosts?q=stale", "/compliance/findings?minion=stale"}},
		{"bus", func(m *saltsim.Minion) { m.StaleServices = []string{"dbus.service"} }, "Plan a reboot", `value="always" selected`, nil},
		{"cut", func(m *saltsim.Minion) { m.Packages[0].HalfConfigured = true }, "Repair", "curl",
			[]string{"/patching?q=reason:half_configured", "/packages", "/packages/curl", "/compliance/hosts?q=cut"}},
		{"held", holding(saltsim.Package{Security: true}), "Release", "curl", []string{"/compliance/hosts?q=held", "/compliance/findings?minion=held"}},
		{"boot", func(m *saltsim.Minion) { m.BootFull, m.OldKernels = true, []string{"6.1.0-9-amd64"} }, "Remove old kernels", "linux-image-6.1.0-9-amd64",
			[]string{"/patching?q=boot_full:yes"}},
		{"dead", func(m *saltsim.Minion) { m.Sources, m.Packages[0].Candidate = []saltsim.Repository{dead}, "2" }, "Plan without it", dead.ID, []string{"/repositories"}},
	}
	var minions []saltsim.Minion
	for _, c := range cases {
		minions = append(minions, patchedHost(c.id, c.change))
	}
	env := apptest.Start(t, apptest.Options{Minions: minions})
	env.AwaitScans(t)
	site := webtest.Serve(t, env.Console, web.Options{})
	operator, viewer := site.As(t, "operator"), site.As(t, "viewer")
	for _, c := range cases {
		for _, path := range append(c.pages, "/minions/"+c.id, "/patching?q=id:"+c.id) {
			fields := cureOn(operator.Get(path).Want(http.StatusOK), c.label)
			if fields == nil {
				t.Errorf("%s has no button %q", path, c.label)
				continue
			}
			if strings.Contains(viewer.Get(path).Body, c.label+"</button>") {
				t.Errorf("%s shows a viewer the button %q", path, c.label)
			}
			plan := operator.Do(http.MethodPost, "/rollouts", "application/x-www-form-urlencoded", strings.NewReader(fields.Encode())).Want(http.StatusSeeOther).Header.Get("Location")
			if !strings.HasPrefix(plan, "/rollouts/") {
				t.Fatalf("%q on %s leads to %s", c.label, path, plan)
			}
			operator.AwaitRollout(plan, "planned")
			operator.Get(plan).Want(http.StatusOK, c.action)
			if minions := webtest.Decode[rolloutapi.Rollout](operator.Get("/api" + plan)).Minions; len(minions) != 1 || minions[0].ID != c.id {
				t.Errorf("%q on %s plans %+v", c.label, path, minions)
			}
		}
	}
	operator.Get("/minions/stale").Want(http.StatusOK, "/holds/new?minion=")
	if changes := env.Sim.Changes(); len(changes) > 0 {
		t.Errorf("the dry runs changed %v", changes)
	}
}

func TestRepositoriesLeadToTheirMinions(t *testing.T) {
	t.Parallel()
	sources := func(all ...saltsim.Repository) func(*saltsim.Minion) {
		return func(m *saltsim.Minion) { m.Sources = all }
	}
	env := apptest.Start(t, apptest.Options{Minions: []saltsim.Minion{
		patchedHost("cut-off", sources(saltsim.Repository{ID: "main", Vendor: true, Problem: "<b>timeout</b>"})),
		patchedHost("signed", sources(saltsim.Repository{ID: "main", Vendor: true}, saltsim.Repository{ID: "agent", KeyExpires: time.Now().AddDate(0, 0, 9)})),
		patchedHost("ending", func(m *saltsim.Minion) { m.SupportEnd, m.CannotRemedy = "2024-06-30", true }),
	}})
	env.AwaitScans(t)
	operator := webtest.Serve(t, env.Console, web.Options{}).As(t, "operator")
	page := operator.Get("/repositories").Want(http.StatusOK, "&lt;b&gt;timeout", "Key expires", "Debian 12 has had no fixes since 30 Jun 2024", "Not counted: 1 minion")
	if cureOn(page, "Plan without it") != nil || cureOn(operator.Get("/minions/cut-off"), "Plan without it") != nil {
		t.Error("a plan without the vendor's repository is offered")
	}
	operator.Get("/minions/signed").Want(http.StatusOK, "expires on")
	list := webtest.Decode[patchapi.RepositoryList](operator.Get("/api/repositories?limit=1"))
	if list.Total != 2 || len(list.Repositories) != 1 || list.Repositories[0].Failing != 1 || list.Unreported != 1 || len(list.Releases) != 1 {
		t.Errorf("the API lists %+v", list)
	}
	for query, want := range map[string]int{"repository=main": 2, "repository=main&failing=true": 1, "repository=%00": 0, "release=Debian+12": 3} {
		operator.Get("/patching?"+query).Want(http.StatusOK, "Only the minions that")
		if total := webtest.Decode[patchapi.PatchList](operator.Get("/api/patches?" + query)).Total; total != want {
			t.Errorf("%s finds %d minions", query, total)
		}
	}
	operator.Get("/api/patches?failing=true").Want(http.StatusUnprocessableEntity, "needs a repository")
}

func TestTheNeverRestartListIsEditedInSettings(t *testing.T) {
	t.Parallel()
	admin := webtest.Serve(t, apptest.Start(t, apptest.Options{}).Console, web.Options{}).As(t, "admin")
	save := func(typed string) webtest.Reply {
		return admin.Do(http.MethodPost, "/settings/restarts", "application/x-www-form-urlencoded", strings.NewReader(url.Values{"never_restart": {typed}}.Encode()))
	}
	admin.Get("/settings/restarts").Want(http.StatusOK, "systemd-logind.service")
	save("nginx\r\nbad/name").Want(http.StatusUnprocessableEntity, "is not a unit", "nginx\nbad/name")
	save("nginx\r\npostgresql@*").Want(http.StatusSeeOther)
	admin.Get("/settings/restarts").Want(http.StatusOK, "The defaults also have dbus.service")
	if got := webtest.Decode[patch.RestartRules](admin.Get("/api/settings/restarts")).Never; strings.Join(got, " ") != "nginx.service postgresql@*" {
		t.Errorf("the list is %q", got)
	}
}

func TestAServiceThatIsDownIsNotCalledOldCode(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Minions: []saltsim.Minion{patchedHost("web", func(m *saltsim.Minion) { m.StoppedServices = []string{"shop.service"} })}})
	env.AwaitScans(t)
	operator := webtest.Serve(t, env.Console, web.Options{}).As(t, "operator")
	for _, path := range []string{"/minions/web", "/patching"} {
		page := operator.Get(path).Want(http.StatusOK, "Down since a rollout:", "shop.service")
		if strings.Contains(page.Body, "running old code") || cureOn(page, "Restart services") == nil {
			t.Errorf("%s calls it old code, or offers no restart", path)
		}
	}
}

func TestHoldsAreInTheSectionOfRollouts(t *testing.T) {
	t.Parallel()
	site := webtest.Serve(t, apptest.Start(t, apptest.Options{Stopped: true}).Console, web.Options{})
	site.As(t, "operator").Get("/holds").Want(http.StatusOK, `<a href="/rollouts" aria-current="page"`)
}
