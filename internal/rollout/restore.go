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
)

const restoredNote = "The database was restored from a backup. This rollout may have gone further, or been cancelled, since the backup was made."

// lastRestored is the id of the newest rollout that has come back from a backup.
func lastRestored() postgres.Setting[int64] {
	return postgres.Setting[int64]{Name: "rollouts.last_restored"}
}

// Held counts the rollouts that a restore left paused, and the minions that it left unknown.
type Held struct {
	Paused, Unknown int
}

// HoldAfterRestore makes the rollouts of a restored database send nothing that
// changes a minion until a person says so, and even then nothing that was sent
// after the backup.
func HoldAfterRestore(ctx context.Context, db *postgres.DB, log *audit.Log, now func() time.Time) (held Held, err error) {
	s := &Service{DB: db, Audit: log, Now: now}
	var last int64
	if err := s.DB.QueryRow(ctx, `
		WITH voided AS (UPDATE rollout_minions SET passed_at = NULL WHERE passed_at IS NOT NULL)
		SELECT coalesce(max(id), 0) FROM rollouts`).Scan(&last); err != nil {
		return held, fmt.Errorf("void the dry-run passes: %w", err)
	}
	if err := lastRestored().Set(ctx, s.DB, last); err != nil {
		return held, err
	}
	// A rollout that has ended holds locks for as long as it still works on minions.
	rows, _ := s.DB.Query(ctx, "SELECT id FROM rollouts WHERE finished_at IS NULL OR id IN (SELECT rollout_id FROM minion_locks) ORDER BY id")
	ids, err := pgx.CollectRows(rows, pgx.RowTo[int64])
	if err != nil {
		return held, fmt.Errorf("list the open rollouts: %w", err)
	}
	for _, id := range ids {
		if err := s.change(ctx, changeOf{id: id}, func(c *change) error { return c.holdRestored(ctx, &held) }); err != nil {
			return held, fmt.Errorf("pause rollout %d: %w", id, err)
		}
	}
	return held, nil
}

func (c *change) holdRestored(ctx context.Context, held *Held) error {
	if err := c.save(ctx, slicex.Map(c.hosts, c.interrupted)...); err != nil {
		return err
	}
	held.Unknown += len(inStatus(c.hosts, HostUnknown))
	// One that lacks its confirmation or approval already waits for a person, and resuming would skip that.
	started := c.rollout.status.Active() || c.rollout.status == Paused
	if !started || len(inStatus(c.hosts, HostWaiting)) == 0 {
		return c.note(ctx, permit.System(), restoredNote)
	}
	held.Paused++
	return c.pause(ctx, permit.System(), restoredNote)
}

// interrupted returns a host that is sent no further step of what it was in the middle of.
func (c *change) interrupted(host Host) Host {
	const message = "It was being worked on when the backup was made, and is sent nothing more."
	// A host can settle itself from its run record, unless a late result would lead to a hook or call for a reboot that it may have had.
	options := c.rollout.options
	settlesItself := host.sent && len(options.hooks()) == 0 && (host.Stage == StageReboot || options.Reboot != RebootAlways)
	switch {
	case host.untouched(c.rollout.scope):
		return c.putBack(host)
	case !host.Status.InFlight() && (host.Status != HostUnknown || !host.sent):
		return host
	case settlesItself:
		host.Status = HostUnknown
		return host.saying(message)
	}
	return host.at(HostUnknown, message+" Check it, and settle it.")
}

// screenRestored is screenChange for the first change to a host in a rollout from a backup.
// Our own records have a gap, so the host's run records decide whether it has had its turn.
func (d *dispatch) screenRestored(host Host) (Host, bool) {
	if len(d.seen.refusals([]Host{host})) > 0 {
		return d.screenChange(host)
	}
	if !host.Pinned {
		return host.outOfDate("The database was restored, and your site's own patch state keeps no record of what it has run since the backup."), false
	}
	status := d.seen.statuses[host.ID].Value
	since := slicex.Filter(status.Runs, func(run salt.RunRecord) bool {
		return run.State != "refused" && !orderedAt(run).Before(d.rollout.CreatedAt.Truncate(time.Second))
	})
	if len(since) == 0 {
		return d.screenChange(host)
	}
	options := d.rollout.options
	lacksReboot := status.BootID == host.bootID && (options.Reboot == RebootAlways || options.reboots() && status.RebootRequired())
	wentAstray := slices.ContainsFunc(since, func(run salt.RunRecord) bool {
		return run.State != "succeeded" || slices.ContainsFunc(run.Changes, func(change salt.Change) bool { return !slices.ContainsFunc(host.Plan, sameOutcome(change)) })
	})
	switch {
	// Unknown spends the failure budget and keeps the host's slot, as it may be broken or still drained.
	case wentAstray || lacksReboot || len(options.hooks()) > 0 || len(status.HalfConfigured) > 0:
		return host.at(HostUnknown, "It was worked on after the backup was made, and may not have ended well. Check it, and settle it."), false
	case slices.ContainsFunc(host.Plan, func(change salt.Change) bool { return stillAwaits(status, change, true) }):
		return host.outOfDate("It was worked on after the backup was made, and nothing is sent twice. Check it, and plan again if need be."), false
	}
	host.Shortfall = shortfallOf(d.rollout.scope.left(host, status, salt.LeftNewer), host.Shortfall.doubt())
	return host.concluded(false, "It had its turn after the backup was made, and its updates are installed."), false
}

// orderedAt prefers the time in our own run id to the minion's clock.
func orderedAt(run salt.RunRecord) time.Time {
	const layout = "20060102150405"
	if at, err := time.Parse(layout, run.RunID[:min(len(run.RunID), len(layout))]); err == nil {
		return at
	}
	return run.Started
}
