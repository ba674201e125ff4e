package rollout

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/changecheck"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/rollout/store"
	"github.com/saltern/saltern/internal/slicex"
)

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
	// Obstacles holds, by Ref, what is in the way of minions that have not started.
	Obstacles map[int64]Obstacle
	// Fixes tells the security updates in the plans of minions that have not started.
	Fixes patch.Fixes
	// CVEs tells what the plans fix.
	CVEs CVEs
	// FollowUps are the retries, reboots and promotions that were planned from it, newest first.
	FollowUps []Summary
	// OpenFollowUps holds the id of the newest unfinished one of each kind, or of the plan that replaced it.
	OpenFollowUps map[FollowUpKind]int64
	// Overtaken holds, by Ref, the rollout that has patched a minion since its dry run. It is set during the review.
	Overtaken map[int64]int64
	// Partial means that it also has minions that the reader may not view.
	Partial bool
	// Abandoned are the versions that it goes back from, if it does.
	Abandoned []Abandoned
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
	// ReferenceChecked means that the site's change management system must say yes to the reference.
	ReferenceChecked bool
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
		rollout.Headcount = headcountOf(rollout.Hosts)
		all, err := store.New(tx).CountHosts(ctx, id)
		if err != nil {
			return err
		}
		rollout.Partial = int(all) > len(rollout.Hosts)
		events, err := store.New(tx).Events(ctx, id)
		for _, event := range events {
			rollout.Events = append(rollout.Events, Event(event))
		}
		if err == nil {
			rollout.CVEs, err = loadCVEs(ctx, tx, id, rollout.Hosts)
		}
		if err == nil {
			rollout.FollowUps, err = followUpsOf(ctx, tx, actor, id)
		}
		if err == nil && len(rollout.FollowUps) > 0 {
			rollout.OpenFollowUps, err = openFollowUpsOf(ctx, tx, actor, id)
		}
		if err == nil && (rollout.Status == Planned || rollout.Status == AwaitingApproval) {
			rollout.Overtaken, err = overtaken(ctx, tx, rollout)
		}
		if err == nil && rollout.Status == Planned {
			rollout.Outlook, err = s.outlook(ctx, tx, inStatus(rollout.Hosts, HostPlanned))
		}
		return err
	})
	if err != nil {
		return Rollout{}, err
	}
	if rollout.Status == AwaitingApproval {
		rollout.Digest = digestOf(rollout.record, rollout.Hosts)
	}
	if rollout.Abandoned, err = s.abandonedOn(ctx, actor, rollout.Scope, rollout.Hosts); err != nil {
		return Rollout{}, err
	}
	toGo := inStatus(rollout.Hosts, HostPlanned, HostWaiting)
	if rollout.Fixes, err = s.patch.FixesOn(ctx, refsOf(toGo)); err != nil {
		return Rollout{}, err
	}
	rollout.Obstacles, err = s.obstacles(ctx, rollout.Options, toGo)
	if rollout.Status == Planned {
		rollout.Outlook.Closed, rollout.Outlook.Opens = closedAmong(rollout.Obstacles)
	}
	return rollout, err
}

// overtaken asks only about minions without a pass, because an apply voids the passes of every plan.
func overtaken(ctx context.Context, conn postgres.Conn, rollout Rollout) (map[int64]int64, error) {
	void := slicex.Filter(inStatus(rollout.Hosts, HostPlanned, HostWaiting), func(host Host) bool { return host.PassedAt == nil })
	by := map[int64]int64{}
	if len(void) == 0 {
		return by, nil
	}
	rows, err := store.New(conn).PatchedSince(ctx, store.PatchedSinceParams{ID: rollout.ID, Refs: refsOf(void), Since: rollout.CreatedAt})
	for _, row := range rows {
		by[row.MinionRef] = row.RolloutID
	}
	return by, err
}

func (s *Service) outlook(ctx context.Context, conn postgres.Conn, planned []Host) (Outlook, error) {
	policy, err := policySetting().Get(ctx, conn)
	if err != nil {
		return Outlook{}, err
	}
	outlook := Outlook{ReferencePattern: policy.ReferencePattern, ValidUntil: s.validUntil(planned)}
	if outlook.ReferenceChecked, err = changecheck.Enabled(ctx, conn); err != nil {
		return Outlook{}, err
	}
	outlook.NeedsApproval, err = policy.needsApproval(ctx, conn, planned)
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

// Undone returns the minions that a new plan would be for. That leaves out one that
// failed after its updates were in: a new plan would find nothing to do, and make its failure look mended.
func (r Rollout) Undone() []Host {
	return slicex.Filter(r.Hosts, func(host Host) bool {
		done := host.Status != HostIncomplete && (host.Status.Concluded() || host.did(r.record.kind.action) || host.UndoneBy != 0 || host.Status == HostUnsupported)
		stillBarred := host.inNeverRebootGroup && host.Has(RebootBarred) && r.record.kind.IsFor(StageReboot)
		return !done && !stillBarred && !r.wentAsFarBackAsItCan(host) && !host.Has(Removed) && !host.holdsSlot()
	})
}

// TimeLeft estimates, from the pace so far, how long the minions still to go will take.
func (r Rollout) TimeLeft() (time.Duration, bool) {
	var spent time.Duration
	finished := slicex.Filter(r.Hosts, func(host Host) bool {
		return host.StartedAt != nil && host.FinishedAt != nil && host.tookItsTurn()
	})
	for _, host := range finished {
		spent += host.FinishedAt.Sub(*host.StartedAt)
	}
	if r.Status != Running || r.Wait.Code != "" || len(finished) == 0 || len(r.Obstacles) > 0 {
		return 0, false
	}
	rounds := 0
	for _, wave := range slicex.GroupBy(inStatus(r.Hosts, HostWaiting, HostApplying, HostRebooting), func(host Host) int { return *host.Wave }) {
		rounds += (len(wave) + r.Options.MaxInFlight - 1) / r.Options.MaxInFlight
	}
	return spent / time.Duration(len(finished)) * time.Duration(rounds), true
}

// NeedsEveryMinion is why someone cannot act on a rollout that they see only a part of.
const NeedsEveryMinion = "You need your permissions on every minion of this rollout to act on it."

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
			return fault.New(fault.Forbidden, "forbidden", NeedsEveryMinion)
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
