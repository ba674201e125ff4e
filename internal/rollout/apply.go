package rollout

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/rollout/store"
	"github.com/saltern/saltern/internal/salt"
)

// startWindow is how long after sending a minion may still start an apply.
// Salt can deliver an abandoned call much later. The minion checks it after
// waiting for the package lock and refreshing, so it allows for both.
const startWindow = 15 * time.Minute

// sendApplies checks every guard again, at the moment of sending, and sends one
// job for each distinct plan. Hosts that a guard refuses are skipped.
func (s *Service) sendApplies(ctx context.Context, rollout store.Rollout, master string, hosts []Host) error {
	actor, applier, err := s.sender(ctx, *rollout.ConfirmedBy, permit.ApplyPatch, master, hosts)
	if err != nil {
		return s.giveUp(ctx, rollout.ID, hosts, HostSkipped, err)
	}
	seen, err := s.look(ctx, master, hosts)
	if err != nil {
		return s.giveUp(ctx, rollout.ID, hosts, HostSkipped, err)
	}
	batches := groupBy(hosts, func(host Host) string {
		if !host.Pinned {
			return ""
		}
		return fmt.Sprintf("%q", host.Plan)
	})
	for _, plan := range slices.Sorted(maps.Keys(batches)) {
		if err := s.sendApply(ctx, rollout, actor, applier, batches[plan], seen); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) sendApply(ctx context.Context, rollout store.Rollout, actor permit.Actor, applier *salt.Applier, batch []Host, seen sighting) error {
	job := store.InsertJobParams{Jid: salt.NewJID(s.Now()), Master: batch[0].Master, Kind: kindApply}
	confirmation := Confirmation{ChangeReference: rollout.ChangeReference, Confirmed: true, AllowMany: rollout.AllowMany}
	var sending []Host
	var clearance *salt.Clearance
	err := s.change(ctx, rollout.ID, func(c *change) (err error) {
		if sending, err = s.skipRefused(ctx, c, confirmation, batch, seen); err != nil || len(sending) == 0 {
			return err
		}
		request := applyRequest(confirmation, sending, seen)
		s.pin(&request, job.Jid, scopeOf(rollout), sending)
		if clearance, err = applier.Clear(request); err != nil {
			return &fault.Error{Kind: fault.Conflict, Code: "guard_refused", Message: err.Error()}
		}
		for i, host := range sending {
			sending[i] = host.with(HostApplying, "")
			sending[i].JID = job.Jid
			if err := c.queries.VoidPasses(ctx, host.Ref); err != nil {
				return fmt.Errorf("use up the dry-run pass: %w", err)
			}
		}
		if err := s.patch.MarkOutdated(ctx, c.tx, refsOf(sending)); err != nil {
			return err
		}
		return s.intend(ctx, c, actor, job, sending, map[string]any{"pinned": sending[0].Pinned, "plan": request.Plan})
	})
	if err != nil {
		return s.giveUp(ctx, rollout.ID, batch, HostSkipped, err)
	}
	if len(sending) == 0 {
		return nil
	}
	sent, err := applier.Apply(ctx, clearance)
	return s.afterSend(context.WithoutCancel(ctx), rollout.ID, sending, HostFailed, sent, err)
}

// skipRefused returns the hosts of batch that are still waiting and pass their guards.
func (s *Service) skipRefused(ctx context.Context, c *change, confirmation Confirmation, batch []Host, seen sighting) ([]Host, error) {
	var passed []Host
	for _, earlier := range filter(batch, c.unmoved) {
		host := c.hosts[c.byRef[earlier.Ref]]
		refusals := s.checkHosts(host.Master, confirmation, []Host{host}, &seen)
		if len(refusals) == 0 {
			passed = append(passed, host)
		} else if err := c.save(ctx, host.with(HostSkipped, refused(refusals).Error())); err != nil {
			return nil, err
		}
	}
	return passed, nil
}

// pin ties the request to the plan, to one run and to the hosts' current boot.
// A site's own state understands none of that, and is sent no arguments.
func (s *Service) pin(request *salt.ApplyRequest, jid string, scope Scope, hosts []Host) {
	request.JID = jid
	if !hosts[0].Pinned {
		return
	}
	request.Plan, request.RunID, request.StartBy = hosts[0].Plan, jid, s.Now().Add(startWindow)
	request.Mode, request.BootIDs = scope.mode(), map[string]string{}
	for _, host := range hosts {
		request.BootIDs[host.ID] = host.bootID
	}
}
