package soak_test

import (
	"bufio"
	"context"
	"fmt"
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
)

// startProcesses gives the cluster one master, and two consoles that can be killed.
func (c *cluster) startProcesses() {
	t, program := c.t, build(c.t, "../..", filepath.Join(c.dir, "saltern"))
	if *release != "" {
		program = buildRelease(t, *release, filepath.Join(c.dir, "release"))
	}
	only := startMaster(t, c.proxy, time.Now)
	c.masters = []*master{only}
	var supervisors sync.WaitGroup
	t.Cleanup(supervisors.Wait)
	for _, name := range replicaNames() {
		r := &replica{t: t, log: filepath.Join(c.dir, name+".log"), name: name, timed: c.full, program: program,
			env: []string{"SALTERN_SALT_PASSWORD=" + only.sim.Password(), "SALTERN_ADMIN_PASSWORD=" + apptest.Password,
				"SALTERN_SECRET_KEY=a secret key that the replicas of this test share"},
			args: []string{"serve", "--listen=127.0.0.1:0", "--database-url=" + c.database,
				"--salt-url=" + only.server.URL, "--salt-ca-file=" + only.caFile(t, t.TempDir()), "--salt-username=saltern", "--salt-user-agent=" + name,
				"--salt-request-timeout=10s", "--salt-minion-timeout=5s", "--salt-initial-backoff=1s", "--salt-max-attempts=" + strconv.Itoa(saltAttempts)}}
		c.replicas = append(c.replicas, r)
		supervisors.Go(func() { r.supervise(t.Context()) })
	}
}

// processes are the replicas that do not run inside the test's own.
func (c *cluster) processes() (own []*replica) {
	for _, r := range c.replicas {
		if process, ok := r.(*replica); ok {
			own = append(own, process)
		}
	}
	return own
}

// build compiles saltern, with the race detector if this test has it.
func build(t *testing.T, source, program string) string {
	info, _ := debug.ReadBuildInfo()
	race := slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	command := exec.CommandContext(t.Context(), "go", "build", "-C", source, "-buildvcs=false", "-race="+strconv.FormatBool(race), "-o", program, "./cmd/saltern")
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("build saltern: %v\n%s", err, output)
	}
	return program
}

// replica is a `saltern serve` that is started again whenever it ends.
type replica struct {
	t         *testing.T
	name, log string
	args, env []string
	// timed means that it must drain within its limit.
	timed bool

	mu      sync.Mutex
	program string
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
	checkLog(r.t, r.log)
}

func (r *replica) runOnce(ctx context.Context) error {
	var program string
	if r.locked(func() { program = r.program }); program == "" {
		return nil
	}
	log, err := os.OpenFile(r.log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	command := exec.CommandContext(ctx, program, r.args...)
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
	if p.url == "" || p.lastSignal == syscall.SIGKILL || p.lastSignal == syscall.SIGTERM && (err == nil || !r.timed) {
		return nil
	}
	return fmt.Errorf("ended at %s with %s after signal %d", time.Now().Format(time.TimeOnly), command.ProcessState, p.lastSignal)
}

func (r *replica) locked(use func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	use()
}

func (r *replica) isDown() (down bool) {
	r.locked(func() { down = r.current == nil })
	return down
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
