package fleet

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
)

// Deleted is the status of a minion that no longer has a key. Only GetOrDeleted returns one.
const Deleted Status = "deleted"

// GetOrDeleted is Get for a reader of history: it also finds a minion whose key is deleted, as that last was.
func (s *Service) GetOrDeleted(ctx context.Context, actor permit.Actor, name Name) (Minion, error) {
	minion, missing := s.Get(ctx, actor, name)
	if !fault.Is(missing, fault.NotFound) || !actor.Can(permit.ViewMinion, name.ID) {
		return minion, missing
	}
	m := Minion{Identity: Identity{Status: Deleted}, PatchFacts: PatchFacts{Scan: ScanUnknown, Verdict: noScan().verdict}}
	columns, targets := grainColumns(&m)
	err := s.db.QueryRow(ctx, "SELECT ref, master, id, fingerprint, last_seen_at, grains_at, removed_at, "+columns+`
		FROM minions WHERE id = $1 AND $2 IN ('', master) AND master = ANY($3) AND removed_at IS NOT NULL ORDER BY removed_at DESC LIMIT 1`,
		postgres.Text(name.ID), postgres.Text(name.Master), s.masters.Names()).
		Scan(append([]any{&m.Ref, &m.Master, &m.ID, &m.Fingerprint, &m.LastSeen, &m.Refreshed, &m.DeletedAt}, targets...)...)
	if postgres.IsNoRows(err) {
		return Minion{}, missing
	}
	if err != nil {
		return Minion{}, fmt.Errorf("find a deleted minion: %w", err)
	}
	return m, nil
}

// Spell returns the id that someone means by what they typed into a filter. Unless that is an id, it is the one
// id in the actor's view, present or deleted, that differs only in case or in the space around it. Failing that it is typed, trimmed.
func (s *Service) Spell(ctx context.Context, actor permit.Actor, typed string) (string, error) {
	typed = postgres.Text(typed)
	trimmed := strings.TrimSpace(typed)
	if trimmed == "" {
		return "", nil
	}
	// The first two use the index.
	for _, try := range [][2]string{{"id = $1", typed}, {"id = $1", trimmed}, {`lower(id COLLATE "default") = lower($1)`, trimmed}} {
		rows, _ := s.db.Query(ctx, "SELECT DISTINCT id FROM minions WHERE "+try[0]+" AND (id ~ ALL($2::text[]) OR id ~ ALL($3::text[]))",
			try[1], actor.Scope(permit.ViewMinion), actor.Scope(permit.ViewKey))
		ids, err := pgx.CollectRows(rows, pgx.RowTo[string])
		if err != nil {
			return "", fmt.Errorf("find the minion that is meant: %w", err)
		}
		if len(ids) == 1 {
			return ids[0], nil
		}
	}
	return trimmed, nil
}
