package maintenance

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/revision"
	"github.com/saltern/saltern/internal/slicex"
)

// Create adds a window and returns its id. Like every change here, it needs edit:settings.
func (s *Service) Create(ctx context.Context, actor permit.Actor, draft Draft) (id int64, err error) {
	action := audit.Action{Name: "window.create", Resource: "window:new"}
	err = s.change(ctx, actor, &action, func(tx pgx.Tx) error {
		w, err := draft.window()
		if err := cmp.Or(err, checkGroups(ctx, tx, w.Binding, Binding{})); err != nil {
			return err
		}
		err = tx.QueryRow(ctx, "INSERT INTO windows (name, rule, everyone, group_ids) VALUES ($1, $2, $3, $4) RETURNING id",
			w.Name, w.Schedule, w.Everyone, w.GroupIDs).Scan(&id)
		if err != nil {
			return storeFailure(w, err)
		}
		action.Resource, action.Args = fmt.Sprintf("window:%d", id), map[string]any{"new": w.facts()}
		return nil
	})
	return id, err
}

// Update redefines a window. Rollouts that wait for it follow the new times.
func (s *Service) Update(ctx context.Context, actor permit.Actor, id int64, draft Draft) error {
	action := audit.Action{Name: "window.update", Resource: fmt.Sprintf("window:%d", id)}
	return s.change(ctx, actor, &action, func(tx pgx.Tx) error {
		old, err := lockWindow(ctx, tx, id)
		if err != nil {
			return err
		}
		w, err := draft.window()
		if err := cmp.Or(err, checkGroups(ctx, tx, w.Binding, old.Binding)); err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, "UPDATE windows SET name = $2, rule = $3, everyone = $4, group_ids = $5 WHERE id = $1",
			id, w.Name, w.Schedule, w.Everyone, w.GroupIDs); err != nil {
			return storeFailure(w, err)
		}
		action.Args = map[string]any{"old": old.facts(), "new": w.facts()}
		return nil
	})
}

// Delete removes a window. One that an unfinished rollout chose, or a recurring rollout uses, is a Conflict.
func (s *Service) Delete(ctx context.Context, actor permit.Actor, id int64) error {
	action := audit.Action{Name: "window.delete", Resource: fmt.Sprintf("window:%d", id)}
	return s.change(ctx, actor, &action, func(tx pgx.Tx) error {
		old, err := lockWindow(ctx, tx, id)
		if err != nil {
			return err
		}
		if err := s.checkUnused(ctx, tx, actor, old); err != nil {
			return err
		}
		action.Args = map[string]any{"old": old.facts()}
		_, err = tx.Exec(ctx, "DELETE FROM windows WHERE id = $1", id)
		return err
	})
}

// change checks the permission, does the work, and records and signals it. The work may fill in action.
func (s *Service) change(ctx context.Context, actor permit.Actor, action *audit.Action, work func(tx pgx.Tx) error) error {
	return s.Audit.Change(ctx, actor, permit.EditSettings, action, Topic, work)
}

// lockWindow refuses an edit that is stale.
func lockWindow(ctx context.Context, tx pgx.Tx, id int64) (Window, error) {
	rows, _ := tx.Query(ctx, "SELECT id, name, rule, everyone, group_ids FROM windows WHERE id = $1 FOR UPDATE", id)
	w, err := pgx.CollectExactlyOneRow(rows, pgx.RowToStructByPos[Window])
	if postgres.IsNoRows(err) {
		return w, noSuchWindow()
	}
	if err != nil {
		return w, err
	}
	return w, revision.Check(ctx, w.Fields())
}

func storeFailure(w Window, err error) error {
	if postgres.IsDuplicate(err) {
		return fault.New(fault.Conflict, "duplicate_window", "There is already a window called %s.", w.Name)
	}
	return err
}

// checkGroups refuses a group that does not exist. A deleted one may stay, but not be added.
func checkGroups(ctx context.Context, tx pgx.Tx, wanted, old Binding) error {
	rows, _ := tx.Query(ctx, `SELECT wanted::text FROM unnest($1::bigint[]) wanted
		WHERE NOT EXISTS (SELECT FROM groups WHERE id = wanted AND (deleted_at IS NULL OR id = ANY($2)))`, wanted.GroupIDs, old.GroupIDs)
	unknown, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err == nil && len(unknown) > 0 {
		return fault.New(fault.Invalid, "unknown_group", "There is no group with the id %s.", fault.Names(unknown))
	}
	return err
}

// Use is something that relies on a window, and whether the actor may view it.
type Use struct {
	Name    string
	Visible bool
}

// FindUses returns one package's uses of a window.
type FindUses func(ctx context.Context, conn postgres.Conn, actor permit.Actor, windowID int64) ([]Use, error)

// checkUnused names the window's users, as far as the actor may view them.
func (s *Service) checkUnused(ctx context.Context, tx pgx.Tx, actor permit.Actor, w Window) error {
	var uses []Use
	for _, find := range s.findUses {
		found, err := find(ctx, tx, actor, w.ID)
		if err != nil {
			return err
		}
		uses = append(uses, found...)
	}
	if len(uses) == 0 {
		return nil
	}
	var parts []string
	named := slicex.Map(slicex.Filter(uses, func(use Use) bool { return use.Visible }), func(use Use) string { return use.Name })
	if len(named) > 0 {
		parts = append(parts, fault.Names(named))
	}
	if len(uses) > len(named) {
		parts = append(parts, "rollouts that you may not view")
	}
	return fault.New(fault.Conflict, "window_in_use", "%s is used by %s. Finish, cancel or change those first.", w.Name, strings.Join(parts, " and "))
}

func (w Window) facts() map[string]any {
	return map[string]any{"name": w.Name, "rule": w.Schedule.String(), "everyone": w.Everyone, "group_ids": w.GroupIDs}
}

// Fields are what an edit can change.
func (w Window) Fields() revision.Fields {
	return revision.Fields{"Name": w.Name, "When": w.Schedule.String(), "Every minion": w.Everyone, revision.Groups: w.GroupIDs}
}
