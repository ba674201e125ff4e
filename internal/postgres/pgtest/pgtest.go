// Package pgtest gives each test a database of its own on a real PostgreSQL server.
package pgtest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/stdlib"

	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/migrations"
)

// The server is shared by a package's tests, which testing offers no other way to reach.
var (
	serverURL string
	admin     *postgres.DB
	created   atomic.Int64
	spare     *spares
)

// Main runs a package's tests with a server. Call it from TestMain.
func Main(m *testing.M) {
	os.Exit(Run(m.Run))
}

// Run calls tests with a server running, and returns their exit code.
func Run(tests func() int) int {
	stop, err := start(context.Background())
	if err != nil {
		fmt.Fprintf(os.Stderr, "These tests need PostgreSQL; `make test` installs it.\n%v\n", err)
		return 1
	}
	defer stop()
	return tests()
}

func start(ctx context.Context) (stop func(), err error) {
	dir, err := os.MkdirTemp("", "saltern-pgtest-")
	if err != nil {
		return nil, err
	}
	server, err := postgres.StartEmbedded(ctx, postgres.EmbeddedOptions{DataDir: dir, Disposable: true, Logger: slog.Default()})
	if err != nil {
		return nil, err
	}
	serverURL = server.URL()
	if admin, err = postgres.Open(ctx, serverURL); err != nil {
		return nil, err
	}
	if _, err := admin.Exec(ctx, "CREATE DATABASE migrated"); err != nil {
		return nil, err
	}
	template, err := postgres.Open(ctx, serverURL+" dbname=migrated")
	if err != nil {
		return nil, err
	}
	defer template.Close()
	if err := template.Migrate(ctx); err != nil {
		return nil, err
	}
	spare, err = newSpares(ctx, template)
	return func() {
		admin.Close()
		server.Stop()
		_ = os.RemoveAll(dir)
	}, err
}

// New returns a database as the migrations leave it, which no other test uses until this one has ended.
func New(t testing.TB) *postgres.DB {
	t.Helper()
	needServer(t)
	db := spare.take()
	if db == nil {
		db = create(t, "migrated")
	}
	t.Cleanup(func() {
		if err := spare.keep(context.Background(), db); err != nil {
			t.Errorf("put the database back as it was: %v", err)
		}
	})
	return db
}

// Empty returns a database with no tables.
func Empty(t testing.TB) *postgres.DB {
	t.Helper()
	needServer(t)
	db := create(t, "template0")
	t.Cleanup(db.Close)
	return db
}

func needServer(t testing.TB) {
	t.Helper()
	if admin == nil {
		t.Fatal("call pgtest.Main from this package's TestMain")
	}
}

func create(t testing.TB, template string) *postgres.DB {
	t.Helper()
	name := fmt.Sprintf("test_%d", created.Add(1))
	if _, err := admin.Exec(t.Context(), "CREATE DATABASE "+name+" TEMPLATE "+template); err != nil {
		t.Fatal(err)
	}
	db, err := postgres.Open(t.Context(), serverURL+" dbname="+name)
	if err != nil {
		t.Fatal(err)
	}
	return db
}

// Upgraded returns a database that was filled by some statements when it had the migrations up to version, and has had the rest since.
func Upgraded(t testing.TB, version int64, statements string) *postgres.DB {
	t.Helper()
	db := Released(t, version, statements)
	if err := db.Migrate(t.Context()); err != nil {
		t.Fatal(err)
	}
	return db
}

// Released is Upgraded before the upgrade.
func Released(t testing.TB, version int64, statements string) *postgres.DB {
	t.Helper()
	db := Empty(t)
	released, err := migrations.NewProvider(stdlib.OpenDBFromPool(db.Pool))
	if err != nil {
		t.Fatal(err)
	}
	_, upErr := released.UpTo(t.Context(), version)
	_, fillErr := db.Exec(t.Context(), statements)
	if err := errors.Join(upErr, released.Close(), fillErr); err != nil {
		t.Fatal(err)
	}
	return db
}
