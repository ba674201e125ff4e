package rollout

import (
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/slicex"
)

// intervention is something that a person does to a rollout.
type intervention struct {
	name  string
	id    int64
	right permit.Right
	// when lists the statuses in which it can be done. Nil is any.
	when []Status
}

func unfinished() []Status {
	return []Status{Planning, Planned, AwaitingApproval, Scheduled, Running, Paused}
}

// intervene runs work once the actor is authorized, and audits a refusal.
func (s *Service) intervene(ctx context.Context, actor permit.Actor, i intervention, work func(t *transaction, action audit.Action) error) error {
	action := audit.Action{Name: i.name, Resource: Resource(i.id)}
	err := s.transact(ctx, needs{id: i.id, admits: true, hosts: hostQuery{withPlans: i.name == "rollout.approve"}}, func(t *transaction) error {
		action = t.rollout.action(i.name, t.hosts)
		if err := authorize(actor, t.hosts, i.right); err != nil {
			return err
		}
		if i.when != nil && !slices.Contains(i.when, t.rollout.status) {
			return wrongStatus(t.rollout.status)
		}
		return work(t, action)
	})
	if fault.Is(err, fault.NotFound) && !actor.CanSome(i.right) {
		err = actor.Require(i.right)
	}
	if err != nil {
		return s.Audit.Refuse(ctx, actor, action, err)
	}
	return nil
}

func wrongStatus(status Status) error {
	return fault.New(fault.Conflict, "wrong_status", "That cannot be done now: the rollout is %s.", strings.ReplaceAll(string(status), "_", " "))
}

// report puts what a person did in the audit log and on the timeline.
func (t *transaction) report(ctx context.Context, actor permit.Actor, action audit.Action, text string) error {
	if err := t.Audit.Record(ctx, t.tx, actor, action, audit.Success(text)); err != nil {
		return err
	}
	return t.note(ctx, actor, text)
}

// mayAlter lets whoever can plan alter a plan, but only whoever can apply alter one that is confirmed.
func (t *transaction) mayAlter(actor permit.Actor) error {
	if t.rollout.ConfirmedAt == nil {
		return authorize(actor, t.hosts, permit.PlanPatch)
	}
	return authorize(actor, t.hosts, permit.ApplyPatch)
}

// Pause stops new minions from starting. Those in flight finish. It needs apply:patch.
func (s *Service) Pause(ctx context.Context, actor permit.Actor, id int64) error {
	return s.intervene(ctx, actor, intervention{"rollout.pause", id, permit.ApplyPatch, []Status{Scheduled, Running}}, func(t *transaction, _ audit.Action) error {
		return t.pause(ctx, actor, WaitPerson.Wait(actor.Username))
	})
}

// Resume accepts the failures so far, which renews the budget, and goes on as the
// actor. They need every right that the rollout's options do.
func (s *Service) Resume(ctx context.Context, actor permit.Actor, id int64) error {
	return s.intervene(ctx, actor, intervention{"rollout.resume", id, permit.ApplyPatch, []Status{Paused}}, func(t *transaction, action audit.Action) error {
		if err := authorize(actor, t.hosts, t.rollout.options.Rights(t.rollout.scope)...); err != nil {
			return err
		}
		t.rollout.actFor(actor)
		if err := t.save(ctx, slicex.Map(slicex.Filter(t.hosts, Host.spendsBudget), func(host Host) Host {
			host.acknowledged = true
			return host
		})...); err != nil {
			return err
		}
		if err := t.report(ctx, actor, action, "Resumed."); err != nil {
			return err
		}
		return t.proceed(ctx)
	})
}

// Cancel skips every minion that has not started. Those in flight finish.
func (s *Service) Cancel(ctx context.Context, actor permit.Actor, id int64) error {
	return s.cancelAnd(ctx, actor, id, func(pgx.Tx) error { return nil })
}

