package web_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/app"
	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/poller"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/postgres/pgtest"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/internal/schedule"
	"github.com/saltern/saltern/web"
	"github.com/saltern/saltern/web/webtest"
)

// cable is a connection to the database that a test can cut, or silence as a lost route would.
type cable struct {
	// silence is write-locked while nothing may pass.
	silence sync.RWMutex
	mu      sync.Mutex
	isCut   bool
	open    []net.Conn
}

func throughCable(t *testing.T, direct *postgres.DB) (*cable, *postgres.DB) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	apptest.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	c, config := &cable{}, direct.Config().ConnConfig
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			c.connect(near, fmt.Sprintf("%s/.s.PGSQL.%d", config.Host, config.Port))
		}
	}()
	db, err := postgres.Open(t.Context(), fmt.Sprintf("postgres://%s@%s/%s?sslmode=disable", config.User, listener.Addr(), config.Database))
	apptest.Must(t, err)
	t.Cleanup(db.Close)
	return c, db
}

func (c *cable) connect(near net.Conn, socket string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.isCut {
		if far, err := net.Dial("unix", socket); err == nil {
			c.open = append(c.open, near, far)
			go c.carry(near, far)
			go c.carry(far, near)
			return
		}
	}
	_ = near.Close()
}

func (c *cable) carry(from, to net.Conn) {
	defer func() { _ = to.Close() }()
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		c.silence.RLock()
		_, _ = to.Write(buffer[:n])
		c.silence.RUnlock()
		if err != nil {
			return
		}
	}
}

func (c *cable) cut(isCut bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.open {
		_ = conn.Close()
	}
	c.isCut, c.open = isCut, nil
}

func TestWithoutItsDatabaseTheConsoleSaysSoAndRecovers(t *testing.T) {
	t.Parallel()
	var link *cable
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts("web-01"), Console: func(o *app.Options) { link, o.DB = throughCable(t, o.DB) }})
	site := webtest.Serve(t, env.Console, web.Options{})
	admin := site.As(t, permit.Admin)
	wantOutage := func() {
		t.Helper()
		admin.Get("/healthz").Want(http.StatusOK)
		admin.Get("/readyz").Want(http.StatusServiceUnavailable)
		if page := admin.Get("/minions").Want(http.StatusServiceUnavailable, "<h1>The database is unavailable</h1>"); page.Header.Get("Refresh") == "" {
			t.Error("the page will not come back by itself")
		}
		admin.Get("/api/minions").Want(http.StatusServiceUnavailable, `"code":"database_unavailable"`)
		admin.JSON(http.MethodDelete, "/api/keys/web-01", nil).Want(http.StatusServiceUnavailable, `"code":"database_unavailable"`)
	}
	wantRecovery := func(newcomer string) {
		t.Helper()
		env.Sim.Add(apptest.Host(newcomer))
		apptest.Eventually(t, "the same session to see "+newcomer, func() bool {
			return admin.JSON(http.MethodPost, "/api/settings/pollers/keys/run", nil).Status == http.StatusAccepted &&
				strings.Contains(admin.Get("/minions").Body, newcomer) && admin.Get("/readyz").Status == http.StatusOK
		})
	}

	link.cut(true)
	wantOutage()
	credentials := map[string]string{"username": "admin", "password": apptest.Password}
	site.Anonymous(t).JSON(http.MethodPost, "/api/auth/login", credentials).Want(http.StatusServiceUnavailable, `"code":"database_unavailable"`)
	// The background work can also stop, and start, without it.
	env.Stop()
	env.Run(t)
	wantOutage()
	link.cut(false)
	wantRecovery("web-02")

	func() {
		link.silence.Lock()
		defer link.silence.Unlock()
		wantOutage()
	}()
	wantRecovery("web-03")
	if changes := env.Sim.Calls("key.delete_dict"); len(changes) > 0 {
		t.Errorf("sent %v with no database to record it", changes)
	}
}

func TestOnAFullDiskPagesWorkAndNothingIsChanged(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts("web-01")})
	admin := webtest.Serve(t, env.Console, web.Options{}).As(t, permit.Admin)
	disk, err := pgtest.NewDisk(t.Context(), env.DB)
	apptest.Must(t, err)
	// A verdict that waits to be stored cannot be shown.
	env.Stop()
	apptest.Must(t, env.Compliance.JudgeQueued(t.Context()))
	// The session is then due to be marked as used.
	_, err = env.DB.Exec(t.Context(), "UPDATE sessions SET active_at = now() - interval '10 minutes'")
	apptest.Must(t, err)
	apptest.Must(t, disk.Fill(t.Context(), time.Hour))
	for _, path := range []string{"/", "/minions", "/minions/web-01", "/rollouts", "/compliance", "/audit"} {
		admin.Get(path).Want(http.StatusOK)
	}
	admin.JSON(http.MethodDelete, "/api/keys/web-01", nil).Want(http.StatusServiceUnavailable, `"code":"database_full"`, "disk is full")
	if changes := env.Sim.Calls("key.delete_dict"); len(changes) > 0 {
		t.Errorf("sent %v with no room to record it", changes)
	}
	apptest.Must(t, disk.Fill(t.Context(), 0))
	_, err = env.DB.Exec(t.Context(), "INSERT INTO compliance_queue SELECT ref FROM minions")
	apptest.Must(t, errors.Join(err, disk.Fill(t.Context(), time.Hour)))
	admin.Get("/compliance").Want(http.StatusServiceUnavailable, "disk is full")

	apptest.Must(t, disk.Fill(t.Context(), 0))
	admin.JSON(http.MethodDelete, "/api/keys/web-01", nil).Want(http.StatusNoContent)
}

