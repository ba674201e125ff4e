package rollout

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/notify"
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

// admit carries out the decision on what may start. The transaction must admit.
func (t *transaction) admit(ctx context.Context) error {
	if !t.rollout.status.Active() {
		return nil
	}
	next, err := t.decide(ctx)
	if err != nil {
		return err
	}
	if next = t.ruled(next); next.status == Paused {
		return t.pause(ctx, permit.System(), next.wait)
	}
	if len(next.swapped) > 0 {
		if err := errors.Join(t.save(ctx, next.swapped...), t.note(ctx, permit.System(), "A canary cannot start now, so another minion takes its place.")); err != nil {
			return err
		}
	}
	if next, err = t.gateOnReference(ctx, next); err != nil {
		return err
	}
	if next.wait.Code.needsPerson() && next.wait.Code != t.rollout.wait.Code {
		if err := t.announce(ctx, notify.Paused, "is held up", next.wait.Text); err != nil {
			return err
		}
	}
	var until *time.Time
	if !next.until.IsZero() {
		// As it will be read back, so that an unchanged rollout is seen to be unchanged.
		until = new(next.until.Truncate(time.Microsecond).Local())
	}
	t.setStatus(next.status, next.wait, until)
	if next.status == Scheduled && until != nil {
		err = t.precheck(ctx, *until)
	} else {
		err = t.start(ctx, next.start)
	}
	if err != nil {
		return err
	}
	return t.downloadAhead(ctx)
}

func (t *transaction) situation(ctx context.Context, of hostQuery) (situation, error) {
	if err := t.read(ctx, of); err != nil {
		return situation{}, err
	}
	s := situation{now: t.Now(), status: t.rollout.status, kind: t.rollout.kind, options: t.rollout.options,
		hosts: slicex.Filter(t.hosts, func(host Host) bool { return host.Wave != nil })}
	waiting := refsOf(inStatus(s.hosts, HostWaiting))
	var err error
	if s.openings, err = openingsOf(ctx, t.tx, s.options, waiting, s.now); err != nil {
		return s, err
	}
	s.spreads, err = t.spreads(ctx, waiting)
	return s, err
}

func openingsOf(ctx context.Context, conn postgres.Conn, options Options, refs []int64, now time.Time) (map[int64]maintenance.Opening, error) {
	from := options.earliest(now)
	if options.OverrideReason == "" {
		return maintenance.NextOpenings(ctx, conn, refs, options.WindowID, from)
	}
	openings := map[int64]maintenance.Opening{}
	for _, ref := range refs {
		openings[ref] = maintenance.Opening{Start: from}
	}
	return openings, nil
}

// spreads returns this rollout's limit, and those of the others that have minions down.
func (t *transaction) spreads(ctx context.Context, waiting []int64) ([]spread, error) {
	locks, err := t.queries.ApplyLocks(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the locks: %w", err)
	}
	holders, err := t.queries.OptionsOfLockHolders(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the other rollouts: %w", err)
	}
	limits := map[int64]Options{t.rollout.ID: t.rollout.options}
	for _, holder := range slicex.Filter(holders, func(holder store.OptionsOfLockHoldersRow) bool { return holder.ID != t.rollout.ID }) {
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
		values, err := grainValues(ctx, t.queries, options.SpreadGrain, refs)
		if err != nil {
			return nil, err
		}
		spreads = append(spreads, spreadOf(id, t.rollout.ID, options.SpreadLimit, values, holderOf))
	}
	return spreads, nil
}

// lock returns those of hosts whose lock it could take.
func (t *transaction) lock(ctx context.Context, purpose string, hosts []Host) ([]Host, error) {
	if len(hosts) == 0 {
		return nil, nil
	}
	locked, err := fleet.LockMinions(ctx, t.tx, t.rollout.ID, purpose, refsOf(hosts))
	if err != nil {
		return nil, fmt.Errorf("lock minions: %w", err)
	}
	slices.Sort(locked)
	return slicex.Filter(hosts, func(host Host) bool { _, ours := slices.BinarySearch(locked, host.Ref); return ours }), nil
}

func (t *transaction) start(ctx context.Context, hosts []Host) error {
	hosts, err := t.lock(ctx, lockForApply, hosts)
	if err != nil || len(hosts) == 0 {
		return err
	}
	if err := t.noteWave(ctx, *hosts[0].Wave, "started", "started."); err != nil {
		return err
	}
	return t.save(ctx, slicex.Map(hosts, func(host Host) Host {
		host.StartedAt, host.Reasons = new(t.Now()), nil
		return t.rollout.begin(host)
	})...)
}

// noteWave adds a line to the timeline, unless the wave has already passed that milestone.
func (t *transaction) noteWave(ctx context.Context, wave int, milestone, text string) error {
	if err := t.queries.InsertEventOnce(ctx, store.InsertEventOnceParams{RolloutID: t.rollout.ID, HappenedAt: t.Now(),
		Username: permit.System().Username, Milestone: fmt.Sprint(milestone, " ", wave), Text: WaveName(wave) + " " + text}); err != nil {
		return fmt.Errorf("note a wave's progress: %w", err)
	}
	return nil
}

// WaveName is what a wave is called.
func WaveName(wave int) string {
	if wave == 0 {
		return "Canary"
	}
	return fmt.Sprintf("Wave %d", wave)
}

// precheck has the waiting hosts try their plans once ahead of an opening, as repositories drop old versions.
func (t *transaction) precheck(ctx context.Context, opening time.Time) error {
	if checked := t.rollout.PrecheckedFor; t.Now().Before(opening.Add(-precheckLead)) || checked != nil && checked.Equal(opening) {
		return nil
	}
	t.rollout.PrecheckedFor = &opening
	if err := t.announceStart(ctx, opening); err != nil {
		return err
	}
	stale := slicex.Filter(inStatus(t.hosts, HostWaiting), func(host Host) bool { return host.Stage == "" && !host.hasPass(t.Now(), t.configOf(host.Master)) })
	return t.save(ctx, slicex.Map(stale, func(host Host) Host {
		host.Stage = StagePrecheck
		return host
	})...)
}

// pause stops new minions from starting.
func (t *transaction) pause(ctx context.Context, actor permit.Actor, why Wait) error {
	t.setStatus(Paused, why, nil)
	hosts, err := loadHosts(ctx, t.tx, t.rollout.ID, hostQuery{})
	if err != nil {
		return err
	}
	if err := t.Audit.Record(ctx, t.tx, actor, t.rollout.action("rollout.pause", hosts), audit.Success(why.Text)); err != nil {
		return err
	}
	if err := t.note(ctx, actor, "Paused. "+why.Text); err != nil {
		return err
	}
	return t.announcePause(ctx, why.Text)
}
