package audit_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/postgres"
)

// fiveRecords returns a log whose records have the ids and positions 1 to 5.
func fiveRecords(t *testing.T) (*audit.Log, *postgres.DB) {
	log, db := newLog(t)
	for i := range 5 {
		record(t, log, db, audit.Action{Name: "key.accept", Resource: fmt.Sprint("key:web-", i), Minions: []string{"a", "b"}, Args: map[string]any{"n": i}})
	}
	return log, db
}

func problemsOf(report audit.Report) string {
	var found []string
	for _, problem := range report.Problems {
		found = append(found, fmt.Sprint(problem.Kind, " ", problem.Record))
	}
	return strings.Join(found, ", ")
}

func TestTheLogIsAppendOnly(t *testing.T) {
	t.Parallel()
	_, db := fiveRecords(t)
	for _, sql := range []string{
		"UPDATE audit_log SET username = 'x'", "DELETE FROM audit_log", "TRUNCATE audit_log CASCADE",
		"UPDATE audit_chain SET hash = ''", "DELETE FROM audit_chain", "TRUNCATE audit_chain",
	} {
		if _, err := db.Exec(t.Context(), sql); err == nil || !strings.Contains(err.Error(), "append-only") {
			t.Errorf("%s: %v", sql, err)
		}
	}
}

func TestAnEditToAnyColumnIsFound(t *testing.T) {
	t.Parallel()
	_, db := fiveRecords(t)
	exec(t, db, "CREATE TABLE saved AS SELECT * FROM audit_log WHERE id = 3")
	changes := map[string]string{
		"text": "%s || 'x'", "bigint": "1", "integer": "%s + 1", "uuid": "gen_random_uuid()", "jsonb": `'{"n": 9}'`,
		"ARRAY": "'{ab}'", "timestamp with time zone": "%s + '1 microsecond'",
	}
	edits := []string{"outcome = 'failed'", "outcome = NULL", "at = 'infinity'", "minions = '{a,b,NULL}'", "args = NULL",
		"username = 'adap', via = 'assword'"}
	// Reading the schema makes a column that the hash forgets fail this test.
	for _, column := range apptest.Scalar[[][]string](t, db, `SELECT array_agg(ARRAY[column_name, data_type]::text[])
		FROM information_schema.columns WHERE table_name = 'audit_log' AND column_name NOT IN ('id', 'outcome')`) {
		edits = append(edits, column[0]+" = "+strings.ReplaceAll(changes[column[1]], "%s", column[0]))
	}
	for _, edit := range edits {
		tamper(t, db, "UPDATE audit_log SET "+edit+" WHERE id = 3")
		if got := problemsOf(verify(t, db, "")); got != "edited 3" {
			t.Errorf("%s: found %q", edit, got)
		}
		tamper(t, db, "DELETE FROM audit_log WHERE id = 3; INSERT INTO audit_log OVERRIDING SYSTEM VALUE SELECT * FROM saved")
		if got := problemsOf(verify(t, db, "")); got != "" {
			t.Fatalf("after undoing %s: found %q", edit, got)
		}
	}
}

