package group

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/slicex"
)

// Definition says who is in a group.
type Definition struct {
	ID        int64
	Search    string
	MinionIDs []string
}

// DefinitionsIn returns those of the groups that a search names, and of the groups that their searches name in turn.
func DefinitionsIn(ctx context.Context, conn postgres.Conn, search string) (found []Definition, err error) {
	names := fleet.GroupsIn(search)
	if len(names) == 0 {
		return nil, nil
	}
	rows, _ := conn.Query(ctx, "SELECT name, id, search, minion_ids FROM groups WHERE deleted_at IS NULL ORDER BY id DESC")
	var name string
	var own Definition
	// A group's search mentions only older groups.
	if _, err := pgx.ForEachRow(rows, []any{&name, &own.ID, &own.Search, &own.MinionIDs}, func() error {
		if slices.ContainsFunc(names, func(named string) bool { return strings.EqualFold(named, name) }) {
			names, found = append(names, fleet.GroupsIn(own.Search)...), append(found, own)
		}
		return nil
	}); err != nil {
		return nil, fmt.Errorf("read groups: %w", err)
	}
	return found, nil
}

// JudgedByMissingGrains returns the Refs of the minions that the groups in a search judge by a grain which they no longer report.
func JudgedByMissingGrains(ctx context.Context, conn postgres.Conn, search string) ([]int64, error) {
	groups, err := DefinitionsIn(ctx, conn, search)
	if err != nil {
		return nil, err
	}
	rows, _ := conn.Query(ctx, `
		SELECT minion_ref FROM minion_grains WHERE missing IS NOT NULL
		  AND EXISTS (SELECT FROM jsonb_object_keys(missing) grain, unnest($1::text[]) search WHERE mentions_grain(search, grain))`,
		slicex.Map(groups, func(g Definition) string { return g.Search }))
	refs, err := pgx.CollectRows(rows, pgx.RowTo[int64])
	if err != nil {
		return nil, fmt.Errorf("find the minions that lack a group's grain: %w", err)
	}
	return refs, nil
}
