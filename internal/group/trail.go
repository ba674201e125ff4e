package group

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
)

// Trace tells the audit log which minion is meant by a typed id, and which groups it has been in, under each of their names.
func (s *Service) Trace(ctx context.Context, actor permit.Actor, master, typed string) (id string, groups []audit.Membership, err error) {
	if id, err = s.fleet.Spell(ctx, actor, typed); err != nil || !actor.Can(permit.ViewMinion, id) {
		return id, nil, err
	}
	rows, _ := s.DB.Query(ctx, `
		WITH held AS (
			SELECT group_id, max(coalesce(until_at, 'infinity')) AS left_at FROM group_members
			WHERE minion_ref = ANY(ARRAY(SELECT ref FROM minions WHERE id = $1 AND $2 IN ('', master))) GROUP BY 1),
		names AS (SELECT group_id, name, until_at FROM earlier_group_names UNION ALL SELECT id, name, coalesce(deleted_at, 'infinity') FROM groups)
		SELECT group_id, name, coalesce(lag(until_at) OVER (PARTITION BY group_id ORDER BY until_at),
		           -- A deleted group may have had the name before.
		           (SELECT max(o.until_at) FROM names o WHERE lower(o.name) = lower(n.name) AND o.until_at < n.until_at), 'epoch'),
		       least(until_at, left_at, '9999-01-01')
		FROM held JOIN names n USING (group_id)`, id, master)
	if groups, err = pgx.CollectRows(rows, pgx.RowToStructByPos[audit.Membership]); err != nil {
		return id, nil, fmt.Errorf("read the minion's groups: %w", err)
	}
	return id, groups, nil
}

// DeleteHistory deletes the names that groups had lost before a time.
func DeleteHistory(ctx context.Context, conn postgres.Conn, before time.Time) error {
	_, err := conn.Exec(ctx, "DELETE FROM earlier_group_names WHERE until_at < $1", before)
	return err
}
