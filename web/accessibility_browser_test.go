//go:build !quick

package web_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/go-chi/chi/v5"
	"golang.org/x/net/html"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/web"
	"github.com/saltern/saltern/web/webtest"
)

// longMark is as wide as a real host's full name, so that a layout that cannot wrap shows.
func longMark(field string) string {
	return "hush" + field + "0.eu_central_1.compute.internal.example.com"
}

func TestEveryPageIsAccessible(t *testing.T) {
	t.Parallel()
	e := startEstate(t, longMark)
	// With the background work stopped, no answer is heard, so the job stays running.
	e.Stop()
	running := webtest.Decode[estateBody](e.admin.JSON(http.MethodPost, "/api/run", e.confirmed(estateBody{
		"target": "web-1", "target_type": "list", "fun": "state.sls", "args": []string{"app"}})).Want(http.StatusAccepted))["jid"]
	site := webtest.Serve(t, e.Console, web.Options{Simulated: true})
	// The change stream stays silent, so that no page changes while it is inspected.
	site.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == "/changes" {
			<-r.Context().Done()
		}
		return r.URL.Path == "/changes"
	})
	browser, answered := webtest.NewBrowser(t, site.URL), map[string]bool{}
	reported := map[string]bool{}
	inspect := func(state string) {
		answered[e.pattern(webtest.Evaluate[string](browser, "location.pathname"))] = true
		for _, problem := range browser.Inspect() {
			// The browser logs a page's own status.
			if !reported[problem] && !strings.HasSuffix(problem, "404 (Not Found) "+site.URL+"/no/such/page") {
				t.Errorf("%s, %s", state, problem)
			}
			reported[problem] = true
		}
	}

	browser.Open("/login?ended=yes")
	inspect("signing in")
	_, err := e.Accounts.Provision(t.Context(), account.LocalUser{Username: "admin", Password: apptest.Password, Roles: []string{"admin"}})
	apptest.Must(t, err)
	browser.SignIn("admin", apptest.Password)
	// Only the user who selected keys may see the selection.
	admin, own := e.as("admin"), maps.Clone(e.visible)
	e.create("batch", admin, own, "")
	pages := []crawled{}
	for page := range e.crawl(admin, "hush") {
		if page.document != nil {
			pages = append(pages, page)
		} else if page.Status == http.StatusOK {
			answered[e.pattern(page.address)] = true
		}
	}
	addresses := append(e.representatives(pages), "/no/such/page", "/keys/bulk/"+own["batch"], fmt.Sprint("/jobs/", running, "/kill"))
	for _, address := range addresses {
		browser.Open(address)
		inspect(address)
	}
	t.Logf("inspected %d of %d pages", len(addresses), len(pages))

	// These states answer a form, so no link leads to them.
	browser.Open("/run")
	browser.Type("#text", "salt 'web-*' state.apply app")
	browser.Click("button", "Review")
	browser.WaitFor("form[action='/run']")
	inspect("a call under review")
	browser.Open("/settings/users")
	browser.Click("summary", "New local user")
	browser.Type("#username", "clerk")
	browser.Click("button", "Create user")
	browser.WaitFor(".shown-once")
	temporary := browser.Text(".shown-once")
	webtest.Evaluate[bool](browser, `document.querySelectorAll(".toasts > [hidden]").forEach((toast) => (toast.hidden = false)) ?? true`)
	inspect("a new user, and every message")
	browser.Open("/")
	browser.Click("button", "Sign out")
	browser.Type("[name=username]", "clerk")
	browser.Type("[name=password]", temporary)
	browser.Click("button", "Sign in")
	browser.WaitFor("h1", "Choose a password")
	inspect("choosing a password")
	browser.Type("#current_password", temporary)
	browser.Type("#new_password", apptest.Password)
	browser.Type("#repeated_password", apptest.Password)
	browser.Click("button", "Change password")
	browser.WaitFor("#live")
	browser.Open("/second-factor")
	browser.Type("#password", apptest.Password)
	browser.Type("#code", nextCode(t, e.Env, browser.Text("#factor-key")))
	browser.Click("button", "Turn the second factor on")
	browser.WaitFor("#recovery-codes")
	inspect("recovery codes")
	browser.Click("a", "I have saved them")
	browser.WaitFor("#second-factor")
	inspect("an account with a second factor")
	browser.Click("button", "Sign out")
	browser.Type("[name=username]", "clerk")
	browser.Type("[name=password]", apptest.Password)
	browser.Click("button", "Sign in")
	browser.WaitFor("h1", "Enter your code")
	browser.Open("/login/code")
	inspect("entering a code")

	notPages := []string{"/settings", "/login/sso", "/login/sso/callback", "/calendar.ics"}
	for _, rule := range routeRules(t) {
		pattern := e.pattern(routeAddress(rule.path, e.visible))
		isPage := rule.method == http.MethodGet && !strings.HasPrefix(pattern, "/api/") && (rule.needs != nil || rule.alsoAdmits != 0)
		if isPage && !answered[pattern] && !slices.Contains(notPages, pattern) {
			t.Errorf("%s was never inspected: give the estate what it shows, or open it above", rule)
		}
	}
}

