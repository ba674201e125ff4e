package main

import (
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/saltsim"
)

func TestServeRestartsItsDatabaseAndDrainsOnSIGTERM(t *testing.T) {
	t.Parallel()
	sim, err := saltsim.Start(saltsim.Options{})
	apptest.Must(t, err)
	defer sim.Close()
	sim.Add(saltsim.Minion{ID: "new", Key: saltsim.Pending})
	dir := t.TempDir()
	caFile, data := filepath.Join(dir, "ca.pem"), filepath.Join(dir, "data")
	apptest.Must(t, os.WriteFile(caFile, sim.CAPEM(), 0o600))
	server := startProgram(t, []string{"SALTERN_SALT_PASSWORD=" + sim.Password(), "SALTERN_ADMIN_PASSWORD=" + apptest.Password},
		"serve", "--listen=127.0.0.1:0", "--data-dir", data, "--salt-url", sim.URL(), "--salt-ca-file", caFile, "--salt-username", sim.Username())
	admin := server.client(t)
	admin.SignIn("admin", apptest.Password)
	awaitText(t, admin, "/api/keys", `"id":"new"`)

	arrived, proceed := make(chan struct{}), make(chan struct{})
	pause := sync.OnceFunc(func() { close(arrived); <-proceed })
	sim.Inject(saltsim.Fault{When: func(call saltsim.Call) bool {
		if call.Function == "key.accept_dict" {
			pause()
		}
		return false
	}})
	var request sync.WaitGroup
	request.Go(func() { admin.JSON(http.MethodPost, "/api/keys/new/accept", nil).Want(http.StatusNoContent) })
	<-arrived
	apptest.Must(t, server.Cancel())
	apptest.Eventually(t, "the port to close", func() bool {
		conn, err := net.Dial("tcp", server.await(t, `running at http://(\S+)\n`))
		return err != nil || conn.Close() != nil
	})
	close(proceed)
	request.Wait()
	apptest.Must(t, server.Wait())

	db, closeDatabase, err := databaseFlags{storageFlags: storageFlags{DataDir: data}}.openExisting(t.Context())
	apptest.Must(t, err)
	outcome := apptest.Scalar[string](t, db, "SELECT o.outcome FROM audit_log a JOIN audit_log o ON o.settles = a.id WHERE a.action = 'key.accept'")
	held := apptest.Scalar[int](t, db, "SELECT (SELECT count(*) FROM key_locks) + count(lease) FROM tasks")
	if closeDatabase(); outcome != "succeeded" || held != 0 {
		t.Errorf("the outcome is %q, and %d locks and leases are held", outcome, held)
	}

	server = startProgram(t, server.Env, server.Args[1:]...)
	admin = server.client(t)
	admin.SignIn("admin", apptest.Password)
	pidFile, err := os.ReadFile(filepath.Join(data, "postgres", "postmaster.pid"))
	apptest.Must(t, err)
	pid, err := strconv.Atoi(strings.Fields(string(pidFile))[0])
	apptest.Must(t, err)
	apptest.Must(t, syscall.Kill(pid, syscall.SIGKILL))
	server.await(t, `(PostgreSQL stopped; restarting it)`)
	apptest.Eventually(t, "the same session to work again", func() bool { return admin.Get("/api/keys").Status == http.StatusOK })
	server.stop(t)
}
