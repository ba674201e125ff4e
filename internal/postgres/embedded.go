package postgres

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/background"
)

const (
	// inheritedCluster is how the server sees its data: through a descriptor that
	// we opened. It then needs no right to the folders above, which root keeps
	// private, and the socket's path is short wherever the data is.
	inheritedCluster = "/proc/self/fd/3"
	superuser        = "saltern"
	startTimeout     = 2 * time.Minute
	restartDelay     = time.Second
	logTailBytes     = 2000
)

// EmbeddedOptions configure a private PostgreSQL server.
type EmbeddedOptions struct {
	// DataDir holds the cluster, its socket and its log.
	DataDir string
	// BinDir holds initdb and postgres. If empty, the usual places are searched.
	BinDir string
	// Disposable starts from an empty database, and trades safety on power loss
	// for speed. It is for tests and the demo.
	Disposable bool
	Logger     *slog.Logger
}

// Embedded is a PostgreSQL server run by this process and reachable only
// through a socket in its data folder. It stops if this process dies.
type Embedded struct {
	options  EmbeddedOptions
	programs installation
	account  *syscall.Credential
	lock     *os.File
	cluster  *os.File
	stop     context.CancelFunc
	stopped  chan struct{}
}

// StartEmbedded creates the cluster if need be, starts the server and waits for it to answer.
func StartEmbedded(ctx context.Context, options EmbeddedOptions) (*Embedded, error) {
	lock, err := lockDataDir(ctx, options.DataDir)
	if err != nil {
		return nil, err
	}
	server := &Embedded{options: options, lock: lock, stopped: make(chan struct{})}
	if err := server.prepare(ctx); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	server.stop = stop
	exited := make(chan struct{}, 1)
	background.Go(options.Logger, func() { server.supervise(running, exited) })
	if err := server.awaitReady(ctx, exited); err != nil {
		server.Stop()
		return nil, err
	}
	return server, nil
}

// URL is the server's connection string. It is valid only in this process.
func (e *Embedded) URL() string {
	return SocketURL(e.cluster)
}

// SocketURL is the connection string of the server in a cluster's folder, for as long as that stays open.
func SocketURL(cluster *os.File) string {
	return fmt.Sprintf("host=/proc/self/fd/%d port=5432 user=%s dbname=postgres sslmode=disable", cluster.Fd(), superuser)
}

// Answers reports whether a server accepts connections at url.
func Answers(ctx context.Context, url string) bool {
	conn, err := pgx.Connect(ctx, url)
	return err == nil && conn.Close(ctx) == nil
}

// Stop shuts the server down cleanly and releases the data folder.
func (e *Embedded) Stop() {
	e.stop()
	<-e.stopped
	// Neither file was written to.
	_, _ = e.cluster.Close(), e.lock.Close()
}

func (e *Embedded) prepare(ctx context.Context) error {
	cluster := filepath.Join(e.options.DataDir, "postgres")
	if e.options.Disposable {
		if err := os.RemoveAll(cluster); err != nil {
			return err
		}
	}
	major, err := clusterMajor(cluster)
	if err != nil {
		return err
	}
	if e.programs, err = findInstallation(ctx, e.options.BinDir, major); err != nil {
		return err
	}
	if e.account, err = serverAccount(cluster); err != nil {
		return err
	}
	if major == 0 {
		if err := e.createCluster(ctx, cluster); err != nil {
			return fmt.Errorf("create the database in %s: %w", cluster, err)
		}
	}
	if err := chownAll(cluster, e.account); err != nil {
		return err
	}
	e.cluster, err = os.Open(cluster)
	return err
}

// createCluster works in a side folder, so that an interrupted first start leaves no half cluster.
func (e *Embedded) createCluster(ctx context.Context, cluster string) error {
	draft := cluster + ".new"
	if err := errors.Join(os.RemoveAll(draft), os.Mkdir(draft, 0o700), chownAll(draft, e.account)); err != nil {
		return err
	}
	dir, err := os.Open(draft)
	if err != nil {
		return err
	}
	defer func() { _ = dir.Close() }()
	args := []string{"--pgdata", inheritedCluster, "--username", superuser, "--encoding", "UTF8", "--locale", "C.UTF-8",
		"--auth-local", "trust", "--auth-host", "reject", "--data-checksums"}
	if e.options.Disposable {
		args = append(args, "--no-sync")
	}
	if output, err := e.command(ctx, dir, "initdb", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, output)
	}
	return os.Rename(draft, cluster)
}

func (e *Embedded) command(ctx context.Context, cluster *os.File, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(e.programs.dir, program), args...)
	cmd.Dir = "/"
	// Our own environment holds secrets.
	cmd.Env = []string{"PATH=/usr/bin:/bin", "LC_ALL=C"}
	// The server inherits the lock, so the folder stays taken until it has really gone.
	cmd.ExtraFiles = []*os.File{cluster, e.lock}
	cmd.SysProcAttr = processAttributes(e.account)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGINT) }
	return cmd
}

// supervise keeps the server running until ctx ends.
func (e *Embedded) supervise(ctx context.Context, exited chan<- struct{}) {
	defer close(e.stopped)
	// The parent-death signal follows the thread that started the child.
	runtime.LockOSThread()
	for {
		err := background.Catch(func() error { return e.runServer(ctx) })
		select {
		case exited <- struct{}{}:
		default:
		}
		if !background.Sleep(ctx, restartDelay) {
			return
		}
		e.options.Logger.Error("PostgreSQL stopped; restarting it", "error", err, "log", e.logPath())
	}
}

func (e *Embedded) runServer(ctx context.Context) error {
	log, err := os.OpenFile(e.logPath(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	args := []string{"-D", inheritedCluster, "-h", "", "-k", inheritedCluster, "-p", "5432",
		"-c", "jit=off", "-c", "log_checkpoints=off", "-c", "log_error_verbosity=terse"}
	if e.options.Disposable {
		args = append(args, "-c", "fsync=off", "-c", "full_page_writes=off", "-c", "max_connections=400")
	}
	cmd := e.command(ctx, e.cluster, "postgres", args...)
	cmd.Stdout, cmd.Stderr = log, log
	return cmd.Run()
}

func (e *Embedded) awaitReady(ctx context.Context, exited <-chan struct{}) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		conn, err := pgx.Connect(ctx, e.URL())
		if err == nil {
			return conn.Close(ctx)
		}
		select {
		case <-exited:
			return fmt.Errorf("PostgreSQL stopped while starting. %s ends:\n%s", e.logPath(), e.logTail())
		case <-ctx.Done():
			return fmt.Errorf("PostgreSQL did not start (see %s): %w", e.logPath(), err)
		case <-time.After(25 * time.Millisecond):
		}
	}
}

func (e *Embedded) logPath() string {
	return filepath.Join(e.options.DataDir, "postgres.log")
}

func (e *Embedded) logTail() string {
	log, err := os.ReadFile(e.logPath())
	if err != nil {
		return err.Error()
	}
	return string(log[max(0, len(log)-logTailBytes):])
}
