// Package index keeps copies of tables in memory, in step with the database whichever process writes to it.
// Triggers log each change with its transaction id, and a reader first has the copy take in what it lacks.
package index

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/saltern/saltern/internal/background"
	"github.com/saltern/saltern/internal/postgres"
)

const (
	// turnTimeout bounds one turn, which may be a full load of a large fleet.
	turnTimeout = 2 * time.Minute
	// locateTimeout frees the turn from a connection that has gone silent.
	locateTimeout = 15 * time.Second
	// KeepUpInterval keeps the share of work that falls to a request small.
	KeepUpInterval = 3 * time.Second
)

// Update returns a copy with the changes since it was made taken in. Each comes once, in no order. If
// earlier is nil, it reads everything. conn sees one snapshot. If it fails, earlier must be as it was.
type Update[T any] func(ctx context.Context, conn postgres.Conn, earlier *T, changes []Change) (*T, error)

// Index keeps a copy of type T. Readers share the copy, so an Update replaces it or T has a lock.
type Index[T any] struct {
	pool   *pgxpool.Pool
	open   context.Context
	kinds  []string
	update Update[T]
	copy   atomic.Pointer[T]
	// turn is held by whoever uses the fields below it.
	turn chan struct{}
	at   position
	// askedAt is a time by which nothing had been committed that the copy lacks.
	askedAt time.Time
}

// position is a snapshot, and the database in which it means something.
type position struct {
	origin, snapshot string
}

func nowhere() position { return position{snapshot: "1:1:"} }

// New returns an index that follows some kinds of change, and loads its copy when it is first needed.
func New[T any](db *postgres.DB, update Update[T], kinds ...string) *Index[T] {
	pool, open := db.ForIndexes()
	return &Index[T]{pool: pool, open: open, kinds: kinds, update: update, turn: make(chan struct{}, 1), at: nowhere()}
}

type arrivalKey struct{}

// ReadingOnly marks a request that reads back no write of its own, so that
// indexes need to catch up for it once, and not at every call.
func ReadingOnly(ctx context.Context) context.Context {
	return context.WithValue(ctx, arrivalKey{}, time.Now())
}

// Needed is the time by which whatever was committed must show in an answer.
func Needed(ctx context.Context) time.Time {
	if arrival, marked := ctx.Value(arrivalKey{}).(time.Time); marked {
		return arrival
	}
	return time.Now()
}

// Current returns the copy once it has all that was committed before the call. Callers at the same time share the work.
func (x *Index[T]) Current(ctx context.Context) (*T, error) {
	return x.catchUp(ctx, Needed(ctx), "")
}

// Since is Current for a copy that must have all that a statement saw, even in a request that is ReadingOnly.
// snapshot is that statement's pg_current_snapshot().
func (x *Index[T]) Since(ctx context.Context, snapshot string) (*T, error) {
	return x.catchUp(ctx, time.Now(), snapshot)
}

func (x *Index[T]) catchUp(ctx context.Context, needed time.Time, snapshot string) (*T, error) {
	if err := x.takeTurn(ctx); err != nil {
		return nil, err
	}
	if x.askedAt.After(needed) || x.at.snapshot == snapshot {
		<-x.turn
		return x.copy.Load(), nil
	}
	err := x.finishTurn(ctx, func(ctx context.Context) error {
		asked := time.Now()
		briefly, cancel := context.WithTimeout(ctx, locateTimeout)
		defer cancel()
		now, lost, changed, err := x.locate(briefly, x.pool)
		if err != nil {
			return err
		}
		if lost || changed {
			return x.advance(ctx, nil)
		}
		x.at, x.askedAt = now, asked
		return nil
	})
	return x.copy.Load(), err
}

