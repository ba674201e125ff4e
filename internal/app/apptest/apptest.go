// Package apptest runs a whole console for a test: real PostgreSQL, the real
// Salt client under its least-privilege ACL, and a simulated master.
package apptest

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/app"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/postgres/pgtest"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/internal/seal"
)

const (
	// Password is every test user's.
	Password = "correct horse battery"
	patience = 90 * time.Second
)

// Options shape a test console. The zero value works.
type Options struct {
	Minions []saltsim.Minion
	// OtherMasters adds masters, by name, besides the default one.
	OtherMasters map[string][]saltsim.Minion
	// Salt adjusts the client's configuration, and Simulator the master's.
	Salt      func(*salt.Config)
	Simulator func(*saltsim.Options)
	// Console adjusts the console's options.
	Console func(*app.Options)
	// DailyRefresh leaves that setting at its default. It is otherwise turned off, so that old lists stay old.
	DailyRefresh bool
	// Downloads has waiting minions download ahead. That is otherwise off, so that they are sent nothing before their turn.
	Downloads bool
	// Stopped leaves the background work off until Run is called.
	Stopped bool
}

// Env is a running console and what surrounds it.
type Env struct {
	*app.Console
	// Sim is the default master, and Sims all of them by name.
	Sim  *saltsim.Master
	Sims map[string]*saltsim.Master

	options app.Options
	ahead   atomic.Int64
	stop    func()
}

// Start builds a console and, unless it is Stopped, waits until it has polled
// and scanned its minions. The package's TestMain must call pgtest.Main.
func Start(t testing.TB, options Options) *Env {
	t.Helper()
	env := &Env{Sims: map[string]*saltsim.Master{}, stop: func() {}}
	env.options = app.Options{DB: pgtest.New(t), Masters: salt.Masters{}, Now: env.now, SecretKey: SecretKey(t, "first"),
		Logger: slog.New(slog.NewTextHandler(t.Output(), nil)),
		Timing: rollout.Timing{Probe: 100 * time.Millisecond}}
	if !options.Downloads {
		env.options.Timing.Downloads = rollout.NoDownloads
	}
	if !options.DailyRefresh {
		Must(t, postgres.Setting[bool]{Name: "patch.daily_refresh"}.Set(t.Context(), env.options.DB, false))
	}
	env.addMaster(t, salt.DefaultMaster, options.Minions, options)
	for name, minions := range options.OtherMasters {
		env.addMaster(t, name, minions, options)
	}
	if options.Console != nil {
		options.Console(&env.options)
	}
	env.options.SignIn.HashKiB = 8
	env.Sim, env.Console = env.Sims[salt.DefaultMaster], env.newConsole(t)
	if !options.Stopped {
		env.Run(t)
		env.AwaitScans(t)
	}
	return env
}

func (e *Env) addMaster(t testing.TB, name string, minions []saltsim.Minion, options Options) {
	t.Helper()
	config := salt.Config{Username: "saltern", Eauth: "file", Now: e.now, InitialBackOff: time.Millisecond, MaxBackOff: 50 * time.Millisecond,
		CAFile: filepath.Join(t.TempDir(), "ca.pem")}
	if options.Salt != nil {
		options.Salt(&config)
	}
	simulated := saltsim.Options{Now: e.now, MasterConfig: salt.ExternalAuth(config.Eauth, config.Username, config)}
	if options.Simulator != nil {
		options.Simulator(&simulated)
	}
	sim, err := saltsim.Start(simulated)
	Must(t, err)
	t.Cleanup(sim.Close)
	sim.Add(minions...)
	Must(t, os.WriteFile(config.CAFile, sim.CAPEM(), 0o600))
	config.URL, config.Password = sim.URL(), func(context.Context) (string, error) { return sim.Password(), nil }
	e.Sims[name] = sim
	e.options.Masters[name], err = salt.NewMaster(config)
	Must(t, err)
}

func (e *Env) newConsole(t testing.TB) *app.Console {
	t.Helper()
	c, err := app.New(t.Context(), e.options)
	Must(t, err)
	return c
}

// Run starts the background work, which ends with the test or at Stop.
func (e *Env) Run(t testing.TB) {
	e.stop = RunConsole(t, e.Console)
}

// Stop ends the background work, as a shutdown would.
func (e *Env) Stop() {
	e.stop()
}

// Replica runs a second console on the same database and masters.
func (e *Env) Replica(t testing.TB) *app.Console {
	t.Helper()
	replica := e.newConsole(t)
	RunConsole(t, replica)
	return replica
}

// RunConsole runs a console's background work until the test ends or stop is called.
func RunConsole(t testing.TB, c *app.Console) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- c.Run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			t.Errorf("the console's background work: %v", err)
		}
	})
	t.Cleanup(stop)
	return stop
}

func (e *Env) now() time.Time {
	return time.Now().Add(time.Duration(e.ahead.Load()))
}

// Advance moves the clock of the console and its masters forward. Tasks are
// scheduled by the database's clock, and do not notice.
func (e *Env) Advance(by time.Duration) {
	e.ahead.Add(int64(by))
}

