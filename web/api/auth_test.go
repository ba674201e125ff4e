package api_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/web"
	"github.com/saltern/saltern/web/webtest"
)

func TestEveryOperationNeedsAUserWhoIsReady(t *testing.T) {
	t.Parallel()
	site := serve(t)
	admin, stranger, newcomer, forger := site.As(t, "admin"), site.Anonymous(t), site.Anonymous(t), site.As(t, "admin")
	admin.JSON(http.MethodPost, "/api/users", object{"username": "newcomer", "password": apptest.Password, "roles": []string{"admin"}}).Want(http.StatusCreated)
	newcomer.SignIn("newcomer", apptest.Password)
	// A bad token is refused even beside a good cookie.
	forger.Header.Set("Authorization", "Bearer "+admin.NewToken()+"x")

	var public, unready []string
	for operation, path := range operations() {
		if operation.Security == nil {
			public = append(public, operation.OperationID)
			continue
		}
		if reply := stranger.JSON(operation.Method, path, nil).Want(http.StatusUnauthorized, `"code":"unauthenticated"`); reply.Header.Get("WWW-Authenticate") != "Bearer" {
			t.Errorf("%s does not say how to sign in", operation.OperationID)
		}
		forger.JSON(operation.Method, path, nil).Want(http.StatusUnauthorized, `"code":"invalid_token"`)
		if reply := newcomer.JSON(operation.Method, path, nil); !strings.Contains(reply.Body, "password_change_required") {
			unready = append(unready, operation.OperationID)
		}
	}
	if slices.Sort(public); !slices.Equal(public, []string{"login", "logout"}) {
		t.Errorf("%v need no user", public)
	}
	if slices.Sort(unready); !slices.Equal(unready, []string{"change-password", "enable-second-factor", "get-me"}) {
		t.Errorf("%v are open to a user with a temporary password", unready)
	}
}

func TestATokenExpires(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Stopped: true})
	site := webtest.Serve(t, env.Console, web.Options{})
	script := site.Anonymous(t)
	script.Header.Set("Authorization", "Bearer "+site.As(t, "viewer").NewToken())
	if reply := script.Get("/api/auth/me").Want(http.StatusOK, `"username":"viewer"`); reply.Header.Get("Set-Cookie") != "" {
		t.Error("a token was traded for a session")
	}
	env.Advance(10 * 24 * time.Hour)
	script.Get("/api/auth/me").Want(http.StatusUnauthorized, `"code":"token_expired"`)
}
