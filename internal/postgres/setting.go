package postgres

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/revision"
)

// Setting is a named value that admins change while the console runs. Its owner
// checks the permission and writes the audit record.
type Setting[T any] struct {
	Name    string
	Default T
}

// Get returns the stored value, laid over the default.
func (s Setting[T]) Get(ctx context.Context, conn Conn) (T, error) {
	value := s.Default
	var stored []byte
	err := conn.QueryRow(ctx, "SELECT value FROM settings WHERE name = $1", s.Name).Scan(&stored)
	if err == nil {
		err = json.Unmarshal(stored, &value)
	}
	if err != nil && !IsNoRows(err) {
		return s.Default, fmt.Errorf("read the setting %s: %w", s.Name, err)
	}
	return value, nil
}

// Set stores a value.
func (s Setting[T]) Set(ctx context.Context, conn Conn, value T) error {
	return s.store(ctx, conn, value, "UPDATE SET value = excluded.value")
}

// SetOnce is Set unless a value is stored.
func (s Setting[T]) SetOnce(ctx context.Context, conn Conn, value T) error {
	return s.store(ctx, conn, value, "NOTHING")
}

func (s Setting[T]) store(ctx context.Context, conn Conn, value T, onConflict string) error {
	encoded, err := json.Marshal(value)
	if err == nil {
		_, err = conn.Exec(ctx, "INSERT INTO settings VALUES ($1, $2) ON CONFLICT (name) DO "+onConflict, s.Name, encoded)
	}
	if err != nil {
		return fmt.Errorf("store the setting %s: %w", s.Name, err)
	}
	return nil
}

// Lock is Get, and keeps other edits out until tx ends. There may be no row to lock.
func (s Setting[T]) Lock(ctx context.Context, tx pgx.Tx) (T, error) {
	if _, err := tx.Exec(ctx, "SELECT pg_advisory_xact_lock(hashtext('saltern.setting.' || $1))", s.Name); err != nil {
		return s.Default, fmt.Errorf("lock the setting %s: %w", s.Name, err)
	}
	return s.Get(ctx, tx)
}

// Edit is Set for a person's edit, which is refused if it is stale.
func (s Setting[T]) Edit(ctx context.Context, tx pgx.Tx, value T, fields func(T) revision.Fields) error {
	old, err := s.Lock(ctx, tx)
	if err != nil {
		return err
	}
	if err := revision.Check(ctx, fields(old)); err != nil {
		return err
	}
	return s.Set(ctx, tx, value)
}
