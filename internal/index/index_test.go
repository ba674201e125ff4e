package index_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/saltern/saltern/internal/index"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/postgres/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func TestAnIndexHearsEachCommittedChangeOnce(t *testing.T) {
	t.Parallel()
	db, ctx := pgtest.New(t), t.Context()
	var heard []string
	var failure error
	errBug := errors.New("a bug")
	x := index.New(db, func(_ context.Context, _ postgres.Conn, earlier *int, changes []index.Change) (*int, error) {
		if errors.Is(failure, errBug) {
			panic(failure)
		}
		if failure != nil {
			return nil, failure
		}
		if earlier == nil {
			heard = append(heard, "load")
		}
		for _, change := range changes {
			heard = append(heard, fmt.Sprint(change.Ref))
		}
		return new(0), nil
	}, "ours")
	catchUp := func() error { _, err := x.Current(ctx); return err }
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	exec := func(conn postgres.Conn, sql string) {
		t.Helper()
		_, err := conn.Exec(ctx, sql)
		must(err)
	}
	note := func(conn postgres.Conn, ref int) {
		t.Helper()
		exec(conn, fmt.Sprintf("INSERT INTO changes (kind, ref) VALUES ('ours', %d), ('theirs', 0)", ref))
	}
	expect := func(when string, want ...string) {
		t.Helper()
		heard = nil
		must(catchUp())
		if slices.Sort(heard); !slices.Equal(heard, want) {
			t.Fatalf("%s: heard %q, want %q", when, heard, want)
		}
	}

	expect("at first", "load")
	expect("with nothing new")

	slow, err := db.Begin(ctx)
	must(err)
	undone, err := db.Begin(ctx)
	must(err)
	note(slow, 1)
	note(undone, 2)
	note(db, 3)
	expect("while earlier transactions are open", "3")
	must(index.PruneChanges(ctx, db, 0))
	must(errors.Join(slow.Commit(ctx), undone.Rollback(ctx)))
	expect("after they end", "1")

	note(db, 4)
	failure = errors.New("no luck")
	if err := catchUp(); !errors.Is(err, failure) {
		t.Fatalf("got %v, want the copy's error", err)
	}
	failure = nil
	expect("after a failure", "4")

	note(db, 4)
	if failure = errBug; catchUp() == nil {
		t.Fatal("a panic was not reported")
	}
	failure = nil
	expect("after a panic", "load")

	// Other tests' open transactions hold pruning back.
	note(db, 5)
	for left := true; left; {
		must(index.PruneChanges(ctx, db, 0))
		must(db.QueryRow(ctx, "SELECT EXISTS (SELECT FROM changes)").Scan(&left))
	}
	expect("after unseen changes were pruned", "load")
	expect("after that load")

	exec(db, `TRUNCATE changes; UPDATE changes_pruned SET xid = '9000000000'; INSERT INTO changes (xid, kind, ref) VALUES ('9000000001', 'ours', 6)`)
	expect("after a restore from a busier server", "load")
	note(db, 7)
	expect("after that restore", "7")

	request, snapshot := index.ReadingOnly(ctx), ""
	expect("when a request arrives")
	note(db, 8)
	must(db.QueryRow(ctx, "SELECT pg_current_snapshot()::text").Scan(&snapshot))
	if _, err := x.Current(request); err != nil || heard != nil {
		t.Fatalf("a request caught up twice: heard %q, %v", heard, err)
	}
	if _, err := x.Since(request, snapshot); err != nil || !slices.Equal(heard, []string{"8"}) {
		t.Fatalf("heard %q, %v, want what the request's statement saw", heard, err)
	}
}
