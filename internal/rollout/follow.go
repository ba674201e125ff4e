package rollout

import (
	"cmp"
	"context"
	"fmt"
	"maps"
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
	// gatherPerMinion has a large job's returns read together, as each reading brings all the earlier ones again.
	gatherPerMinion = 10 * time.Millisecond
	// A job for largeJob minions or more is read with at most one other such, which bounds memory.
	largeJob, largeJobsAtOnce = 100, 2
	// mostLargeJobTasks leaves most of the scheduler's places to other tasks, however large a dry run is.
	mostLargeJobTasks = 40
)

// round is one attempt to find out what became of a job.
type round struct {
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
	endReading := func() {}
	if job.Awaited >= largeJob {
		defer s.largeJobTasks.Add(-1)
		if s.largeJobTasks.Add(1) > mostLargeJobTasks {
			return s.timing.Probe, nil
		}
		_, endReading = s.largeJobs.Take(ctx)
	}
	defer endReading()
	hosts, err := loadHosts(ctx, s.DB, job.RolloutID, hostQuery{awaiting: jid, withPlans: true})
	if err != nil || len(hosts) == 0 {
		return schedule.Done, err
	}
	r := round{Service: s, job: job, found: map[string]*evidence{}}
	if r.rollout, err = recordOf(queries.Rollout(ctx, job.RolloutID)); err != nil {
		return 0, err
	}
	r.stage = r.rollout.kind.stage(Stage(job.Stage))
	for _, host := range hosts {
		r.found[host.ID] = &evidence{sentAt: job.SentAt}
	}
	probing := s.Now().Sub(job.ProbedAt) >= r.probeDelay()
	var told *salt.Follower
	if s.Masters[job.Master] != nil {
		told = r.reader(hosts).Follow(jid)
		told.LookUp(ctx)
		r.collect(told)
	}
	// Hosts that have just returned need not wait for a probe of the others.
	fresh := func(host Host) bool { return r.found[host.ID].answer != nil && host.silentSince == nil }
	rest := slicex.Filter(hosts, func(host Host) bool { return !fresh(host) })
	if err := r.decide(ctx, slicex.Filter(hosts, fresh)); err != nil || !probing || len(rest) == 0 {
		return r.lookDelay(hosts), err
	}
	endReading()
	asked := time.Now()
	if told != nil && told.Probe(ctx, IDs(rest)) == nil {
		r.collect(told)
	}
	respite := r.respite(rest, time.Since(asked))
	if err := r.decide(ctx, rest); err != nil {
		return 0, err
	}
	return r.lookDelay(hosts), queries.MarkProbed(ctx, store.MarkProbedParams{Jid: jid, ProbedAt: s.Now().Add(respite), LastProbedAt: job.ProbedAt})
}

// OnEvent has a job read soon after a return, and a minion that is back from a reboot or a restart probed at once.
func (s *Service) OnEvent(ctx context.Context, master string, event salt.Event) error {
	if event.Kind == salt.EventJobReturn && event.Job.Function == "state.apply" {
		return s.hastenLook(ctx, master, event.Job.JID)
	}
	if event.Kind != salt.EventMinionStart {
		return nil
	}
	jids, err := store.New(s.DB).HastenProbes(ctx, store.HastenProbesParams{Master: master, ID: postgres.Text(event.Minion), Lead: longestProbeDelay * s.timing.Probe})
	for _, jid := range jids {
		err = cmp.Or(err, schedule.Wake(ctx, s.DB, taskFollow, jid))
	}
	return err
}

func (s *Service) hastenLook(ctx context.Context, master, jid string) error {
	job, err := store.New(s.DB).Job(ctx, postgres.Text(jid))
	if postgres.IsNoRows(err) {
		return nil
	}
	if err != nil || job.Master != master {
		return err
	}
	return schedule.WakeWithin(ctx, s.DB, taskFollow, jid, min(time.Duration(job.Awaited-1)*gatherPerMinion, s.configOf(master).JobPollInterval))
}

// lookDelay doubles, as each look costs the master a process, and an event usually tells of the end.
func (r round) lookDelay(hosts []Host) time.Duration {
	if len(inStatus(hosts, HostUnknown)) == len(hosts) {
		return r.untilProbe()
	}
	return salt.Backoff{Least: quickestLook, Most: min(r.configOf(r.job.Master).JobPollInterval, r.untilProbe()), Divisor: 1}.After(r.Now().Sub(r.job.SentAt))
}

// untilProbe takes a probe that was due to have just been made.
func (r round) untilProbe() time.Duration {
	if left := r.probeDelay() - r.Now().Sub(r.job.ProbedAt); left > 0 {
		return min(left, r.probeDelay())
	}
	return r.probeDelay()
}

// probeDelay grows further than lookDelay, because a probe is a job that every awaited minion must answer.
func (r round) probeDelay() time.Duration {
	return salt.Backoff{Least: r.timing.Probe, Most: longestProbeDelay * r.timing.Probe, Divisor: 10}.After(r.Now().Sub(r.job.SentAt))
}

// collect turns what Salt has told so far into evidence. A failed or empty lookup proves nothing, so it counts as silence.
func (r round) collect(told *salt.Follower) {
	for id, found := range r.found {
		if found.activity = told.Activity(id); found.answer == nil && told.Returned(id) {
			found.answer, found.wasDryRun = new(r.stage.decode(r.Masters[r.job.Master], told.Job.Returns[id])), told.Job.IsDryRun()
		} else if told.Err != nil {
			found.lookupError = told.Err.Error()
		}
	}
}

func (r round) judgementOf(host Host) judgement {
	return judgement{r.rollout, r.stage, r.timing, r.Now(), *r.found[host.ID]}
}

