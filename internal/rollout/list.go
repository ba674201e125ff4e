package rollout

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/rollout/store"
	"github.com/saltern/saltern/internal/slicex"
)

// Summary describes a rollout through the minions that the reader may view.
type Summary struct {
	ID int64
	// Name is empty unless someone gave it one.
	Name    string
	Follows Parent
	Status  Status
	// Hold says why it is paused or waiting, and HoldUntil until when, if that is known.
	Hold      string
	HoldUntil *time.Time
	Scope     Scope
	// Options are what was ordered or, before confirmation, what is suggested.
	Options                             Options
	ChangeReference                     string
	CreatedBy, ConfirmedBy, ApprovedBy  string
	CreatedAt                           time.Time
	ConfirmedAt, ApprovedAt, FinishedAt *time.Time
	// DeclinedBy is set if an approver is why it is Cancelled.
	DeclinedBy, DeclineReason string
	// Own means that the reader may not approve it.
	Own bool
	Headcount

	record record
}

// Headcount counts the minions of a rollout that the reader may view.
type Headcount struct {
	Total  int
	Counts map[HostStatus]int
	// Sample is a few of their ids.
	Sample []string
}

// Query selects rollouts. Zero fields select everything.
type Query struct {
	// MinionRef selects the rollouts that include a minion.
	MinionRef int64
	// Open selects those that are unfinished or have a minion that is not settled.
	Open bool
	// NeedsMe selects those that wait for something that the reader can do.
	NeedsMe bool
	// Search is a number, bare or as "#12" or "Rollout 12", or part of a name or change reference. With Whole, it is all of a reference.
	Search string
	Whole  bool
	Page   postgres.Page
}

// List returns the matching rollouts that the actor may view, newest first.
func (s *Service) List(ctx context.Context, actor permit.Actor, query Query) ([]Summary, error) {
	var ids []int64
	headcounts := map[int64]Headcount{}
	if err := s.find(ctx, actor, query, func(found []int64, visible *reach) {
		ids = slicex.Page(found, query.Page.Offset, query.Page.Limit)
		for _, id := range ids {
			headcounts[id] = s.roster.headcount(id, visible)
		}
	}); err != nil {
		return nil, err
	}
	summaries, err := loadSummaries(ctx, s.DB, actor, ids)
	for i, summary := range summaries {
		summaries[i].Headcount = headcounts[summary.ID]
	}
	return summaries, err
}

// Count returns how many rollouts List would find without a page.
func (s *Service) Count(ctx context.Context, actor permit.Actor, query Query) (total int, err error) {
	err = s.find(ctx, actor, query, func(found []int64, _ *reach) { total = len(found) })
	return total, err
}

// find calls use, under the roster's lock, with the matching ids, newest first. It may not call it if there are none.
func (s *Service) find(ctx context.Context, actor permit.Actor, query Query, use func(found []int64, visible *reach)) error {
	if err := actor.Require(permit.ViewRollout); err != nil {
		return err
	}
	filter := query.filter(actor)
	var candidates map[int64]Status
	if filter.Where() != "" {
		var err error
		if candidates, err = s.statuses(ctx, filter); err != nil || len(candidates) == 0 {
			return err
		}
	}
	x := s.roster
	return x.consult(ctx, func() {
		visible := x.reachOf(viewScope(actor))
		if query.MinionRef != 0 && !visible.minions.ContainsInt(int(query.MinionRef)) {
			return
		}
		var found []int64
		for _, id := range slices.Backward(visible.rollouts) {
			switch status, isCandidate := candidates[id]; {
			case candidates != nil && !isCandidate:
			case query.MinionRef != 0 && !x.lineups[id].all.ContainsInt(int(query.MinionRef)):
			case query.NeedsMe && !x.mayAdvance(actor, id, status):
			default:
				found = append(found, id)
			}
		}
		use(found, visible)
	})
}

