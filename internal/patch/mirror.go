package patch

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch/store"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/slicex"
)

// Mirror is an admin's statement that a repository carries the vendor's fixes for a
// group. It holds for each member for as long as its scans show that repository.
type Mirror struct {
	ID                int64
	Group, Repository string
	// Extended says that it does so past the release's end of life.
	Extended  bool
	Reason    string
	CreatedBy string
	CreatedAt time.Time
	// Minions counts those that it holds for, and that the reader may view.
	Minions int
}

func (m Mirror) action(verb string) audit.Action {
	return audit.Action{Name: "mirror." + verb, Resource: "mirror:" + field(m.Repository),
		Args: map[string]any{"group": m.Group, "extended_support": m.Extended, "reason": m.Reason}}
}

// AddMirror records a statement and returns its id. It needs edit:settings.
func (s *Service) AddMirror(ctx context.Context, actor permit.Actor, mirror Mirror) (id int64, err error) {
	mirror.Repository, mirror.Reason = strings.TrimSpace(mirror.Repository), postgres.Text(strings.TrimSpace(mirror.Reason))
	action := mirror.action("add")
	err = s.Audit.Change(ctx, actor, permit.EditSettings, &action, TopicSettings, func(tx pgx.Tx) error {
		if err := checkReason(mirror.Reason); err != nil {
			return err
		}
		group, err := groupNamed(ctx, tx, mirror.Group)
		if err != nil {
			return err
		}
		if err := s.checkRepository(ctx, tx, actor, group, mirror); err != nil {
			return err
		}
		id, err = store.New(tx).InsertMirror(ctx, store.InsertMirrorParams{GroupID: group, Repository: mirror.Repository, Extended: mirror.Extended,
			Reason: mirror.Reason, CreatedBy: actor.Username, FromAt: s.Now()})
		if postgres.IsDuplicate(err) {
			return fault.New(fault.Conflict, "duplicate", "%s is already a mirror for %s.", mirror.Repository, mirror.Group)
		}
		if err != nil {
			return err
		}
		return postgres.Signal(ctx, tx, fleet.TopicMinions)
	})
	return id, err
}

// checkRepository refuses a statement that would hold for nobody, as one with a typing mistake does.
func (s *Service) checkRepository(ctx context.Context, tx pgx.Tx, actor permit.Actor, group int64, mirror Mirror) error {
	known, err := store.New(tx).RepositoriesIn(ctx, store.RepositoriesInParams{Scope: viewScope(actor), GroupID: group, Now: s.Now()})
	if err != nil || slices.Contains(known, mirror.Repository) {
		return err
	}
	others := "None of them has reported its repositories."
	if len(known) > 0 {
		others = "They have " + fault.Names(known) + "."
	}
	return fault.New(fault.Invalid, "unknown_repository", "No minion of %s has the repository %.200q. %s", mirror.Group, mirror.Repository, others)
}

// RemoveMirror ends a statement. It needs edit:settings.
func (s *Service) RemoveMirror(ctx context.Context, actor permit.Actor, id int64) error {
	action := audit.Action{Name: "mirror.remove", Resource: "mirror:" + strconv.FormatInt(id, 10)}
	return s.Audit.Change(ctx, actor, permit.EditSettings, &action, TopicSettings, func(tx pgx.Tx) error {
		ended, err := store.New(tx).EndMirror(ctx, store.EndMirrorParams{ID: id, Now: s.Now()})
		if postgres.IsNoRows(err) {
			return fault.New(fault.NotFound, "not_found", "There is no such mirror.")
		}
		if err != nil {
			return err
		}
		action = Mirror{Group: ended.GroupName, Repository: ended.Repository, Extended: ended.Extended, Reason: ended.Reason}.action("remove")
		return postgres.Signal(ctx, tx, fleet.TopicMinions)
	})
}

// Mirrors lists the statements in force. It needs edit:settings.
func (s *Service) Mirrors(ctx context.Context, actor permit.Actor) ([]Mirror, error) {
	if err := actor.Require(permit.EditSettings); err != nil {
		return nil, err
	}
	rows, err := store.New(s.DB).Mirrors(ctx, viewScope(actor))
	if err != nil {
		return nil, fmt.Errorf("list the mirrors: %w", err)
	}
	return slicex.Map(rows, func(row store.MirrorsRow) Mirror {
		return Mirror{row.ID, row.GroupName, row.Repository, row.Extended, row.Reason, row.CreatedBy, row.FromAt, int(row.Minions)}
	}), nil
}

// MirrorChoices lists the repositories of the minions in the actor's view whose fixes are in doubt.
func (s *Service) MirrorChoices(ctx context.Context, actor permit.Actor) ([]string, error) {
	choices, err := store.New(s.DB).RepositoriesIn(ctx, store.RepositoriesInParams{Scope: viewScope(actor), Now: s.Now()})
	if err != nil {
		return nil, fmt.Errorf("list the minions' repositories: %w", err)
	}
	return choices, nil
}
