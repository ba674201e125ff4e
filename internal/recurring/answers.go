package recurring

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
)

// This file answers what earlier layers must know of recurring rollouts. Package app hands them these functions.

// Searches returns the search of each.
func Searches(ctx context.Context, conn postgres.Conn) ([]string, error) {
	rows, _ := conn.Query(ctx, "SELECT search FROM recurrences")
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

// UsingWindow returns those that are planned for a window.
func UsingWindow(ctx context.Context, conn postgres.Conn, actor permit.Actor, windowID int64) ([]maintenance.Use, error) {
	rows, _ := conn.Query(ctx, "SELECT 'the recurring rollout ' || name, owner_id = $2 OR $3 FROM recurrences WHERE window_id = $1 ORDER BY id",
		windowID, actor.UserID, actor.CanAll(permit.ViewMinion) && actor.CanAll(permit.ViewRollout))
	return pgx.CollectRows(rows, pgx.RowToStructByPos[maintenance.Use])
}
