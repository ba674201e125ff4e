package soak_test

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/app"
	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/web"
)

// tempo is how much sooner everything happens in one process: the operators' clicks, the faults, and the consoles' timeouts.
const tempo = 10

// clock is ahead of the real time by an amount that only grows.
type clock struct{ ahead atomic.Int64 }

func (c *clock) now() time.Time { return time.Now().Add(time.Duration(c.ahead.Load())) }

// guest is a console inside the test's process.
type guest struct {
	*cluster
	name   string
	shared *clock
	// behind is how far its own clock is behind that of the masters.
	behind  atomic.Int64
	serving atomic.Pointer[served]
}

type served struct {
	url  string
	stop context.CancelFunc
}

// startGuests gives the cluster two masters, and two consoles on a clock that can be moved. It returns the faults that only they can have.
func (c *cluster) startGuests(ctx context.Context) []fault {
	shared := &clock{}
	c.masters = []*master{startMaster(c.t, c.proxy, shared.now), startMaster(c.t, c.proxy, shared.now)}
	apptest.Must(c.t, c.db.Migrate(ctx))
	var supervisors sync.WaitGroup
	c.t.Cleanup(supervisors.Wait)
	var guests []*guest
	for _, name := range replicaNames() {
		g := &guest{cluster: c, name: name, shared: shared}
		guests, c.replicas = append(guests, g), append(c.replicas, g)
		options := g.options()
		supervisors.Go(func() {
			for sleep(ctx, 300*time.Millisecond) {
				// As a process does, it ends if it cannot start.
				if err := g.runOnce(ctx, options()); err != nil {
					options().Logger.Error("the console has ended", "error", err)
				}
			}
			checkLog(c.t, filepath.Join(c.dir, name+".log"))
		})
	}
	return []fault{
		{"every clock jumps ahead", often, func(_ context.Context, random *rand.Rand, happened func()) {
			shared.ahead.Add(int64(between(random, time.Second, 20*time.Second)))
			happened()
		}},
		{"a console's clock is set, up to 20 s behind", often, func(_ context.Context, random *rand.Rand, happened func()) {
			guests[random.IntN(len(guests))].behind.Store(max(0, int64(between(random, -20*time.Second, 20*time.Second))))
			happened()
		}},
	}
}

func (g *guest) now() time.Time { return g.shared.now().Add(-time.Duration(g.behind.Load())) }

// options returns what each of its starts is made from, but for the database.
func (g *guest) options() func() app.Options {
	t := g.t
	log, err := os.Create(filepath.Join(g.dir, g.name+".log"))
	apptest.Must(t, err)
	t.Cleanup(func() { _ = log.Close() })
	key, caFile := apptest.SecretKey(t, "shared"), g.masters[0].caFile(t, t.TempDir())
	return func() app.Options {
		options := app.Options{Masters: salt.Masters{}, Now: g.now, Logger: slog.New(slog.NewTextHandler(log, nil)), SecretKey: key,
			SignIn: account.Options{SessionLifetime: 24 * time.Hour, HashKiB: 8},
			Timing: rollout.Timing{Probe: 5 * time.Second / tempo, DryRunSilence: time.Minute, ApplySilence: time.Minute}}
		for i, m := range g.masters {
			client, err := salt.NewMaster(salt.Config{URL: m.server.URL, CAFile: caFile, Username: "saltern", UserAgent: g.name, Now: g.now,
				Password:       func(context.Context) (string, error) { return m.sim.Password(), nil },
				RequestTimeout: 3 * time.Second, MinionTimeout: time.Second, JobPollInterval: 5 * time.Second / tempo, InitialBackOff: time.Second / tempo, MaxAttempts: saltAttempts})
			if err != nil {
				t.Error(err)
			}
			options.Masters[[]string{"east", "west"}[i]] = client
		}
		return options
	}
}

func (g *guest) runOnce(ctx context.Context, options app.Options) (err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if options.DB, err = postgres.Open(ctx, g.database); err != nil {
		return err
	}
	defer options.DB.Close()
	c, err := app.New(ctx, options)
	if err != nil {
		return err
	}
	if _, err := c.Accounts.CreateFirstAdmin(ctx, apptest.Password); err != nil {
		return err
	}
	handler, err := web.NewServer(ctx, c, web.Options{})
	if err != nil {
		return err
	}
	server := httptest.NewServer(handler)
	defer server.Close()
	g.serving.Store(&served{server.URL, stop})
	defer g.serving.Store(nil)
	return c.Run(ctx)
}

func (g *guest) url() string {
	if now := g.serving.Load(); now != nil {
		return now.url
	}
	return ""
}

// signal has it shut down, as nothing inside a process can be killed.
func (g *guest) signal(syscall.Signal) bool {
	now := g.serving.Swap(nil)
	if now != nil {
		now.stop()
	}
	return now != nil
}
