package rollout

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/rollout/store"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/schedule"
)

const (
	taskStep schedule.Kind = "rollout.step"

	kindDryRun = "dry_run"
	kindApply  = "apply"

	quickestStep   = 300 * time.Millisecond
	concurrentJobs = 8
)

// step sends what is due and follows what was sent. It can stop at any point,
// and even run twice at once, without sending anything twice.
func (s *Service) step(ctx context.Context, subject string) (time.Duration, error) {
	id, err := strconv.ParseInt(subject, 10, 64)
	if err != nil {
		return 0, err
	}
	queries := store.New(s.DB)
	rollout, err := queries.Rollout(ctx, id)
	if err != nil {
		return 0, fmt.Errorf("load rollout %d: %w", id, err)
	}
	hosts, err := loadHosts(ctx, s.DB, id)
	if err != nil {
		return 0, err
	}
	jobs, err := queries.Jobs(ctx, id)
	if err != nil {
		return 0, fmt.Errorf("load the jobs of rollout %d: %w", id, err)
	}

	var work errgroup.Group
	work.SetLimit(concurrentJobs)
	next := schedule.Done
	soon := func(delay time.Duration) {
		if next == schedule.Done || delay < next {
			next = delay
		}
	}
	for master, group := range byMaster(filter(hosts, func(host Host) bool { return host.Status == HostPlanning && host.JID == "" })) {
		work.Go(func() error { return s.sendDryRuns(ctx, rollout, master, group) })
		soon(quickestStep)
	}
	for master, group := range byMaster(inStatus(hosts, HostWaiting)) {
		work.Go(func() error { return s.sendApplies(ctx, rollout, master, group) })
		soon(quickestStep)
	}
	awaited := groupBy(filter(hosts, func(host Host) bool { return host.Status.holdsLock() && host.Status != HostWaiting }),
		func(host Host) string { return host.JID })
	for _, job := range jobs {
		if group := awaited[job.Jid]; len(group) > 0 {
			work.Go(func() error { return s.follow(ctx, job, scopeOf(rollout), group) })
			soon(s.followDelay(job))
		}
	}
	return next, work.Wait()
}

// followDelay grows with a job's age, so that short jobs feel instant and long ones are cheap.
func (s *Service) followDelay(job store.RolloutJob) time.Duration {
	if job.Closed || s.Masters[job.Master] == nil {
		return s.probeDelay(job)
	}
	return min(max(s.Now().Sub(job.SentAt)/10, quickestStep), s.Masters[job.Master].Config().JobPollInterval)
}

// probeDelay is longer still, because a probe is a job that every awaited minion must answer.
func (s *Service) probeDelay(job store.RolloutJob) time.Duration {
	return min(max(s.Now().Sub(job.SentAt)/10, s.timing.Probe), 12*s.timing.Probe)
}

// sender returns the person whose order is being carried out, with the apply
// handle, if they still hold right on the hosts.
func (s *Service) sender(ctx context.Context, userID uuid.UUID, right permit.Right, master string, hosts []Host) (permit.Actor, *salt.Applier, error) {
	actor, err := s.accounts.Actor(ctx, userID)
	if err == nil {
		err = authorize(actor, right, hosts)
	}
	switch {
	case fault.Is(err, fault.Internal):
		return actor, nil, err
	case err != nil:
		return actor, nil, fault.New(fault.Forbidden, "forbidden", "The person who ordered this no longer holds %s.", right)
	case s.Masters[master] == nil:
		return actor, nil, fault.New(fault.Conflict, "unknown_master", "The master %q is no longer configured.", master)
	}
	actor.Via = "rollout"
	applier, err := s.Masters[master].Apply()
	if err != nil {
		return actor, nil, fleet.SaltFault(err)
	}
	return actor, applier, nil
}

// giveUp ends hosts because of err, unless err is our own and the step should be retried.
func (s *Service) giveUp(ctx context.Context, id int64, hosts []Host, status HostStatus, err error) error {
	if fault.Is(err, fault.Internal) || ctx.Err() != nil {
		return err
	}
	return s.end(ctx, id, hosts, status, "Nothing was sent. "+fault.From(err).Message)
}

// intend commits to a job: its jid and audit intent are stored with the hosts that will get it.
func (s *Service) intend(ctx context.Context, c *change, actor permit.Actor, job store.InsertJobParams, hosts []Host, args map[string]any) (err error) {
	action := auditAction("patch."+job.Kind, c.rollout.ID, hosts)
	action.Master, action.JID, action.ChangeReference, action.Args = job.Master, job.Jid, c.rollout.ChangeReference, args
	if job.AuditID, err = s.Audit.Intend(ctx, c.tx, actor, action); err != nil {
		return err
	}
	job.RolloutID, job.SentAt = c.rollout.ID, s.Now()
	if err := c.queries.InsertJob(ctx, job); err != nil {
		return fmt.Errorf("record the job: %w", err)
	}
	return c.save(ctx, hosts...)
}

// afterSend ends the hosts that certainly did not get a job. If it may have
// reached Salt, they are followed as if it had, and it is never sent again.
func (s *Service) afterSend(ctx context.Context, id int64, hosts []Host, status HostStatus, sent salt.Submitted, err error) error {
	switch {
	case err != nil && salt.MayHaveReached(err):
		return nil
	case err != nil:
		return s.end(ctx, id, hosts, status, "Nothing was sent. "+fault.From(fleet.SaltFault(err)).Message)
	}
	targeted := map[string]bool{}
	for _, minion := range sent.Minions {
		targeted[minion] = true
	}
	return s.end(ctx, id, filter(hosts, func(host Host) bool { return !targeted[host.ID] }), status,
		"The master did not send it the job. Its key may have been removed.")
}
