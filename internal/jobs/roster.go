package jobs

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/slicex"
)

// roster holds every id that a master ever listed. It is loaded when a user with a scope first needs it.
type roster struct {
	follower *postgres.Follower

	mu  sync.RWMutex
	ids map[string]struct{}
	// lengths are those of the ids.
	lengths []int
}

func newRoster(db *postgres.DB) *roster {
	r := &roster{ids: map[string]struct{}{}}
	r.follower = postgres.NewFollower(db, postgres.Copy{Kinds: []string{fleet.ChangedMinion},
		Load: func(ctx context.Context, conn postgres.Conn) error { return r.add(ctx, conn, "SELECT id FROM minions") },
		Apply: func(ctx context.Context, conn postgres.Conn, changes []postgres.Change) error {
			refs := slicex.Map(changes, func(change postgres.Change) int64 { return change.Ref })
			return r.add(ctx, conn, "SELECT id FROM minions WHERE ref = ANY($1)", pgx.QueryExecModeCacheDescribe, refs)
		}})
	return r
}

func (r *roster) add(ctx context.Context, conn postgres.Conn, sql string, args ...any) error {
	rows, _ := conn.Query(ctx, sql, args...)
	ids, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return fmt.Errorf("list minion ids: %w", err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, id := range ids {
		if r.ids[id] = struct{}{}; !slices.Contains(r.lengths, len(id)) {
			r.lengths = append(r.lengths, len(id))
		}
	}
	return nil
}

func (r *roster) has(id string) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	_, known := r.ids[id]
	return known
}

func (r *roster) idLengths() []int {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.Clone(r.lengths)
}
