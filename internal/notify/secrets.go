package notify

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/seal"
)

const unreadableSecrets = "its secrets were stored under another secret key. Put that key back, or enter them again under Settings → Notifications"

// readDestinations returns destinations with their secrets, or marked as Unreadable.
func readDestinations(ctx context.Context, conn postgres.Conn, key seal.Key, clause string, args ...any) ([]Draft, error) {
	rows, _ := conn.Query(ctx, `SELECT id, name, channel, kinds, settings, group_ids, digest, coalesce(secrets, '{}'), sealed FROM notify_destinations `+clause, args...)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (d Draft, err error) {
		var sealed []byte
		if err := row.Scan(&d.ID, &d.Name, &d.Channel, &d.Kinds, &d.Settings, &d.GroupIDs, &d.Digest, &d.Secrets, &sealed); err != nil || sealed == nil {
			return d, err
		}
		opened, err := key.Open(resourceOf(d.ID), sealed)
		if d.Unreadable = err != nil; d.Unreadable {
			return d, nil
		}
		return d, json.Unmarshal(opened, &d.Secrets)
	})
}

func (d Draft) storeSecrets(ctx context.Context, conn postgres.Conn, key seal.Key) error {
	var sealed []byte
	if d.Secrets != (Secrets{}) {
		encoded, err := json.Marshal(d.Secrets)
		if err != nil {
			return err
		}
		if sealed, err = key.Seal(ctx, conn, resourceOf(d.ID), encoded); err != nil {
			return err
		}
	}
	_, err := conn.Exec(ctx, `UPDATE notify_destinations SET secrets = NULL, sealed = $2 WHERE id = $1`, d.ID, sealed)
	return err
}

// SealClear encrypts the secrets that an earlier release or its backup left in clear, and names their destinations.
func SealClear(ctx context.Context, tx pgx.Tx, key seal.Key) (names []string, err error) {
	inClear, err := readDestinations(ctx, tx, key, `WHERE secrets IS NOT NULL ORDER BY lower(name) FOR NO KEY UPDATE`)
	if err != nil {
		return nil, fmt.Errorf("read the destinations: %w", err)
	}
	for _, d := range inClear {
		if err := d.storeSecrets(ctx, tx, key); err != nil {
			return nil, err
		}
		names = append(names, d.Name)
	}
	return names, nil
}

// Unreadable names the destinations whose secrets key does not open.
func Unreadable(ctx context.Context, conn postgres.Conn, key seal.Key) (names []string, err error) {
	all, err := readDestinations(ctx, conn, key, `ORDER BY lower(name)`)
	for _, d := range all {
		if d.Unreadable {
			names = append(names, d.Name)
		}
	}
	return names, err
}
