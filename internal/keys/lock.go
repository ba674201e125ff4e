package keys

import (
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/background"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/postgres"
)

// lock keeps every other action, in any process, off some ids. Both would go by the same
// listing, so a double click would be sent twice and two keys of one id could overwrite each other.
type lock struct {
	id      uuid.UUID
	release func()
}

// lockIDs locks what it can, and fails the results whose id another action is changing.
func (s *Service) lockIDs(ctx context.Context, master string, results []*Result) (held lock, free, busy []*Result, err error) {
	digests := make([][]byte, len(results))
	for i, result := range results {
		sum := sha256.Sum256([]byte(master + "\x00" + result.ID))
		digests[i] = sum[:]
	}
	held.id = uuid.New()
	taken, err := s.takeLocks(ctx, held.id, digests)
	if err != nil {
		return lock{}, nil, nil, fmt.Errorf("lock the keys: %w", err)
	}
	for i, result := range results {
		if taken[string(digests[i])] {
			free = append(free, result)
			continue
		}
		result.fail(conflict("in_progress", "The key of %s is already being changed. Check the list in a moment.", result.ID))
		busy = append(busy, result)
	}
	// Locks that were lost are found out in the transaction that comes before each send.
	_, stop := background.KeepLease(ctx, s.masters[master].Config().Logger, func(ctx context.Context) (bool, error) { return renewLocks(ctx, s.db, held.id) })
	held.release = func() {
		stop()
		// If this fails, the locks run out.
		_, _ = s.db.Exec(ctx, "DELETE FROM key_actions WHERE id = $1", held.id)
	}
	return held, free, busy, nil
}

func (s *Service) takeLocks(ctx context.Context, action uuid.UUID, digests [][]byte) (map[string]bool, error) {
	if _, err := s.db.Exec(ctx, "DELETE FROM key_actions WHERE id IN (SELECT id FROM key_actions WHERE held_until < now() FOR UPDATE SKIP LOCKED)"); err != nil {
		return nil, err
	}
	// Taking them in order keeps two bulk actions from a deadlock.
	rows, _ := s.db.Query(ctx, `
		WITH action AS (INSERT INTO key_actions VALUES ($1, now() + $2::interval))
		INSERT INTO key_locks SELECT digest, $1 FROM unnest($3::bytea[]) digest ORDER BY digest
		ON CONFLICT DO NOTHING RETURNING digest`, action, background.LeaseTime, digests)
	taken := map[string]bool{}
	var digest []byte
	_, err := pgx.ForEachRow(rows, []any{&digest}, func() error { taken[string(digest)] = true; return nil })
	return taken, err
}

func renewLocks(ctx context.Context, conn postgres.Conn, action uuid.UUID) (held bool, err error) {
	renewed, err := conn.Exec(ctx, "UPDATE key_actions SET held_until = now() + $2::interval WHERE id = $1", action, background.LeaseTime)
	return renewed.RowsAffected() == 1, err
}

// renew fails if the locks ran out and were cleared away, so that another action may have them.
func (l lock) renew(ctx context.Context, conn postgres.Conn) error {
	held, err := renewLocks(ctx, conn, l.id)
	if err != nil {
		return fmt.Errorf("renew the keys' locks: %w", err)
	}
	if !held {
		return fault.New(fault.Conflict, "lock_lost", "Not sent, because the database was out of reach for too long. Check the list and try again.")
	}
	return nil
}
