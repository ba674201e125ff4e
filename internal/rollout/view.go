package rollout

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/rollout/store"
	"github.com/saltern/saltern/internal/slicex"
)

// Summary describes a rollout through the minions that the reader may view.
type Summary struct {
	ID     int64
	Status Status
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
	// Own means that the reader may not approve it.
	Own    bool
	Total  int
	Counts map[HostStatus]int
	// Sample is the first few minion ids.
	Sample []string

	record record
}

// Event is a line of a rollout's timeline.
type Event struct {
	At             time.Time
	Username, Text string
}

// Rollout is a summary with its hosts and timeline.
type Rollout struct {
	Summary
	Hosts  []Host
	Events []Event
	// Digest identifies what an approval would cover.
	Digest string
	// Outlook is set while it is Planned.
	Outlook Outlook
}

// Outlook says what confirming a plan would lead to.
type Outlook struct {
	// ValidUntil is when the first dry-run pass runs out. It is nil if one is already void.
	ValidUntil    *time.Time
	NeedsApproval bool
	// Opens is the first opening of the minions that cannot start now, if there are any.
	Opens *time.Time
	// Closed counts those minions.
	Closed           int
	ReferencePattern string
}

// Query selects rollouts. Zero fields select everything.
type Query struct {
	// MinionRef selects the rollouts that include a minion.
	MinionRef int64
	// Open selects those that are unfinished or have a minion that is not settled.
	Open bool
	// NeedsMe selects those that wait for something that the reader can do.
	NeedsMe bool
	// Search is a number, bare or as "#12" or "Rollout 12", or part of a change reference. With Whole, it is all of one.
	Search string
	Whole  bool
	Page   postgres.Page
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
		if rollout.Hosts, err = loadHosts(ctx, tx, id, hostQuery{scope: viewScope(actor), withPlans: true}); err != nil {
			return err
		}
		if len(rollout.Hosts) == 0 {
			return notFound()
		}
		summaries, err := loadSummaries(ctx, tx, actor, []int64{id})
		if err != nil {
			return err
		}
		rollout.Summary = summaries[0]
		events, err := store.New(tx).Events(ctx, id)
		for _, event := range events {
			rollout.Events = append(rollout.Events, Event(event))
		}
		if err == nil && rollout.Status == Planned {
			rollout.Outlook, err = s.outlook(ctx, tx, rollout.Options, inStatus(rollout.Hosts, HostPlanned))
		}
		return err
	})
	if rollout.Status == AwaitingApproval {
		rollout.Digest = digestOf(rollout.record, rollout.Hosts)
	}
	return rollout, err
}

func (s *Service) outlook(ctx context.Context, conn postgres.Conn, options Options, planned []Host) (Outlook, error) {
	policy, err := policySetting().Get(ctx, conn)
	if err != nil {
		return Outlook{}, err
	}
	outlook := Outlook{ReferencePattern: policy.ReferencePattern, ValidUntil: s.validUntil(planned)}
	if outlook.NeedsApproval, err = policy.needsApproval(ctx, conn, planned); err != nil {
		return Outlook{}, err
	}
	now := s.Now()
	openings, err := openingsOf(ctx, conn, options, refsOf(planned), now)
	for _, opening := range openings {
		if opening.Covers(now) {
			continue
		}
		if outlook.Closed++; outlook.Opens == nil || opening.Start.Before(*outlook.Opens) {
			outlook.Opens = &opening.Start
		}
	}
	return outlook, err
}

func (s *Service) validUntil(planned []Host) *time.Time {
	var first *time.Time
	for _, host := range planned {
		if host.PassedAt == nil {
			return nil
		}
		if until := host.PassedAt.Add(s.configOf(host.Master).DryRunValidity); first == nil || until.Before(*first) {
			first = &until
		}
	}
	return first
}

// Undone returns the minions that a new plan would be for. That leaves out one whose
// updates are in: a new plan would find nothing to do, and make its failure look mended.
func (r Rollout) Undone() []Host {
	return slicex.Filter(r.Hosts, func(host Host) bool {
		done := host.Status == HostSucceeded || host.Status == HostUpToDate || host.applied
		return !done && (!host.Dropped || host.cancelled) && !host.holdsSlot()
	})
}