func TestDamageIsFound(t *testing.T) {
	t.Parallel()
	remove := func(where string) string {
		return "DELETE FROM audit_log WHERE id " + where + "; DELETE FROM audit_chain WHERE record " + where + ";"
	}
	for name, test := range map[string]struct{ sql, alone, withHead string }{
		"row removed":          {"DELETE FROM audit_log WHERE id = 3", "removed 3", "removed 3"},
		"last row removed":     {"DELETE FROM audit_log WHERE id = 5", "removed 5", "removed 5"},
		"row and link removed": {remove("= 3"), "removed 4", "removed 4"},
		"start removed":        {remove("< 3"), "removed 3", "removed 3"},
		"gap closed":           {remove("= 4") + "UPDATE audit_chain SET position = 4 WHERE position = 5", "reordered 5", "reordered 5"},
		"links swapped": {"UPDATE audit_chain SET position = -position WHERE position IN (2, 3); UPDATE audit_chain SET position = 5 + position WHERE position < 0",
			"reordered 3, reordered 2, reordered 4", "reordered 3, reordered 2, reordered 4"},
		"rows swapped": {`ALTER TABLE audit_log ALTER id DROP IDENTITY; UPDATE audit_log SET id = -id WHERE id IN (2, 3); UPDATE audit_log SET id = 5 + id WHERE id < 0`,
			"edited 2, edited 3", "edited 2, edited 3"},
		"row slipped in": {"INSERT INTO audit_log (at) VALUES (now())", "inserted 6", "inserted 6"},
		"tail cut":       {remove("> 3"), "", "head_missing 0"},
		"log emptied":    {remove("> 0"), "", "head_missing 0"},
		"chain rewritten": {"CREATE TABLE saved AS SELECT * FROM audit_log;" + remove("> 0") + `UPDATE saved SET username = 'eve' WHERE id = 2;
			SET LOCAL session_replication_role = origin; INSERT INTO audit_log OVERRIDING SYSTEM VALUE SELECT * FROM saved ORDER BY id`, "", "head_missing 0"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, db := fiveRecords(t)
			head := verify(t, db, "").Head
			tamper(t, db, test.sql)
			if got := problemsOf(verify(t, db, "")); got != test.alone {
				t.Errorf("found %q, want %q", got, test.alone)
			}
			if report := verify(t, db, head); problemsOf(report) != test.withHead || report.Intact() {
				t.Errorf("with the earlier head, found %q, want %q", problemsOf(report), test.withHead)
			}
		})
	}
}

func TestEarlierHeadsStayInTheChain(t *testing.T) {
	t.Parallel()
	log, db := newLog(t)
	var heads []string
	for range 3 {
		heads = append(heads, verify(t, db, "").Head)
		record(t, log, db, audit.Action{Name: "auth.login"})
	}
	for _, head := range heads {
		if report := verify(t, db, " "+strings.ToUpper(head)+"\n"); !report.Intact() || report.Records != 3 || slices.Contains(heads, report.Head) {
			t.Errorf("%s: %+v", head, report)
		}
	}
	for _, head := range []string{"abc", "abcd", strings.Repeat("z", 64)} {
		if _, err := audit.Verify(t.Context(), db, head); !fault.Is(err, fault.Invalid) {
			t.Errorf("%s: %v", head, err)
		}
	}
}

