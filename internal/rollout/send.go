package rollout

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/rollout/store"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/schedule"
	"github.com/saltern/saltern/internal/slicex"
)

// startWindow is how long after sending a minion may still start a real run.
// Salt can deliver an abandoned call much later. The minion checks it after
// waiting for the package lock and refreshing, so it allows for both.
const startWindow = 15 * time.Minute

// dispatch is one round of sending to one master, for one person.
type dispatch struct {
	*Service
	rollout record
	master  string
	actor   permit.Actor
	applier *salt.Applier
	seen    sighting
	// changing are the hosts that windows apply to, and timetable is when those open.
	changing  []int64
	timetable timetable
	// turnedAway ends the round, as the master has just refused a job.
	turnedAway bool
}

// send sends hosts the jobs that they need: one job for each distinct set of arguments.
func (s *Service) send(ctx context.Context, rollout record, master string, hosts []Host) error {
	// A dry run waits for another rollout's dry run to end.
	hosts = slicex.Filter(hosts, func(host Host) bool { return !host.lockedElsewhere || host.patchedElsewhere })
	if len(hosts) == 0 {
		return nil
	}
	d := dispatch{Service: s, rollout: rollout, master: master, changing: refsOf(inStatus(hosts, HostApplying, HostRebooting))}
	if err := d.prepare(ctx, hosts); err != nil {
		return d.obstruct(ctx, hosts, err)
	}
	batches := slicex.GroupBy(slicex.Map(hosts, d.withExclusions), func(host Host) string {
		if host.Stage.isDryRun() || host.Stage == StageApply && host.Pinned {
			return fmt.Sprintf("%s %t %q %q", host.Stage, host.Pinned, host.Plan, host.Excluded)
		}
		return string(host.Stage)
	})
	for _, arguments := range slices.Sorted(maps.Keys(batches)) {
		if err := d.sendBatch(ctx, batches[arguments]); err != nil || d.turnedAway {
			return err
		}
	}
	return nil
}

// prepare checks that the person still holds their rights, and looks at the hosts.
func (d *dispatch) prepare(ctx context.Context, hosts []Host) (err error) {
	rights := d.rollout.options.rights()
	if d.rollout.ConfirmedAt == nil {
		rights = []permit.Right{permit.PlanPatch}
	}
	if d.actor, err = d.accounts.Actor(ctx, d.rollout.ActingFor); fault.Is(err, fault.Internal) {
		return err
	}
	for _, right := range rights {
		if authorize(d.actor, hosts, right) != nil {
			return fault.New(fault.Forbidden, "forbidden", "The person who ordered this no longer holds %s.", right)
		}
	}
	if err := d.checkToken(ctx); err != nil {
		return err
	}
	d.actor.Via = "rollout"
	if d.Masters[d.master] == nil {
		return unknownMaster(d.master)
	}
	if d.applier, err = d.Masters[d.master].Apply(); err != nil {
		return fleet.SaltFault(err)
	}
	if changing := slicex.Filter(hosts, func(host Host) bool { return !host.Stage.isDryRun() }); len(changing) > 0 {
		d.seen, err = d.look(ctx, d.master, changing)
	} else {
		d.seen.accepted, err = d.acceptedKeys(ctx, d.master)
	}
	if err == nil && d.rollout.ConfirmedAt == nil {
		d.seen.excluded, err = d.patch.ExcludedPatterns(ctx, refsOf(hosts))
	}
	return err
}

// checkToken makes revoking a stolen token stop what it ordered. One that has merely expired was good when it was used.
func (d *dispatch) checkToken(ctx context.Context) error {
	if d.rollout.ActingToken == nil {
		return nil
	}
	exists, err := store.New(d.DB).TokenExists(ctx, *d.rollout.ActingToken)
	if err != nil || exists {
		return err
	}
	return fault.New(fault.Forbidden, "forbidden", "The API token that ordered this has been revoked.")
}

func (d *dispatch) withExclusions(host Host) Host {
	if host.Stage == StagePlan {
		host.Excluded = slices.Sorted(slices.Values(d.seen.excluded[host.Ref]))
	}
	return host
}

