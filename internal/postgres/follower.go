package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/background"
)

const (
	// followerConns are kept apart from the pool, so that catching up never waits for a transaction that waits for it.
	// There is one for each copy in memory, so that none waits for another's long load.
	followerConns = 5
	// followTimeout bounds one turn, which may be a full load of a large fleet.
	followTimeout = 2 * time.Minute
	// locateTimeout frees the turn from a connection that has gone silent.
	locateTimeout = 15 * time.Second
	// keepUpInterval keeps the share of work that falls to a request small.
	keepUpInterval = 3 * time.Second
	pruneInterval  = time.Minute
	// KeepChanges is how far a follower may fall behind before it has to load everything again.
	KeepChanges = 3 * time.Minute
)

// Change is a row of the changes table, which triggers fill.
type Change struct {
	Kind string
	Ref  int64
	// Gone and Came are the ids that a list lost and gained.
	Gone, Came []int32
}

// Copy describes data in memory that mirrors some tables. Both functions read
// one snapshot through conn, and must leave the data as it was if they fail.
type Copy struct {
	// Kinds are the changes that concern it.
	Kinds []string
	// Load reads everything afresh.
	Load func(ctx context.Context, conn Conn) error
	// Apply takes in the changes since the last Load or Apply. Each comes once, in no order.
	Apply func(ctx context.Context, conn Conn, changes []Change) error
}

