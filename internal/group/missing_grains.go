package group

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/postgres"
)

// JudgedByMissingGrains returns the Refs of the minions that the groups in a search judge by a grain which they no longer report.
func JudgedByMissingGrains(ctx context.Context, conn postgres.Conn, search string) ([]int64, error) {
	rows, _ := conn.Query(ctx, "SELECT name, search FROM groups WHERE deleted_at IS NULL ORDER BY id DESC")
	names, searches := fleet.GroupsIn(search), []string{}
	var name, own string
	// A group's search mentions only older groups.
	_, err := pgx.ForEachRow(rows, []any{&name, &own}, func() error {
		if slices.ContainsFunc(names, func(named string) bool { return strings.EqualFold(named, name) }) {
			names, searches = append(names, fleet.GroupsIn(own)...), append(searches, own)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read groups: %w", err)
	}
	rows, _ = conn.Query(ctx, `
		SELECT minion_ref FROM minion_grains WHERE missing IS NOT NULL
		  AND EXISTS (SELECT FROM jsonb_object_keys(missing) grain, unnest($1::text[]) search WHERE mentions_grain(search, grain))`, searches)
	refs, err := pgx.CollectRows(rows, pgx.RowTo[int64])
	if err != nil {
		return nil, fmt.Errorf("find the minions that lack a group's grain: %w", err)
	}
	return refs, nil
}
