package rollout

import (
	"context"
	"fmt"
	"reflect"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/rollout/store"
	"github.com/saltern/saltern/internal/salt"
)

// follow gathers what can be learnt of a job on the hosts that await it, and records the verdicts.
func (s *Service) follow(ctx context.Context, job store.RolloutJob, scope Scope, hosts []Host) error {
	probing := s.Now().Sub(job.ProbedAt) >= s.probeDelay(job)
	found := make(map[string]*evidence, len(hosts))
	for _, host := range hosts {
		found[host.ID] = &evidence{sentAt: job.SentAt, scope: scope}
	}
	if master := s.Masters[job.Master]; master != nil {
		collectReturns(ctx, master, job, found)
		// Hosts that have returned need not wait for a probe of the others.
		returned := filter(hosts, func(host Host) bool { return found[host.ID].run != nil && (probing || host.silentSince == nil) })
		if err := s.decide(ctx, job, returned, found); err != nil {
			return err
		}
		hosts = filter(hosts, func(host Host) bool { return found[host.ID].run == nil })
		if probing && len(hosts) > 0 {
			probe(ctx, master, job, hosts, found)
		}
	}
	if !probing {
		return nil
	}
	if err := s.decide(ctx, job, hosts, found); err != nil {
		return err
	}
	return store.New(s.DB).MarkProbed(ctx, store.MarkProbedParams{Jid: job.Jid, ProbedAt: s.Now()})
}

// collectReturns reads the master's job cache. A failed or empty lookup proves
// nothing, so it counts as silence.
func collectReturns(ctx context.Context, master *salt.Master, job store.RolloutJob, found map[string]*evidence) {
	cached, err := master.Read().Job(ctx, job.Jid)
	for id, evidence := range found {
		if answer, returned := cached.Returns[id]; returned {
			evidence.run, evidence.wasDryRun = new(master.DecodePatchRun(answer)), cached.IsDryRun()
		} else if err != nil {
			evidence.lookupError = err.Error()
		}
	}
}

// probe asks hosts whether they are still running the job. Running, dead and
// killed all look alike in the job cache.
func probe(ctx context.Context, master *salt.Master, job store.RolloutJob, hosts []Host, found map[string]*evidence) {
	results, err := master.Read().FindJob(ctx, idsOf(hosts), job.Jid)
	if err != nil {
		return
	}
	for _, host := range hosts {
		switch result := results[host.ID]; {
		case result.Failure != nil && result.Failure.Silent():
			found[host.ID].activity = unreachable
		case result.Failure == nil && result.Value:
			found[host.ID].activity = working
		case result.Failure == nil:
			found[host.ID].activity = idle
		}
	}
	// It may have finished between the lookup and the probe.
	collectReturns(ctx, master, job, found)
}

// decide judges hosts by the evidence, reading their state back after an apply, and stores what changed.
func (s *Service) decide(ctx context.Context, job store.RolloutJob, hosts []Host, found map[string]*evidence) error {
	judge := judgeDryRun
	if job.Kind == kindApply {
		judge = judgeApply
		if err := s.readBack(ctx, job.Master, hosts, found); err != nil {
			return err
		}
	}
	if ctx.Err() != nil {
		// Calls cut short by our own shutdown are not a minion's silence.
		return ctx.Err()
	}
	verdicts := map[int64]Host{}
	for _, host := range hosts {
		if verdict := judge(host, *found[host.ID], s.Now(), s.timing); !reflect.DeepEqual(verdict, host) {
			verdicts[host.Ref] = verdict
		}
	}
	if len(verdicts) == 0 {
		return nil
	}
	return s.change(ctx, job.RolloutID, func(c *change) error {
		for _, before := range filter(hosts, c.unmoved) {
			if verdict, changed := verdicts[before.Ref]; changed {
				if err := s.recordVerdict(ctx, c, job, before, verdict); err != nil {
					return fmt.Errorf("record the result of job %s: %w", job.Jid, err)
				}
			}
		}
		return nil
	})
}

func (s *Service) readBack(ctx context.Context, master string, hosts []Host, found map[string]*evidence) error {
	hosts = filter(hosts, func(host Host) bool { return found[host.ID].run != nil || found[host.ID].activity == idle })
	if len(hosts) == 0 {
		return nil
	}
	results, err := s.patch.Scan(ctx, master, identitiesOf(hosts))
	if fault.Is(err, fault.Internal) {
		return err
	}
	for id, result := range results {
		if result.Failure == nil && result.Value.Unsupported == "" {
			found[id].status = &result.Value
		}
	}
	return nil
}

func (s *Service) recordVerdict(ctx context.Context, c *change, job store.RolloutJob, before, after Host) error {
	if err := c.save(ctx, after); err != nil {
		return err
	}
	switch {
	case after.Status == HostPlanned:
		// The pass dates from the sending, as the plan may describe the host at any time since.
		return c.queries.GrantPass(ctx, store.GrantPassParams{RolloutID: c.rollout.ID, MinionRef: after.Ref, PassedAt: job.SentAt})
	case after.Status == HostPlanFailed:
		return c.queries.VoidPasses(ctx, after.Ref)
	case before.Status == HostUnknown && after.Status != HostUnknown:
		return s.recordSettlement(ctx, c, permit.System(), after)
	}
	return nil
}
