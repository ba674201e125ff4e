package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/advisory"
	"github.com/saltern/saltern/internal/app"
	"github.com/saltern/saltern/internal/background"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/seal"
	"github.com/saltern/saltern/web"
)

const (
	// shutdownTimeout is how long requests get to finish.
	shutdownTimeout = 20 * time.Second
	// shutdownLimit ends a shutdown that waits for a silent database, before a supervisor's 30 s run out.
	shutdownLimit = 25 * time.Second
)

// launch is what serve and demo have in common: a console, from start to shutdown.
type launch struct {
	listen      string
	databaseURL string
	embedded    postgres.EmbeddedOptions
	masters     salt.Masters
	web         web.Options
	signIn      account.Options
	secretKey   seal.Key
	feeds       advisory.Options
	timing      rollout.Timing
	// tls is nil for plain HTTP.
	tls       *tls.Config
	logger    *slog.Logger
	auditCopy *slog.Logger
	// prepare makes the first accounts, and returns what to tell the user about signing in.
	prepare func(ctx context.Context, c *app.Console) (string, error)
}

// run serves until ctx ends, and then drains.
func (l launch) run(ctx context.Context, out io.Writer) error {
	ended := background.Start(func() error { return l.serve(ctx, out) })
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
	}
	l.logger.Info("shutting down")
	select {
	case err := <-ended:
		return err
	case <-time.After(shutdownLimit):
		return fmt.Errorf("gave up on a clean shutdown after %s; unfinished work is taken over when its lease runs out", shutdownLimit)
	}
}

func (l launch) serve(ctx context.Context, out io.Writer) error {
	// Listening comes first, so that a taken port cannot lose a password that is shown only once.
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", l.listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	defer func() { _ = listener.Close() }()
	l.embedded.Logger = l.logger
	db, closeDatabase, err := openDatabase(ctx, l.databaseURL, l.embedded)
	if err != nil {
		return err
	}
	defer closeDatabase()
	defer l.logOutOfSalt(ctx)
	c, err := app.New(ctx, app.Options{DB: db, Masters: l.masters, Logger: l.logger, Now: time.Now, AuditCopy: l.auditCopy, SignIn: l.signIn,
		PublicURL: l.web.PublicURL, SecretKey: l.secretKey, Feeds: l.feeds, Timing: l.timing})
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	handler, err := web.NewServer(ctx, c, l.web)
	if err != nil {
		return err
	}
	signIn, err := l.prepare(ctx, c)
	if err != nil {
		return err
	}
	address := "http://" + listener.Addr().String()
	if l.tls != nil {
		address = "https://" + listener.Addr().String()
	}
	if l.web.PublicURL != nil {
		address = l.web.PublicURL.String()
	}
	if _, err := fmt.Fprintf(out, "Saltern is running at %s\n%s", address, signIn); err != nil {
		return err
	}
	var group background.Group
	group.Go(func() error { defer stop(); return c.Run(ctx) })
	group.Go(func() error { defer stop(); return l.serveHTTP(ctx, listener, handler) })
	return group.Wait()
}

func (l launch) serveHTTP(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{Handler: handler, TLSConfig: l.tls, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		MaxHeaderBytes: web.MaxHeaderBytes, ErrorLog: slog.NewLogLogger(l.logger.Handler(), slog.LevelWarn)}
	failed := background.Start(func() error {
		if l.tls != nil {
			return server.ServeTLS(listener, "", "")
		}
		return server.Serve(listener)
	})
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	if err := server.Shutdown(draining); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return server.Close()
}

func (l launch) logOutOfSalt(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	for name, master := range l.masters {
		if master.Close(ctx) != nil {
			l.logger.Warn("could not log out of Salt; the token will expire by itself", "master", name)
		}
	}
}