func (s *Service) cancelAnd(ctx context.Context, actor permit.Actor, id int64, also func(pgx.Tx) error) error {
	return s.intervene(ctx, actor, intervention{"rollout.cancel", id, permit.ViewRollout, unfinished()}, func(t *transaction, action audit.Action) error {
		if err := t.mayAlter(actor); err != nil {
			return err
		}
		if err := t.cancel(ctx, actor, action, "Cancelled."); err != nil {
			return err
		}
		return also(t.tx)
	})
}

func (t *transaction) cancel(ctx context.Context, actor permit.Actor, action audit.Action, text string) error {
	t.setStatus(Cancelled, Wait{}, nil)
	if err := t.save(ctx, slicex.Map(inStatus(t.hosts, HostPlanning, HostPlanned, HostWaiting), t.rollout.cancel)...); err != nil {
		return err
	}
	if err := t.report(ctx, actor, action, text); err != nil || t.rollout.ConfirmedAt == nil {
		return err
	}
	if t.rollout.DeclinedBy != "" {
		return t.announceDecline(ctx)
	}
	return t.announceCancel(ctx, actor.Username)
}

// Drop takes a minion that has not started out of the plan. That narrows it, so an approval stands.
func (s *Service) Drop(ctx context.Context, actor permit.Actor, id int64, name fleet.Name) error {
	return s.intervene(ctx, actor, intervention{"rollout.drop", id, permit.ViewRollout, unfinished()}, func(t *transaction, action audit.Action) error {
		if err := t.mayAlter(actor); err != nil {
			return err
		}
		host, err := t.find(name)
		if err != nil {
			return err
		}
		if host.Status != HostPlanned && host.Status != HostWaiting {
			return fault.New(fault.Conflict, "wrong_status", "Only a minion that is planned or waiting can be left out; %s is %s.", host.ID, host.Status)
		}
		if err := t.save(ctx, host.at(HostSkipped, because(Removed).about(actor.Username))); err != nil {
			return err
		}
		action.Minions = []string{host.ID}
		return t.report(ctx, actor, action, "Left a minion out of the plan.")
	})
}

// Settlement is a person's finding on a minion that is unknown, unhealthy or still drained.
type Settlement struct {
	Minion    fleet.Name
	Succeeded bool
	Reason    string
}

// Settle records what a person found on a minion, and releases its lock and slot. It needs apply:patch.
func (s *Service) Settle(ctx context.Context, actor permit.Actor, id int64, settlement Settlement) error {
	return s.intervene(ctx, actor, intervention{"rollout.settle", id, permit.ApplyPatch, nil}, func(t *transaction, _ audit.Action) error {
		host, err := t.find(settlement.Minion)
		if err != nil {
			return err
		}
		if !host.Unsettled() && !host.Stuck(t.Now()) {
			return fault.New(fault.Conflict, "wrong_status", "%s is %s, and there is nothing to settle.", host.ID, host.Status)
		}
		reason, err := requireReason(settlement.Reason)
		if err != nil {
			return err
		}
		status := HostFailed
		if settlement.Succeeded {
			status = HostSucceeded
		}
		host = host.settled(status, because(Settled).about(actor.Username).saying(reason))
		if err := t.save(ctx, host); err != nil {
			return err
		}
		return t.recordSettlement(ctx, actor, host)
	})
}

func (t *transaction) recordSettlement(ctx context.Context, actor permit.Actor, host Host) error {
	action := t.rollout.action("rollout.settle", []Host{host})
	action.JID, action.Args = host.JID, map[string]any{"status": host.Status}
	if err := t.Audit.Record(ctx, t.tx, actor, action, audit.Success(host.Message())); err != nil {
		return err
	}
	return t.note(ctx, actor, "Settled a minion.")
}

func (t *transaction) find(name fleet.Name) (Host, error) {
	matches := slicex.Filter(t.hosts, func(host Host) bool { return host.ID == name.ID && (name.Master == "" || host.Master == name.Master) })
	switch len(matches) {
	case 0:
		return Host{}, fault.New(fault.NotFound, "not_found", "%s is not part of this rollout.", name.ID)
	case 1:
		return matches[0], nil
	}
	return Host{}, fault.New(fault.Conflict, "ambiguous_minion", "Several masters know %s. Say which with ?master=.", name.ID)
}
