package web_test

import (
	"bufio"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/templ/ui"
	"github.com/saltern/saltern/web"
	accountapi "github.com/saltern/saltern/web/api/account"
	"github.com/saltern/saltern/web/webtest"
)

type accessBody = map[string]any

func accessRedirect(t *testing.T, reply webtest.Reply, want string) {
	t.Helper()
	if got := reply.Header.Get("Location"); got != want {
		t.Errorf("status %d to %q, want a redirect to %q", reply.Status, got, want)
	}
}

func accessCookie(t *testing.T, reply webtest.Reply) *http.Cookie {
	t.Helper()
	cookie, err := http.ParseSetCookie(reply.Header.Get("Set-Cookie"))
	apptest.Must(t, err)
	return cookie
}

func accessSignIn(client *webtest.Client, username, password, next string) webtest.Reply {
	return client.Form("/login", url.Values{"username": {username}, "password": {password}, "next": {next}})
}

// accessStream opens the change stream with a cookie, and reads its first event.
func accessStream(t *testing.T, site *webtest.Site, cookie *http.Cookie) *bufio.Scanner {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, site.URL+"/changes", nil)
	apptest.Must(t, err)
	request.AddCookie(cookie)
	response, err := http.DefaultTransport.RoundTrip(request)
	apptest.Must(t, err)
	t.Cleanup(func() { _ = response.Body.Close() })
	lines := bufio.NewScanner(response.Body)
	if !lines.Scan() || !strings.HasPrefix(lines.Text(), "retry:") {
		t.Fatalf("the stream starts with %s %q", response.Status, lines.Text())
	}
	return lines
}

func TestSessions(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{})
	site := webtest.Serve(t, env.Console, web.Options{})
	admin := site.As(t, "admin")
	age := func(t *testing.T, username, column, by string) {
		_, err := env.DB.Exec(t.Context(), "UPDATE sessions SET "+column+" = "+column+" - $1::text::interval WHERE user_id = (SELECT id FROM users WHERE username = $2)", by, username)
		apptest.Must(t, err)
	}

	t.Run("only a person keeps one from going idle", func(t *testing.T) {
		env.User(t, "viewer")
		client := site.Anonymous(t)
		cookie := accessCookie(t, accessSignIn(client, "viewer", apptest.Password, ""))
		age(t, "viewer", "active_at", "40 min")
		client.Get("/keys").Want(http.StatusOK)
		age(t, "viewer", "active_at", "40 min")
		client.Header = http.Header{"Hx-Request": {"true"}, "Hx-Trigger": {"filters"}}
		client.Get("/keys?q=a").Want(http.StatusOK)
		age(t, "viewer", "active_at", "40 min")
		client.Header.Set("HX-Trigger", "live")
		client.Get("/keys").Want(http.StatusOK)
		client.Header.Set("HX-Trigger", "pace"+ui.PreviewSource)
		client.Get("/keys").Want(http.StatusOK)
		accessStream(t, site, cookie)
		age(t, "viewer", "active_at", "21 min")
		client.Get("/keys").Want(http.StatusUnauthorized)
		client.Header = http.Header{}
		accessRedirect(t, client.Get("/keys?q=a"), "/login?next=%2Fkeys%3Fq%3Da")
	})

	t.Run("use does not extend the absolute limit", func(t *testing.T) {
		client := site.As(t, "manager")
		age(t, "manager", "started_at", "470 min")
		client.Get("/api/auth/me").Want(http.StatusOK)
		age(t, "manager", "started_at", "11 min")
		client.Get("/api/auth/me").Want(http.StatusUnauthorized)
	})

	t.Run("signing in or out ends the old cookie", func(t *testing.T) {
		env.User(t, "approver")
		client, copied := site.Anonymous(t), site.Anonymous(t)
		for _, end := range []func(){func() { client.SignIn("approver", apptest.Password) }, func() { client.Form("/logout", nil) }} {
			cookie := accessCookie(t, accessSignIn(client, "approver", apptest.Password, ""))
			if !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode {
				t.Errorf("the cookie is %v", cookie)
			}
			copied.Header.Set("Cookie", cookie.Name+"="+cookie.Value)
			copied.Get("/api/auth/me").Want(http.StatusOK)
			end()
			copied.Get("/api/auth/me").Want(http.StatusUnauthorized)
		}
		admin.Get("/api/users/approver/sessions").Want(http.StatusOK, `"sessions":[]`)
		client.JSON(http.MethodPost, "/api/auth/logout", nil).Want(http.StatusNoContent)
	})

	t.Run("they are listed and revoked, streams included", func(t *testing.T) {
		here, there := site.As(t, "operator"), site.Anonymous(t)
		stream := accessStream(t, site, accessCookie(t, accessSignIn(there, "operator", apptest.Password, "")))
		sessions := webtest.Decode[accountapi.SessionList](here.Get("/api/users/operator/sessions").Want(http.StatusOK)).Sessions
		if len(sessions) != 2 || sessions[0].Current || !sessions[1].Current {
			t.Fatalf("listed %+v", sessions)
		}
		here.Form("/settings/users/operator/sessions/"+sessions[0].ID.String()+"/revoke", nil).Want(http.StatusSeeOther)
		there.Get("/api/auth/me").Want(http.StatusUnauthorized)
		var said string
		for stream.Scan() {
			said += stream.Text()
		}
		if !strings.Contains(said, "event: accessdata: stale") {
			t.Errorf("the stream ended with %q", said)
		}
		here.Get("/settings/account").Want(http.StatusOK, "Ended the session.")
		admin.JSON(http.MethodDelete, "/api/users/operator/sessions", nil).Want(http.StatusNoContent)
		here.Get("/api/auth/me").Want(http.StatusUnauthorized)
	})
}

