package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/saltern/saltern/migrations"
)

// migrationLock is an advisory lock key: "Saltern" in ASCII.
const migrationLock = 0x53616c7465726e

// Migrate brings the schema up to date. Processes that start together take
// turns. A database written by a newer release is refused and left untouched.
func (db *DB) Migrate(ctx context.Context) error {
	// The lock ends with its connection.
	lock, err := pgx.ConnectConfig(ctx, db.Config().ConnConfig)
	if err != nil {
		return fmt.Errorf("connect for the migration lock: %w", err)
	}
	defer func() { _ = lock.Close(context.WithoutCancel(ctx)) }()
	if _, err := lock.Exec(ctx, "SELECT pg_advisory_lock($1)", int64(migrationLock)); err != nil {
		return fmt.Errorf("take the migration lock: %w", err)
	}
	provider, err := migrations.NewProvider(stdlib.OpenDBFromPool(db.Pool))
	if err != nil {
		return fmt.Errorf("read the migrations: %w", err)
	}
	defer func() { _ = provider.Close() }()
	current, known, err := provider.GetVersions(ctx)
	if err != nil {
		return fmt.Errorf("read the schema version: %w", err)
	}
	if current > known {
		return fmt.Errorf("the database was written by a newer release of Saltern (schema %d; this release knows %d): "+
			"run that release, or restore a backup made before the upgrade", current, known)
	}
	if _, err := provider.Up(ctx); err != nil {
		return fmt.Errorf("migrate the database: %w", err)
	}
	return nil
}
