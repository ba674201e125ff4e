package rollout

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/saltern/saltern/internal/ability"
	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/background"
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

// openingsLife lets the batches of a round share one reading of the windows, while a new freeze still stops a slow round.
const openingsLife = time.Second

// mostInJob bounds a job's reply, which is in memory whole, and which the master repeats at every look.
const mostInJob = 250

// sender is one round of sending to one master, for one person.
type sender struct {
	*Service
	rollout record
	master  string
	actor   permit.Actor
	applier *salt.Applier
	facts   facts
	// started are the hosts that windows apply to. Their openings were last read at openingsAt.
	started    []int64
	openingsAt time.Time
	// turnedAway is why the master has just refused a job, which ends the round.
	turnedAway error
}

// send sends hosts the jobs that they need: one for each stage and set of arguments, or several for many hosts.
func (s *Service) send(ctx context.Context, rollout record, master string, hosts []Host) error {
	// A dry run waits for another rollout's dry run to end.
	hosts = slicex.Filter(hosts, func(host Host) bool { return !host.lockedElsewhere || host.patchedElsewhere })
	if len(hosts) == 0 {
		return nil
	}
	d := sender{Service: s, rollout: rollout, master: master, started: refsOf(inStatus(hosts, HostApplying, HostRebooting))}
	began := time.Now()
	err := d.prepare(ctx, hosts)
	// Waiting for a slow minion can take minutes, in which a right or an approval may have ended.
	if err == nil && time.Since(began) > s.timing.Probe {
		hosts, err = d.stillAllowed(ctx, hosts)
	}
	if err != nil {
		return d.obstruct(ctx, hosts, err)
	}
	batches := slicex.GroupBy(slicex.Map(hosts, d.prepared), func(host Host) string {
		if stage := rollout.kind.stage(host.Stage); stage.arguments != nil {
			return string(stage.name) + " " + stage.arguments(host)
		}
		return string(host.Stage)
	})
	for _, arguments := range slices.Sorted(maps.Keys(batches)) {
		if err := d.sendAlike(ctx, batches[arguments]); err != nil || d.turnedAway != nil {
			return err
		}
	}
	return nil
}

// sendAlike is for hosts that need the same job. If the master refuses it, they all begin to wait for the master together.
func (s *sender) sendAlike(ctx context.Context, hosts []Host) error {
	for batch := range slices.Chunk(hosts, mostInJob) {
		if err := s.sendBatch(ctx, batch); err != nil {
			return err
		}
		if hosts = hosts[len(batch):]; s.turnedAway != nil && len(hosts) > 0 {
			return s.obstruct(ctx, hosts, fleet.SaltFault(s.turnedAway))
		}
	}
	return nil
}

// authorize checks that the person still holds their rights.
func (s *sender) authorize(ctx context.Context, hosts []Host) (err error) {
	rights := s.rollout.options.Rights(s.rollout.scope)
	if s.rollout.ConfirmedAt == nil {
		rights = append([]permit.Right{permit.PlanPatch}, s.rollout.kind.Rights...)
	}
	owner := account.Owner{ID: s.rollout.ActingFor, Token: s.rollout.ActingToken}
	s.actor, err = s.accounts.ActAs(ctx, owner, "rollout", append(rights, permit.ViewMinion, permit.ViewRollout), IDs(hosts)...)
	return err
}

// stillAllowed checks the person and the rollout's rule again, and returns the hosts that the rule does not hold back.
func (s *sender) stillAllowed(ctx context.Context, hosts []Host) ([]Host, error) {
	if err := s.authorize(ctx, hosts); err != nil || s.rollout.rule == nil || !s.rollout.status.Active() {
		return hosts, err
	}
	held, err := s.admitByRule(ctx, s.rollout)
	return slicex.Filter(hosts, func(host Host) bool { return !held || !host.untouched(s.rollout.kind) }), err
}

// prepare authorizes the round, and looks at the hosts.
func (s *sender) prepare(ctx context.Context, hosts []Host) (err error) {
	if err := s.authorize(ctx, hosts); err != nil {
		return err
	}
	if s.Masters[s.master] == nil {
		return unknownMaster(s.master)
	}
	if s.applier, err = s.Masters[s.master].Apply(); err != nil {
		return fleet.SaltFault(err)
	}
	s.facts, err = s.look(ctx, s.master, hosts, slicex.Filter(hosts, func(host Host) bool { return host.Stage.isRealRun() }))
	for name, due := range slicex.GroupBy(hosts, func(host Host) Stage { return host.Stage }) {
		for _, gather := range s.rollout.kind.stage(name).gather {
			if err == nil {
				err = gather(ctx, s, due)
			}
		}
	}
	return err
}

