package rollout

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/rollout/store"
	"github.com/saltern/saltern/internal/slicex"
)

const (
	lockForDryRun = "dry_run"
	lockForApply  = "apply"
	// precheckLead is how long before its window a scheduled plan is tried again.
	precheckLead = 4 * time.Hour
)

// admit carries out the decision on what may start. The change must hold all hosts, and admit.
func (c *change) admit(ctx context.Context) error {
	if !c.rollout.status.Active() {
		return nil
	}
	now, err := c.situation(ctx)
	if err != nil {
		return err
	}
	next := decide(now)
	if next.status == Paused {
		return c.pause(ctx, permit.System(), next.hold)
	}
	if len(next.swapped) > 0 {
		if err := errors.Join(c.save(ctx, next.swapped...), c.note(ctx, permit.System(), "A canary cannot start now, so another minion takes its place.")); err != nil {
			return err
		}
	}
	var until *time.Time
	if !next.until.IsZero() {
		// As it will be read back, so that an unchanged rollout is seen to be unchanged.
		until = new(next.until.Truncate(time.Microsecond).Local())
	}
	c.setStatus(next.status, next.hold, until)
	if next.status == Scheduled && until != nil {
		return c.precheck(ctx, *until)
	}
	return c.start(ctx, next.start)
}

func (c *change) situation(ctx context.Context) (situation, error) {
	s := situation{now: c.Now(), status: c.rollout.status, scope: c.rollout.scope, options: c.rollout.options,
		hosts: slicex.Filter(c.hosts, func(host Host) bool { return host.Wave != nil })}
	waiting := refsOf(inStatus(s.hosts, HostWaiting))
	var err error
	if s.openings, err = openingsOf(ctx, c.tx, s.options, waiting, s.now); err != nil {
		return s, err
	}
	s.spreads, err = c.spreads(ctx, waiting)
	return s, err
}

func openingsOf(ctx context.Context, conn postgres.Conn, options Options, refs []int64, now time.Time) (map[int64]maintenance.Opening, error) {
	if options.OverrideReason == "" {
		return maintenance.NextOpenings(ctx, conn, refs, options.WindowID, now)
	}
	openings := map[int64]maintenance.Opening{}
	for _, ref := range refs {
		openings[ref] = maintenance.Opening{Start: now}
	}
	return openings, nil
}

// spreads returns this rollout's limit, and those of the others that have minions down.
func (c *change) spreads(ctx context.Context, waiting []int64) ([]spread, error) {
	locks, err := c.queries.ApplyLocks(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the locks: %w", err)
	}
	holders, err := c.queries.OptionsOfLockHolders(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the other rollouts: %w", err)
	}
	limits := map[int64]Options{c.rollout.ID: c.rollout.options}
	for _, holder := range slicex.Filter(holders, func(holder store.OptionsOfLockHoldersRow) bool { return holder.ID != c.rollout.ID }) {
		var options Options
		if err := json.Unmarshal(holder.Options, &options); err != nil {
			return nil, fmt.Errorf("read the options of rollout %d: %w", holder.ID, err)
		}
		limits[holder.ID] = options
	}
	refs, holderOf := slices.Clone(waiting), map[int64]int64{}
	for _, lock := range locks {
		refs, holderOf[lock.MinionRef] = append(refs, lock.MinionRef), lock.RolloutID
	}
	var spreads []spread
	for id, options := range limits {
		if options.SpreadGrain == "" {
			continue
		}
		values, err := grainValues(ctx, c.queries, options.SpreadGrain, refs)
		if err != nil {
			return nil, err
		}
		spreads = append(spreads, spreadOf(id, c.rollout.ID, options.SpreadLimit, values, holderOf))
	}
	return spreads, nil
}

// lock returns those of hosts whose lock it could take.
func (c *change) lock(ctx context.Context, purpose string, hosts []Host) ([]Host, error) {
	if len(hosts) == 0 {
		return nil, nil
	}
	locked, err := c.queries.TakeLocks(ctx, store.TakeLocksParams{RolloutID: c.rollout.ID, Purpose: purpose, Refs: refsOf(hosts)})
	if err != nil {
		return nil, fmt.Errorf("lock minions: %w", err)
	}
	slices.Sort(locked)
	return slicex.Filter(hosts, func(host Host) bool { _, ours := slices.BinarySearch(locked, host.Ref); return ours }), nil
}

func (c *change) start(ctx context.Context, hosts []Host) error {
	hosts, err := c.lock(ctx, lockForApply, hosts)
	if err != nil || len(hosts) == 0 {
		return err
	}
	wave := *hosts[0].Wave
	if !slices.ContainsFunc(c.hosts, func(host Host) bool { return host.StartedAt != nil && *host.Wave == wave }) {
		if err := c.note(ctx, permit.System(), WaveName(wave)+" started."); err != nil {
			return err
		}
	}
	return c.save(ctx, slicex.Map(hosts, func(host Host) Host {
		host.StartedAt, host.Message, host.Outdated = new(c.Now()), "", false
		return host.begun(c.rollout)
	})...)
}

// WaveName is what a wave is called.
func WaveName(wave int) string {
	if wave == 0 {
		return "Canary"
	}
	return fmt.Sprintf("Wave %d", wave)
}

// precheck has the waiting hosts try their plans once ahead of an opening, as repositories drop old versions.
func (c *change) precheck(ctx context.Context, opening time.Time) error {
	if checked := c.rollout.PrecheckedFor; c.Now().Before(opening.Add(-precheckLead)) || checked != nil && checked.Equal(opening) {
		return nil
	}
	c.rollout.PrecheckedFor = &opening
	if err := c.announceStart(ctx, opening); err != nil {
		return err
	}
	return c.save(ctx, slicex.Map(slicex.Filter(inStatus(c.hosts, HostWaiting), func(host Host) bool { return host.Stage == "" && !c.hasPass(host) }), func(host Host) Host {
		host.Stage = StagePrecheck
		return host
	})...)
}

// pause stops new minions from starting.
func (c *change) pause(ctx context.Context, actor permit.Actor, reason string) error {
	c.setStatus(Paused, reason, nil)
	hosts, err := loadHosts(ctx, c.tx, c.rollout.ID, hostQuery{})
	if err != nil {
		return err
	}
	if err := c.Audit.Record(ctx, c.tx, actor, c.rollout.action("rollout.pause", hosts), audit.Success(reason)); err != nil {
		return err
	}
	if err := c.note(ctx, actor, "Paused. "+reason); err != nil {
		return err
	}
	return c.announcePause(ctx, reason)
}
