package rollout

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/rollout/store"
)

// Summary describes a rollout through the minions that the reader may view.
type Summary struct {
	ID                      int64
	Status                  Status
	CreatedAt               time.Time
	CreatedBy, ConfirmedBy  string
	ConfirmedAt, FinishedAt *time.Time
	ChangeReference         string
	Scope                   Scope
	Total                   int
	Counts                  map[HostStatus]int
	// Sample is the first few minion ids.
	Sample []string
}

// Rollout is a summary with its hosts.
type Rollout struct {
	Summary
	Hosts []Host
	// ValidUntil is when the first dry-run pass of the plan runs out. It is nil if one is already void.
	ValidUntil *time.Time
}

// Query selects rollouts. Zero fields select everything.
type Query struct {
	// MinionRef selects the rollouts that include a minion.
	MinionRef int64
	// Open selects those that are unfinished or have a minion whose outcome is unknown.
	Open bool
	Page postgres.Page
}

func viewScope(actor permit.Actor) []string {
	return actor.Scope(permit.ViewMinion, permit.ViewRollout)
}

// Get returns a rollout. One with no minion that the actor may view is not found.
func (s *Service) Get(ctx context.Context, actor permit.Actor, id int64) (Rollout, error) {
	if err := actor.Require(permit.ViewRollout); err != nil {
		return Rollout{}, err
	}
	var rollout Rollout
	// One snapshot, so that the status and the hosts agree.
	err := pgx.BeginTxFunc(ctx, s.DB, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}, func(tx pgx.Tx) (err error) {
		if rollout.Hosts, err = loadHosts(ctx, tx, id, viewScope(actor)...); err != nil {
			return err
		}
		if len(rollout.Hosts) == 0 {
			return notFound()
		}
		summaries, err := loadSummaries(ctx, tx, actor, []int64{id})
		if err == nil {
			rollout.Summary = summaries[0]
		}
		return err
	})
	rollout.ValidUntil = s.validUntil(inStatus(rollout.Hosts, HostPlanned))
	return rollout, err
}

func (s *Service) validUntil(planned []Host) *time.Time {
	var first *time.Time
	for _, host := range planned {
		master := s.Masters[host.Master]
		if host.PassedAt == nil || master == nil {
			return nil
		}
		if until := host.PassedAt.Add(master.Config().DryRunValidity); first == nil || until.Before(*first) {
			first = &until
		}
	}
	return first
}

// List returns the matching rollouts that the actor may view, newest first.
func (s *Service) List(ctx context.Context, actor permit.Actor, query Query) ([]Summary, error) {
	filter, err := query.filter(actor)
	if err != nil {
		return nil, err
	}
	rows, _ := s.DB.Query(ctx, "SELECT id FROM rollouts r"+filter.Where()+" ORDER BY id DESC"+query.Page.SQL(), filter.Args...)
	ids, err := pgx.CollectRows(rows, pgx.RowTo[int64])
	if err != nil {
		return nil, fmt.Errorf("list rollouts: %w", err)
	}
	return loadSummaries(ctx, s.DB, actor, ids)
}

// Count returns how many rollouts List would find without a page.
func (s *Service) Count(ctx context.Context, actor permit.Actor, query Query) (int, error) {
	filter, err := query.filter(actor)
	if err != nil {
		return 0, err
	}
	var total int
	if err := s.DB.QueryRow(ctx, "SELECT count(*) FROM rollouts r"+filter.Where(), filter.Args...).Scan(&total); err != nil {
		return 0, fmt.Errorf("count rollouts: %w", err)
	}
	return total, nil
}

func (q Query) filter(actor permit.Actor) (*postgres.Filter, error) {
	if err := actor.Require(permit.ViewRollout); err != nil {
		return nil, err
	}
	f := &postgres.Filter{}
	visible := "SELECT FROM rollout_minions h JOIN minions m ON m.ref = h.minion_ref WHERE h.rollout_id = r.id AND m.id ~ ALL(" +
		f.Param(viewScope(actor)) + "::text[])"
	if q.MinionRef != 0 {
		visible += " AND m.ref = " + f.Param(q.MinionRef)
	}
	if q.Open {
		f.Add("r.finished_at IS NULL OR r.id IN (SELECT rollout_id FROM minion_locks)")
	}
	f.Add("EXISTS (" + visible + ")")
	return f, nil
}

func loadSummaries(ctx context.Context, conn postgres.Conn, actor permit.Actor, ids []int64) ([]Summary, error) {
	rows, err := store.New(conn).Summaries(ctx, store.SummariesParams{Ids: ids, Scope: viewScope(actor)})
	if err != nil {
		return nil, fmt.Errorf("load rollouts: %w", err)
	}
	summaries := make([]Summary, len(rows))
	for i, row := range rows {
		summaries[i] = Summary{ID: row.ID, Status: Status(row.Status), CreatedAt: row.CreatedAt, CreatedBy: row.CreatedBy,
			ConfirmedBy: row.ConfirmedBy, ConfirmedAt: row.ConfirmedAt, FinishedAt: row.FinishedAt,
			Scope:           Scope{row.SecurityOnly, row.Packages, row.FullUpgrade},
			ChangeReference: row.ChangeReference, Total: len(row.Statuses), Counts: map[HostStatus]int{}, Sample: row.Sample}
		for _, status := range row.Statuses {
			summaries[i].Counts[HostStatus(status)]++
		}
	}
	return summaries, nil
}

// authorize checks that the actor may view a rollout's hosts and holds right on
// them all. Its errors name no minion that the actor may not view.
func authorize(actor permit.Actor, right permit.Right, hosts []Host) error {
	if err := actor.Require(right); err != nil {
		return err
	}
	visible := filter(hosts, func(host Host) bool {
		return actor.Can(permit.ViewMinion, host.ID) && actor.Can(permit.ViewRollout, host.ID)
	})
	if len(visible) == 0 {
		return notFound()
	}
	if len(visible) < len(hosts) {
		return fault.New(fault.Forbidden, "forbidden", "You need the permission %s on every minion of this rollout.", right)
	}
	return actor.Require(right, idsOf(hosts)...)
}

func notFound() error {
	return fault.New(fault.NotFound, "not_found", "Rollout not found")
}
