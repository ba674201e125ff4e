package main

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/saltsim"
)

func TestARunningConsoleIsBackedUpAndRestored(t *testing.T) {
	t.Parallel()
	sim, err := saltsim.Start(saltsim.Options{})
	apptest.Must(t, err)
	defer sim.Close()
	dir := t.TempDir()
	data, file, caFile := filepath.Join(dir, "data"), filepath.Join(dir, "backup.zip"), filepath.Join(dir, "ca.pem")
	apptest.Must(t, os.WriteFile(caFile, sim.CAPEM(), 0o600))
	env := []string{"SALTERN_DATA_DIR=" + data, "SALTERN_ADMIN_PASSWORD=" + apptest.Password, "SALTERN_SALT_URL=" + sim.URL(),
		"SALTERN_SALT_USERNAME=" + sim.Username(), "SALTERN_SALT_PASSWORD=" + sim.Password(), "SALTERN_SALT_CA_FILE=" + caFile}
	run := func(args ...string) *program {
		t.Helper()
		p := startProgram(t, env, args...)
		apptest.Must(t, p.Wait())
		return p
	}

	console := startProgram(t, env, "serve", "--listen=127.0.0.1:0")
	admin := console.client(t)
	admin.SignIn("admin", apptest.Password)
	admin.JSON(http.MethodPost, "/api/users", map[string]any{"username": "earlier"}).Want(http.StatusCreated)
	run("backup", file)
	admin.JSON(http.MethodPost, "/api/users", map[string]any{"username": "later"}).Want(http.StatusCreated)
	wantRefusal(t, "--overwrite", env, "backup", file)
	wantRefusal(t, "another Saltern process", env, "restore", "--replace", file)
	console.stop(t)

	wantRefusal(t, "--replace", env, "restore", file)
	wantRefusal(t, "damaged", env, "restore", "--replace", caFile)
	wantRefusal(t, "--postgres-bin-dir", env, "restore", "--replace", "--postgres-bin-dir", dir, file)
	restore := run("restore", "--replace", file)
	restore.await(t, `(Sessions ended: 1)\.`)
	if users := run("user", "list").said(); !strings.Contains(users, "earlier") || strings.Contains(users, "later") {
		t.Errorf("the restored users are:\n%s", users)
	}
	if users := run("user", "list", "--data-dir", restore.await(t, `kept in (\S+)\. `)).said(); !strings.Contains(users, "later") {
		t.Errorf("the users that were set aside are:\n%s", users)
	}
	run("after-restore").await(t, `(Rollouts paused: 0)`)
}