// Extend catches up and then calls read on the same snapshot, so that what it adds to the copy fits the rest.
// If ctx ends, read may still be running, so the caller must not touch what read writes to.
func Extend[T, Added any](ctx context.Context, x *Index[T], read func(ctx context.Context, conn postgres.Conn, current *T) (Added, error)) (none Added, err error) {
	if err := x.takeTurn(ctx); err != nil {
		return none, err
	}
	var added Added
	if err := x.finishTurn(ctx, func(ctx context.Context) error {
		return x.advance(ctx, func(conn postgres.Conn, current *T) (err error) {
			added, err = read(ctx, conn, current)
			return err
		})
	}); err != nil {
		return none, err
	}
	return added, nil
}

func (x *Index[T]) takeTurn(ctx context.Context) error {
	select {
	case x.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// finishTurn lets work run on if the caller leaves, or impatient users could keep a long load from ever ending.
func (x *Index[T]) finishTurn(ctx context.Context, work func(ctx context.Context) error) error {
	done := background.Start(func() error {
		defer func() { <-x.turn }()
		ctx, cancel := context.WithTimeout(x.open, turnTimeout)
		defer cancel()
		err := background.Catch(func() error { return work(ctx) })
		if _, panicked := errors.AsType[*background.Panic](err); panicked {
			// The copy may be half changed, so it is loaded again.
			x.at, x.askedAt = nowhere(), time.Time{}
		}
		return err
	})
	select {
	case err := <-done:
		if err != nil {
			return fmt.Errorf("catch up with the database: %w", err)
		}
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// locate says where the database is, whether the way there from the copy is lost, and whether anything changed on it.
// A restart, a failover or a restore changes the origin, as transaction ids may then have been used again.
func (x *Index[T]) locate(ctx context.Context, conn postgres.Conn) (now position, lost, changed bool, err error) {
	err = conn.QueryRow(ctx, `
		SELECT concat_ws(' ', extract(epoch FROM pg_postmaster_start_time()), pg_relation_filepath('changes')), pg_current_snapshot()::text,
		       EXISTS (SELECT FROM changes_pruned WHERE xid >= pg_snapshot_xmin($1::text::pg_snapshot) AND xid < pg_snapshot_xmax(pg_current_snapshot())),
		       $3 AND EXISTS (SELECT FROM changes_since($1::text::pg_snapshot, $2))`, x.at.snapshot, x.kinds, x.at.origin != "").
		Scan(&now.origin, &now.snapshot, &lost, &changed)
	return now, lost || now.origin != x.at.origin, changed, err
}

func (x *Index[T]) advance(ctx context.Context, then func(postgres.Conn, *T) error) error {
	asked := time.Now()
	return pgx.BeginTxFunc(ctx, x.pool, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}, func(tx pgx.Tx) error {
		current := x.copy.Load()
		now, lost, changed, err := x.locate(ctx, tx)
		switch {
		case err != nil:
		case lost:
			current, err = x.update(ctx, tx, nil, nil)
		case changed:
			current, err = x.applyChanges(ctx, tx, current)
		}
		if err != nil {
			return err
		}
		x.copy.Store(current)
		if x.at, x.askedAt = now, asked; then == nil {
			return nil
		}
		return then(tx, current)
	})
}

func (x *Index[T]) applyChanges(ctx context.Context, conn postgres.Conn, earlier *T) (*T, error) {
	rows, _ := conn.Query(ctx, "SELECT kind, ref, gone, came FROM changes_since($1::text::pg_snapshot, $2)", x.at.snapshot, x.kinds)
	changes, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (c Change, err error) {
		err = row.Scan(&c.Kind, &c.Ref, &c.Gone, &c.Came)
		return c, err
	})
	if err != nil {
		return nil, err
	}
	return x.update(ctx, conn, earlier, changes)
}

// KeepUp loads the copy and follows the database until ctx ends. Answers are
// as fresh without it, but the first one after a pause would take longer.
func (x *Index[T]) KeepUp(ctx context.Context) {
	// The next request meets the same error, and reports it.
	background.Repeat(ctx, KeepUpInterval, nil, func(ctx context.Context) error { _, err := x.Current(ctx); return err }, func(error) {})
}