// pattern returns the route that serves an address.
func (e *estate) pattern(address string) string {
	parsed, err := url.Parse(address)
	apptest.Must(e.t, err)
	return e.server.Routes.Find(chi.NewRouteContext(), http.MethodGet, parsed.EscapedPath())
}

// representatives picks few pages that between them have every route and every kind of markup.
func (e *estate) representatives(pages []crawled) (addresses []string) {
	traits := map[string]map[string]bool{}
	for _, page := range pages {
		// The browser logs a refusal as an error. Each is the same page as /no/such/page.
		if page.Status == http.StatusOK {
			traits[page.address] = markupTraits(page)
			traits[page.address][e.pattern(page.address)] = true
		}
	}
	for len(traits) > 0 {
		best := slices.MaxFunc(slices.Sorted(maps.Keys(traits)), func(a, b string) int { return len(traits[a]) - len(traits[b]) })
		addresses = append(addresses, best)
		covered := maps.Clone(traits[best])
		maps.DeleteFunc(traits, func(_ string, left map[string]bool) bool {
			maps.DeleteFunc(left, func(trait string, _ bool) bool { return covered[trait] })
			return len(left) == 0
		})
	}
	return addresses
}

// markupTraits names each element by its tag, class and type, and its parent's tag.
func markupTraits(page crawled) map[string]bool {
	traits := map[string]bool{}
	for _, node := range page.nodes() {
		if node.Type != html.ElementNode {
			continue
		}
		trait := node.Parent.Data + ">" + node.Data
		for _, attribute := range node.Attr {
			if attribute.Key == "class" || attribute.Key == "type" {
				trait += " " + attribute.Val
			}
		}
		traits[trait] = true
	}
	return traits
}

func TestInspectionFindsEachKindOfFault(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		trap := map[bool]string{true: `<input aria-label="Trap" onkeydown="event.preventDefault()">`}[r.URL.Path == "/trap"]
		_, _ = fmt.Fprint(w, `<!DOCTYPE html><html lang="en"><title>Faults</title>
			<style>@media (prefers-color-scheme: dark) { p { color: #ccc; background: #fff } }</style>
			<header><nav><a href="/">Home</a></nav></header>
			<main><img src="/logo"><p style="width: 500px">Wide and pale</p>
			<div style="width: 3ch; overflow-wrap: anywhere">Production</div><nav style="width: 3ch; overflow: hidden">Settings</nav>
			<button tabindex="-1">Out of reach</button> <button style="outline: none">No ring</button>`+trap+`</main>
			<script>console.error("oops")</script>`)
	}))
	t.Cleanup(server.Close)
	browser := webtest.NewBrowser(t, server.URL)
	for path, wanted := range map[string][]string{
		"/": {"light: image-alt", "dark: color-contrast", "390 px: the page scrolls sideways", `does not reach <button tabindex="-1">`,
			`no visible focus on <button style="outline: none">`, "skips to the content", `console: "oops"`, `"Production" is split`, "Settings</nav> is cut off"},
		"/trap": {`trapped at <input aria-label="Trap"`},
	} {
		browser.Open(path)
		found := strings.Join(browser.Inspect(), "\n")
		for _, want := range wanted {
			if !strings.Contains(found, want) {
				t.Errorf("%s: %q is not among:\n%s", path, want, found)
			}
		}
		if strings.Contains(found, "light: color-contrast") || strings.Contains(found, "light: the page scrolls") {
			t.Errorf("%s: a fault is reported in a look that does not have it:\n%s", path, found)
		}
	}
}
