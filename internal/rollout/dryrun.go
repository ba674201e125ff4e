package rollout

import (
	"context"
	"fmt"
	"slices"

	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/rollout/store"
	"github.com/saltern/saltern/internal/salt"
)

// sendDryRuns sends one dry run for each distinct set of exclusions. Hosts that
// are in another rollout's dry run wait for their turn.
func (s *Service) sendDryRuns(ctx context.Context, rollout store.Rollout, master string, hosts []Host) error {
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
	excluded, err := s.patch.ExcludedPatterns(ctx, refsOf(hosts))
	if err != nil {
		return err
	}
	for i, host := range hosts {
		hosts[i].Excluded = slices.Sorted(slices.Values(excluded[host.Ref]))
	}
	for _, batch := range groupBy(hosts, func(host Host) string { return fmt.Sprintf("%q", host.Excluded) }) {
		if err := s.sendDryRun(ctx, rollout, actor, applier, batch, accepted); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) sendDryRun(ctx context.Context, rollout store.Rollout, actor permit.Actor, applier *salt.Applier, hosts []Host, accepted map[string]string) error {
	job := store.InsertJobParams{Jid: salt.NewJID(s.Now()), Master: hosts[0].Master, Kind: kindDryRun}
	options := scopeOf(rollout).dryRunOptions(hosts[0].Excluded)
	var sending []Host
	err := s.change(ctx, rollout.ID, func(c *change) error {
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
		return s.intend(ctx, c, actor, job, sending, map[string]any{"scope": scopeOf(rollout), "excluded": hosts[0].Excluded})
	})
	if err != nil || len(sending) == 0 {
		return err
	}
	sent, err := applier.DryRun(ctx, job.Jid, idsOf(sending), options)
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
