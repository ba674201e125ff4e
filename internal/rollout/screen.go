package rollout

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/rollout/store"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
)

// overrun is how long after its start a minion may still be patched or rebooted once its window has closed.
const overrun = 30 * time.Minute

// timetableLife lets the batches of a round share one reading of the windows, while a new freeze still stops a slow round.
const timetableLife = time.Second

// timetable is the hosts' openings, as they were read at one time and with or without an override.
type timetable struct {
	openings map[int64]maintenance.Opening
	readAt   time.Time
	override string
}

func (d *dispatch) openings(ctx context.Context, c *change, now time.Time) (map[int64]maintenance.Opening, error) {
	last, options := d.timetable, c.rollout.options
	if len(d.changing) == 0 || now.Sub(last.readAt).Abs() < timetableLife && last.override == options.OverrideReason {
		return last.openings, nil
	}
	openings, err := openingsOf(ctx, c.tx, options, d.changing, now)
	if err == nil {
		d.timetable = timetable{openings, now, options.OverrideReason}
	}
	return openings, err
}

// screen returns those of hosts, all at one stage, that may be sent their job at
// this moment. It saves what becomes of the others.
func (d *dispatch) screen(ctx context.Context, c *change, hosts []Host) ([]Host, error) {
	now := c.Now()
	openings, err := d.openings(ctx, c, now)
	if err != nil {
		return nil, err
	}
	restored, err := lastRestored().Get(ctx, c.tx)
	if err != nil {
		return nil, err
	}
	var passed, turnedAway []Host
	for _, host := range hosts {
		opening, hasOpening := openings[host.Ref]
		open, untouched, passes := hasOpening && opening.Covers(now), host.untouched(c.rollout.scope), false
		switch {
		case untouched && (!open || !c.rollout.status.Active()):
			host = c.putBack(host)
		case !open && (host.Stage == StageApply || host.Stage == StageReboot) && now.Sub(*host.StartedAt) > overrun:
			host = host.stopped(c.rollout, "Its window had closed by the time it was ready.")
		case host.Stage.isDryRun():
			host, passes = d.screenDryRun(host)
		case untouched && c.rollout.ID <= restored:
			host, passes = d.screenRestored(host)
		default:
			host, passes = d.screenChange(host)
		}
		if !passes {
			turnedAway = append(turnedAway, host)
			continue
		}
		if host.closes = nil; untouched && !opening.End.IsZero() {
			host.closes = &opening.End
		}
		passed = append(passed, host)
	}
	if err := c.save(ctx, turnedAway...); err != nil || len(passed) == 0 || passed[0].holdsSlot() {
		return passed, err
	}
	if passed, err = c.lock(ctx, lockForDryRun, passed); err != nil || len(passed) == 0 || passed[0].Stage != StagePlan {
		return passed, err
	}
	control, err := c.queries.ControlHosts(ctx, store.ControlHostsParams{Refs: refsOf(passed), Names: d.controlNames()})
	if err != nil {
		return nil, fmt.Errorf("find the minions that run Salt or the console: %w", err)
	}
	return slicex.Map(passed, func(host Host) Host {
		host.HostsControl = slices.Contains(control, host.Ref)
		return host
	}), nil
}

func (d *dispatch) screenDryRun(host Host) (Host, bool) {
	key, accepted := d.seen.accepted[host.ID]
	switch err := salt.CheckExactID(host.ID); {
	case err != nil:
		return host.stopped(d.rollout, err.Error()), false
	case !accepted:
		return host.stopped(d.rollout, "Its key is no longer accepted."), false
	case host.patchedElsewhere:
		return host.stopped(d.rollout, "Another rollout is patching it, or has not settled it."), false
	case host.Stage == StagePlan:
		host.fingerprint = key.Fingerprint
	case d.seen.keyChanged(host):
		return host.outOfDate("Its key changed after the dry run."), false
	}
	return host, true
}

// screenChange applies the guards to a job that changes the host. A guard that cannot be checked refuses.
func (d *dispatch) screenChange(host Host) (Host, bool) {
	status := d.seen.statuses[host.ID].Value
	beforeUpdates := host.Stage == StageDrain || host.Stage == StageApply
	if refusals := d.seen.refusals([]Host{host}); len(refusals) > 0 {
		// A scheduled highstate, or a minion that is just restarting, is soon out of the way.
		switch passing := len(refusals) == 1 && refusals[0].Guard == salt.GuardIdle; {
		case passing && d.seen.busy(host):
			if waiting, enough := host.waitingFor("a state run or a package transaction on the minion", d.Now(), d.timing); !enough {
				return waiting, false
			}
		case passing && !host.untouched(d.rollout.scope):
			if waited, enough := host.waited(d.Now(), d.timing.ApplySilence); !enough {
				return waited, false
			}
		}
		if d.seen.keyChanged(host) {
			// Whatever now answers to the id is not the machine that was drained.
			return host.at(HostSkipped, describe(refusals)), false
		}
		if slices.ContainsFunc(refusals, func(refusal salt.Refusal) bool { return refusal.Guard == GuardExclusion }) {
			// It says nothing about the updates, and so spends no failure budget.
			return host.outOfDate(describe(refusals)), false
		}
		return host.stopped(d.rollout, describe(refusals)), false
	}
	hasRebooted := host.Pinned && status.BootID != host.bootID
	onlyReboot := d.rollout.scope.RebootOnly && (host.Stage == StageDrain || host.Stage == StageReboot)
	switch {
	case onlyReboot && !status.RebootRequired() && (hasRebooted || d.rollout.options.Reboot == RebootIfNeeded):
		return host.restored(HostUpToDate, "It needed no reboot by the time its turn came."), false
	case onlyReboot && hasRebooted:
		return host.outOfDate("It has rebooted since the dry run."), false
	case host.Stage == StageReboot && hasRebooted:
		return host.doneWaiting().rebooted(d.rollout.options, status), false
	case beforeUpdates && !onlyReboot && (!d.hasPass(host) || hasRebooted):
		return host.needing(StageRecheck), false
	case host.Pinned:
		host.bootID = status.BootID
	}
	return host, true
}
