package rollout

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/rollout/store"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/schedule"
	"github.com/saltern/saltern/internal/slicex"
)

const (
	taskFollow   schedule.Kind = "rollout.follow"
	quickestLook               = 300 * time.Millisecond
	// longestProbeDelay is in units of Timing.Probe.
	longestProbeDelay = 12
)

// inquiry is one round of finding out what became of a job.
type inquiry struct {
	*Service
	job     store.RolloutJob
	rollout record
	found   map[string]*evidence
}

// follow gathers what can be learnt of a job on the hosts that await it, and records the verdicts.
func (s *Service) follow(ctx context.Context, jid string) (time.Duration, error) {
	queries := store.New(s.DB)
	job, err := queries.Job(ctx, jid)
	if err != nil {
		return 0, fmt.Errorf("load job %s: %w", jid, err)
	}
	hosts, err := loadHosts(ctx, s.DB, job.RolloutID, hostQuery{awaiting: jid, withPlans: true})
	if err != nil || len(hosts) == 0 {
		return schedule.Done, err
	}
	q := inquiry{Service: s, job: job, found: map[string]*evidence{}}
	if q.rollout, err = recordOf(queries.Rollout(ctx, job.RolloutID)); err != nil {
		return 0, err
	}
	for _, host := range hosts {
		q.found[host.ID] = &evidence{sentAt: job.SentAt}
	}
	probing := s.Now().Sub(job.ProbedAt) >= q.probeDelay()
	q.collectReturns(ctx)
	// Hosts that have just returned need not wait for a probe of the others.
	fresh := func(host Host) bool { return q.found[host.ID].answer != nil && host.silentSince == nil }
	rest := slicex.Filter(hosts, func(host Host) bool { return !fresh(host) })
	if err := q.decide(ctx, slicex.Filter(hosts, fresh)); err != nil || !probing || len(rest) == 0 {
		return q.lookDelay(hosts), err
	}
	q.probe(ctx, rest)
	if err := q.decide(ctx, rest); err != nil {
		return 0, err
	}
	return q.lookDelay(hosts), queries.MarkProbed(ctx, store.MarkProbedParams{Jid: jid, ProbedAt: s.Now(), LastProbedAt: job.ProbedAt})
}

// OnEvent has a minion that is back from a reboot or a restart probed at once.
func (s *Service) OnEvent(ctx context.Context, master string, event salt.Event) error {
	if event.Kind != salt.EventMinionStart {
		return nil
	}
	jids, err := store.New(s.DB).HastenProbes(ctx, store.HastenProbesParams{Master: master, ID: postgres.Text(event.Minion), Lead: longestProbeDelay * s.timing.Probe})
	for _, jid := range jids {
		err = cmp.Or(err, schedule.Wake(ctx, s.DB, taskFollow, jid))
	}
	return err
}

// lookDelay grows with a job's age, so that short jobs feel instant and long ones are cheap.
func (q inquiry) lookDelay(hosts []Host) time.Duration {
	if len(inStatus(hosts, HostUnknown)) == len(hosts) {
		return q.probeDelay()
	}
	return max(min(q.Now().Sub(q.job.SentAt)/10, q.configOf(q.job.Master).JobPollInterval), quickestLook)
}

// probeDelay is longer still, because a probe is a job that every awaited minion must answer.
func (q inquiry) probeDelay() time.Duration {
	return min(max(q.Now().Sub(q.job.SentAt)/10, q.timing.Probe), longestProbeDelay*q.timing.Probe)
}

// collectReturns reads the master's job cache. A failed or empty lookup proves
// nothing, so it counts as silence.
func (q inquiry) collectReturns(ctx context.Context) {
	master := q.Masters[q.job.Master]
	if master == nil {
		return
	}
	cached, err := master.Read().Job(ctx, q.job.Jid)
	for id, found := range q.found {
		returned, has := cached.Returns[id]
		switch stage := Stage(q.job.Stage); {
		case !has && err != nil:
			found.lookupError = err.Error()
		case !has:
		case stage.isDryRun() || stage == StageApply:
			found.answer, found.wasDryRun = new(master.DecodePatchRun(returned)), cached.IsDryRun()
		default:
			step := salt.DecodeStepRun(returned)
			found.answer = &salt.PatchRun{Problem: step.Problem, Comment: step.Problem, Refused: step.Refused, BusyWith: step.BusyWith, Preview: step.Preview,
				Failure: step.Failure}
		}
	}
}

// probe asks hosts whether they are still running the job. Running, dead and
// killed all look alike in the job cache.
func (q inquiry) probe(ctx context.Context, hosts []Host) {
	master := q.Masters[q.job.Master]
	if master == nil {
		return
	}
	results, err := master.Read().FindJob(ctx, IDs(hosts), q.job.Jid)
	if err != nil {
		return
	}
	for id, result := range results {
		switch {
		case result.Failure != nil && result.Failure.Silent():
			q.found[id].activity = unreachable
		case result.Failure == nil && result.Value:
			q.found[id].activity = working
		case result.Failure == nil:
			q.found[id].activity = idle
		}
	}
	// It may have finished between the lookup and the probe.
	q.collectReturns(ctx)
}