// decide judges hosts by the evidence and stores what changed.
func (r round) decide(ctx context.Context, hosts []Host) error {
	if len(hosts) == 0 {
		return nil
	}
	if err := r.readBack(ctx, hosts); err != nil {
		return err
	}
	if ctx.Err() != nil {
		// Calls cut short by our own shutdown are not a minion's silence.
		return ctx.Err()
	}
	judge := func(host Host) Host { return r.judgementOf(host).judge(host) }
	hosts = slicex.Filter(hosts, func(host Host) bool { return judge(host).differsFrom(host) })
	if len(hosts) == 0 {
		return nil
	}
	return r.transactOneAtATime(ctx, needs{id: r.rollout.ID, hosts: hostQuery{refs: refsOf(hosts)}}, func(t *transaction) error {
		before := t.unmoved(hosts)
		return r.record(ctx, t, before, slicex.Map(before, judge))
	})
}

// readBack completes the evidence, and stores what it says of the hosts' package
// lists. That comes before the verdicts, after which a job is not read again.
func (r round) readBack(ctx context.Context, hosts []Host) error {
	if err := r.scan(ctx, hosts); err != nil {
		return err
	}
	for _, consult := range r.stage.consults {
		if err := consult(r, ctx, hosts); err != nil {
			return err
		}
	}
	sources, err := r.patch.Sources(ctx, refsOf(hosts))
	if err != nil {
		return err
	}
	problems := map[int64]string{}
	for _, host := range hosts {
		r.found[host.ID].source = sources[host.Ref]
		if problem, known := r.found[host.ID].refresh(host); known && !r.stage.keepsLists {
			problems[host.Ref] = problem
		}
	}
	return r.patch.NoteRefreshes(ctx, r.job.Master, r.job.SentAt, problems)
}

// consultAdvisories adds their exposure to the evidence of hosts that were just scanned or planned, and stores what the plans fix.
func (r round) consultAdvisories(ctx context.Context, hosts []Host) error {
	var scanned []int64
	plans := map[int64][]salt.Change{}
	for _, host := range hosts {
		if found := r.found[host.ID]; r.stage.name == StagePlan && found.answer != nil && found.answer.Problem == "" && !found.foundNothing() {
			plans[host.Ref] = found.answer.Changes
		} else if found.status != nil {
			scanned = append(scanned, host.Ref)
		}
	}
	exposures, err := r.scopedExposures(ctx, r.rollout.scope, slices.Sorted(maps.Keys(plans)), plans)
	if err != nil {
		return err
	}
	if err := storeCVEs(ctx, r.DB, r.rollout.ID, exposures); err != nil {
		return err
	}
	present, err := r.scopedExposures(ctx, r.rollout.scope, scanned, nil)
	maps.Copy(exposures, present)
	for _, host := range hosts {
		r.found[host.ID].seen = exposures[host.Ref]
	}
	return err
}

// scan asks the hosts whose state, or run record, can add to the evidence.
func (r round) scan(ctx context.Context, hosts []Host) error {
	hosts = slicex.Filter(hosts, func(host Host) bool { return r.stage.readsBack(r.judgementOf(host), host) })
	if len(inStatus(hosts, HostUnknown)) > 0 {
		// A minion that stayed away may have been rebuilt, and its successor is no witness.
		accepted, err := r.acceptedKeys(ctx, r.job.Master, hosts)
		if fault.Is(err, fault.Internal) {
			return err
		}
		hosts = slicex.Filter(hosts, func(host Host) bool { return !facts{accepted: accepted}.keyChanged(host) })
	}
	if len(hosts) == 0 {
		return nil
	}
	scan := r.patch.ScanIfUp
	if r.knownUp(hosts) {
		scan = r.patch.Scan
	}
	results, err := scan(ctx, r.job.Master, identitiesOf(hosts))
	if fault.Is(err, fault.Internal) {
		return err
	}
	for id, result := range results {
		if result.Failure == nil && result.Value.Unsupported == "" {
			r.found[id].status = &result.Value
		}
	}
	return nil
}

func (r round) record(ctx context.Context, t *transaction, before, after []Host) error {
	var passed, failed []int64
	for i, host := range after {
		switch {
		case host.retryAt != nil:
		case before[i].Stage.isDryRun() && !host.sent && r.found[host.ID].earnsPass(host):
			passed = append(passed, host.Ref)
		case before[i].Stage.isDryRun() && !host.sent:
			failed = append(failed, host.Ref)
		case before[i].Status == HostUnknown && host.Status != HostUnknown:
			if err := t.recordSettlement(ctx, permit.System(), host); err != nil {
				return err
			}
		}
	}
	if err := r.warnOfOutdated(ctx, t, after); err != nil {
		return err
	}
	if err := t.save(ctx, after...); err != nil || len(passed)+len(failed) == 0 {
		return err
	}
	if r.job.Stage == string(StagePlan) {
		// What a fresh dry run could not do, an older pass is no licence for.
		if err := t.queries.VoidPasses(ctx, failed); err != nil {
			return fmt.Errorf("void dry-run passes: %w", err)
		}
	}
	// A pass dates from the sending, as the result may describe the host at any time since.
	return t.queries.GrantPasses(ctx, store.GrantPassesParams{RolloutID: t.rollout.ID, Refs: passed, PassedAt: r.job.SentAt})
}

// warnOfOutdated announces the first plan that a precheck finds outdated.
func (r round) warnOfOutdated(ctx context.Context, t *transaction, verdicts []Host) error {
	isOutdated := func(host Host) bool {
		return host.Has(WillBeSkipped) || host.Status == HostWaiting && host.Has(VersionGone)
	}
	if r.stage.name.isErrand() || !slices.ContainsFunc(verdicts, isOutdated) {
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
