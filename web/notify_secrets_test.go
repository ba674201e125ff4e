package web_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"testing"

	"github.com/saltern/saltern/internal/app"
	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/postgres/pgtest"
	"github.com/saltern/saltern/internal/seal"
	"github.com/saltern/saltern/web"
	"github.com/saltern/saltern/web/webtest"
)

func TestStoredSecretsUnderEachKey(t *testing.T) {
	t.Parallel()
	const id, token = "5a1de111-0000-4000-8000-000000000001", "/token-in-the-url"
	const page, route = "/settings/notifications/" + id, "/api/notifications/destinations/" + id
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != token {
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	t.Cleanup(hook.Close)
	db := pgtest.Upgraded(t, 23, fmt.Sprintf(`INSERT INTO notify_destinations VALUES ('%s', 'Chat', 'slack', '{}', '{"allow_http": true}', '{"url": "%s"}'),
		(gen_random_uuid(), 'Relay', 'mail', '{}', '{"host": "relay.example.com"}', '{}')`, id, hook.URL+token))
	start := func(key seal.Key) (*apptest.Env, *webtest.Site, *webtest.Client) {
		env := apptest.Start(t, apptest.Options{Stopped: true, Console: func(o *app.Options) { o.DB, o.SecretKey = db, key }})
		site := webtest.Serve(t, env.Console, web.Options{})
		return env, site, site.As(t, permit.Admin)
	}
	inClear := func() bool {
		return apptest.Scalar[bool](t, db, `SELECT EXISTS (SELECT FROM notify_destinations d WHERE strpos(d::text, $1) > 0 OR position(convert_to($1, 'UTF8') IN sealed) > 0)`, token)
	}
	retyped := url.Values{"name": {"Chat"}, "channel": {"slack"}, "allow_http": {"yes"}, "url": {hook.URL + token}}

	_, _, keyless := start(seal.Key{})
	keyless.JSON(http.MethodPost, route+"/test", nil).Want(http.StatusNoContent)
	keyless.Get("/").Want(http.StatusOK, "has no secret key")
	keyless.Form(page, retyped).Want(http.StatusConflict, "SALTERN_SECRET_KEY")
	keyless.Get("/second-factor").Want(http.StatusConflict, "SALTERN_SECRET_KEY")
	keyless.JSON(http.MethodPost, "/api/roles/admin/second-factor", map[string]bool{"required": true}).Want(http.StatusConflict)
	if !inClear() {
		t.Fatal("a console without a key changed the secret")
	}

	first, site, admin := start(apptest.SecretKey(t, "first"))
	if inClear() {
		t.Error("the secret is still in clear")
	}
	admin.JSON(http.MethodPost, route+"/test", nil).Want(http.StatusNoContent)
	admin.Get("/api/audit").Want(http.StatusOK, "database.encrypt_secrets")
	enrolByAPI(t, first, site.As(t, "viewer"))

	_, _, other := start(apptest.SecretKey(t, "second"))
	other.Get("/").Want(http.StatusOK, "Nothing is sent to Chat<", "Only recovery codes work for viewer")
	other.Get("/settings/notifications").Want(http.StatusOK, "Secrets unreadable", "enter them again")
	other.Get("/api/users/viewer").Want(http.StatusOK, `"second_factor":"unreadable"`)
	other.Get(route).Want(http.StatusOK, `"secrets_unreadable":true`)
	other.JSON(http.MethodPost, route+"/test", nil).Want(http.StatusServiceUnavailable, "another secret key")
	other.Form(page, url.Values{"name": {"Renamed"}, "channel": {"slack"}}).Want(http.StatusUnprocessableEntity, "Enter them again")
	admin.JSON(http.MethodPost, route+"/test", nil).Want(http.StatusNoContent)

	running := func(want ...int32) {
		apptest.Eventually(t, "the running consoles", func() bool {
			marks, err := postgres.RunningMarks(t.Context(), db)
			apptest.Must(t, err)
			return slices.Equal(marks, want)
		})
	}
	first.Run(t)
	running(first.SecretKey.Mark())
	other.Get("/").Want(http.StatusOK, "The replicas do not share one secret key")
	other.Form(page, retyped).Want(http.StatusConflict, "do not share one secret key")
	first.Stop()
	running()
	other.Form(page, retyped).Want(http.StatusSeeOther)
	other.JSON(http.MethodPost, route+"/test", nil).Want(http.StatusNoContent)
	if inClear() {
		t.Error("a new secret is stored in clear")
	}
}
