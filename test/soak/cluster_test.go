package soak_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/pem"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
)

// cluster is two consoles, their PostgreSQL, and a simulated master behind a proxy.
type cluster struct {
	t        *testing.T
	dir      string
	database string
	sim      *saltsim.Master
	proxy    *proxy
	replicas []*replica
}

func startCluster(t *testing.T, minions []saltsim.Minion) *cluster {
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
	c := &cluster{t: t, dir: dir, database: fmt.Sprintf("host=%s/postgres port=5432 user=saltern dbname=postgres sslmode=disable", dir)}
	program := build(t, dir)
	server, err := postgres.StartEmbedded(t.Context(), postgres.EmbeddedOptions{DataDir: dir, Disposable: true, Logger: slog.New(slog.DiscardHandler)})
	apptest.Must(t, err)
	t.Cleanup(server.Stop)
	c.sim, err = saltsim.Start(saltsim.Options{MasterConfig: salt.ExternalAuth("file", "saltern", salt.Config{})})
	apptest.Must(t, err)
	t.Cleanup(c.sim.Close)
	c.sim.Add(minions...)
	c.proxy = startProxy(t, c.sim)
	caFile := filepath.Join(dir, "ca.pem")
	apptest.Must(t, os.WriteFile(caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.proxy.server.Certificate().Raw}), 0o600))

	var supervisors sync.WaitGroup
	t.Cleanup(supervisors.Wait)
	for _, name := range []string{"a", "b"} {
		r := &replica{t: t, name: name, log: filepath.Join(dir, name+".log"),
			env: []string{"SALTERN_SALT_PASSWORD=" + c.sim.Password(), "SALTERN_ADMIN_PASSWORD=" + apptest.Password,
				"SALTERN_SECRET_KEY=a secret key that the replicas of this test share"},
			args: []string{program, "serve", "--listen=127.0.0.1:0", "--database-url=" + c.database,
				"--salt-url=" + c.proxy.server.URL, "--salt-ca-file=" + caFile, "--salt-username=saltern", "--salt-user-agent=" + name,
				"--salt-request-timeout=10s", "--salt-minion-timeout=5s", "--salt-initial-backoff=1s", "--salt-max-attempts=" + strconv.Itoa(saltAttempts)}}
		c.replicas = append(c.replicas, r)
		supervisors.Go(func() { r.supervise(t.Context()) })
	}
	return c
}

// build compiles saltern, with the race detector if this test has it.
func build(t *testing.T, dir string) string {
	program := filepath.Join(dir, "saltern")
	info, _ := debug.ReadBuildInfo()
	race := slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	command := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-race="+strconv.FormatBool(race), "-o", program, "../../cmd/saltern")
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("build saltern: %v\n%s", err, output)
	}
	return program
}

func (c *cluster) replica(name string) *replica {
	return c.replicas[slices.IndexFunc(c.replicas, func(r *replica) bool { return r.name == name })]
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

// replica is a `saltern serve` that is started again whenever it ends.
type replica struct {
	t         *testing.T
	name, log string
	args, env []string

	mu      sync.Mutex
	current *process
}

type process struct {
	*os.Process
	ended chan struct{}
	// url is empty until it serves.
	url        string
	lastSignal syscall.Signal
}

func (r *replica) supervise(ctx context.Context) {
	// The parent-death signal follows the thread that started the child.
	runtime.LockOSThread()
	for sleep(ctx, 300*time.Millisecond) {
		if err := r.runOnce(ctx); err != nil && ctx.Err() == nil {
			r.t.Errorf("replica %s: %v", r.name, err)
		}
	}
	log, _ := os.ReadFile(r.log)
	for _, sign := range []string{"DATA RACE", "panic"} {
		if at := bytes.Index(log, []byte(sign)); at >= 0 {
			r.t.Errorf("replica %s logged %.4000s", r.name, log[at:])
		}
	}
}

func (r *replica) runOnce(ctx context.Context) error {
	log, err := os.OpenFile(r.log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	command := exec.CommandContext(ctx, r.args[0], r.args[1:]...)
	command.Env, command.Stderr, command.SysProcAttr = r.env, log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	output, err := command.StdoutPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		return err
	}
	p := &process{Process: command.Process, ended: make(chan struct{})}
	r.locked(func() { r.current = p })
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if url, found := strings.CutPrefix(lines.Text(), "Saltern is running at "); found {
			r.locked(func() { p.url = url })
		}
	}
	err = command.Wait()
	r.locked(func() { r.current = nil })
	close(p.ended)
	// A console that finds no database at its start says so and exits.
	// Draining has a time limit, which a loaded machine can miss.
	if p.url == "" || p.lastSignal == syscall.SIGKILL || p.lastSignal == syscall.SIGTERM && (err == nil || !isFull()) {
		return nil
	}
	return fmt.Errorf("ended at %s with %s after signal %d", time.Now().Format(time.TimeOnly), command.ProcessState, p.lastSignal)
}

func (r *replica) locked(use func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	use()
}

// url is empty while the replica is not serving.
func (r *replica) url() (url string) {
	r.locked(func() {
		if r.current != nil {
			url = r.current.url
		}
	})
	return url
}

// signal reports whether there was a process to take it. After SIGKILL, that has ended.
func (r *replica) signal(signal syscall.Signal) bool {
	var target *process
	r.locked(func() {
		// A second SIGTERM, or one during the start, is not answered by draining.
		if p := r.current; p != nil && (signal == syscall.SIGKILL || p.url != "" && p.lastSignal == 0) && p.Signal(signal) == nil {
			p.lastSignal, target = signal, p
		}
	})
	if target != nil && signal == syscall.SIGKILL {
		<-target.ended
	}
	return target != nil
}

// sleep reports whether ctx outlasted the pause.
func sleep(ctx context.Context, pause time.Duration) bool {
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