func TestTheDatabaseAndGoHashAnyTextAlike(t *testing.T) {
	t.Parallel()
	log, db := newLog(t)
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"", "-", "1:", "é", "😀", "\x00", "\xff", `"`, `\`, "{", ",", "NULL", "\n", " ", "<b>", strings.Repeat("ß", 700)}
	text := func() string { return pieces[random.IntN(len(pieces))] + pieces[random.IntN(len(pieces))] }
	must(t, db.Tx(t.Context(), func(tx pgx.Tx) error {
		exec(t, tx, "SET LOCAL TimeZone = 'Asia/Kathmandu'; SET LOCAL DateStyle = 'German'")
		for range 100 {
			actor := admin(t)
			actor.Username, actor.Via, actor.Address = text(), text(), text()
			intent, err := log.Intend(t.Context(), tx, actor, audit.Action{Name: text(), Resource: text(), Master: text(), JID: text(), ChangeReference: text(),
				Minions: []string{text(), text()}[:random.IntN(3)], Args: map[string]any{text(): []any{text(), random.NormFloat64(), nil}}})
			must(t, err)
			must(t, log.Finish(t.Context(), tx, intent, audit.Success(text())))
		}
		return nil
	}))
	if report := verify(t, db, ""); !report.Intact() || report.Records != 200 {
		t.Errorf("%+v", report)
	}
}

func TestAnOpenTransactionHoldsUpNoOtherWriter(t *testing.T) {
	t.Parallel()
	log, db := newLog(t)
	exec(t, db, "CREATE TABLE things AS SELECT 1 AS id")
	begin := func() pgx.Tx {
		tx, err := db.Begin(t.Context())
		must(t, err)
		t.Cleanup(func() { _ = tx.Rollback(t.Context()) })
		exec(t, tx, "SET LOCAL lock_timeout = '30s'")
		return tx
	}
	// If Record took the chain's lock, these two would take it and the row's in opposite orders.
	first, second := begin(), begin()
	record(t, log, first, audit.Action{Resource: "first"})
	exec(t, second, "SELECT FROM things FOR UPDATE")
	record(t, log, second, audit.Action{Resource: "second"})
	must(t, second.Commit(t.Context()))
	exec(t, first, "SELECT FROM things FOR UPDATE")
	must(t, first.Commit(t.Context()))

	order := apptest.Scalar[[]int64](t, db, "SELECT array_agg(record ORDER BY position) FROM audit_chain")
	if report := verify(t, db, ""); !report.Intact() || !slices.Equal(order, []int64{2, 1}) {
		t.Errorf("linked in the order %v: %+v", order, report)
	}
}

func TestAWriterWithAnOldSnapshotCannotForkTheChain(t *testing.T) {
	t.Parallel()
	log, db := newLog(t)
	err := pgx.BeginTxFunc(t.Context(), db, pgx.TxOptions{IsoLevel: pgx.RepeatableRead}, func(tx pgx.Tx) error {
		record(t, log, tx, audit.Action{Resource: "stale"})
		record(t, log, db, audit.Action{Resource: "fresh"})
		return nil
	})
	if report := verify(t, db, ""); !postgres.IsDuplicate(err) || !report.Intact() || report.Records != 1 {
		t.Errorf("%v; %+v", err, report)
	}
}

func TestConcurrentReplicasKeepOneChain(t *testing.T) {
	t.Parallel()
	_, db := newLog(t)
	exec(t, db, "CREATE TABLE things AS SELECT generate_series(0, 2) AS id")
	ctx, actor, changedMind := t.Context(), admin(t), errors.New("changed my mind")
	var committed atomic.Int64
	var writers errgroup.Group
	for seed := range uint64(8) {
		log, random := audit.NewLog(db, time.Now, nil), rand.New(rand.NewPCG(seed, 0))
		change := func(tx pgx.Tx) error {
			steps := []func() error{
				func() error {
					_, err := tx.Exec(ctx, "SELECT FROM things WHERE id = $1 FOR UPDATE", random.IntN(3))
					return err
				},
				func() error { return log.Record(ctx, tx, actor, audit.Action{Name: "thing.change"}, audit.Success("")) },
				func() error {
					savepoint, err := tx.Begin(ctx)
					if err != nil {
						return err
					}
					return errors.Join(log.Record(ctx, savepoint, actor, audit.Action{Name: "undone"}, audit.Success("")), savepoint.Rollback(ctx))
				},
			}
			for _, i := range random.Perm(len(steps)) {
				if err := steps[i](); err != nil {
					return err
				}
			}
			if random.IntN(4) == 0 {
				return changedMind
			}
			return nil
		}
		writers.Go(func() error {
			for range 15 {
				intent, err := log.Intend(ctx, db, actor, audit.Action{Name: "thing.send"})
				if err != nil {
					return err
				}
				if err := db.Tx(ctx, change); err == nil {
					committed.Add(1)
				} else if !errors.Is(err, changedMind) {
					return err
				}
				if err := log.Finish(ctx, db, intent, audit.Success("")); err != nil {
					return err
				}
				committed.Add(2)
			}
			return nil
		})
	}
	var head string
	for range 10 {
		report := verify(t, db, head)
		if head = report.Head; !report.Intact() {
			t.Errorf("while writing: %+v", report)
		}
	}
	must(t, writers.Wait())
	if report := verify(t, db, head); !report.Intact() || report.Records != int(committed.Load()) {
		t.Errorf("committed %d: %+v", committed.Load(), report)
	}
}
