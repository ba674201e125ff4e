package recurring

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/revision"
	"github.com/saltern/saltern/internal/schedule"
)

// Create saves a recurrence that the actor owns, and returns its id. It needs plan:patch on the minions that match now.
func (s *Service) Create(ctx context.Context, actor permit.Actor, draft Draft) (id int64, err error) {
	action := audit.Action{Name: "recurrence.create", Resource: "recurrence:new"}
	if draft, err = s.check(ctx, actor, draft, Recurrence{}); err != nil {
		return 0, s.Audit.Refuse(ctx, actor, action, err)
	}
	err = s.Audit.Change(ctx, actor, permit.PlanPatch, &action, Topic, func(tx pgx.Tx) error {
		if err := cmp.Or(lockWindow(ctx, tx, draft.WindowID), lockLeader(ctx, tx, 0, draft.FollowsID)); err != nil {
			return err
		}
		err := tx.QueryRow(ctx, `INSERT INTO recurrences (name, search, scope, window_id, lead_hours, owner_id, state, watched_at, options, change_reference, follows_id, wait_hours)
			VALUES ($1, $2, $3, $4, $5, $6, 'active', $7, $8, $9, nullif($10, 0), $11) RETURNING id`,
			draft.Name, draft.Search, draft.Scope, draft.WindowID, draft.LeadHours, actor.UserID, s.Now(), draft.Options, draft.ChangeReference, draft.FollowsID, draft.WaitHours).Scan(&id)
		if err != nil {
			return storeFailure(draft, err)
		}
		action.Resource, action.Args = resource(id), map[string]any{"new": draft.facts(actor.Username)}
		return wake(ctx, tx, id)
	})
	return id, err
}

// Update redefines a recurrence and makes the actor its owner, so that nobody acts
// in another's name. A stopped one becomes active; a paused one stays paused.
func (s *Service) Update(ctx context.Context, actor permit.Actor, id int64, draft Draft) error {
	return s.change(ctx, actor, "recurrence.update", id, func(r Recurrence) (*Recurrence, error) {
		if r.State == Stopped {
			r.State = Active
		}
		return s.adopt(ctx, actor, r, draft)
	})
}

// Resume makes a paused or stopped recurrence active, and the actor its owner.
func (s *Service) Resume(ctx context.Context, actor permit.Actor, id int64) error {
	return s.change(ctx, actor, "recurrence.resume", id, func(r Recurrence) (*Recurrence, error) {
		if r.State == Active {
			return nil, fault.New(fault.Conflict, "wrong_state", "%s is already active.", r.Name)
		}
		r.State = Active
		return s.adopt(ctx, actor, r, r.Draft)
	})
}

// Pause keeps a recurrence from planning. Rollouts that it has planned are left alone.
func (s *Service) Pause(ctx context.Context, actor permit.Actor, id int64) error {
	return s.change(ctx, actor, "recurrence.pause", id, func(r Recurrence) (*Recurrence, error) {
		if r.State != Active {
			return nil, fault.New(fault.Conflict, "wrong_state", "%s is already %s.", r.Name, r.State)
		}
		r.State = Paused
		return &r, nil
	})
}

// Delete removes a recurrence. Rollouts that it has planned are left alone.
func (s *Service) Delete(ctx context.Context, actor permit.Actor, id int64) error {
	return s.change(ctx, actor, "recurrence.delete", id, func(Recurrence) (*Recurrence, error) { return nil, nil })
}

func (s *Service) adopt(ctx context.Context, actor permit.Actor, r Recurrence, draft Draft) (_ *Recurrence, err error) {
	r.OwnerID, r.Owner = actor.UserID, actor.Username
	r.Draft, err = s.check(ctx, actor, draft, r)
	return &r, err
}

// change stores what edit makes of a recurrence, or deletes it if that is nil.
func (s *Service) change(ctx context.Context, actor permit.Actor, verb string, id int64, edit func(Recurrence) (*Recurrence, error)) error {
	action := audit.Action{Name: verb, Resource: resource(id)}
	refuse := func(err error) error { return s.Audit.Refuse(ctx, actor, action, err) }
	if err := actor.Require(permit.PlanPatch); err != nil {
		return refuse(err)
	}
	old, err := s.Get(ctx, actor, id)
	if err != nil {
		return refuse(err)
	}
	if err := old.CheckEditor(actor); err != nil {
		return refuse(err)
	}
	if err := revision.Check(ctx, old.Fields()); err != nil {
		return refuse(err)
	}
	edited, err := edit(old)
	if err != nil {
		return refuse(err)
	}
	action.Args = map[string]any{"old": old.facts(old.Owner)}
	if edited != nil {
		action.Args["new"] = edited.facts(edited.Owner)
	}
	return s.Audit.Change(ctx, actor, permit.PlanPatch, &action, Topic, func(tx pgx.Tx) error {
		if err := lock(ctx, tx, old); err != nil {
			return err
		}
		if err := s.write(ctx, tx, id, edited); err != nil {
			return err
		}
		if err := cmp.Or(s.voidEdited(ctx, tx), old.reconsider(ctx, tx)); err != nil {
			return err
		}
		return wake(ctx, tx, id)
	})
}

