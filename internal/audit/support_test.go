package audit_test

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/postgres/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func must(t testing.TB, err error) {
	t.Helper()
	apptest.Must(t, err)
}

func newLog(t *testing.T) (*audit.Log, *postgres.DB) {
	db := pgtest.New(t)
	return audit.NewLog(db, time.Now, nil), db
}

func holding(t testing.TB, permissions ...string) permit.Actor {
	t.Helper()
	actor := permit.Actor{UserID: uuid.New(), Username: "ada", Via: "password", Address: "192.0.2.7"}
	for _, text := range permissions {
		permission, err := permit.Parse(text)
		must(t, err)
		actor.Permissions = append(actor.Permissions, permission)
	}
	return actor
}

func admin(t testing.TB) permit.Actor { return holding(t, "*:*") }

func record(t testing.TB, log *audit.Log, conn postgres.Conn, actions ...audit.Action) {
	t.Helper()
	for _, action := range actions {
		must(t, log.Record(t.Context(), conn, admin(t), action, audit.Success("")))
	}
}

func list(t testing.TB, log *audit.Log, query audit.Query) []audit.Entry {
	t.Helper()
	entries, _, err := log.List(t.Context(), admin(t), query)
	must(t, err)
	return entries
}

// wantResources checks entries' resources, which are given oldest first.
func wantResources(t testing.TB, entries []audit.Entry, want ...string) {
	t.Helper()
	var got []string
	for _, entry := range slices.Backward(entries) {
		got = append(got, entry.Resource)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func verify(t testing.TB, db *postgres.DB, earlierHead string) audit.Report {
	t.Helper()
	report, err := audit.Verify(t.Context(), db, earlierHead)
	must(t, err)
	return report
}

// tamper runs SQL with the triggers off, as the database's owner can.
func tamper(t testing.TB, db *postgres.DB, sql string) {
	t.Helper()
	must(t, db.Tx(t.Context(), func(tx pgx.Tx) error {
		_, err := tx.Exec(t.Context(), "SET LOCAL session_replication_role = replica; "+sql)
		return err
	}))
}

func exec(t testing.TB, conn postgres.Conn, sql string) {
	t.Helper()
	_, err := conn.Exec(t.Context(), sql)
	must(t, err)
}

// run does a log's background work until the test ends or stop is called.
func run(t testing.TB, log *audit.Log, db *postgres.DB) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	signals := postgres.NewSignals(db, slog.New(slog.DiscardHandler))
	var running sync.WaitGroup
	running.Go(func() { signals.Run(ctx) })
	running.Go(func() { log.Run(ctx, signals, slog.Default()) })
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}