func (s *sender) prepared(host Host) Host {
	if stage := s.rollout.kind.stage(host.Stage); stage.prepare != nil {
		return stage.prepare(s.facts, host)
	}
	return host
}

// screen returns those of hosts that pass their stage's guards at this moment. It saves what becomes of the others.
func (s *sender) screen(ctx context.Context, t *transaction, stage stage, hosts []Host) ([]Host, error) {
	f, now := &s.facts, t.Now()
	if len(s.started) > 0 && (now.Sub(s.openingsAt).Abs() >= openingsLife || f.rollout.options.OverrideReason != t.rollout.options.OverrideReason) {
		openings, err := openingsOf(ctx, t.tx, t.rollout.options, s.started, now)
		if err != nil {
			return nil, err
		}
		f.openings, s.openingsAt = openings, now
	}
	restored, err := lastRestored().Get(ctx, t.tx)
	if err != nil {
		return nil, err
	}
	f.rollout, f.timing, f.config, f.now, f.restored = t.rollout, s.timing, s.configOf(s.master), now, t.rollout.ID <= restored
	passed, refused := f.check(stage.guards, hosts)
	if err := t.save(ctx, refused...); err != nil || len(passed) == 0 {
		return nil, err
	}
	if !passed[0].holdsSlot() {
		return t.lock(ctx, lockForDryRun, passed)
	}
	for i, host := range passed {
		if host.keepsRecords() && stage.name.isRealRun() {
			passed[i].bootID = f.status(host).BootID
		}
	}
	return passed, nil
}

// obstruct deals with something that keeps all of hosts from being sent their jobs.
// A master gets time to come back. After that, a confirmed rollout pauses rather
// than fail every minion in turn.
func (s *sender) obstruct(ctx context.Context, hosts []Host, cause error) error {
	if fault.Is(cause, fault.Internal) || ctx.Err() != nil {
		return cause
	}
	why := because(NotSent).saying(fault.From(cause).Message)
	passing := fault.Is(cause, fault.Unavailable) || fault.Is(cause, fault.SaltFailed)
	return s.transact(ctx, needs{id: s.rollout.ID, hosts: hostQuery{refs: refsOf(hosts)}}, func(t *transaction) error {
		gaveUp := false
		err := t.save(ctx, slicex.Map(t.unmoved(hosts), func(host Host) Host {
			patience := t.timing.ApplySilence
			if !host.Status.InFlight() {
				patience = t.timing.DryRunSilence
			}
			if waited, enough := host.waited(t.Now(), patience); passing && !enough {
				return waited
			}
			if !host.Status.InFlight() {
				return t.rollout.stop(host, why)
			}
			if gaveUp = true; host.untouched(t.rollout.kind) {
				return t.rollout.putBack(host)
			}
			return t.rollout.stop(host, why)
		})...)
		if err != nil || !gaveUp || !t.rollout.status.Active() {
			return err
		}
		return t.pause(ctx, permit.System(), WaitCannotSend.Wait(why.sentence()+" "+why.Detail))
	})
}

// sendBatch commits to one job and sends it. Nothing between the two can make it be sent twice.
func (s *sender) sendBatch(ctx context.Context, batch []Host) error {
	job := store.InsertJobParams{Jid: salt.NewJID(s.Now()), RolloutID: s.rollout.ID, Master: s.master, Stage: string(batch[0].Stage)}
	stage := s.rollout.kind.stage(batch[0].Stage)
	var sending []Host
	var submit submission
	err := s.transact(ctx, needs{id: s.rollout.ID, hosts: hostQuery{refs: refsOf(batch)}}, func(t *transaction) (err error) {
		if sending, err = s.screen(ctx, t, stage, slicex.Map(t.unmoved(batch), s.prepared)); err != nil || len(sending) == 0 {
			return err
		}
		if submit, err = stage.submit(s, job.Jid, sending); err != nil {
			refused := slicex.Map(sending, func(host Host) Host { return t.rollout.stop(host, notSent(stage.name, err)) })
			sending = nil
			return t.save(ctx, refused...)
		}
		sending = slicex.Map(sending, func(host Host) Host {
			// A dry run is soon turned down again, while a real run may take long.
			if host.Stage.isRealRun() {
				host = host.tryingAgain()
			}
			host.JID, host.sent, host.silentSince, host.retryAt = job.Jid, true, nil, nil
			if stage.logged && host.Can.Has(ability.Remedy) {
				host.Work = host.Work.running(stage.name, job.Jid)
			}
			if stage.doneOnceSent {
				return host.having(stage.name)
			}
			return host
		})
		return s.intend(ctx, t, stage, job, sending, submit.args)
	})
	if err != nil || len(sending) == 0 {
		return err
	}
	sent, err := submit.sendDespite(ctx)
	if err != nil && isPassingRefusal(err) {
		return s.takeBack(ctx, stage, batch, sending, err)
	}
	return s.afterSend(context.WithoutCancel(ctx), sending, sent, err)
}