// voidEdited ends the approvals whose rule is no longer as it was approved, which include those of later rings.
func (s *Service) voidEdited(ctx context.Context, tx pgx.Tx) error {
	all, err := load(ctx, tx, nil)
	if err != nil {
		return err
	}
	for _, r := range all {
		if r.Approval.Stands() && r.Approval.Digest != r.Digest {
			if err := s.end(ctx, tx, permit.System(), "recurrence.void", r, r.lapse(s.Now())); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Service) write(ctx context.Context, tx pgx.Tx, id int64, r *Recurrence) error {
	if r == nil {
		deleted, err := tx.Exec(ctx, "DELETE FROM recurrences WHERE id = $1 AND NOT EXISTS (SELECT FROM recurrences WHERE follows_id = $1)", id)
		if err == nil && deleted.RowsAffected() == 0 {
			return fault.New(fault.Conflict, "in_use", "Another recurring rollout follows this one. Delete or edit that first.")
		}
		return err
	}
	if err := cmp.Or(lockWindow(ctx, tx, r.WindowID), lockLeader(ctx, tx, id, r.FollowsID)); err != nil {
		return err
	}
	_, err := tx.Exec(ctx, `UPDATE recurrences SET name = $2, search = $3, scope = $4, window_id = $5, lead_hours = $6, owner_id = $7,
		state = $8, stop_reason = '', watched_at = $9, revision = revision + 1,
		options = $10, change_reference = $11, follows_id = nullif($12, 0), wait_hours = $13 WHERE id = $1`,
		id, r.Name, r.Search, r.Scope, r.WindowID, r.LeadHours, r.OwnerID, r.State, s.Now(), r.Options, r.ChangeReference, r.FollowsID, r.WaitHours)
	return storeFailure(r.Draft, err)
}

func planRights() []permit.Right {
	return []permit.Right{permit.PlanPatch, permit.ViewMinion, permit.ViewRollout}
}

func mayPlan(actor permit.Actor, ids ...string) error {
	for _, right := range planRights() {
		if err := actor.Require(right, ids...); err != nil {
			return err
		}
	}
	return nil
}

// targets returns the accepted minions that a search finds for the actor, who must be able to plan them all.
func (s *Service) targets(ctx context.Context, actor permit.Actor, query fleet.Query) ([]fleet.Identity, error) {
	minions, err := s.fleet.List(ctx, actor, query)
	if err != nil {
		return nil, err
	}
	var accepted []fleet.Identity
	for _, minion := range minions {
		if minion.Status.Accepted() {
			accepted = append(accepted, minion.Identity)
		}
	}
	return accepted, mayPlan(actor, fleet.IDs(accepted)...)
}

// codeChanged is the fault of work that another change overtook.
const codeChanged = "recurrence_changed"

func overtaken() error {
	return fault.New(fault.Conflict, codeChanged, "The recurring rollout has just changed. Look at it and try again.")
}

// lock locks a recurrence until tx ends, provided that it is still as it was read.
func lock(ctx context.Context, tx pgx.Tx, r Recurrence) error {
	locked, err := tx.Exec(ctx, "SELECT FROM recurrences WHERE id = $1 AND revision = $2 FOR UPDATE", r.ID, r.revision)
	if err == nil && locked.RowsAffected() == 0 {
		return overtaken()
	}
	return err
}

// lockWindow keeps a window from being deleted until tx ends.
func lockWindow(ctx context.Context, tx pgx.Tx, id int64) error {
	locked, err := tx.Exec(ctx, "SELECT FROM windows WHERE id = $1 FOR KEY SHARE", id)
	if err == nil && locked.RowsAffected() == 0 {
		return invalid("Choose a window that exists.")
	}
	return err
}

func wake(ctx context.Context, tx pgx.Tx, id int64) error {
	return schedule.Wake(ctx, tx, taskPlan, strconv.FormatInt(id, 10))
}

func storeFailure(draft Draft, err error) error {
	if postgres.IsDuplicate(err) {
		return fault.New(fault.Conflict, "duplicate_recurrence", "You already have a recurring rollout called %s.", draft.Name)
	}
	if err != nil {
		return fmt.Errorf("store the recurring rollout: %w", err)
	}
	return nil
}

func invalid(format string, args ...any) error {
	return fault.New(fault.Invalid, "bad_recurrence", format, args...)
}

func (d Draft) facts(owner string) map[string]any {
	return map[string]any{"name": d.Name, "search": d.Search, "scope": d.Scope, "window_id": d.WindowID, "lead_hours": d.LeadHours, "owner": owner,
		"options": d.Options, "change_reference": d.ChangeReference, "follows_id": d.FollowsID, "wait_hours": d.WaitHours}
}

// Fields are what an edit can change.
func (r Recurrence) Fields() revision.Fields {
	options, _ := json.Marshal(r.Options) // they were read from JSON
	return revision.Fields{"Name": r.Name, "Search": r.Search, "Security only": r.Scope.SecurityOnly, "Packages": r.Scope.Packages, "Full upgrade": r.Scope.Full,
		"CVEs and advisories": r.Scope.IDs(), "Least severity": r.Scope.MinSeverity, "Days held back": r.Scope.MinAgeDays,
		"Kind": r.Scope.Kind().Name, "Window": r.WindowName, "Hours ahead": r.LeadHours, "Owner": r.Owner, "State": r.State,
		"Options": string(options), "Change reference": r.ChangeReference, "Follows": r.Leader(), "Hours to wait": r.WaitHours}
}
