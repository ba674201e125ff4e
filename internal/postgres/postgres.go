// Package postgres opens, migrates and, when asked, runs the database.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/multitracer"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	defaultMaxConns = 16
	// indexConns has one for each index, so that none waits for another's long load.
	indexConns     = 4
	connectTimeout = 10 * time.Second
)

// Conn is the pool or a transaction.
type Conn interface {
	Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
	SendBatch(ctx context.Context, batch *pgx.Batch) pgx.BatchResults
}

// DB is a connection pool.
type DB struct {
	*pgxpool.Pool
	indexes *pgxpool.Pool
	open    context.Context
	end     context.CancelFunc
}

// Open connects to the database at url and checks that it answers.
func Open(ctx context.Context, url string) (*DB, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		// The driver's error can quote the URL, password included.
		return nil, errors.New("the database URL is not valid; it looks like postgres://user:password@host/database")
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = defaultMaxConns
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = connectTimeout
	}
	yields := &yielding{}
	config.ConnConfig.Tracer = &multitracer.Tracer{PoolAcquireTracers: []pgxpool.AcquireTracer{yields}, PoolReleaseTracers: []pgxpool.ReleaseTracer{yields}}
	// Compiling a query takes longer than running any of ours. Poolers refuse this as a start-up parameter.
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, "SET jit = off")
		return err
	}
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("connect to PostgreSQL: %w", err)
	}
	if err := pool.Ping(ctx); err != nil {
		pool.Close()
		return nil, fmt.Errorf("connect to PostgreSQL: %w", err)
	}
	db := &DB{Pool: pool}
	config = config.Copy()
	config.MaxConns, config.MinConns, config.MinIdleConns = indexConns, 0, 0
	if db.indexes, err = pgxpool.NewWithConfig(ctx, config); err != nil {
		pool.Close()
		return nil, fmt.Errorf("connect to PostgreSQL: %w", err)
	}
	db.open, db.end = context.WithCancel(context.WithoutCancel(ctx))
	return db, nil
}

// ForIndexes returns connections that are kept apart, so that an index never waits for a
// transaction that waits for it. open ends at Close.
func (db *DB) ForIndexes() (pool *pgxpool.Pool, open context.Context) { return db.indexes, db.open }

// Close closes every connection, once it is no longer in use.
func (db *DB) Close() {
	db.end()
	db.indexes.Close()
	db.Pool.Close()
}

// Tx runs work in a transaction, and commits if it returns nil.
func (db *DB) Tx(ctx context.Context, work func(tx pgx.Tx) error) error {
	tx, err := db.Begin(ctx)
	if err != nil {
		return fmt.Errorf("begin: %w", err)
	}
	// Rolling back after a commit does nothing.
	defer func() { _ = tx.Rollback(context.WithoutCancel(ctx)) }()
	if err := work(tx); err != nil {
		return err
	}
	return tx.Commit(ctx)
}

// IsNoRows reports whether a single-row query found nothing.
func IsNoRows(err error) bool {
	return errors.Is(err, pgx.ErrNoRows)
}

// IsDuplicate reports whether a write broke a unique constraint.
func IsDuplicate(err error) bool {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	return ok && pgErr.Code == "23505"
}
