//go:build !quick

package web_test

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/account/accounttest"
	"github.com/saltern/saltern/internal/app"
	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/web"
	accountapi "github.com/saltern/saltern/web/api/account"
	"github.com/saltern/saltern/web/webtest"
)

func TestBrowserSignsInThroughAProviderUnderASubPath(t *testing.T) {
	t.Parallel()
	provider, server := accounttest.StartProvider(t), httptest.NewUnstartedServer(nil)
	t.Cleanup(server.Close)
	// "localhost" is another site than the provider's 127.0.0.1, so the cookies must cross sites as they would for real.
	public := &url.URL{Scheme: "http", Host: strings.Replace(server.Listener.Addr().String(), "127.0.0.1", "localhost", 1), Path: "/patching"}
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts("web-01"), Console: func(options *app.Options) {
		options.SignIn.Provider = provider.Client(t, public.String()+"/login/sso/callback", nil)
	}})
	handler, err := web.NewServer(t.Context(), env.Console, web.Options{PublicURL: public})
	apptest.Must(t, err)
	server.Config.Handler = handler
	server.Start()
	browser := webtest.NewBrowser(t, public.String())
	arrive := func(path string, who accounttest.Person) {
		provider.QueueUser(who)
		browser.Open(path)
		browser.Click("a", "Sign in with single sign-on")
	}

	arrive("", accounttest.Member("stranger", "unmapped"))
	browser.WaitFor("main", "You have no access", "None of your groups has a role")
	arrive("", accounttest.Person{Subject: "busy", Token: accounttest.Claims{"_claim_names": accounttest.Claims{"groups": "src1"},
		"_claim_sources": accounttest.Claims{"src1": accounttest.Claims{"endpoint": provider.UserinfoEndpoint()}}}})
	browser.WaitFor("main", "You have no access", "left your group list out", "app roles")

	arrive("/patching?q=web", accounttest.Member("clerk", "operators"))
	browser.WaitFor("tr", "web-01")
	browser.WaitFor(".account", "clerk", "operator")
	if got := webtest.Evaluate[string](browser, "location.pathname + location.search"); got != "/patching/patching?q=web" {
		t.Errorf("landed on %s", got)
	}
	if webtest.Evaluate[bool](browser, `performance.getEntriesByType("resource").some((entry) => !new URL(entry.name).pathname.startsWith("/patching/"))`) {
		t.Error("the page loaded something from outside its prefix")
	}

	// A callback that belongs to another browser's sign-in is refused.
	starter, other := webtest.NewClient(t, public.String()), webtest.NewClient(t, public.String())
	begun := starter.Get("/login/sso").Want(http.StatusSeeOther).Header.Get("Location")
	if !strings.Contains(begun, "code_challenge_method=S256") {
		t.Errorf("no PKCE in %s", begun)
	}
	callback := "/login/sso/callback?" + provider.Visit(t, begun, accounttest.Member("chief", "admins")).RawQuery
	other.Get(callback).Want(http.StatusUnauthorized, "not started in this browser")
	starter.Get(callback).Want(http.StatusSeeOther)
	starter.Get(callback).Want(http.StatusUnauthorized)

	provider.Stop()
	starter.JSON(http.MethodDelete, "/api/users/clerk/sessions", nil).Want(http.StatusNoContent)
	browser.WaitFor("main", "Your session has ended")
	browser.Click("a", "Sign in with single sign-on")
	browser.WaitFor("[role=alert]", "identity provider is not answering")
	env.User(t, "viewer")
	browser.Type("[name=username]", "viewer")
	browser.Type("[name=password]", apptest.Password)
	browser.Click("button", "Sign in")
	browser.WaitFor("tr", "web-01")
}

