package rollout

import (
	"context"
	"strings"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
)

// intervene runs a person's change to a rollout once they are authorized, and audits a refusal.
func (s *Service) intervene(ctx context.Context, actor permit.Actor, right permit.Right, name string, id int64, work func(c *change, action audit.Action) error) error {
	action := auditAction(name, id, nil)
	if err := actor.Require(right); err != nil {
		return s.Audit.Refuse(ctx, actor, action, err)
	}
	err := s.change(ctx, id, func(c *change) error {
		action.Minions, action.ChangeReference = idsOf(c.hosts), c.rollout.ChangeReference
		if err := authorize(actor, right, c.hosts); err != nil {
			return err
		}
		return work(c, action)
	})
	if err != nil {
		return s.Audit.Refuse(ctx, actor, action, err)
	}
	return nil
}

// Cancel discards a plan that has not been confirmed. It needs plan:patch.
func (s *Service) Cancel(ctx context.Context, actor permit.Actor, id int64) error {
	return s.intervene(ctx, actor, permit.PlanPatch, "rollout.cancel", id, func(c *change, action audit.Action) error {
		if status := Status(c.rollout.Status); status != Planned && status != Planning {
			return fault.New(fault.Conflict, "wrong_status", "Only a plan that has not been confirmed can be discarded; this rollout is %s.", status)
		}
		open := filter(c.hosts, func(host Host) bool { return host.Status == HostPlanning || host.Status == HostPlanned })
		if err := c.save(ctx, dropped(open, "The plan was discarded by "+actor.Username+".")...); err != nil {
			return err
		}
		if err := s.setStatus(ctx, c, Cancelled); err != nil {
			return err
		}
		return s.Audit.Record(ctx, c.tx, actor, action, audit.Success(""))
	})
}

// Drop takes a planned minion out of the plan. It needs plan:patch.
func (s *Service) Drop(ctx context.Context, actor permit.Actor, id int64, name fleet.Name) error {
	return s.intervene(ctx, actor, permit.PlanPatch, "rollout.drop", id, func(c *change, action audit.Action) error {
		host, err := c.find(name, HostPlanned)
		if err != nil {
			return err
		}
		if err := c.save(ctx, dropped([]Host{host}, "Removed from the plan by "+actor.Username+".")...); err != nil {
			return err
		}
		action.Minions = []string{host.ID}
		return s.Audit.Record(ctx, c.tx, actor, action, audit.Success(""))
	})
}

func dropped(hosts []Host, message string) []Host {
	hosts = allWith(hosts, HostSkipped, message)
	for i := range hosts {
		hosts[i].Dropped = true
	}
	return hosts
}

// Settlement is a person's finding on a minion whose outcome is unknown.
type Settlement struct {
	Minion    fleet.Name
	Succeeded bool
	Reason    string
}

// Settle records what a person found on a minion, and releases its lock. It needs apply:patch.
func (s *Service) Settle(ctx context.Context, actor permit.Actor, id int64, settlement Settlement) error {
	return s.intervene(ctx, actor, permit.ApplyPatch, "rollout.settle", id, func(c *change, _ audit.Action) error {
		host, err := c.find(settlement.Minion, HostUnknown)
		if err != nil {
			return err
		}
		reason := strings.TrimSpace(settlement.Reason)
		if reason == "" {
			return fault.New(fault.Invalid, "reason_required", "Say what you found on the minion.")
		}
		status := HostFailed
		if settlement.Succeeded {
			status = HostSucceeded
		}
		host = host.with(status, "Settled by "+actor.Username+": "+reason)
		if err := c.save(ctx, host); err != nil {
			return err
		}
		return s.recordSettlement(ctx, c, actor, host)
	})
}

func (s *Service) recordSettlement(ctx context.Context, c *change, actor permit.Actor, host Host) error {
	action := auditAction("rollout.settle", c.rollout.ID, []Host{host})
	action.JID, action.ChangeReference, action.Args = host.JID, c.rollout.ChangeReference, map[string]any{"status": host.Status}
	return s.Audit.Record(ctx, c.tx, actor, action, audit.Success(host.Message))
}

// find returns the named host, which must be in status.
func (c *change) find(name fleet.Name, status HostStatus) (Host, error) {
	matches := filter(c.hosts, func(host Host) bool { return host.ID == name.ID && (name.Master == "" || host.Master == name.Master) })
	switch {
	case len(matches) == 0:
		return Host{}, fault.New(fault.NotFound, "not_found", "%s is not part of this rollout.", name.ID)
	case len(matches) > 1:
		return Host{}, fault.New(fault.Conflict, "ambiguous_minion", "Several masters know %s. Say which with ?master=.", name.ID)
	case matches[0].Status != status:
		return Host{}, fault.New(fault.Conflict, "wrong_status", "%s is %s, not %s.", name.ID, matches[0].Status, status)
	}
	return matches[0], nil
}
