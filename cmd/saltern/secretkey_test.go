package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pquerna/otp/totp"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/backup"
	"github.com/saltern/saltern/internal/postgres/pgtest"
	"github.com/saltern/saltern/internal/saltsim"
	accountapi "github.com/saltern/saltern/web/api/account"
	notifyapi "github.com/saltern/saltern/web/api/notify"
	"github.com/saltern/saltern/web/webtest"
)

// servingEnv is what a console needs to run against a simulated master.
func servingEnv(t *testing.T) []string {
	t.Helper()
	sim, err := saltsim.Start(saltsim.Options{})
	apptest.Must(t, err)
	t.Cleanup(sim.Close)
	caFile := filepath.Join(t.TempDir(), "ca.pem")
	apptest.Must(t, os.WriteFile(caFile, sim.CAPEM(), 0o600))
	return []string{"SALTERN_ADMIN_PASSWORD=" + apptest.Password, "SALTERN_LISTEN=127.0.0.1:0", "SALTERN_SALT_URL=" + sim.URL(),
		"SALTERN_SALT_USERNAME=" + sim.Username(), "SALTERN_SALT_PASSWORD=" + sim.Password(), "SALTERN_SALT_CA_FILE=" + caFile}
}

func TestABackupOfTheFirstReleaseIsRestoredWithItsSecretsWorking(t *testing.T) {
	t.Parallel()
	const id, token = "5a1de111-0000-4000-8000-000000000001", "/token-in-the-url"
	routes := http.NewServeMux()
	routes.HandleFunc(token, func(http.ResponseWriter, *http.Request) {})
	hook := httptest.NewServer(routes)
	defer hook.Close()
	old := pgtest.Released(t, 20, fmt.Sprintf(`INSERT INTO notify_destinations VALUES ('%s', 'Chat', 'slack', '{}', '{"allow_http": true}', '{"url": "%s"}')`, id, hook.URL+token))
	dir, env := t.TempDir(), servingEnv(t)
	data, file := filepath.Join(dir, "data"), filepath.Join(dir, "backup.zip")
	apptest.Must(t, backup.Write(t.Context(), old, "", file))

	apptest.Must(t, startProgram(t, env, "restore", "--data-dir", data, file).Wait())
	console := startProgram(t, env, "serve", "--data-dir", data)
	admin := console.client(t)
	admin.SignIn("admin", apptest.Password)
	admin.JSON(http.MethodPost, "/api/notifications/destinations/"+id+"/test", nil).Want(http.StatusNoContent)
	admin.Get("/api/audit").Want(http.StatusOK, "database.encrypt_secrets")
	console.stop(t)
}

func TestABackupIsRestoredElsewhereWithoutItsKeyAndThenWithIt(t *testing.T) {
	t.Parallel()
	hook := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer hook.Close()
	dir, env := t.TempDir(), servingEnv(t)
	here, there, file := filepath.Join(dir, "here"), filepath.Join(dir, "there"), filepath.Join(dir, "backup.zip")
	run := func(args ...string) *program {
		t.Helper()
		p := startProgram(t, env, args...)
		apptest.Must(t, p.Wait())
		return p
	}

	console := startProgram(t, env, "serve", "--data-dir", here)
	admin := console.client(t)
	admin.SignIn("admin", apptest.Password)
	test := "/api/notifications/destinations/" + webtest.Decode[notifyapi.Destination](admin.JSON(http.MethodPost, "/api/notifications/destinations", map[string]any{
		"name": "Chat", "channel": "teams", "kinds": []string{}, "settings": map[string]any{"allow_http": true}, "secrets": map[string]any{"url": hook.URL},
	}).Want(http.StatusCreated)).ID.String() + "/test"
	code, err := totp.GenerateCode(webtest.Decode[accountapi.Enrolment](admin.JSON(http.MethodPost, "/api/auth/second-factor/enrolment", nil)).Secret, time.Now().Add(30*time.Second))
	apptest.Must(t, err)
	admin.JSON(http.MethodPost, "/api/auth/second-factor", map[string]any{"password": apptest.Password, "code": code}).Want(http.StatusOK)
	run("backup", "--data-dir", here, file)
	console.stop(t)

	restore := run("restore", "--data-dir", there, file)
	restore.await(t, `(destinations again: Chat; and .* second factor again: admin)\.`)
	if users := run("user", "list", "--data-dir", there).said(); !strings.Contains(users, "unreadable") {
		t.Errorf("the users are:\n%s", users)
	}
	run("user", "reset-second-factor", "--data-dir", there, "admin ").await(t, `(admin now signs in)`)

	wantRefusal(t, "at least 32", append(env, "SALTERN_SECRET_KEY=short"), "serve", "--data-dir", there)
	console = startProgram(t, append(env, "SALTERN_SECRET_KEY_FILE="+filepath.Join(here, "secret.key")), "serve", "--data-dir", there)
	admin = console.client(t)
	admin.SignIn("admin", apptest.Password)
	admin.JSON(http.MethodPost, test, nil).Want(http.StatusNoContent)
	console.stop(t)
	if _, err := os.Stat(filepath.Join(there, "secret.key")); err == nil {
		t.Error("a key was made beside the one that was given")
	}
}