// decide judges hosts by the evidence and stores what changed.
func (q inquiry) decide(ctx context.Context, hosts []Host) error {
	if err := q.readBack(ctx, hosts); err != nil {
		return err
	}
	if ctx.Err() != nil {
		// Calls cut short by our own shutdown are not a minion's silence.
		return ctx.Err()
	}
	judge := func(host Host) Host { return trial{q.rollout, q.timing, q.Now(), *q.found[host.ID]}.judge(host) }
	hosts = slicex.Filter(hosts, func(host Host) bool { return judge(host).differsFrom(host) })
	if len(hosts) == 0 {
		return nil
	}
	_, end := q.verdicts.Take(ctx)
	defer end()
	return q.change(ctx, changeOf{id: q.rollout.ID, hosts: hostQuery{refs: refsOf(hosts)}}, func(c *change) error {
		before := c.unmoved(hosts)
		return q.record(ctx, c, before, slicex.Map(before, judge))
	})
}

// readBack completes the evidence, and stores what it says of the hosts' package
// lists. That comes before the verdicts, after which a job is not read again.
func (q inquiry) readBack(ctx context.Context, hosts []Host) error {
	if err := q.scan(ctx, hosts); err != nil {
		return err
	}
	sources, err := q.patch.Sources(ctx, refsOf(hosts))
	if err != nil {
		return err
	}
	problems := map[int64]string{}
	for _, host := range hosts {
		q.found[host.ID].source = sources[host.Ref]
		if problem, known := q.found[host.ID].refresh(host); known {
			problems[host.Ref] = problem
		}
	}
	return q.patch.NoteRefreshes(ctx, q.job.Master, q.job.SentAt, problems)
}

// scan asks the hosts whose state, or run record, can add to the evidence.
func (q inquiry) scan(ctx context.Context, hosts []Host) error {
	hosts = slicex.Filter(hosts, func(host Host) bool {
		found := q.found[host.ID]
		switch {
		case host.Stage.isDryRun():
			return trial{rollout: q.rollout, evidence: *found}.awaitsProof(host)
		case found.busyWith() != "":
			return true
		case host.Stage == StageReboot:
			return found.activity == idle
		case found.answer == nil || found.answer.Refused == refusedRepeat:
			return found.activity == idle
		}
		return host.Stage == StageApply && found.activity != unreachable
	})
	if len(inStatus(hosts, HostUnknown)) > 0 {
		// A minion that stayed away may have been rebuilt, and its successor is no witness.
		accepted, err := q.acceptedKeys(ctx, q.job.Master)
		if fault.Is(err, fault.Internal) {
			return err
		}
		hosts = slicex.Filter(hosts, func(host Host) bool { return !sighting{accepted: accepted}.keyChanged(host) })
	}
	if len(hosts) == 0 {
		return nil
	}
	results, err := q.patch.ScanIfUp(ctx, q.job.Master, identitiesOf(hosts))
	if fault.Is(err, fault.Internal) {
		return err
	}
	for id, result := range results {
		if result.Failure == nil && result.Value.Unsupported == "" {
			q.found[id].status = &result.Value
		}
	}
	return nil
}

func (q inquiry) record(ctx context.Context, c *change, before, after []Host) error {
	var passed, failed []int64
	for i, host := range after {
		switch {
		case host.retryAt != nil:
		case before[i].Stage.isDryRun() && !host.sent && q.found[host.ID].passes(host):
			passed = append(passed, host.Ref)
		case before[i].Stage.isDryRun() && !host.sent:
			failed = append(failed, host.Ref)
		case before[i].Status == HostUnknown && host.Status != HostUnknown:
			if err := c.recordSettlement(ctx, permit.System(), host); err != nil {
				return err
			}
		}
	}
	if err := q.warnOfOutdated(ctx, c, after); err != nil {
		return err
	}
	if err := c.save(ctx, after...); err != nil || len(passed)+len(failed) == 0 {
		return err
	}
	if q.job.Stage == string(StagePlan) {
		// What a fresh dry run could not do, an older pass is no licence for.
		if err := c.queries.VoidPasses(ctx, failed); err != nil {
			return fmt.Errorf("void dry-run passes: %w", err)
		}
	}
	// A pass dates from the sending, as the result may describe the host at any time since.
	return c.queries.GrantPasses(ctx, store.GrantPassesParams{RolloutID: c.rollout.ID, Refs: passed, PassedAt: q.job.SentAt})
}

// warnOfOutdated announces the first plan that a precheck finds outdated.
func (q inquiry) warnOfOutdated(ctx context.Context, c *change, verdicts []Host) error {
	isOutdated := func(host Host) bool { return host.Outdated && host.Status == HostWaiting }
	if !slices.ContainsFunc(verdicts, isOutdated) {
		return nil
	}
	all, err := loadHosts(ctx, c.tx, c.rollout.ID, hostQuery{})
	if err != nil || slices.ContainsFunc(all, isOutdated) {
		return err
	}
	if err := c.note(ctx, permit.System(), "A recheck found the plan outdated."); err != nil {
		return err
	}
	return c.announceOutdated(ctx)
}
