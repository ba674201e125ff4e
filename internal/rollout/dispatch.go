package rollout

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/saltern/saltern/internal/background"
	"github.com/saltern/saltern/internal/rollout/store"
	"github.com/saltern/saltern/internal/schedule"
	"github.com/saltern/saltern/internal/slicex"
)

const taskDispatch schedule.Kind = "rollout.dispatch"

// dispatch starts the minions that may start and sends the jobs that are due. It can
// stop at any point, and even run twice at once, without sending anything twice.
// Every change to the rollout wakes it.
func (s *Service) dispatch(ctx context.Context, subject string) (time.Duration, error) {
	id, err := strconv.ParseInt(subject, 10, 64)
	if err != nil {
		return 0, err
	}
	queries := store.New(s.DB)
	rollout, err := recordOf(queries.Rollout(ctx, id))
	held := false
	if err == nil && rollout.status.Active() {
		held, err = s.admitByRule(ctx, rollout)
	}
	if err != nil {
		return 0, err
	}
	due, err := loadHosts(ctx, s.DB, id, hostQuery{due: true, withPlans: true})
	if err != nil {
		return 0, err
	}
	// Read after the hosts, it has the options of whatever made them due.
	if rollout, err = recordOf(queries.Rollout(ctx, id)); err != nil {
		return 0, err
	}
	var masters background.Group
	ready := slicex.Filter(due, func(host Host) bool { return host.retryAt == nil || !host.retryAt.After(s.Now()) })
	ready = slices.DeleteFunc(ready, func(host Host) bool { return held && host.untouched(rollout.kind) })
	for master, hosts := range byMaster(ready) {
		masters.Go(func() error { return s.send(ctx, rollout, master, hosts) })
	}
	return s.nextDispatch(rollout, len(due) > 0), masters.Wait()
}

// nextDispatch covers what changes without waking us: the time, the windows and other rollouts' locks.
func (s *Service) nextDispatch(rollout record, hadJobsDue bool) time.Duration {
	switch {
	case hadJobsDue:
		return s.timing.Probe / 2
	case !rollout.status.Active():
		return schedule.Done
	case rollout.HoldUntil != nil:
		return max(0, min(rollout.HoldUntil.Sub(s.Now()), 4*s.timing.Probe))
	}
	return s.timing.Probe
}
