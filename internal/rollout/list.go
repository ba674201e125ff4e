package rollout

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/index"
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
	// Rule is nil unless a recurrence planned it.
	Rule   *Rule
	Status Status
	// Wait says why it is paused or waiting, and WaitUntil until when, if that is known.
	Wait      Wait
	WaitUntil *time.Time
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
	ids, headcount, err := s.find(ctx, actor, query)
	if err != nil {
		return nil, err
	}
	summaries, err := loadSummaries(ctx, s.DB, actor, slicex.Page(ids, query.Page.Offset, query.Page.Limit))
	for i, summary := range summaries {
		summaries[i].Headcount = headcount(summary.ID)
	}
	return summaries, err
}

// Count returns how many rollouts List would find without a page.
func (s *Service) Count(ctx context.Context, actor permit.Actor, query Query) (int, error) {
	ids, _, err := s.find(ctx, actor, query)
	return len(ids), err
}

// find returns the matching ids, newest first, and how to count the minions of each.
func (s *Service) find(ctx context.Context, actor permit.Actor, query Query) (found []int64, headcount func(id int64) Headcount, err error) {
	if err := actor.Require(permit.ViewRollout); err != nil {
		return nil, nil, err
	}
	filter := query.filter(actor)
	var candidates map[int64]Status
	if filter.Where() != "" {
		if candidates, err = s.statuses(ctx, filter); err != nil || len(candidates) == 0 {
			return nil, nil, err
		}
	}
	x, err := s.index.Current(ctx)
	if err != nil {
		return nil, nil, err
	}
	directory, err := s.fleet.Directory(ctx)
	if err != nil {
		return nil, nil, err
	}
	visible := directory.InScope(viewScope(actor))
	sought := visible
	if query.MinionRef != 0 {
		sought = roaring.And(visible, index.SetOf(query.MinionRef))
	}
	for _, id := range slices.Backward(x.ids) {
		switch status, isCandidate := candidates[id]; {
		case candidates != nil && !isCandidate:
		case !x.rollouts[id].all.Intersects(sought):
		case query.NeedsMe && !mayAdvance(actor, directory, x.rollouts[id].all, status):
		default:
			found = append(found, id)
		}
	}
	return found, func(id int64) Headcount { return x.rollouts[id].headcount(directory, visible) }, nil
}

// mayAdvance reports whether the actor holds, on all of a rollout's minions, the right that it waits for.
func mayAdvance(actor permit.Actor, directory *fleet.Directory, minions *roaring.Bitmap, status Status) bool {
	right := permit.ApplyPatch
	if status == AwaitingApproval {
		right = permit.ApprovePatch
	}
	return actor.CanSome(right) && index.Overlap(minions, directory.InScope(actor.Scope(permit.ViewMinion, permit.ViewRollout, right))) == index.Size(minions)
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
		summaries[i] = Summary{ID: r.ID, Status: r.status, Wait: r.wait, WaitUntil: r.HoldUntil, Scope: r.scope, Options: r.options,
			ChangeReference: r.ChangeReference, CreatedBy: row.Creator, ConfirmedBy: row.Confirmer, ApprovedBy: row.Approver,
			CreatedAt: r.CreatedAt, ConfirmedAt: r.ConfirmedAt, ApprovedAt: r.ApprovedAt, FinishedAt: r.FinishedAt,
			Rule: r.rule, Name: r.Name, DeclinedBy: r.DeclinedBy, DeclineReason: r.DeclineReason, Own: r.belongsTo(actor), record: r}
		if summaries[i].Options, err = VisibleOptions(ctx, conn, actor, r.options); err != nil {
			return nil, err
		}
		if r.Follows != nil {
			summaries[i].Follows = Parent{*r.Follows, FollowUpKind(r.FollowsAs)}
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
