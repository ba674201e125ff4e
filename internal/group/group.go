// Package group keeps named sets of minions, and who was in each when.
package group

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/prose"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/schedule"
)

// Topic is signalled when a group or its membership changes.
const Topic postgres.Topic = "groups"

// Service edits groups and keeps their membership current.
type Service struct {
	DB         *postgres.DB
	Masters    salt.Masters
	Audit      *audit.Log
	Now        func() time.Time
	fleet      *fleet.Service
	dependents Dependents
}

// NewService returns the service and registers its background tasks.
func NewService(db *postgres.DB, masters salt.Masters, log *audit.Log, tasks *schedule.Scheduler, now func() time.Time, snapshot *fleet.Service, dependents Dependents) *Service {
	s := &Service{DB: db, Masters: masters, Audit: log, Now: now, fleet: snapshot, dependents: dependents}
	snapshot.AfterChange(taskFleetChanged)
	tasks.Handle(taskFleetChanged, s.wakeRefresh)
	tasks.HandleLasting(taskRefresh, s.keepCurrent)
	return s
}

// Group is a group as one actor sees it: minions that they may not view are left out.
type Group struct {
	ID   int64
	Name string
	// Listed is true for a list of ids, and false for a saved search.
	Listed bool
	// Search is empty for an actor who may neither edit groups nor view every minion, as it can name minions.
	Search string
	// MinionIDs are a list's ids, and UnknownIDs those of them that no master knows.
	MinionIDs, UnknownIDs []string
	// MissingGrains are the ids of the minions that have stopped reporting a grain of the search, and are judged by its last value.
	MissingGrains []string
	Members       int
}

// List returns by name the groups that the actor may know of. It needs view:minion or edit:settings.
func (s *Service) List(ctx context.Context, actor permit.Actor) ([]Group, error) {
	return s.read(ctx, actor, nil)
}

// Get returns one group, to anyone who may List them.
func (s *Service) Get(ctx context.Context, actor permit.Actor, id int64) (Group, error) {
	groups, err := s.read(ctx, actor, &id)
	if err != nil {
		return Group{}, err
	}
	if len(groups) == 0 {
		return Group{}, notFound()
	}
	return groups[0], nil
}

// Choice is a group in a menu.
type Choice = fleet.GroupSize

// Choices is List without the definitions, which can be long.
func (s *Service) Choices(ctx context.Context, actor permit.Actor) ([]Choice, error) {
	if err := mayList(actor); err != nil {
		return nil, err
	}
	return s.fleet.GroupSizes(ctx, actor, permit.ViewMinion)
}

func (s *Service) read(ctx context.Context, actor permit.Actor, id *int64) ([]Group, error) {
	if err := mayList(actor); err != nil {
		return nil, err
	}
	rows, _ := s.DB.Query(ctx, `
		SELECT g.id, g.name, g.search = '', CASE WHEN $4 THEN g.search ELSE '' END,
		       ARRAY(SELECT listed FROM unnest(g.minion_ids) listed WHERE listed COLLATE "C" ~ ALL($1::text[])),
		       ARRAY(SELECT listed FROM unnest(g.minion_ids) listed WHERE listed COLLATE "C" ~ ALL($1::text[]) AND NOT EXISTS (
		           SELECT FROM minions m WHERE m.id = listed AND m.removed_at IS NULL AND m.master = ANY($2))),
		       ARRAY(SELECT m.id FROM minion_grains x JOIN minions m ON m.ref = x.minion_ref
		             WHERE x.missing IS NOT NULL AND m.removed_at IS NULL AND m.id ~ ALL($1::text[])
		               AND EXISTS (SELECT FROM jsonb_object_keys(x.missing) grain WHERE mentions_grain(g.search, grain)))
		FROM groups g WHERE g.deleted_at IS NULL AND ($3::bigint IS NULL OR g.id = $3) ORDER BY lower(g.name)`,
		actor.Scope(permit.ViewMinion), s.Masters.Names(), id, actor.CanSome(permit.EditSettings) || actor.CanAll(permit.ViewMinion))
	groups, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (g Group, err error) {
		err = row.Scan(&g.ID, &g.Name, &g.Listed, &g.Search, &g.MinionIDs, &g.UnknownIDs, &g.MissingGrains)
		for _, ids := range [][]string{g.MinionIDs, g.UnknownIDs, g.MissingGrains} {
			slices.SortFunc(ids, prose.CompareNames)
		}
		return g, err
	})
	if err != nil {
		return nil, fmt.Errorf("read groups: %w", err)
	}
	sizes, err := s.fleet.GroupSizes(ctx, actor, permit.ViewMinion)
	members := map[int64]int{}
	for _, size := range sizes {
		members[size.ID] = size.Members
	}
	groups = slices.DeleteFunc(groups, func(group Group) bool { _, known := members[group.ID]; return !known })
	for i := range groups {
		groups[i].Members = members[groups[i].ID]
	}
	return groups, err
}

func mayList(actor permit.Actor) error {
	if actor.CanSome(permit.EditSettings) {
		return nil
	}
	return actor.Require(permit.ViewMinion)
}

func notFound() error {
	return fault.New(fault.NotFound, "not_found", "There is no such group.")
}