func TestUsersRolesAndTokensOverHTTP(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts("web-01", "web-02", "db-01")})
	site := webtest.Serve(t, env.Console, web.Options{})
	admin, clerk := site.As(t, "admin"), site.Anonymous(t)
	rules := []string{"view:minion:web-*", "apply:patch:*", "manage_role:role:*"}

	admin.JSON(http.MethodPost, "/api/permissions/preview", accessBody{"permissions": rules}).Want(http.StatusOK,
		`"total":2,"sample":["web-01","web-02"]},"unseen":0`, `"total":3,"sample":["db-01","web-01","web-02"]},"unseen":1`)
	admin.Form("/settings/roles/new", url.Values{"name": {"web"}, "permissions": {"veiw:minion:<b>"}}).Want(http.StatusUnprocessableEntity, "grants nothing", "veiw:minion:&lt;b&gt;</textarea>")
	admin.JSON(http.MethodPost, "/api/roles", accessBody{"name": "web", "permissions": rules}).Want(http.StatusCreated, `"built_in":false`)
	temporary := *webtest.Decode[accountapi.CreatedAccount](admin.JSON(http.MethodPost, "/api/users", accessBody{"username": "clerk", "roles": []string{"web"}}).Want(http.StatusCreated)).Generated
	admin.Get("/api/users/clerk/permissions").Want(http.StatusOK, `"right":"apply:patch","meaning":"Apply updates","globs":["*"],"roles":["web"],"matches":{"of":"minion","total":2`)
	admin.Get("/api/users?q=WEB&limit=5").Want(http.StatusOK, `"total":1`, `"username":"clerk"`)

	clerk.JSON(http.MethodPost, "/api/auth/login", accessBody{"username": "CLERK", "password": temporary}).Want(http.StatusOK, `"must_change_pw":true`)
	clerk.Get("/api/minions").Want(http.StatusForbidden, "password_change_required")
	accessRedirect(t, clerk.Get("/minions"), "/password?next=%2Fminions")
	change := func(current, next string) webtest.Reply {
		return clerk.JSON(http.MethodPost, "/api/auth/change-password", accessBody{"current_password": current, "new_password": next})
	}
	change("wrong", "long enough").Want(http.StatusForbidden)
	change(temporary, "short").Want(http.StatusUnprocessableEntity, `"loc":["body","new_password"]`)
	change(temporary, "long enough").Want(http.StatusNoContent)
	clerk.Get("/api/auth/me").Want(http.StatusOK, `"must_change_pw":false`, `{"verb":"view","resource_glob":"minion:web-*"}`)
	clerk.Get("/api/minions").Want(http.StatusOK, `"total":2`)
	clerk.JSON(http.MethodPost, "/api/permissions/preview", accessBody{"permissions": []string{"view:minion:*", "view:key:*"}}).Want(http.StatusOK,
		`"total":2,"sample":["web-01","web-02"]`, `"of":"key","total":0`)
	clerk.Get("/api/users").Want(http.StatusForbidden)
	clerk.Get("/settings/users").Want(http.StatusForbidden)
	if refusals := apptest.Scalar[int](t, env.DB, "SELECT count(*) FROM audit_log WHERE username = 'clerk' AND resource LIKE 'path:%/users'"); refusals != 2 {
		t.Errorf("%d refused reads are audited, want 2", refusals)
	}

	token := webtest.Decode[accountapi.CreatedToken](clerk.JSON(http.MethodPost, "/api/auth/tokens",
		accessBody{"name": "report", "expires_in_days": 7, "permissions": []string{"view:minion:web-01"}}).Want(http.StatusCreated))
	// The admin's cookie must not add to the token, nor stand in for it.
	script := site.As(t, "admin")
	script.Header.Set("Authorization", "bearer "+token.Secret)
	script.Get("/api/minions").Want(http.StatusOK, `"total":1`)
	script.JSON(http.MethodPost, "/api/auth/tokens", accessBody{"name": "wider", "expires_in_days": 1, "permissions": rules}).Want(http.StatusForbidden)
	if strings.Contains(clerk.Get("/api/users/clerk/tokens").Want(http.StatusOK, "report").Body+clerk.Get("/settings/account").Want(http.StatusOK, "report").Body, token.Secret) {
		t.Error("the token was shown again")
	}
	admin.JSON(http.MethodPut, "/api/roles/web", accessBody{"permissions": []string{"view:key:*"}}).Want(http.StatusOK)
	clerk.Get("/api/minions").Want(http.StatusForbidden)
	script.Get("/api/minions").Want(http.StatusForbidden)
	clerk.JSON(http.MethodDelete, "/api/users/clerk/tokens/"+token.ID.String(), nil).Want(http.StatusNoContent)
	script.Get("/api/minions").Want(http.StatusUnauthorized, "invalid_token")
	script.Header.Set("Authorization", "Bearer from-a-proxy")
	script.Get("/api/minions").Want(http.StatusOK, `"total":3`)

	admin.JSON(http.MethodPost, "/api/users/clerk/reset-password", nil).Want(http.StatusOK, `"temporary_password":"`)
	shown := regexp.MustCompile(`class="shown-once">(\w+)<`).FindStringSubmatch(admin.Form("/settings/users/clerk/reset", nil).Want(http.StatusOK, "shown-once").Body)[1]
	accessSignIn(clerk, "clerk", shown, "").Want(http.StatusSeeOther)
	form := url.Values{"current_password": {shown}, "new_password": {"long enough"}, "repeated_password": {"mistyped"}, "next": {"/keys"}}
	clerk.Form("/password", form).Want(http.StatusUnprocessableEntity, "not the same")
	form.Set("repeated_password", "long enough")
	accessRedirect(t, clerk.Form("/password", form), "/keys")

	admin.Form("/settings/users", url.Values{"username": {"Clerk"}, "display_name": {"Kept Name"}}).Want(http.StatusConflict, "is taken", "Kept Name")
	admin.Form("/settings/users/admin", url.Values{"role": {"viewer"}}).Want(http.StatusConflict, "last admin")
	admin.JSON(http.MethodDelete, "/api/roles/web", nil).Want(http.StatusConflict)
	admin.JSON(http.MethodPatch, "/api/users/clerk", accessBody{"roles": []string{}, "disabled": true}).Want(http.StatusOK, `"roles":[],"disabled":true`)
	clerk.Get("/api/auth/me").Want(http.StatusUnauthorized)
	admin.Form("/settings/roles/web/delete", nil).Want(http.StatusSeeOther)
	admin.Get("/api/roles/web").Want(http.StatusNotFound)

	for range 10 {
		accessSignIn(clerk, "clerk", "a guess", "").Want(http.StatusUnauthorized, "username or password is wrong")
	}
	accessSignIn(clerk, "clerk", "a guess", "").Want(http.StatusTooManyRequests, "Try again in")
}

