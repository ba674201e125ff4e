package soak_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/postgres/pgtest"
	"github.com/saltern/saltern/internal/saltsim"
)

// cluster is two consoles, their PostgreSQL, and simulated masters behind a proxy.
type cluster struct {
	t *testing.T
	// full means that this is a long run, which waits for all work to end.
	full          bool
	dir, database string
	db            *postgres.DB
	disk          pgtest.Disk
	proxy         *proxy
	masters       []*master
	replicas      []console
}

// console is a replica that is started again whenever it ends.
type console interface {
	// url is empty while it is not serving.
	url() string
	// signal reports whether it took effect.
	signal(syscall.Signal) bool
}

func replicaNames() []string { return []string{"a", "b"} }

// startCluster has no masters or consoles yet. The proxy keeps the tempo of ctx.
func startCluster(ctx context.Context, t *testing.T, full bool) *cluster {
	// The path of t.TempDir can be too long for a socket.
	dir, err := os.MkdirTemp("", "saltern-soak-")
	apptest.Must(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the logs and the database are kept in %s", dir)
		} else {
			_ = os.RemoveAll(dir)
		}
	})
	c := &cluster{t: t, full: full, dir: dir, proxy: newProxy(ctx), database: fmt.Sprintf("host=%s/postgres port=5432 user=saltern dbname=postgres sslmode=disable", dir)}
	server, err := postgres.StartEmbedded(t.Context(), postgres.EmbeddedOptions{DataDir: dir, Disposable: true, Logger: slog.New(slog.DiscardHandler)})
	apptest.Must(t, err)
	t.Cleanup(server.Stop)
	c.db, err = postgres.Open(ctx, c.database+" application_name=soak")
	apptest.Must(t, err)
	t.Cleanup(c.db.Close)
	return c
}

// sim returns the master that a minion belongs to. Every team and group has minions of each.
func (c *cluster) sim(id string) *saltsim.Master {
	return c.masters[int(id[len(id)-1])%len(c.masters)].sim
}

func (c *cluster) ledger() (entries []saltsim.Entry) {
	for _, m := range c.masters {
		entries = append(entries, m.sim.Ledger()...)
	}
	slices.SortStableFunc(entries, func(a, b saltsim.Entry) int { return a.At.Compare(b.At) })
	return entries
}

func (c *cluster) changes() (changes []saltsim.Change) {
	for _, m := range c.masters {
		changes = append(changes, m.sim.Changes()...)
	}
	return changes
}

func (c *cluster) replica(name string) console { return c.replicas[slices.Index(replicaNames(), name)] }

func checkLog(t *testing.T, file string) {
	log, _ := os.ReadFile(file)
	for _, sign := range []string{"DATA RACE", "panic"} {
		if at := bytes.Index(log, []byte(sign)); at >= 0 {
			t.Errorf("%s has %.4000s", file, log[at:])
		}
	}
}

// stopPostgres shuts the running server down with a signal, and returns once it has gone. Its supervisor starts it again.
func (c *cluster) stopPostgres(ctx context.Context, signal syscall.Signal) bool {
	var pid int
	found := until(ctx, 50*time.Millisecond, func() bool {
		if !postgres.Answers(ctx, c.database) {
			return false
		}
		text, _ := os.ReadFile(filepath.Join(c.dir, "postgres", "postmaster.pid"))
		first, _, _ := strings.Cut(string(text), "\n")
		pid, _ = strconv.Atoi(first)
		return pid > 0 && syscall.Kill(pid, signal) == nil
	})
	return found && until(ctx, 20*time.Millisecond, func() bool { return syscall.Kill(pid, 0) != nil })
}

type tempoKey struct{}

// hurried makes every sleep with ctx so many times shorter.
func hurried(ctx context.Context, times int) context.Context {
	return context.WithValue(ctx, tempoKey{}, times)
}

// sleep reports whether ctx outlasted the pause.
func sleep(ctx context.Context, pause time.Duration) bool {
	if times, has := ctx.Value(tempoKey{}).(int); has {
		pause /= time.Duration(times)
	}
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return ctx.Err() == nil
	}
}

// until reports whether done returned true before ctx ended.
func until(ctx context.Context, pause time.Duration, done func() bool) bool {
	for !done() {
		if !sleep(ctx, pause) {
			return false
		}
	}
	return true
}
