package saltlab

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

const (
	// patience bounds every wait. Salt starts slowly on a busy machine.
	patience     = 3 * time.Minute
	pollInterval = 100 * time.Millisecond
	logTailLines = 40
)

// A daemon is a program in a process group of its own, with its output in a
// file. It can be started again after it has stopped.
type daemon struct {
	name, logFile string
	pid           int // 0 when stopped
	exited        chan struct{}
}

func (d *daemon) start(t TB, cmd *exec.Cmd) {
	t.Helper()
	if d.pid != 0 {
		t.Fatalf("saltlab: %s was already started", d.name)
	}
	log, err := os.OpenFile(d.logFile, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	must(t, err)
	cmd.Stdout, cmd.Stderr = log, log
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setsid = true
	must(t, errors.Join(cmd.Start(), log.Close()))
	exited := make(chan struct{})
	d.pid, d.exited = cmd.Process.Pid, exited
	go func() {
		_ = cmd.Wait() // await reports an early exit, and the log says why
		close(exited)
	}()
}

// end signals the whole group and waits until it is empty.
func (d *daemon) end(t TB, signal syscall.Signal) {
	t.Helper()
	if d.pid == 0 {
		return
	}
	began := time.Now()
	for next := signal; syscall.Kill(-d.pid, next) == nil; time.Sleep(pollInterval / 5) {
		if time.Since(began) > patience {
			t.Fatalf("saltlab: %s did not end", d.name)
		}
		next = 0
		// As a service manager would, stop waiting for a clean exit in the end.
		if signal == syscall.SIGKILL || time.Since(began) > 20*time.Second {
			next = syscall.SIGKILL
		}
	}
	<-d.exited
	d.pid = 0
}

// await polls until ready returns nil, and fails early if the daemon exits.
func (d *daemon) await(t TB, ready func() error) {
	t.Helper()
	deadline := time.After(patience)
	for {
		err := ready()
		if err == nil {
			return
		}
		select {
		case <-d.exited:
			t.Fatalf("saltlab: %s exited before it was ready: %v", d.name, err)
		case <-deadline:
			t.Fatalf("saltlab: %s was not ready after %v: %v", d.name, patience, err)
		case <-time.After(pollInterval):
		}
	}
}

func (d *daemon) log() string {
	text, err := os.ReadFile(d.logFile)
	if err != nil {
		return "" // not started yet
	}
	return string(text)
}

// endWith kills the daemon when the test ends, and shows its log if the test failed.
func (d *daemon) endWith(t TB) {
	t.Cleanup(func() {
		d.end(t, syscall.SIGKILL)
		if log := strings.TrimSpace(d.log()); t.Failed() && log != "" {
			lines := strings.Split(log, "\n")
			t.Logf("end of the log of %s:\n%s", d.name, strings.Join(lines[max(0, len(lines)-logTailLines):], "\n"))
		}
	})
}

// output runs cmd and returns its standard output, or fails with all it printed.
func output(t TB, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("saltlab: %s: %v\n%s%s", cmd, err, stdout, &stderr)
	}
	return string(stdout)
}
