package recurring

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/prose"
	"github.com/saltern/saltern/internal/revision"
	"github.com/saltern/saltern/internal/schedule"
	"github.com/saltern/saltern/internal/slicex"
)

// MaxLeadHours is the furthest ahead that a plan is made.
const MaxLeadHours = 14 * 24

const maxNameLength = 80

// Create saves a recurrence that the actor owns, and returns its id. It needs plan:patch on the minions that match now.
func (s *Service) Create(ctx context.Context, actor permit.Actor, draft Draft) (id int64, err error) {
	action := audit.Action{Name: "recurrence.create", Resource: "recurrence:new"}
	if draft, err = s.check(ctx, actor, draft, 0); err != nil {
		return 0, s.Audit.Refuse(ctx, actor, action, err)
	}
	err = s.Audit.Change(ctx, actor, permit.PlanPatch, &action, Topic, func(tx pgx.Tx) error {
		if err := holdWindow(ctx, tx, draft.WindowID); err != nil {
			return err
		}
		err := tx.QueryRow(ctx, `INSERT INTO recurrences (name, search, scope, window_id, lead_hours, owner_id, state, watched_at)
			VALUES ($1, $2, $3, $4, $5, $6, 'active', $7) RETURNING id`,
			draft.Name, draft.Search, draft.Scope, draft.WindowID, draft.LeadHours, actor.UserID, s.Now()).Scan(&id)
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
	r.Draft, err = s.check(ctx, actor, draft, r.WindowID)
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
		if err := hold(ctx, tx, old); err != nil {
			return err
		}
		if err := s.write(ctx, tx, id, edited); err != nil {
			return err
		}
		return wake(ctx, tx, id)
	})
}

func (s *Service) write(ctx context.Context, tx pgx.Tx, id int64, r *Recurrence) error {
	if r == nil {
		_, err := tx.Exec(ctx, "DELETE FROM recurrences WHERE id = $1", id)
		return err
	}
	if err := holdWindow(ctx, tx, r.WindowID); err != nil {
		return err
	}
	_, err := tx.Exec(ctx, `UPDATE recurrences SET name = $2, search = $3, scope = $4, window_id = $5, lead_hours = $6, owner_id = $7,
		state = $8, stop_reason = '', watched_at = $9, revision = revision + 1 WHERE id = $1`,
		id, r.Name, r.Search, r.Scope, r.WindowID, r.LeadHours, r.OwnerID, r.State, s.Now())
	return storeFailure(r.Draft, err)
}

// check returns the draft as it will be stored, if the actor could plan it now. earlierWindow is the one that it has, if any.
func (s *Service) check(ctx context.Context, actor permit.Actor, draft Draft, earlierWindow int64) (Draft, error) {
	if err := mayPlan(actor); err != nil {
		return draft, err
	}
	draft.Name, draft.Search = postgres.Name(draft.Name), strings.TrimSpace(postgres.Text(draft.Search))
	switch {
	case draft.Name == "" || !prose.IsOneLine(draft.Name, maxNameLength):
		return draft, invalid("Give the recurring rollout a name of 1 to %d printable characters.", maxNameLength)
	case draft.Search == "":
		return draft, invalid("Give a search for the minions, or * for all of them.")
	case draft.LeadHours < 1 || draft.LeadHours > MaxLeadHours:
		return draft, invalid("Plan from 1 to %d hours ahead.", MaxLeadHours)
	}
	draft.Scope = draft.Scope.Tidied()
	if err := draft.Scope.Check(); err != nil {
		return draft, err
	}
	if draft.WindowID != earlierWindow {
		if err := s.windows.CheckChoice(ctx, actor, draft.WindowID); fault.Is(err, fault.Invalid) {
			return draft, invalid("%s", err)
		} else if err != nil {
			return draft, err
		}
	}
	if err := s.accounts.CheckOwner(ctx, actor, planRights()...); err != nil {
		return draft, err
	}
	minions, err := s.targets(ctx, actor, fleet.Query{Search: draft.Search})
	if err != nil {
		return draft, err
	}
	// A search such as updates:>0 finds nothing in a quiet week. A mistyped package is then still on no minion at all.
	if len(minions) == 0 && len(draft.Scope.Packages) > 0 {
		all, err := s.fleet.List(ctx, actor, fleet.Query{})
		if err != nil {
			return draft, err
		}
		minions = slicex.Map(all, func(minion fleet.Minion) fleet.Identity { return minion.Identity })
	}
	return draft, s.rollouts.CheckNames(ctx, minions, draft.Scope)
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

// hold locks a recurrence until tx ends, provided that it is still as it was read.
func hold(ctx context.Context, tx pgx.Tx, r Recurrence) error {
	held, err := tx.Exec(ctx, "SELECT FROM recurrences WHERE id = $1 AND revision = $2 FOR UPDATE", r.ID, r.revision)
	if err == nil && held.RowsAffected() == 0 {
		return overtaken()
	}
	return err
}

// holdWindow keeps a window from being deleted until tx ends.
func holdWindow(ctx context.Context, tx pgx.Tx, id int64) error {
	held, err := tx.Exec(ctx, "SELECT FROM windows WHERE id = $1 FOR KEY SHARE", id)
	if err == nil && held.RowsAffected() == 0 {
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
	return map[string]any{"name": d.Name, "search": d.Search, "scope": d.Scope, "window_id": d.WindowID, "lead_hours": d.LeadHours, "owner": owner}
}

// Fields are what an edit can change.
func (r Recurrence) Fields() revision.Fields {
	return revision.Fields{"Name": r.Name, "Search": r.Search, "Security only": r.Scope.SecurityOnly, "Packages": r.Scope.Packages, "Full upgrade": r.Scope.Full,
		"CVEs and advisories": r.Scope.IDs(), "Least severity": r.Scope.MinSeverity,
		"Kind": r.Scope.Kind().Name, "Window": r.WindowName, "Hours ahead": r.LeadHours, "Owner": r.Owner, "State": r.State}
}