// Follower keeps a Copy in step with the database, whichever process writes to it.
type Follower struct {
	db   *DB
	copy Copy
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

// NewFollower returns a follower that loads its copy when it is first needed.
func NewFollower(db *DB, of Copy) *Follower {
	return &Follower{db: db, copy: of, turn: make(chan struct{}, 1), at: position{snapshot: "1:1:"}}
}

// ForCopies is for a copy in memory that catches up without a Follower. Its readers then never queue behind the pool.
func (db *DB) ForCopies() Conn { return db.followers }

type arrivalKey struct{}

// ReadingOnly marks a request that reads back no write of its own, so that
// followers need to catch up for it once, and not at every call.
func ReadingOnly(ctx context.Context) context.Context {
	return context.WithValue(ctx, arrivalKey{}, time.Now())
}

// CatchUp returns once the copy has all that was committed before the call. Callers at the same time share the work.
func (f *Follower) CatchUp(ctx context.Context) error {
	needed, marked := ctx.Value(arrivalKey{}).(time.Time)
	if !marked {
		needed = time.Now()
	}
	if err := f.takeTurn(ctx); err != nil {
		return err
	}
	if f.askedAt.After(needed) {
		<-f.turn
		return nil
	}
	return f.finishTurn(ctx, func(ctx context.Context) error {
		asked := time.Now()
		briefly, cancel := context.WithTimeout(ctx, locateTimeout)
		defer cancel()
		now, lost, changed, err := f.locate(briefly, f.db.followers)
		if err != nil {
			return err
		}
		if lost || changed {
			return f.advance(ctx, nil)
		}
		f.at, f.askedAt = now, asked
		return nil
	})
}

// Extend catches up and then calls read on the same snapshot, so that what it adds to the copy fits the rest.
func (f *Follower) Extend(ctx context.Context, read func(ctx context.Context, conn Conn) error) error {
	if err := f.takeTurn(ctx); err != nil {
		return err
	}
	return f.finishTurn(ctx, func(ctx context.Context) error { return f.advance(ctx, read) })
}

func (f *Follower) takeTurn(ctx context.Context) error {
	select {
	case f.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// finishTurn lets work run on if the caller leaves, or impatient users could keep a long load from ever ending.
func (f *Follower) finishTurn(ctx context.Context, work func(ctx context.Context) error) error {
	done := background.Start(func() error {
		defer func() { <-f.turn }()
		ctx, cancel := context.WithTimeout(f.db.open, followTimeout)
		defer cancel()
		err := background.Catch(func() error { return work(ctx) })
		if _, panicked := errors.AsType[*background.Panic](err); panicked {
			// The copy may be half changed, so it is loaded again.
			f.at.origin = ""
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
func (f *Follower) locate(ctx context.Context, conn Conn) (now position, lost, changed bool, err error) {
	err = conn.QueryRow(ctx, `
		SELECT concat_ws(' ', extract(epoch FROM pg_postmaster_start_time()), pg_relation_filepath('changes')), pg_current_snapshot()::text,
		       EXISTS (SELECT FROM changes_pruned WHERE xid >= pg_snapshot_xmin($1::text::pg_snapshot) AND xid < pg_snapshot_xmax(pg_current_snapshot())),
		       $3 AND EXISTS (SELECT FROM changes_since($1::text::pg_snapshot, $2))`, f.at.snapshot, f.copy.Kinds, f.at.origin != "").
		Scan(&now.origin, &now.snapshot, &lost, &changed)
	return now, lost || now.origin != f.at.origin, changed, err
}

func (f *Follower) advance(ctx context.Context, then func(context.Context, Conn) error) error {
	asked := time.Now()
	return pgx.BeginTxFunc(ctx, f.db.followers, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}, func(tx pgx.Tx) error {
		now, lost, changed, err := f.locate(ctx, tx)
		switch {
		case err != nil:
		case lost:
			err = f.copy.Load(ctx, tx)
		case changed:
			err = f.applyChanges(ctx, tx)
		}
		if err != nil {
			return err
		}
		if f.at, f.askedAt = now, asked; then == nil {
			return nil
		}
		return then(ctx, tx)
	})
}

func (f *Follower) applyChanges(ctx context.Context, conn Conn) error {
	rows, _ := conn.Query(ctx, "SELECT kind, ref, gone, came FROM changes_since($1::text::pg_snapshot, $2)", f.at.snapshot, f.copy.Kinds)
	changes, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (c Change, err error) {
		err = row.Scan(&c.Kind, &c.Ref, &c.Gone, &c.Came)
		return c, err
	})
	if err != nil {
		return err
	}
	return f.copy.Apply(ctx, conn, changes)
}

// KeepUp loads the copy and follows the database until ctx ends. Answers are
// as fresh without it, but the first one after a pause would take longer.
func (f *Follower) KeepUp(ctx context.Context) {
	// The next request meets the same error, and reports it.
	repeat(ctx, keepUpInterval, func() { _ = f.CatchUp(ctx) })
}

// KeepChangesShort prunes the changes table until ctx ends.
func (db *DB) KeepChangesShort(ctx context.Context, failed func(error)) {
	repeat(ctx, pruneInterval, func() {
		if err := db.PruneChanges(ctx, KeepChanges); err != nil && ctx.Err() == nil {
			failed(err)
		}
	})
}

// PruneChanges deletes the changes that are older than keep, and records how far it went.
func (db *DB) PruneChanges(ctx context.Context, keep time.Duration) error {
	err := db.Tx(ctx, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, "SELECT pg_advisory_xact_lock(hashtext('saltern.changes'))"); err != nil {
			return err
		}
		// Staying below every running transaction means that one load is enough to get past the mark.
		// Ids from the future came with a dump of another server, and mean nothing here.
		_, err := tx.Exec(ctx, `
			WITH here AS (SELECT pg_snapshot_xmin(pg_current_snapshot()) AS oldest, pg_snapshot_xmax(pg_current_snapshot()) AS next),
			pruned AS (DELETE FROM changes c USING here WHERE c.xid < oldest AND c.at <= now() - $1::interval OR c.xid > next RETURNING c.xid)
			INSERT INTO changes_pruned AS mark (xid) SELECT xid FROM pruned, here WHERE xid < oldest ORDER BY xid DESC LIMIT 1
			ON CONFLICT (only_row) DO UPDATE SET xid = excluded.xid WHERE mark.xid < excluded.xid OR mark.xid >= (SELECT oldest FROM here)`, keep)
		return err
	})
	if err != nil {
		return fmt.Errorf("prune the changes: %w", err)
	}
	return nil
}

func repeat(ctx context.Context, pause time.Duration, work func()) {
	for {
		work()
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}
