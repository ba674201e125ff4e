package postgres_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/postgres/pgtest"
)

func TestProcessesThatStartTogetherMigrateOnce(t *testing.T) {
	t.Parallel()
	db := pgtest.Empty(t)
	errs := make([]error, 4)
	var starts sync.WaitGroup
	for i := range errs {
		starts.Go(func() { errs[i] = db.Migrate(t.Context()) })
	}
	starts.Wait()
	must(t, errors.Join(errs...))
	if repeats := scalar[int](t, db, "SELECT count(*) - count(DISTINCT version_id) FROM goose_db_version"); repeats != 0 {
		t.Errorf("%d migrations ran twice", repeats)
	}
	if minions := scalar[int](t, db, "SELECT count(*) FROM minions"); minions != 0 {
		t.Errorf("a new database has %d rows", minions)
	}
}

func TestADatabaseFromANewerReleaseIsRefused(t *testing.T) {
	t.Parallel()
	db := pgtest.New(t)
	_, err := db.Exec(t.Context(), "INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, true)")
	must(t, err)
	if err := db.Migrate(t.Context()); err == nil || !strings.Contains(err.Error(), "newer release") {
		t.Errorf("got %v, want a refusal", err)
	}
}

func TestABadURLIsRefusedWithoutShowingItsPassword(t *testing.T) {
	t.Parallel()
	if _, err := postgres.Open(t.Context(), "postgres://user:hunter2@[bad/db"); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

func TestAnyTextCanBeStoredAndSearchedAsText(t *testing.T) {
	t.Parallel()
	db := pgtest.New(t)
	for input, want := range map[string]string{"a\x00b": "a\uFFFDb", "a\xffb": "a\uFFFDb", "ééééé": "éé…"} {
		if got := scalar[string](t, db, "SELECT $1::text", postgres.Clip(input, 5)); got != want {
			t.Errorf("%q was stored as %q, want %q", input, got, want)
		}
	}
	for search, want := range map[string]bool{"0%": true, "1%": false, "_": false, `\`: true, "\x00": false} {
		if got := scalar[bool](t, db, `SELECT '100% a\b' LIKE $1`, postgres.Contains(search)); got != want {
			t.Errorf("searching for %q gave %t", search, got)
		}
	}
}

func TestSignalsFollowCommitsAndSurviveALostConnection(t *testing.T) {
	t.Parallel()
	db := pgtest.New(t)
	ctx, stop := context.WithCancel(t.Context())
	signals := postgres.NewSignals(db, slog.New(slog.DiscardHandler))
	wanted, other := signals.Subscribe(ctx, "wanted"), signals.Subscribe(ctx, "other")
	var running sync.WaitGroup
	running.Go(func() { signals.Run(ctx) })
	defer running.Wait()
	defer stop()
	_, _ = <-wanted, <-other

	abandoned := errors.New("abandoned")
	if err := db.Tx(ctx, func(tx pgx.Tx) error { return errors.Join(postgres.Signal(ctx, tx, "other"), abandoned) }); !errors.Is(err, abandoned) {
		t.Fatal(err)
	}
	must(t, postgres.Signal(ctx, db, "wanted"))
	<-wanted
	if len(other) != 0 {
		t.Error("a subscriber heard of a rolled-back change, or of another topic")
	}

	scalar[bool](t, db, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'LISTEN%'")
	<-other
}

func TestAnUpgradeDropsOnlyOurOwnRiverTablesAndKeepsTheTasks(t *testing.T) {
	t.Parallel()
	db := pgtest.Upgraded(t, 32, `
		CREATE TYPE river_job_state AS ENUM ('available');
		CREATE FUNCTION river_job_state_in_bitmask(bit(8), river_job_state) RETURNS boolean RETURN true;
		CREATE TABLE river_job (id bigserial PRIMARY KEY, state river_job_state);
		CREATE TABLE river_leader (); CREATE TABLE river_queue (); CREATE TABLE river_notification (); CREATE TABLE river_migration ();
		CREATE SCHEMA other CREATE TABLE river_job ();
		INSERT INTO tasks VALUES ('rollout.step', '1', NULL, gen_random_uuid(), now())`)
	left := scalar[string](t, db, `SELECT string_agg(name, ' ' ORDER BY name) FROM (
		SELECT oid::regclass::text FROM pg_class UNION SELECT proname FROM pg_proc UNION SELECT kind FROM tasks) names (name)
		WHERE name ~ 'river_|rollout\.'`)
	if left != "other.river_job rollout.dispatch" {
		t.Errorf("left: %s", left)
	}
}