// mayAdvance reports whether the actor holds, on all of a rollout's minions, the right that it waits for.
func (x *roster) mayAdvance(actor permit.Actor, id int64, status Status) bool {
	right, all := permit.ApplyPatch, x.lineups[id].all
	if status == AwaitingApproval {
		right = permit.ApprovePatch
	}
	return actor.CanSome(right) && fleet.Overlap(all, x.reachOf(actor.Scope(permit.ViewMinion, permit.ViewRollout, right)).minions) == fleet.Size(all)
}

// filter is the part of the query that concerns a rollout's own row r.
func (q Query) filter(actor permit.Actor) *postgres.Filter {
	const holdsSlots = "r.id = ANY(ARRAY(SELECT DISTINCT rollout_id FROM minion_locks WHERE purpose = 'apply'))"
	f := &postgres.Filter{}
	if text := strings.TrimSpace(postgres.Text(q.Search)); text != "" {
		number := strings.TrimLeft(strings.TrimPrefix(strings.ToLower(text), "rollout"), " #")
		reference := "strpos(lower(r.change_reference), lower(" + f.Param(text) + ")) > 0"
		if q.Whole {
			reference += " AND length(r.change_reference) = length(" + f.Param(text) + ")"
		} else {
			reference += " OR strpos(lower(r.name), lower(" + f.Param(text) + ")) > 0"
		}
		f.Add("r.id::text = " + f.Param(number) + " OR " + reference)
	}
	if q.Open || q.NeedsMe {
		f.Add("r.finished_at IS NULL OR " + holdsSlots)
	}
	if q.NeedsMe {
		f.Add("r.status = 'awaiting_approval' AND " + f.Param(actor.UserID) + " NOT IN (r.created_by, r.confirmed_by, r.acting_for)" +
			" OR r.status IN ('planned', 'paused') OR r.finished_at IS NOT NULL")
	}
	return f
}

func (s *Service) statuses(ctx context.Context, filter *postgres.Filter) (map[int64]Status, error) {
	statuses := map[int64]Status{}
	var id int64
	var status Status
	rows, _ := s.DB.Query(ctx, "SELECT id, status FROM rollouts r"+filter.Where(), filter.Args...)
	if _, err := pgx.ForEachRow(rows, []any{&id, &status}, func() error {
		statuses[id] = status
		return nil
	}); err != nil {
		return nil, fmt.Errorf("find rollouts: %w", err)
	}
	return statuses, nil
}

// loadSummaries leaves their Headcount to the caller.
func loadSummaries(ctx context.Context, conn postgres.Conn, actor permit.Actor, ids []int64) ([]Summary, error) {
	if len(ids) == 0 {
		return []Summary{}, nil
	}
	rows, err := store.New(conn).Summaries(ctx, ids)
	if err != nil {
		return nil, fmt.Errorf("load rollouts: %w", err)
	}
	summaries := make([]Summary, len(rows))
	for i, row := range rows {
		r, err := recordOf(row.Rollout, nil)
		if err != nil {
			return nil, err
		}
		summaries[i] = Summary{ID: r.ID, Status: r.status, Hold: r.Hold, HoldUntil: r.HoldUntil, Scope: r.scope, Options: r.options,
			ChangeReference: r.ChangeReference, CreatedBy: row.Creator, ConfirmedBy: row.Confirmer, ApprovedBy: row.Approver,
			CreatedAt: r.CreatedAt, ConfirmedAt: r.ConfirmedAt, ApprovedAt: r.ApprovedAt, FinishedAt: r.FinishedAt,
			Name: r.Name, DeclinedBy: r.DeclinedBy, DeclineReason: r.DeclineReason, Own: r.belongsTo(actor), record: r}
		if r.Follows != nil {
			summaries[i].Follows = Parent{*r.Follows, Sequel(r.FollowsAs)}
		}
	}
	return summaries, nil
}

func headcountOf(hosts []Host) Headcount {
	counted := Headcount{Total: len(hosts), Counts: map[HostStatus]int{}, Sample: IDs(hosts[:min(sampleSize, len(hosts))])}
	for _, host := range hosts {
		counted.Counts[host.Status]++
	}
	return counted
}
