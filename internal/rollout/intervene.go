package rollout

import (
	"context"
	"slices"
	"strings"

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
func (s *Service) intervene(ctx context.Context, actor permit.Actor, i intervention, work func(c *change, action audit.Action) error) error {
	action := audit.Action{Name: i.name, Resource: Resource(i.id)}
	err := s.change(ctx, changeOf{id: i.id, admits: true, hosts: hostQuery{withPlans: i.name == "rollout.approve"}}, func(c *change) error {
		action = c.rollout.action(i.name, c.hosts)
		if err := authorize(actor, c.hosts, i.right); err != nil {
			return err
		}
		if i.when != nil && !slices.Contains(i.when, c.rollout.status) {
			return fault.New(fault.Conflict, "wrong_status", "That cannot be done now: the rollout is %s.", strings.ReplaceAll(string(c.rollout.status), "_", " "))
		}
		return work(c, action)
	})
	if fault.Is(err, fault.NotFound) && !actor.CanSome(i.right) {
		err = actor.Require(i.right)
	}
	if err != nil {
		return s.Audit.Refuse(ctx, actor, action, err)
	}
	return nil
}

// report puts what a person did in the audit log and on the timeline.
func (c *change) report(ctx context.Context, actor permit.Actor, action audit.Action, text string) error {
	if err := c.Audit.Record(ctx, c.tx, actor, action, audit.Success(text)); err != nil {
		return err
	}
	return c.note(ctx, actor, text)
}

// mayAlter lets whoever can plan alter a plan, but only whoever can apply alter one that is confirmed.
func (c *change) mayAlter(actor permit.Actor) error {
	if c.rollout.ConfirmedAt == nil {
		return authorize(actor, c.hosts, permit.PlanPatch)
	}
	return authorize(actor, c.hosts, permit.ApplyPatch)
}

// Pause stops new minions from starting. Those in flight finish. It needs apply:patch.
func (s *Service) Pause(ctx context.Context, actor permit.Actor, id int64) error {
	return s.intervene(ctx, actor, intervention{"rollout.pause", id, permit.ApplyPatch, []Status{Scheduled, Running}}, func(c *change, _ audit.Action) error {
		return c.pause(ctx, actor, actor.Username+" asked for it.")
	})
}

// Resume accepts the failures so far, which renews the budget, and goes on as the
// actor. They need every right that the rollout's options do.
func (s *Service) Resume(ctx context.Context, actor permit.Actor, id int64) error {
	return s.intervene(ctx, actor, intervention{"rollout.resume", id, permit.ApplyPatch, []Status{Paused}}, func(c *change, action audit.Action) error {
		if err := authorize(actor, c.hosts, c.rollout.options.rights()...); err != nil {
			return err
		}
		c.rollout.actFor(actor)
		if err := c.save(ctx, slicex.Map(slicex.Filter(c.hosts, Host.spendsBudget), func(host Host) Host {
			host.acknowledged = true
			return host
		})...); err != nil {
			return err
		}
		if err := c.report(ctx, actor, action, "Resumed."); err != nil {
			return err
		}
		return c.proceed(ctx)
	})
}

// Cancel skips every minion that has not started. Those in flight finish.
func (s *Service) Cancel(ctx context.Context, actor permit.Actor, id int64) error {
	return s.intervene(ctx, actor, intervention{"rollout.cancel", id, permit.ViewRollout, unfinished()}, func(c *change, action audit.Action) error {
		if err := c.mayAlter(actor); err != nil {
			return err
		}
		return c.cancel(ctx, actor, action, "Cancelled.")
	})
}

func (c *change) cancel(ctx context.Context, actor permit.Actor, action audit.Action, text string) error {
	c.setStatus(Cancelled, "", nil)
	if err := c.save(ctx, slicex.Map(inStatus(c.hosts, HostPlanning, HostPlanned, HostWaiting), c.cancelled)...); err != nil {
		return err
	}
	if err := c.report(ctx, actor, action, text); err != nil || c.rollout.ConfirmedAt == nil {
		return err
	}
	if c.rollout.DeclinedBy != "" {
		return c.announceDecline(ctx)
	}
	return c.announceCancel(ctx, actor.Username)
}

// Drop takes a minion that has not started out of the plan. That narrows it, so an approval stands.
func (s *Service) Drop(ctx context.Context, actor permit.Actor, id int64, name fleet.Name) error {
	return s.intervene(ctx, actor, intervention{"rollout.drop", id, permit.ViewRollout, unfinished()}, func(c *change, action audit.Action) error {
		if err := c.mayAlter(actor); err != nil {
			return err
		}
		host, err := c.find(name)
		if err != nil {
			return err
		}
		if host.Status != HostPlanned && host.Status != HostWaiting {
			return fault.New(fault.Conflict, "wrong_status", "Only a minion that is planned or waiting can be left out; %s is %s.", host.ID, host.Status)
		}
		if err := c.save(ctx, host.drop("Removed from the plan by "+actor.Username+".")); err != nil {
			return err
		}
		action.Minions = []string{host.ID}
		return c.report(ctx, actor, action, "Left a minion out of the plan.")
	})
}

func (h Host) drop(message string) Host {
	h.Dropped = true
	return h.at(HostSkipped, message)
}

func (c *change) cancelled(host Host) Host {
	if host.cancelled = true; c.rollout.DeclinedBy != "" {
		return host.drop("The rollout was declined before its turn.")
	}
	return host.drop("The rollout was cancelled before its turn.")
}

// Settlement is a person's finding on a minion that is unknown, unhealthy or still drained.
type Settlement struct {
	Minion    fleet.Name
	Succeeded bool
	Reason    string
}

// Settle records what a person found on a minion, and releases its lock and slot. It needs apply:patch.
func (s *Service) Settle(ctx context.Context, actor permit.Actor, id int64, settlement Settlement) error {
	return s.intervene(ctx, actor, intervention{"rollout.settle", id, permit.ApplyPatch, nil}, func(c *change, _ audit.Action) error {
		host, err := c.find(settlement.Minion)
		if err != nil {
			return err
		}
		if !host.Unsettled() && !host.Stuck(c.Now()) {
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
		host.Drained, host.Unhealthy = false, false
		host = host.at(status, "Settled by "+actor.Username+": "+reason+"\n"+host.Message)
		if err := c.save(ctx, host); err != nil {
			return err
		}
		return c.recordSettlement(ctx, actor, host)
	})
}

func (c *change) recordSettlement(ctx context.Context, actor permit.Actor, host Host) error {
	action := c.rollout.action("rollout.settle", []Host{host})
	action.JID, action.Args = host.JID, map[string]any{"status": host.Status}
	if err := c.Audit.Record(ctx, c.tx, actor, action, audit.Success(host.Message)); err != nil {
		return err
	}
	return c.note(ctx, actor, "Settled a minion.")
}

func (c *change) find(name fleet.Name) (Host, error) {
	matches := slicex.Filter(c.hosts, func(host Host) bool { return host.ID == name.ID && (name.Master == "" || host.Master == name.Master) })
	switch len(matches) {
	case 0:
		return Host{}, fault.New(fault.NotFound, "not_found", "%s is not part of this rollout.", name.ID)
	case 1:
		return matches[0], nil
	}
	return Host{}, fault.New(fault.Conflict, "ambiguous_minion", "Several masters know %s. Say which with ?master=.", name.ID)
}