func TestBrowserManagesAccessAndLosesItAtOnce(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts("web-01", "db-01")})
	site := webtest.Serve(t, env.Console, web.Options{})
	browser, admin := site.Browse(t, "admin"), site.As(t, "admin")

	browser.Open("/settings/roles/new")
	browser.Type("#role-name", "web")
	browser.Type("#role-permissions", "view:minion:web-*")
	browser.WaitFor("#role-preview tr", "view:minion:web-*", "1 minion", "web-01")
	browser.Click("button", "Save role")
	browser.WaitFor("[role=alert]", "Saved the role web")

	// What a refused form kept, and a secret that is shown once, both outlast a live update.
	awaitUpdate := func(name string) {
		admin.JSON(http.MethodPost, "/api/auth/tokens", accountapi.NewToken{Name: name, Days: 1}).Want(http.StatusCreated)
		browser.WaitFor("tr", name)
	}
	browser.Open("/settings/account")
	browser.Click("summary", "New token")
	browser.Type("#token-name", "report")
	browser.Type("#token-permissions", "view:minio")
	browser.Click("button", "Create token")
	browser.WaitFor("[role=alert]", "is not verb:resource:glob")
	awaitUpdate("first update")
	if got := webtest.Evaluate[string](browser, `document.getElementById("token-permissions").value`); got != "view:minio" {
		t.Errorf("the refused form now holds %q", got)
	}
	webtest.Evaluate[string](browser, `document.getElementById("token-permissions").value += "n:db-*"`)
	browser.Click("button", "Create token")
	browser.WaitFor("#shown-once", account.TokenPrefix)
	awaitUpdate("second update")
	script := site.Anonymous(t)
	script.Header.Set("Authorization", "Bearer "+browser.Text(".shown-once"))
	script.Get("/api/minions").Want(http.StatusOK, `"total":1`, "db-01")

	browser.Open("/settings/users")
	browser.Click("summary", "New local user")
	browser.Type("#username", "clerk")
	browser.Click("#role-web")
	browser.Click("button", "Create user")
	browser.WaitFor("tr", "view:minion", "web-*", "1 minion")
	temporary := browser.Text(".shown-once")
	browser.Click("button", "Sign out")
	browser.WaitFor("h1", "Sign in")

	browser.Open("/minions")
	browser.Type("[name=username]", "clerk")
	browser.Type("[name=password]", temporary)
	browser.Click("button", "Sign in")
	browser.Type("#current_password", temporary)
	browser.Type("#new_password", "their own choice")
	browser.Type("#repeated_password", "their own choice")
	browser.Click("button", "Change password")
	browser.WaitFor("tr", "web-01")

	// Selected text holds back ordinary updates, and must not hold back these.
	webtest.Evaluate[bool](browser, `!getSelection().selectAllChildren(document.body)`)
	for _, step := range []struct{ permission, shown, gone string }{
		{"view:minion:db-*", "db-01", "web-01"},
		{"view:key:x", "You need the permission view:minion", "db-01"},
		{"view:minion:web-*", "web-01", "You need the permission"},
	} {
		apptest.Must(t, env.Accounts.ProvisionRole(t.Context(), "web", step.permission))
		browser.WaitFor("main", step.shown)
		if webtest.Evaluate[bool](browser, `document.body.innerHTML.includes("`+step.gone+`")`) {
			t.Errorf("with %s the page still holds %q", step.permission, step.gone)
		}
	}
	admin.Form("/settings/users/clerk/disable", nil).Want(http.StatusSeeOther)
	browser.WaitFor("main", "Your session has ended")
}

func TestASecondFactorInABrowser(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Stopped: true})
	site := webtest.Serve(t, env.Console, web.Options{})
	b := site.Browse(t, permit.Admin)
	b.Open("/settings/roles/admin/edit")
	b.Click("#role-factor button", "Require a second factor")
	b.WaitFor("h1", "Set up a second factor")
	secret := b.Text("#factor-key")
	b.Open("/settings/users")
	b.Type("#password", apptest.Password)
	b.Type("#code", "12345")
	b.Click("button", "Turn the second factor on")
	b.WaitFor("[role=alert]", "That code is wrong")
	b.WaitFor("#factor-key", secret)
	b.Type("#password", apptest.Password)
	b.Type("#code", nextCode(t, env, secret))
	b.Click("button", "Turn the second factor on")
	b.WaitFor("#recovery-codes")
	recovery := strings.Fields(b.Text("#recovery-codes"))
	b.Click("a", "I have saved them")
	b.WaitFor("table", "Password and code")

	signIn := func(code string) {
		t.Helper()
		b.Type("[name=username]", "admin ")
		b.Type("[name=password]", apptest.Password)
		b.Click("button", "Sign in")
		b.Type("[name=code]", code)
		b.Click("button", "Sign in")
	}
	b.Click("button", "Sign out")
	b.WaitFor("h1", "Sign in")
	b.Open("/settings/account")
	signIn(recovery[0])
	b.WaitFor("#second-factor", "9 recovery codes left", "The role admin requires it")

	// A session that ends under a form comes back through both steps, with what was typed.
	b.Click("#new-token summary")
	b.Type("#token-name", "half typed")
	apptest.Must(t, env.Accounts.RevokeSessions(t.Context(), env.Accounts.CommandLine(), "admin"))
	// A live update may have found the session ended first.
	webtest.Evaluate[bool](b, `document.querySelector("#token-name")?.form.requestSubmit() ?? true`)
	signIn(nextCode(t, env, secret))
	b.WaitFor("#second-factor")
	if typed := webtest.Evaluate[string](b, `document.querySelector("#token-name").value`); typed != "half typed" {
		t.Errorf("the form came back with %q", typed)
	}
	b.TakeErrors()
}
