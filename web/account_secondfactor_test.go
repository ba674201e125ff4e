package web_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/pquerna/otp/totp"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/web"
	accountapi "github.com/saltern/saltern/web/api/account"
	"github.com/saltern/saltern/web/webtest"
)

// nextCode moves the clock on, so that the code is unused. It is a period ahead, so that it lasts for over a minute.
func nextCode(t *testing.T, env *apptest.Env, secret string) string {
	t.Helper()
	env.Advance(time.Minute)
	code, err := totp.GenerateCode(strings.ReplaceAll(secret, " ", ""), env.Now().Add(30*time.Second))
	apptest.Must(t, err)
	return code
}

// enrolByAPI returns the secret and the recovery codes.
func enrolByAPI(t *testing.T, env *apptest.Env, client *webtest.Client) (string, []string) {
	t.Helper()
	secret := webtest.Decode[accountapi.Enrolment](client.JSON(http.MethodPost, "/api/auth/second-factor/enrolment", nil).Want(http.StatusOK)).Secret
	proof := map[string]string{"password": apptest.Password, "code": nextCode(t, env, secret)}
	return secret, webtest.Decode[accountapi.RecoveryCodes](client.JSON(http.MethodPost, "/api/auth/second-factor", proof).Want(http.StatusOK)).Codes
}

func TestASecondFactorOverHTTP(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Stopped: true})
	site := webtest.Serve(t, env.Console, web.Options{})
	admin, viewer := site.As(t, permit.Admin), site.As(t, "viewer")
	admin.JSON(http.MethodPost, "/api/roles/viewer/second-factor", map[string]bool{"required": true}).Want(http.StatusNoContent)
	admin.Get("/api/roles/viewer").Want(http.StatusOK, `"requires_second_factor":true`)
	admin.Get("/settings/users").Want(http.StatusOK, "Not set up yet")
	viewer.Get("/api/minions").Want(http.StatusForbidden, "second_factor_setup_required")
	viewer.Get("/api/auth/me").Want(http.StatusOK, `"must_set_up_second_factor":true`, `"permissions":[]`)
	secret, recovery := enrolByAPI(t, env, viewer)
	viewer.Get("/api/minions").Want(http.StatusOK)

	script := site.Anonymous(t)
	signIn := func(password, code string) webtest.Reply {
		return script.JSON(http.MethodPost, "/api/auth/login", map[string]string{"username": "viewer ", "password": password, "code": code})
	}
	signIn(apptest.Password, "").Want(http.StatusUnauthorized, "second_factor_required")
	script.Get("/api/auth/me").Want(http.StatusUnauthorized)
	script.JSON(http.MethodPost, "/api/auth/second-factor/enrolment", nil).Want(http.StatusUnauthorized)
	code := nextCode(t, env, secret)
	signIn("a guess", code).Want(http.StatusUnauthorized, "invalid_credentials")
	site.Anonymous(t).Form("/login/code", url.Values{"code": {code}}).Want(http.StatusUnauthorized, "Give your password again")
	signIn(apptest.Password, code).Want(http.StatusOK, `"username":"viewer"`)
	script.Form("/login/code", url.Values{"code": {recovery[0]}}).Want(http.StatusUnauthorized, "Give your password again")
	signIn(apptest.Password, code).Want(http.StatusUnauthorized, "code_used")
	signIn(apptest.Password, recovery[0]).Want(http.StatusOK)
	admin.Get("/api/users/viewer").Want(http.StatusOK, `"second_factor":"on","recovery_codes_left":9`)
	if log := admin.Get("/api/audit").Want(http.StatusOK, "recovery code").Body; strings.Contains(log, secret) || strings.Contains(log, recovery[0]) {
		t.Errorf("a secret is audited: %s", log)
	}

	admin.Form("/settings/users/viewer/reset-second-factor", nil).Want(http.StatusSeeOther)
	script.Get("/api/auth/me").Want(http.StatusUnauthorized)
	signIn(apptest.Password, "").Want(http.StatusOK, `"must_set_up_second_factor":true`)
}
