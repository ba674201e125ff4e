package rollout

import (
	"context"
	"fmt"
	"slices"

	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/rollout/store"
	"github.com/saltern/saltern/internal/salt"
)

// sendDryRun sends one dry run to those of hosts that it can lock. Hosts that
// are in another dry run wait for their turn.
func (s *Service) sendDryRun(ctx context.Context, rollout store.Rollout, master string, hosts []Host) error {
	hosts = filter(hosts, func(host Host) bool { return !host.lockedElsewhere || host.beingPatched })
	if len(hosts) == 0 {
		return nil
	}
	actor, applier, err := s.sender(ctx, rollout.CreatedBy, permit.PlanPatch, master, hosts)
	if err != nil {
		return s.giveUp(ctx, rollout.ID, hosts, HostPlanFailed, err)
	}
	accepted, err := s.acceptedKeys(ctx, master)
	if err != nil {
		return s.giveUp(ctx, rollout.ID, hosts, HostPlanFailed, err)
	}
	job := store.InsertJobParams{Jid: salt.NewJID(s.Now()), Master: master, Kind: kindDryRun}
	var sending []Host
	err = s.change(ctx, rollout.ID, func(c *change) error {
		ready, barred := screenForDryRun(filter(hosts, c.unmoved), accepted)
		if err := c.save(ctx, barred...); err != nil {
			return err
		}
		locked, err := c.queries.TakeLocks(ctx, store.TakeLocksParams{RolloutID: rollout.ID, Purpose: kindDryRun, Refs: refsOf(ready)})
		if err != nil {
			return fmt.Errorf("lock the minions: %w", err)
		}
		slices.Sort(locked)
		for _, host := range ready {
			if _, ours := slices.BinarySearch(locked, host.Ref); ours {
				host.JID, host.fingerprint = job.Jid, accepted[host.ID]
				sending = append(sending, host)
			}
		}
		if len(sending) == 0 {
			return nil
		}
		return s.intend(ctx, c, actor, job, sending, nil)
	})
	if err != nil || len(sending) == 0 {
		return err
	}
	sent, err := applier.DryRun(ctx, job.Jid, idsOf(sending), salt.DryRunOptions{})
	return s.afterSend(context.WithoutCancel(ctx), rollout.ID, sending, HostPlanFailed, sent, err)
}

func screenForDryRun(hosts []Host, accepted map[string]string) (ready, barred []Host) {
	for _, host := range hosts {
		_, isAccepted := accepted[host.ID]
		switch err := salt.CheckExactID(host.ID); {
		case err != nil:
			barred = append(barred, host.with(HostPlanFailed, err.Error()))
		case !isAccepted:
			barred = append(barred, host.with(HostPlanFailed, "Its key is no longer accepted."))
		case host.beingPatched:
			barred = append(barred, host.with(HostPlanFailed, "Another rollout is patching it, or left its outcome unknown."))
		default:
			ready = append(ready, host)
		}
	}
	return ready, barred
}