// obstruct deals with something that keeps all of hosts from being sent their jobs.
// A master gets time to come back. After that, a confirmed rollout pauses rather
// than fail every minion in turn.
func (d *dispatch) obstruct(ctx context.Context, hosts []Host, cause error) error {
	if fault.Is(cause, fault.Internal) || ctx.Err() != nil {
		return cause
	}
	problem := "Nothing was sent. " + fault.From(cause).Message
	passing := fault.Is(cause, fault.Unavailable) || fault.Is(cause, fault.SaltFailed)
	return d.change(ctx, changeOf{id: d.rollout.ID, hosts: hostQuery{refs: refsOf(hosts)}}, func(c *change) error {
		gaveUp := false
		err := c.save(ctx, slicex.Map(c.unmoved(hosts), func(host Host) Host {
			patience := c.timing.ApplySilence
			if !host.Status.InFlight() {
				patience = c.timing.DryRunSilence
			}
			if waited, enough := host.waited(c.Now(), patience); passing && !enough {
				return waited
			}
			if !host.Status.InFlight() {
				return host.stopped(c.rollout, problem)
			}
			if gaveUp = true; host.untouched(c.rollout.scope) {
				return c.putBack(host)
			}
			return host.stopped(c.rollout, problem)
		})...)
		if err != nil || !gaveUp || !c.rollout.status.Active() {
			return err
		}
		return c.pause(ctx, permit.System(), problem)
	})
}

// putBack undoes the start of a host that has not been touched.
func (c *change) putBack(host Host) Host {
	host.StartedAt = nil
	if c.rollout.status == Cancelled {
		return c.cancelled(host)
	}
	return host.at(HostWaiting, "")
}

// sendBatch commits to one job and sends it. Nothing between the two can make it be sent twice.
func (d *dispatch) sendBatch(ctx context.Context, batch []Host) error {
	job := store.InsertJobParams{Jid: salt.NewJID(d.Now()), RolloutID: d.rollout.ID, Master: d.master, Stage: string(batch[0].Stage)}
	var sending []Host
	var submit submission
	err := d.change(ctx, changeOf{id: d.rollout.ID, hosts: hostQuery{refs: refsOf(batch)}}, func(c *change) (err error) {
		if sending, err = d.screen(ctx, c, slicex.Map(c.unmoved(batch), d.withExclusions)); err != nil || len(sending) == 0 {
			return err
		}
		if submit, err = d.submissionFor(job.Jid, sending); err != nil {
			refused := slicex.Map(sending, func(host Host) Host { return host.stopped(c.rollout, "Nothing was sent. "+err.Error()) })
			sending = nil
			return c.save(ctx, refused...)
		}
		sending = slicex.Map(sending, func(host Host) Host {
			// A dry run is soon turned down again, while a real run may take long.
			if !host.Stage.isDryRun() {
				host = host.tryingAgain()
			}
			host.JID, host.sent, host.silentSince, host.retryAt = job.Jid, true, nil, nil
			// Even a drain that fails or goes silent may have taken it out of service.
			host.Drained = host.Drained || host.Stage == StageDrain
			return host
		})
		return d.intend(ctx, c, job, sending, submit.args)
	})
	if err != nil || len(sending) == 0 {
		return err
	}
	sent, err := submit.sendDespite(ctx)
	if err != nil && isPassingRefusal(err) {
		return d.takeBack(ctx, batch, sending, err)
	}
	return d.afterSend(context.WithoutCancel(ctx), sending, sent, err)
}

// isPassingRefusal reports whether a job certainly did not run, and only because the master was away or busy.
func isPassingRefusal(err error) bool {
	passing := []salt.ErrorKind{salt.Unreachable, salt.Timeout, salt.TLS, salt.Login, salt.RateLimited, salt.HTTPStatus}
	return !salt.MayHaveReached(err) && slices.Contains(passing, salt.KindOf(err))
}

