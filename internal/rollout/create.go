package rollout

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/rollout/store"
	"github.com/saltern/saltern/internal/schedule"
)

// Create starts a rollout's dry run and returns its id. It needs plan:patch on the minions.
func (s *Service) Create(ctx context.Context, actor permit.Actor, names []fleet.Name, scope Scope) (int64, error) {
	action := audit.Action{Name: "rollout.create", Resource: "rollout:new", Minions: fleet.NamedIDs(names)}
	minions, err := s.plannable(ctx, actor, names)
	if err := cmp.Or(err, scope.check()); err != nil {
		return 0, s.Audit.Refuse(ctx, actor, action, err)
	}
	refs := make([]int64, len(minions))
	for i, minion := range minions {
		refs[i] = minion.Ref
	}
	var id int64
	err = s.DB.Tx(ctx, func(tx pgx.Tx) (err error) {
		queries := store.New(tx)
		if id, err = queries.InsertRollout(ctx, store.InsertRolloutParams{CreatedBy: actor.UserID, CreatedAt: s.Now(),
			SecurityOnly: scope.SecurityOnly, Packages: scope.Packages, FullUpgrade: scope.Full}); err != nil {
			return err
		}
		if err := queries.InsertHosts(ctx, store.InsertHostsParams{RolloutID: id, Refs: refs}); err != nil {
			return err
		}
		action.Resource, action.Minions, action.Args = Resource(id), fleet.IDs(minions), map[string]any{"scope": scope}
		if err := s.Audit.Record(ctx, tx, actor, action, audit.Outcome{Result: audit.Succeeded, Code: http.StatusCreated}); err != nil {
			return err
		}
		if err := wake(ctx, tx, id); err != nil {
			return err
		}
		return postgres.Signal(ctx, tx, Topic)
	})
	if err != nil {
		return 0, fmt.Errorf("create a rollout: %w", err)
	}
	return id, nil
}

func (s *Service) plannable(ctx context.Context, actor permit.Actor, names []fleet.Name) ([]fleet.Identity, error) {
	minions, err := s.fleet.ResolveTargets(ctx, actor, permit.PlanPatch, names)
	if err != nil {
		return nil, err
	}
	for master := range fleet.ByMaster(minions) {
		if _, err := s.Masters[master].Apply(); err != nil {
			return nil, fleet.SaltFault(err)
		}
	}
	return minions, actor.Require(permit.ViewRollout, fleet.IDs(minions)...)
}

func wake(ctx context.Context, tx pgx.Tx, id int64) error {
	return schedule.Wake(ctx, tx, taskStep, strconv.FormatInt(id, 10))
}