func TestWithoutSaltPagesWorkAndShowTheirAge(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts("web-01"), Salt: func(c *salt.Config) { c.MaxAttempts = 1 }})
	admin := webtest.Serve(t, env.Console, web.Options{}).As(t, permit.Admin)
	wantPages := func(texts ...string) {
		t.Helper()
		admin.Get("/readyz").Want(http.StatusOK)
		for _, path := range []string{"/", "/minions", "/minions/web-01", "/keys", "/patching", "/packages", "/rollouts", "/jobs"} {
			admin.Get(path).Want(http.StatusOK, texts...)
		}
		admin.Get("/minions").Want(http.StatusOK, "web-01", "Stale")
		admin.Get("/api/minions").Want(http.StatusOK, `"id":"web-01"`, `"is_stale":true`)
	}

	env.Sim.Inject(saltsim.Fault{Hang: true, Times: -1})
	env.Stop()
	env.Advance(20 * time.Minute)
	env.Run(t)
	admin.JSON(http.MethodPost, "/api/settings/pollers/keys/run", nil).Want(http.StatusAccepted)
	wantPages()

	env.Sim.StopAPI()
	apptest.Eventually(t, "the warning", func() bool { return strings.Contains(admin.Get("/keys").Body, "from Salt.") })
	wantPages("from Salt.", "Last read:")
}

func TestReplicasShareEachPollAndHearOfEveryChange(t *testing.T) {
	t.Parallel()
	var options app.Options
	env := apptest.Start(t, apptest.Options{Stopped: true, Console: func(o *app.Options) { options = *o }})
	second, err := app.New(t.Context(), options)
	apptest.Must(t, err)
	_, secret, err := env.Accounts.CreateToken(t.Context(), env.User(t, permit.Admin), account.TokenRequest{Name: "watcher", Days: 1})
	apptest.Must(t, err)
	var polls atomic.Int64
	replicas := []*app.Console{env.Console, second}
	for _, replica := range replicas {
		replica.Pollers.Add(poller.Poller{Name: "counted", Interval: time.Hour, Run: func(context.Context, string) error { polls.Add(1); return nil }})
		apptest.Must(t, replica.Pollers.Start(t.Context()))
	}
	for _, replica := range replicas {
		apptest.RunConsole(t, replica)
	}
	for round := range int64(5) {
		apptest.Eventually(t, "the poll to end", func() bool {
			return apptest.Scalar[bool](t, env.DB, "SELECT lease IS NULL AND due_at > now() FROM tasks WHERE kind = 'poll.counted'")
		})
		if polls.Load() != round+1 {
			t.Fatalf("%d polls, want %d", polls.Load(), round+1)
		}
		apptest.Must(t, schedule.Wake(t.Context(), env.DB, "poll.counted", salt.DefaultMaster))
	}

	const listeners = " FROM pg_stat_activity WHERE datname = current_database() AND query = 'LISTEN saltern_changed' AND state = 'idle'"
	awaitListeners := func(since time.Time) {
		apptest.Eventually(t, "both to listen", func() bool {
			return apptest.Scalar[int](t, env.DB, "SELECT count(*)"+listeners+" AND backend_start > $1", since) == 2
		})
	}
	awaitListeners(time.Time{})
	var streams []*bufio.Reader
	for _, replica := range replicas {
		streams = append(streams, openChanges(t, webtest.Serve(t, replica, web.Options{}).URL+"/changes?topics=watched", secret))
	}
	awaitChange := func(after string) {
		for i, stream := range streams {
			for line := ""; line != "data: changed\n"; {
				if line, err = stream.ReadString('\n'); err != nil {
					t.Fatalf("replica %d sent nothing after %s: %v", i, after, err)
				}
			}
		}
	}
	awaitChange("the opening")
	apptest.Must(t, postgres.Signal(t.Context(), env.DB, "watched"))
	awaitChange("a change")
	lostAt := apptest.Scalar[time.Time](t, env.DB, "SELECT now()")
	apptest.Scalar[int](t, env.DB, "SELECT count(pg_terminate_backend(pid))"+listeners)
	awaitChange("a gap in which it may have missed one")
	awaitListeners(lostAt)
	apptest.Must(t, postgres.Signal(t.Context(), env.DB, "watched"))
	awaitChange("a change since the gap")
}

func openChanges(t *testing.T, url, token string) *bufio.Reader {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	apptest.Must(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := (&http.Client{Timeout: 2 * time.Minute}).Do(request) //nolint:bodyclose // It is closed with the test.
	apptest.Must(t, err)
	t.Cleanup(func() { _ = response.Body.Close() })
	return bufio.NewReader(response.Body)
}