// takeBack makes hosts due again for a job that certainly did not run, as they were
// in batch. Ending them would leave some drained, or patched and not rebooted, over a
// restart of salt-api. Their next job is a new one, behind every guard.
func (d *dispatch) takeBack(ctx context.Context, batch, hosts []Host, cause error) error {
	d.turnedAway = true
	earlier, lasting := slicex.GroupBy(batch, func(host Host) int64 { return host.Ref }), context.WithoutCancel(ctx)
	var due []Host
	err := d.change(lasting, changeOf{id: d.rollout.ID, hosts: hostQuery{refs: refsOf(hosts)}}, func(c *change) error {
		due = slicex.Map(c.unmoved(hosts), func(host Host) Host {
			was := earlier[host.Ref][0]
			host.sent, host.silentSince, host.Drained = false, was.silentSince, was.Drained
			return host
		})
		for _, host := range slicex.Filter(hosts, func(host Host) bool { return host.Stage == StageApply && host.PassedAt != nil }) {
			if err := c.queries.GrantPasses(lasting, store.GrantPassesParams{RolloutID: d.rollout.ID, Refs: []int64{host.Ref}, PassedAt: *host.PassedAt}); err != nil {
				return fmt.Errorf("give back an unused dry-run pass: %w", err)
			}
		}
		return c.save(lasting, due...)
	})
	if err != nil || len(due) == 0 {
		return err
	}
	if err := d.obstruct(ctx, due, fleet.SaltFault(cause)); err != nil {
		return err
	}
	// Saving has woken this task, which would try again at once.
	select {
	case <-ctx.Done():
	case <-time.After(d.timing.Probe):
	}
	return nil
}

// intend stores a job's jid and audit intent with the hosts that will get it.
func (d *dispatch) intend(ctx context.Context, c *change, job store.InsertJobParams, hosts []Host, args map[string]any) (err error) {
	stage := hosts[0].Stage
	if stage == StageApply {
		if err := c.queries.VoidPasses(ctx, refsOf(hosts)); err != nil {
			return fmt.Errorf("use up the dry-run passes: %w", err)
		}
		if err := d.patch.MarkOutdated(ctx, c.tx, refsOf(hosts)); err != nil {
			return err
		}
	}
	if stage == StageReboot {
		// Minions reboot as each is ready, and a line for every job would drown the timeline.
		if err := c.queries.InsertEventOnce(ctx, store.InsertEventOnceParams{RolloutID: c.rollout.ID, HappenedAt: d.Now(), Username: permit.System().Username,
			Text: WaveName(*hosts[0].Wave) + " began to reboot."}); err != nil {
			return fmt.Errorf("note the reboots: %w", err)
		}
	}
	action := c.rollout.action(stage.auditName(), hosts)
	action.Master, action.JID, action.Args = job.Master, job.Jid, args
	if job.AuditID, err = d.Audit.Intend(ctx, c.tx, d.actor, action); err != nil {
		return err
	}
	job.SentAt, job.Awaited = d.Now(), int32(len(hosts))
	if err := c.queries.InsertJob(ctx, job); err != nil {
		return fmt.Errorf("record the job: %w", err)
	}
	if err := schedule.Wake(ctx, c.tx, taskFollow, job.Jid); err != nil {
		return err
	}
	return c.save(ctx, hosts...)
}

// afterSend ends the hosts that certainly did not get a job. If it may have
// reached Salt, they are followed as if it had, and it is never sent again.
func (d *dispatch) afterSend(ctx context.Context, hosts []Host, sent salt.Submitted, err error) error {
	// A minion whose key was just deleted is missing from the reply, yet can still run the job.
	if err != nil && salt.MayHaveReached(err) || err == nil && !hosts[0].Stage.isDryRun() {
		return nil
	}
	problem := "The master did not send it the job. Its key may have been removed."
	if err != nil {
		problem = "Nothing was sent. " + err.Error()
	}
	slices.Sort(sent.Minions)
	missed := slicex.Filter(hosts, func(host Host) bool { _, targeted := slices.BinarySearch(sent.Minions, host.ID); return !targeted })
	return d.update(ctx, d.rollout.ID, missed, func(r record, host Host) Host {
		host.Drained = host.Drained && host.Stage != StageDrain
		return host.stopped(r, problem)
	})
}
