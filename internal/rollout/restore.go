package rollout

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/internal/vulnerability"
)

// lastRestored is the id of the newest rollout that has come back from a backup.
func lastRestored() postgres.Setting[int64] {
	return postgres.Setting[int64]{Name: "rollouts.last_restored"}
}

// Restored counts the rollouts that a restore left paused, and the minions that it left unknown.
type Restored struct {
	Paused, Unknown int
}

// PauseAfterRestore makes the rollouts of a restored database send nothing that
// changes a minion until a person says so, and even then nothing that was sent
// after the backup.
func PauseAfterRestore(ctx context.Context, db *postgres.DB, log *audit.Log, now func() time.Time) (restored Restored, err error) {
	s := &Service{DB: db, Audit: log, Now: now}
	var last int64
	if err := s.DB.QueryRow(ctx, `
		WITH voided AS (UPDATE rollout_minions SET passed_at = NULL WHERE passed_at IS NOT NULL)
		SELECT coalesce(max(id), 0) FROM rollouts`).Scan(&last); err != nil {
		return restored, fmt.Errorf("void the dry-run passes: %w", err)
	}
	if err := lastRestored().Set(ctx, s.DB, last); err != nil {
		return restored, err
	}
	// A rollout that has ended holds locks for as long as it still works on minions.
	rows, _ := s.DB.Query(ctx, "SELECT id FROM rollouts WHERE finished_at IS NULL OR id IN (SELECT rollout_id FROM minion_locks) ORDER BY id")
	ids, err := pgx.CollectRows(rows, pgx.RowTo[int64])
	if err != nil {
		return restored, fmt.Errorf("list the open rollouts: %w", err)
	}
	for _, id := range ids {
		if err := s.transact(ctx, needs{id: id}, func(t *transaction) error { return t.pauseRestored(ctx, &restored) }); err != nil {
			return restored, fmt.Errorf("pause rollout %d: %w", id, err)
		}
	}
	return restored, nil
}

func (t *transaction) pauseRestored(ctx context.Context, restored *Restored) error {
	if err := t.save(ctx, slicex.Map(t.hosts, t.interrupted)...); err != nil {
		return err
	}
	restored.Unknown += len(inStatus(t.hosts, HostUnknown))
	// One that lacks its confirmation or approval already waits for a person, and resuming would skip that.
	started := t.rollout.status.Active() || t.rollout.status == Paused
	if !started || len(inStatus(t.hosts, HostWaiting)) == 0 {
		return t.note(ctx, permit.System(), WaitRestored.Wait().Text)
	}
	restored.Paused++
	return t.pause(ctx, permit.System(), WaitRestored.Wait())
}

// interrupted returns a host that is sent no further step of what it was in the middle of.
func (t *transaction) interrupted(host Host) Host {
	// A host can settle itself from its run record, unless a late result would lead to a hook or call for a reboot that it may have had.
	options := t.rollout.options
	settlesItself := host.sent && len(options.hooks()) == 0 && (host.Stage == StageReboot || options.Reboot != RebootAlways)
	switch {
	case host.untouched(t.rollout.kind):
		return t.rollout.putBack(host)
	case !host.Status.InFlight() && (host.Status != HostUnknown || !host.sent):
		return host
	case settlesItself:
		return host.unknown(because(BackupMidTurn))
	}
	return host.at(HostUnknown, because(BackupMidTurn), because(NeedsSettling))
}

// mayHaveHadItsTurn is for the first change to a host in a rollout from a backup. Our own records have a gap, so the host's decide.
func (f facts) mayHaveHadItsTurn(host Host) bool {
	return f.restored && host.untouched(f.rollout.kind) && (!host.keepsRecords() || len(f.runsSincePlanning(host)) > 0)
}

func (f facts) runsSincePlanning(host Host) []salt.RunRecord {
	return slicex.Filter(f.status(host).Runs, func(run salt.RunRecord) bool {
		return run.State != salt.RunRefused && !orderedAt(run).Before(f.rollout.CreatedAt.Truncate(time.Second))
	})
}

// judgeRestored ends a host that may have had its turn.
func judgeRestored(f facts, host Host, _ Reason) Host {
	status, options := f.status(host), f.rollout.options
	lacksReboot := !f.hasRebooted(host) && (options.Reboot == RebootAlways || options.reboots() && status.RebootRequired())
	wentAstray := slices.ContainsFunc(f.runsSincePlanning(host), func(run salt.RunRecord) bool {
		return run.State != salt.RunSucceeded || len(host.unplanned(run.Changes)) > 0
	})
	switch {
	case !host.keepsRecords():
		return f.rollout.outdate(host, because(BackupNoRecord))
	// Unknown spends the failure budget and keeps the host's slot, as it may be broken or still drained.
	case wentAstray || lacksReboot || len(options.hooks()) > 0 || len(status.HalfConfigured) > 0:
		return host.at(HostUnknown, because(BackupDoubtful), because(NeedsSettling))
	case slices.ContainsFunc(host.Plan, func(change salt.Change) bool { return stillAwaits(status, change, true) }),
		slices.ContainsFunc(f.runsSincePlanning(host), func(run salt.RunRecord) bool { return len(run.Omitted) > 0 }),
		!f.recordsShowPlan(host):
		return f.rollout.outdate(host, because(BackupUnfinished))
	case f.rollout.kind.Installs():
		// A guard consults no feed, so what the plan foresaw stands.
		scope := f.rollout.scope
		host.Shortfall = scope.review(host, status, scope.left(host, status, salt.LeftNewer), host.Shortfall.doubt(), scopedExposure{unknown: vulnerability.NoFeed})
	}
	return f.rollout.conclude(host, false, because(BackupDone))
}

// recordsShowPlan reports whether the runs since the dry run made all of a host's changes, and took all the steps that it needs.
func (f facts) recordsShowPlan(host Host) bool {
	var made []salt.Change
	var taken []salt.Step
	for _, run := range f.runsSincePlanning(host) {
		made, taken = append(made, run.Changes...), append(taken, run.Steps...)
	}
	// Steps are the action of a remedy, and an option of the other kinds.
	needsSteps := f.rollout.options.RestartServices || !f.rollout.kind.MayRestart()
	return slicex.IsSubset(host.Plan, made) && (!needsSteps || slicex.IsSubset(host.Work.Steps, taken))
}

// orderedAt prefers the time in our own run id to the minion's clock.
func orderedAt(run salt.RunRecord) time.Time {
	const layout = "20060102150405"
	if at, err := time.Parse(layout, run.RunID[:min(len(run.RunID), len(layout))]); err == nil {
		return at
	}
	return run.Started
}
