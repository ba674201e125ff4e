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

// follower is one round of finding out what became of a job.
type follower struct {
	*Service
	job     store.RolloutJob
	rollout record
	stage   stage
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
	f := follower{Service: s, job: job, found: map[string]*evidence{}}
	if f.rollout, err = recordOf(queries.Rollout(ctx, job.RolloutID)); err != nil {
		return 0, err
	}
	f.stage = f.rollout.kind.stage(Stage(job.Stage))
	for _, host := range hosts {
		f.found[host.ID] = &evidence{sentAt: job.SentAt}
	}
	probing := s.Now().Sub(job.ProbedAt) >= f.probeDelay()
	f.collectReturns(ctx)
	// Hosts that have just returned need not wait for a probe of the others.
	fresh := func(host Host) bool { return f.found[host.ID].answer != nil && host.silentSince == nil }
	rest := slicex.Filter(hosts, func(host Host) bool { return !fresh(host) })
	if err := f.decide(ctx, slicex.Filter(hosts, fresh)); err != nil || !probing || len(rest) == 0 {
		return f.lookDelay(hosts), err
	}
	f.probe(ctx, rest)
	if err := f.decide(ctx, rest); err != nil {
		return 0, err
	}
	return f.lookDelay(hosts), queries.MarkProbed(ctx, store.MarkProbedParams{Jid: jid, ProbedAt: s.Now(), LastProbedAt: job.ProbedAt})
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
func (f follower) lookDelay(hosts []Host) time.Duration {
	if len(inStatus(hosts, HostUnknown)) == len(hosts) {
		return f.probeDelay()
	}
	return max(min(f.Now().Sub(f.job.SentAt)/10, f.configOf(f.job.Master).JobPollInterval), quickestLook)
}

// probeDelay is longer still, because a probe is a job that every awaited minion must answer.
func (f follower) probeDelay() time.Duration {
	return min(max(f.Now().Sub(f.job.SentAt)/10, f.timing.Probe), longestProbeDelay*f.timing.Probe)
}

// collectReturns reads the master's job cache. A failed or empty lookup proves
// nothing, so it counts as silence.
func (f follower) collectReturns(ctx context.Context) {
	master := f.Masters[f.job.Master]
	if master == nil {
		return
	}
	cached, err := master.Read().Job(ctx, f.job.Jid)
	for id, found := range f.found {
		if returned, has := cached.Returns[id]; has {
			found.answer, found.wasDryRun = new(f.stage.decode(master, returned)), cached.IsDryRun()
		} else if err != nil {
			found.lookupError = err.Error()
		}
	}
}

// probe asks hosts whether they are still running the job. Running, dead and
// killed all look alike in the job cache.
func (f follower) probe(ctx context.Context, hosts []Host) {
	master := f.Masters[f.job.Master]
	if master == nil {
		return
	}
	results, err := master.Read().FindJob(ctx, IDs(hosts), f.job.Jid)
	if err != nil {
		return
	}
	for id, result := range results {
		switch {
		case result.Failure != nil && result.Failure.Silent():
			f.found[id].activity = unreachable
		case result.Failure == nil && result.Value:
			f.found[id].activity = working
		case result.Failure == nil:
			f.found[id].activity = idle
		}
	}
	// It may have finished between the lookup and the probe.
	f.collectReturns(ctx)
}

func (f follower) judgementOf(host Host) judgement {
	return judgement{f.rollout, f.stage, f.timing, f.Now(), *f.found[host.ID]}
}

// decide judges hosts by the evidence and stores what changed.
func (f follower) decide(ctx context.Context, hosts []Host) error {
	if err := f.readBack(ctx, hosts); err != nil {
		return err
	}
	if ctx.Err() != nil {
		// Calls cut short by our own shutdown are not a minion's silence.
		return ctx.Err()
	}
	judge := func(host Host) Host { return f.judgementOf(host).judge(host) }
	hosts = slicex.Filter(hosts, func(host Host) bool { return judge(host).differsFrom(host) })
	if len(hosts) == 0 {
		return nil
	}
	_, end := f.verdicts.Take(ctx)
	defer end()
	return f.transact(ctx, needs{id: f.rollout.ID, hosts: hostQuery{refs: refsOf(hosts)}}, func(t *transaction) error {
		before := t.unmoved(hosts)
		return f.record(ctx, t, before, slicex.Map(before, judge))
	})
}

// readBack completes the evidence, and stores what it says of the hosts' package
// lists. That comes before the verdicts, after which a job is not read again.
func (f follower) readBack(ctx context.Context, hosts []Host) error {
	if err := f.scan(ctx, hosts); err != nil {
		return err
	}
	sources, err := f.patch.Sources(ctx, refsOf(hosts))
	if err != nil {
		return err
	}
	problems := map[int64]string{}
	for _, host := range hosts {
		f.found[host.ID].source = sources[host.Ref]
		if problem, known := f.found[host.ID].refresh(host); known {
			problems[host.Ref] = problem
		}
	}
	return f.patch.NoteRefreshes(ctx, f.job.Master, f.job.SentAt, problems)
}

// scan asks the hosts whose state, or run record, can add to the evidence.
func (f follower) scan(ctx context.Context, hosts []Host) error {
	hosts = slicex.Filter(hosts, func(host Host) bool { return f.stage.readsBack(f.judgementOf(host), host) })
	if len(inStatus(hosts, HostUnknown)) > 0 {
		// A minion that stayed away may have been rebuilt, and its successor is no witness.
		accepted, err := f.acceptedKeys(ctx, f.job.Master)
		if fault.Is(err, fault.Internal) {
			return err
		}
		hosts = slicex.Filter(hosts, func(host Host) bool { return !facts{accepted: accepted}.keyChanged(host) })
	}
	if len(hosts) == 0 {
		return nil
	}
	results, err := f.patch.ScanIfUp(ctx, f.job.Master, identitiesOf(hosts))
	if fault.Is(err, fault.Internal) {
		return err
	}
	for id, result := range results {
		if result.Failure == nil && result.Value.Unsupported == "" {
			f.found[id].status = &result.Value
		}
	}
	return nil
}

func (f follower) record(ctx context.Context, t *transaction, before, after []Host) error {
	var passed, failed []int64
	for i, host := range after {
		switch {
		case host.retryAt != nil:
		case before[i].Stage.isDryRun() && !host.sent && f.found[host.ID].earnsPass(host):
			passed = append(passed, host.Ref)
		case before[i].Stage.isDryRun() && !host.sent:
			failed = append(failed, host.Ref)
		case before[i].Status == HostUnknown && host.Status != HostUnknown:
			if err := t.recordSettlement(ctx, permit.System(), host); err != nil {
				return err
			}
		}
	}
	if err := f.warnOfOutdated(ctx, t, after); err != nil {
		return err
	}
	if err := t.save(ctx, after...); err != nil || len(passed)+len(failed) == 0 {
		return err
	}
	if f.job.Stage == string(StagePlan) {
		// What a fresh dry run could not do, an older pass is no licence for.
		if err := t.queries.VoidPasses(ctx, failed); err != nil {
			return fmt.Errorf("void dry-run passes: %w", err)
		}
	}
	// A pass dates from the sending, as the result may describe the host at any time since.
	return t.queries.GrantPasses(ctx, store.GrantPassesParams{RolloutID: t.rollout.ID, Refs: passed, PassedAt: f.job.SentAt})
}

// warnOfOutdated announces the first plan that a precheck finds outdated.
func (f follower) warnOfOutdated(ctx context.Context, t *transaction, verdicts []Host) error {
	isOutdated := func(host Host) bool { return host.Has(WillBeSkipped) }
	if !slices.ContainsFunc(verdicts, isOutdated) {
		return nil
	}
	all, err := loadHosts(ctx, t.tx, t.rollout.ID, hostQuery{})
	if err != nil || slices.ContainsFunc(all, isOutdated) {
		return err
	}
	if err := t.note(ctx, permit.System(), "A recheck found the plan outdated."); err != nil {
		return err
	}
	return t.announceOutdated(ctx)
}