// AwaitScans waits until keys, presence and grains have been polled and every accepted minion scanned.
func (e *Env) AwaitScans(t testing.TB) {
	t.Helper()
	Eventually(t, "the first polls and scans", func() bool {
		return Scalar[bool](t, e.DB, `SELECT
			NOT EXISTS (SELECT FROM pollers WHERE name IN ('keys', 'presence', 'grains') AND last_success_at IS NULL) AND
			NOT EXISTS (SELECT FROM minions m LEFT JOIN scans s ON s.minion_ref = m.ref
			            WHERE m.bucket = 'accepted' AND m.removed_at IS NULL AND s.attempted_at IS NULL) AND
			NOT EXISTS (SELECT FROM tasks WHERE kind = 'fleet.new_grains')`)
	})
}

// User returns the user who is named after a built-in role and holds it.
func (e *Env) User(t testing.TB, role string) permit.Actor {
	t.Helper()
	actor, err := e.Accounts.Provision(t.Context(), account.LocalUser{Username: role, Password: Password, Roles: []string{role}})
	Must(t, err)
	return actor
}

// Limited returns the admin with only the given permissions, such as "view:minion:web-*".
func (e *Env) Limited(t testing.TB, permissions ...string) permit.Actor {
	t.Helper()
	actor := e.User(t, permit.Admin)
	actor.Permissions = nil
	for _, text := range permissions {
		permission, err := permit.Parse(text)
		Must(t, err)
		actor.Permissions = append(actor.Permissions, permission)
	}
	return actor
}

// SecretKey returns the key with a name. A test console has the one called "first".
func SecretKey(t testing.TB, name string) seal.Key {
	t.Helper()
	key, err := seal.Parse("a secret key that is only for tests: " + name)
	Must(t, err)
	return key
}

// Host is an accepted, set-up minion with two updates: openssl, a security one, and a kernel that needs a reboot.
func Host(id string) saltsim.Minion {
	return saltsim.Minion{ID: id, Synced: true, Packages: []saltsim.Package{
		{Name: "openssl", Installed: "3.0.1", Candidate: "3.0.2", Security: true},
		{Name: "linux-image", Installed: "6.1.1", Candidate: "6.1.2", NeedsReboot: true},
		{Name: "bash", Installed: "5.2"},
	}}
}

// Hosts returns a Host for each id.
func Hosts(ids ...string) []saltsim.Minion {
	minions := make([]saltsim.Minion, len(ids))
	for i, id := range ids {
		minions[i] = Host(id)
	}
	return minions
}

// Names names minions by id alone.
func Names(ids ...string) []fleet.Name {
	names := make([]fleet.Name, len(ids))
	for i, id := range ids {
		names[i].ID = id
	}
	return names
}

// Must ends the test if err is not nil.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually waits until holds returns true, and ends the test if it never does.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for began := time.Now(); !holds(); Pause(began) {
		if time.Since(began) > patience {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Pause comes between two looks of a wait. It grows, or on a busy machine the looks would slow what they wait for.
func Pause(began time.Time) {
	time.Sleep(salt.Backoff{Least: 40 * time.Millisecond, Most: 250 * time.Millisecond, Divisor: 4}.After(time.Since(began)))
}

// Scalar returns the one value that a query selects.
func Scalar[T any](t testing.TB, conn postgres.Conn, sql string, args ...any) T {
	t.Helper()
	var value T
	Must(t, conn.QueryRow(t.Context(), sql, args...).Scan(&value))
	return value
}

// Polled returns a console without background work, and so without events, after one Poll.
func Polled(t testing.TB, options Options) *Env {
	t.Helper()
	options.Stopped = true
	env := Start(t, options)
	env.Poll(t)
	return env
}

// Poll polls the default master's keys, presence and grains.
func (e *Env) Poll(t testing.TB) {
	t.Helper()
	for _, name := range []fleet.PollerName{fleet.PollKeys, fleet.PollPresence, fleet.PollGrains} {
		Must(t, e.Pollers.PollNow(t.Context(), name, salt.DefaultMaster))
	}
}

// JumpTo moves the clock forward by as much as days, once no rollout awaits a job, and then polls and scans as would have happened meanwhile.
func (e *Env) JumpTo(t testing.TB, at time.Time) {
	t.Helper()
	Eventually(t, "the rollouts' jobs to end", func() bool {
		return !Scalar[bool](t, e.DB, "SELECT EXISTS (SELECT FROM rollout_minions WHERE stage <> '' AND status <> 'unknown')")
	})
	e.Advance(at.Sub(e.Now()))
	e.Rescan(t)
}

// Rescan polls the default master, and waits for a new scan of each minion that is online.
func (e *Env) Rescan(t testing.TB) {
	t.Helper()
	asked := e.Now().Truncate(time.Microsecond)
	e.Poll(t)
	due := func() []string {
		return Scalar[[]string](t, e.DB, `SELECT ARRAY(SELECT id FROM minions LEFT JOIN scans ON minion_ref = ref
			WHERE bucket = 'accepted' AND removed_at IS NULL AND online AND NOT coalesce(attempted_at >= $1, false))`, asked)
	}
	if ids := due(); len(ids) > 0 {
		Must(t, e.Patch.RequestScan(t.Context(), e.Accounts.CommandLine(), Names(ids...)))
	}
	Eventually(t, "new scans", func() bool { return len(due()) == 0 })
}