func TestBehindAProxy(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Stopped: true})
	env.User(t, "admin")
	public := &url.URL{Scheme: "https", Host: "saltern.invalid", Path: "/patching"}
	site := webtest.Serve(t, env.Console, web.Options{PublicURL: public, TrustedProxies: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32"), netip.MustParsePrefix("10.0.0.0/8")}})
	plain := webtest.Serve(t, env.Console, web.Options{})
	root := site.Anonymous(t)

	accessRedirect(t, root.Get("/patching"), "/patching/")
	accessRedirect(t, root.Get("/patching?a=b"), "/patching/?a=b")
	accessRedirect(t, root.Get("/patching/patching"), "/patching/login?next=%2Fpatching")
	root.Get("/minions").Want(http.StatusNotFound, "not strip it")
	root.Get("/healthz").Want(http.StatusOK)
	root.Get("/patching/api/openapi.json").Want(http.StatusOK, `"servers":[{"url":"/patching"}]`)

	client := webtest.NewClient(t, site.URL+"/patching")
	for _, next := range []string{"//other.invalid", "https://other.invalid", `/\other.invalid`, "/../outside", "/a/%2E%2e/.%2e/outside"} {
		accessRedirect(t, accessSignIn(client, "admin", apptest.Password, next), "/patching/")
	}
	client.Header.Set("Origin", "https://other.invalid")
	accessSignIn(client, "admin", apptest.Password, "").Want(http.StatusForbidden)
	client.Header.Set("Origin", "https://saltern.invalid")
	reply := accessSignIn(client, "admin", apptest.Password, "/patching")
	accessRedirect(t, reply, "/patching/patching")
	cookie := accessCookie(t, reply)
	if cookie.Path != "/patching/" || !cookie.Secure {
		t.Errorf("the cookie is %v", cookie)
	}
	for name, want := range map[string]string{"Strict-Transport-Security": "max-age=", "X-Content-Type-Options": "nosniff", "X-Frame-Options": "DENY",
		"Content-Security-Policy": "default-src 'self'", "Referrer-Policy": "same-origin", "Cache-Control": "no-store"} {
		if got := reply.Header.Get(name); !strings.Contains(got, want) || strings.Contains(got, "unsafe") {
			t.Errorf("%s is %q", name, got)
		}
	}

	t.Run("every address on a page is under the prefix", func(t *testing.T) {
		client := webtest.NewClient(t, site.URL)
		client.Header.Set("Cookie", cookie.Name+"="+cookie.Value)
		addresses := regexp.MustCompile(` (href|src|action|formaction|hx-get|data-url|data-stream)="([^"#?][^"?#]*)`)
		seen := map[string]bool{"/patching/": true}
		for queue := []string{"/patching/"}; len(queue) > 0; queue = queue[1:] {
			page := client.Get(queue[0])
			if next := page.Header.Get("Location"); next != "" {
				page.Body = ` href="` + next + `"`
			}
			for _, found := range addresses.FindAllStringSubmatch(page.Body, -1) {
				if address := found[2]; strings.HasPrefix(address, "/") && !strings.HasPrefix(address, "/patching/") {
					t.Errorf("%s points at %s", queue[0], address)
				} else if found[1] == "href" && strings.HasPrefix(address, "/") && !seen[address] {
					seen[address], queue = true, append(queue, address)
				}
			}
		}
		if !seen["/patching/patching"] || !seen["/patching/settings/users/admin"] {
			t.Errorf("reached only %v", seen)
		}
	})

	t.Run("forwarded addresses count only from trusted proxies", func(t *testing.T) {
		for _, c := range []struct{ base, forwarded, want string }{
			{plain.URL, "192.0.2.1", "127.0.0.1"},
			{site.URL + "/patching", "198.51.100.9, 192.0.2.1, 10.1.1.1", "192.0.2.1"},
			{site.URL + "/patching", "[2001:db8::1]:443", "2001:db8::1"},
			{site.URL + "/patching", "192.0.2.1, <b>", "127.0.0.1"},
		} {
			client := webtest.NewClient(t, c.base)
			client.Header = http.Header{"X-Forwarded-For": {c.forwarded}, "X-Forwarded-Proto": {"https"}, "X-Forwarded-Host": {"other.invalid"}}
			reply := accessSignIn(client, "admin", apptest.Password, "").Want(http.StatusSeeOther)
			if got := apptest.Scalar[string](t, env.DB, "SELECT address FROM audit_log WHERE via = $1 ORDER BY id DESC LIMIT 1", account.ViaPassword); got != c.want {
				t.Errorf("%q was recorded as %s, want %s", c.forwarded, got, c.want)
			}
			if c.base == plain.URL && (accessCookie(t, reply).Secure || reply.Header.Get("Strict-Transport-Security") != "") {
				t.Error("a request header made the console think it has HTTPS")
			}
		}
	})
}