// TimeLeft estimates, from the pace so far, how long the minions still to go will take.
func (r Rollout) TimeLeft() (time.Duration, bool) {
	var spent time.Duration
	finished := slicex.Filter(r.Hosts, func(host Host) bool {
		return host.StartedAt != nil && host.FinishedAt != nil && host.Status == HostSucceeded
	})
	for _, host := range finished {
		spent += host.FinishedAt.Sub(*host.StartedAt)
	}
	if r.Status != Running || r.Hold != "" || len(finished) == 0 {
		return 0, false
	}
	rounds := 0
	for _, wave := range slicex.GroupBy(inStatus(r.Hosts, HostWaiting, HostApplying, HostRebooting), func(host Host) int { return *host.Wave }) {
		rounds += (len(wave) + r.Options.MaxInFlight - 1) / r.Options.MaxInFlight
	}
	return spent / time.Duration(len(finished)) * time.Duration(rounds), true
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
	const holdsSlots = "r.id IN (SELECT rollout_id FROM minion_locks WHERE purpose = 'apply')"
	f := &postgres.Filter{}
	// The subquery and OFFSET keep the work to each rollout's own hosts, where a join would read the whole fleet.
	anyHost := func(condition string) string {
		return "EXISTS (SELECT FROM rollout_minions h WHERE h.rollout_id = r.id AND " + condition + " OFFSET 0)"
	}
	inScope := func(scope []string) string {
		if len(scope) == 0 {
			return "true"
		}
		return "((SELECT id FROM minions WHERE ref = h.minion_ref) ~ ALL(" + f.Param(scope) + "::text[]))"
	}
	f.Add(anyHost(inScope(viewScope(actor))))
	if q.MinionRef != 0 {
		ref := f.Param(q.MinionRef)
		f.Add("r.id IN (SELECT rollout_id FROM rollout_minions h WHERE h.minion_ref = " + ref + " AND " + inScope(viewScope(actor)) + ")")
	}
	if text := strings.TrimSpace(postgres.Text(q.Search)); text != "" {
		number := strings.TrimLeft(strings.TrimPrefix(strings.ToLower(text), "rollout"), " #")
		reference := "strpos(lower(r.change_reference), lower(" + f.Param(text) + ")) > 0"
		if q.Whole {
			reference += " AND length(r.change_reference) = length(" + f.Param(text) + ")"
		}
		f.Add("r.id::text = " + f.Param(number) + " OR " + reference)
	}
	if q.Open || q.NeedsMe {
		f.Add("r.finished_at IS NULL OR " + holdsSlots)
	}
	if q.NeedsMe {
		onAll := func(right permit.Right) string {
			if !actor.CanSome(right) {
				return "false"
			}
			return "NOT " + anyHost("NOT "+inScope(actor.Scope(permit.ViewMinion, permit.ViewRollout, right)))
		}
		f.Add("r.status = 'awaiting_approval' AND " + f.Param(actor.UserID) + " NOT IN (r.created_by, r.confirmed_by, r.acting_for) AND " + onAll(permit.ApprovePatch) +
			" OR (r.status IN ('planned', 'paused') OR r.finished_at IS NOT NULL AND " + holdsSlots + ") AND " + onAll(permit.ApplyPatch))
	}
	return f, nil
}

func loadSummaries(ctx context.Context, conn postgres.Conn, actor permit.Actor, ids []int64) ([]Summary, error) {
	if len(ids) == 0 {
		return []Summary{}, nil
	}
	rows, err := store.New(conn).Summaries(ctx, store.SummariesParams{Ids: ids, Scope: viewScope(actor)})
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
			Own: r.belongsTo(actor), Total: len(row.Statuses), Counts: map[HostStatus]int{}, Sample: row.Sample, record: r}
		for _, status := range row.Statuses {
			summaries[i].Counts[HostStatus(status)]++
		}
	}
	return summaries, nil
}

// authorize checks that the actor may view a rollout's hosts and holds rights on
// them all. Its errors name no minion that the actor may not view.
func authorize(actor permit.Actor, hosts []Host, rights ...permit.Right) error {
	visible := slicex.Count(hosts, func(host Host) bool {
		return actor.Can(permit.ViewMinion, host.ID) && actor.Can(permit.ViewRollout, host.ID)
	})
	for _, right := range rights {
		switch err := actor.Require(right); {
		case err != nil:
			return err
		case visible == 0:
			return notFound()
		case visible < len(hosts):
			return fault.New(fault.Forbidden, "forbidden", "You need your permissions on every minion of this rollout to act on it.")
		}
		if err := actor.Require(right, IDs(hosts)...); err != nil {
			return err
		}
	}
	return nil
}

func notFound() error {
	return fault.New(fault.NotFound, "not_found", "Rollout not found")
}
