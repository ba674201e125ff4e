package maintenance

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/revision"
)

// CreateFreeze adds a freeze and returns its id.
func (s *Service) CreateFreeze(ctx context.Context, actor permit.Actor, draft FreezeDraft) (id int64, err error) {
	action := audit.Action{Name: "freeze.create", Resource: "freeze:new"}
	err = s.change(ctx, actor, &action, func(tx pgx.Tx) error {
		f, err := draft.freeze(s.Now())
		if err := cmp.Or(err, checkGroups(ctx, tx, f.Binding, Binding{})); err != nil {
			return err
		}
		if err := tx.QueryRow(ctx, "INSERT INTO freezes (reason, from_at, until_at, everyone, group_ids, zone) VALUES ($1, $2, $3, $4, $5, $6) RETURNING id",
			f.Reason, f.From, f.Until, f.Everyone, f.GroupIDs, f.Zone).Scan(&id); err != nil {
			return err
		}
		action.Resource, action.Args = fmt.Sprintf("freeze:%d", id), map[string]any{"new": f.facts()}
		return nil
	})
	return id, err
}

// UpdateFreeze redefines a freeze that has not ended.
func (s *Service) UpdateFreeze(ctx context.Context, actor permit.Actor, id int64, draft FreezeDraft) error {
	action := audit.Action{Name: "freeze.update", Resource: fmt.Sprintf("freeze:%d", id)}
	return s.change(ctx, actor, &action, func(tx pgx.Tx) error {
		old, err := s.lockFreeze(ctx, tx, id)
		if err != nil {
			return err
		}
		f, err := draft.freeze(s.Now())
		if err := cmp.Or(err, checkGroups(ctx, tx, f.Binding, old.Binding)); err != nil {
			return err
		}
		action.Args = map[string]any{"old": old.facts(), "new": f.facts()}
		_, err = tx.Exec(ctx, "UPDATE freezes SET reason = $2, from_at = $3, until_at = $4, everyone = $5, group_ids = $6, zone = $7 WHERE id = $1",
			id, f.Reason, f.From, f.Until, f.Everyone, f.GroupIDs, f.Zone)
		return err
	})
}

// DeleteFreeze lifts a freeze that has not ended.
func (s *Service) DeleteFreeze(ctx context.Context, actor permit.Actor, id int64) error {
	action := audit.Action{Name: "freeze.delete", Resource: fmt.Sprintf("freeze:%d", id)}
	return s.change(ctx, actor, &action, func(tx pgx.Tx) error {
		old, err := s.lockFreeze(ctx, tx, id)
		if err != nil {
			return err
		}
		action.Args = map[string]any{"old": old.facts()}
		_, err = tx.Exec(ctx, "DELETE FROM freezes WHERE id = $1", id)
		return err
	})
}

// lockFreeze refuses an edit that is stale.
func (s *Service) lockFreeze(ctx context.Context, tx pgx.Tx, id int64) (Freeze, error) {
	rows, _ := tx.Query(ctx, "SELECT id, reason, from_at, until_at, zone, everyone, group_ids FROM freezes WHERE id = $1 AND until_at > $2 FOR UPDATE", id, s.Now())
	f, err := pgx.CollectExactlyOneRow(rows, pgx.RowToStructByPos[Freeze])
	if postgres.IsNoRows(err) {
		return f, noSuchFreeze()
	}
	if err != nil {
		return f, err
	}
	return f, revision.Check(ctx, f.Fields())
}

func (f Freeze) facts() map[string]any {
	return map[string]any{"reason": f.Reason, "from": f.From.UTC().Format(time.RFC3339), "until": f.Until.UTC().Format(time.RFC3339),
		"zone": f.Zone, "everyone": f.Everyone, "group_ids": f.GroupIDs}
}

// Fields are what an edit can change.
func (f Freeze) Fields() revision.Fields {
	return revision.Fields{"Reason": f.Reason, "From": f.From.UTC().Format(time.RFC1123), "Until": f.Until.UTC().Format(time.RFC1123),
		"Time zone": f.Zone, "Every minion": f.Everyone, revision.Groups: f.GroupIDs}
}
