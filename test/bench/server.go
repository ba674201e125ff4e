package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/saltern/saltern/internal/postgres"
)

const password = "bench-password"

// server is a `saltern serve` process with its private PostgreSQL.
type server struct {
	url     string
	started time.Time
	process *exec.Cmd
	cluster *os.File
	db      *postgres.DB
}

func startServer(ctx context.Context, binary, listen, dir string, flags []string) (*server, error) {
	//nolint:gosec,noctx // The binary is the user's choice, and stop ends it gently.
	cmd := exec.Command(binary, append([]string{"serve", "--config", filepath.Join(dir, configName), "--data-dir", dir, "--listen", listen, "--log-level", "warn"}, flags...)...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "SALTERN_ADMIN_PASSWORD="+password), os.Stderr
	out, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	s := &server{process: cmd, started: time.Now()}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("start saltern (`make build` makes it): %w", err)
	}
	for lines := bufio.NewScanner(out); s.url == ""; {
		if !lines.Scan() {
			return nil, errors.Join(errors.New("saltern did not start"), cmd.Wait())
		}
		_, s.url, _ = strings.Cut(lines.Text(), "running at ")
	}
	go func() { _, _ = io.Copy(io.Discard, out) }()
	if s.cluster, err = os.Open(filepath.Join(dir, "postgres")); err == nil {
		s.db, err = postgres.Open(ctx, postgres.SocketURL(s.cluster))
	}
	if err == nil {
		err = releasePollers(ctx, s.db)
	}
	if err == nil {
		// The simulator that took an earlier run's jobs is gone, and the console would wait ten minutes for it.
		_, err = s.db.Exec(ctx, "DELETE FROM scan_jobs WHERE sent_at < $1", s.started)
	}
	if err != nil {
		return nil, errors.Join(err, s.stop())
	}
	return s, nil
}

func (s *server) stop() error {
	if s.db != nil {
		s.db.Close()
	}
	_ = s.cluster.Close()                         // it was only read
	_ = s.process.Process.Signal(syscall.SIGTERM) // Wait reports a process that has already gone
	return s.process.Wait()
}

// number runs a query for one number.
func (s *server) number(ctx context.Context, query string, args ...any) (value float64, err error) {
	err = s.db.QueryRow(ctx, query, args...).Scan(&value)
	return value, err
}

// await polls until a query is true.
func (s *server) await(ctx context.Context, query string, args ...any) error {
	for {
		var done bool
		if err := s.db.QueryRow(ctx, query, args...).Scan(&done); err != nil || done {
			return err
		}
		if err := pause(ctx, 200*time.Millisecond); err != nil {
			return err
		}
	}
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