func notSent(stage Stage, cause error) Reason {
	if stage.isErrand() && salt.KindOf(cause) == salt.ACLDenied {
		return because(DownloadDenied).saying(cause.Error())
	}
	return because(NotSent).saying(cause.Error())
}

// isPassingRefusal reports whether a job certainly did not run, and only because the master was away or busy.
func isPassingRefusal(err error) bool {
	passing := []salt.ErrorKind{salt.Unreachable, salt.Timeout, salt.TLS, salt.Login, salt.RateLimited, salt.HTTPStatus}
	return !salt.MayHaveReached(err) && slices.Contains(passing, salt.KindOf(err))
}

// takeBack makes hosts due again for a job that certainly did not run, as they were
// in batch. Ending them would leave some drained, or patched and not rebooted, over a
// restart of salt-api. Their next job is a new one, behind every guard.
func (s *sender) takeBack(ctx context.Context, stage stage, batch, hosts []Host, cause error) error {
	s.turnedAway = cause
	earlier, lasting := slicex.GroupBy(batch, func(host Host) int64 { return host.Ref }), context.WithoutCancel(ctx)
	var due []Host
	err := s.transact(lasting, needs{id: s.rollout.ID, hosts: hostQuery{refs: refsOf(hosts)}}, func(t *transaction) error {
		due = slicex.Map(t.unmoved(hosts), func(host Host) Host {
			host.sent, host.silentSince = false, earlier[host.Ref][0].silentSince
			return host.neverRan()
		})
		for _, host := range slicex.Filter(hosts, func(host Host) bool { return stage.usesPass && host.PassedAt != nil }) {
			if err := t.queries.GrantPasses(lasting, store.GrantPassesParams{RolloutID: s.rollout.ID, Refs: []int64{host.Ref}, PassedAt: *host.PassedAt}); err != nil {
				return fmt.Errorf("give back an unused dry-run pass: %w", err)
			}
		}
		return t.save(lasting, due...)
	})
	if err != nil || len(due) == 0 {
		return err
	}
	if err := s.obstruct(ctx, due, fleet.SaltFault(cause)); err != nil {
		return err
	}
	// Saving has woken this task, which would try again at once.
	background.Sleep(ctx, s.timing.Probe)
	return nil
}

// intend stores a job's jid and audit intent with the hosts that will get it.
func (s *sender) intend(ctx context.Context, t *transaction, stage stage, job store.InsertJobParams, hosts []Host, args map[string]any) (err error) {
	if stage.usesPass {
		if err := t.queries.VoidPasses(ctx, refsOf(hosts)); err != nil {
			return fmt.Errorf("use up the dry-run passes: %w", err)
		}
	}
	if stage.sending != nil {
		if err := stage.sending(ctx, t, hosts); err != nil {
			return err
		}
	}
	action := t.rollout.action(stage.name.auditName(), hosts)
	action.Master, action.JID, action.Args = job.Master, job.Jid, args
	if job.AuditID, err = s.Audit.Intend(ctx, t.tx, s.actor, action); err != nil {
		return err
	}
	job.SentAt, job.Awaited = s.Now(), int32(len(hosts))
	if err := t.queries.InsertJob(ctx, job); err != nil {
		return fmt.Errorf("record the job: %w", err)
	}
	if err := schedule.WakeWithin(ctx, t.tx, taskFollow, job.Jid, quickestLook); err != nil {
		return err
	}
	if stage.logged {
		if err := schedule.WakeWithin(ctx, t.tx, taskProgress, job.Jid, s.timing.Probe); err != nil {
			return err
		}
	}
	return t.save(ctx, hosts...)
}

// afterSend ends the hosts that certainly did not get a job. If it may have
// reached Salt, they are followed as if it had, and it is never sent again.
func (s *sender) afterSend(ctx context.Context, hosts []Host, sent salt.Submitted, err error) error {
	// A minion whose key was just deleted is missing from the reply, yet can still run the job. Nor does an empty reply prove that none did.
	if answered := err == nil || errors.Is(err, salt.ErrNoMinions); !answered && salt.MayHaveReached(err) || answered && hosts[0].Stage.isRealRun() {
		return nil
	}
	why := because(NotTargeted)
	if err != nil {
		why = notSent(hosts[0].Stage, err)
	}
	slices.Sort(sent.Minions)
	missed := slicex.Filter(hosts, func(host Host) bool { _, targeted := slices.BinarySearch(sent.Minions, host.ID); return !targeted })
	return s.update(ctx, s.rollout.ID, missed, func(r record, host Host) Host { return r.stop(host.neverRan(), why) })
}
