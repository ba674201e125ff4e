// Package demo gives a simulated fleet a past. It invents facts (updates, rollouts, outages, policies)
// that lead up to what the scans found, and leaves the verdicts to package compliance.
// It is for throwaway databases only. The audit records that it invents are marked as made via "demo".
package demo

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/saltern/saltern/internal/app"
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/saltsim"
)

const (
	day = 24 * time.Hour
	// HistoryDays is how far back the demo's record goes.
	HistoryDays   = 90
	fixesPerMonth = 8
	seed          = 1
	// scanPatience is how long Backfill waits for the last minions, once no more are being scanned.
	scanPatience = time.Minute
)

// Estate returns the simulator's estate, with each minion last upgraded in one of the history's rollouts.
func Estate(size int, now time.Time) []saltsim.Minion {
	minions, past := saltsim.Estate(size, seed), newCalendar(now, HistoryDays)
	for i := range minions {
		minion := &minions[i]
		age := minion.LastUpgradeAge
		// The simulator's fleet is far behind. Most of this one was patched in the last cycle.
		if age > cycleLength && i%3 != 0 {
			age = lastCycleAge
		}
		minion.LastUpgrade = past.nearest(now.Add(-age), minion.Grains["env"] == productionGrain).turn(minion.ID)
	}
	saltsim.RunInstalledKernels(minions)
	addRepositories(minions, now)
	addExamples(minions)
	addBlindSpots(minions)
	return minions
}

// Furnish adds groups and maintenance windows. The windows bind no minion, so a rollout can start at any hour.
func Furnish(ctx context.Context, c *app.Console) error {
	actor := c.Accounts.CommandLine()
	for _, draft := range []group.Draft{
		{Name: "Production", Search: "env:" + productionGrain}, {Name: "Staging", Search: "env:staging"}, {Name: "Development", Search: "env:dev"},
		{Name: "Databases", Search: "role:db"}, {Name: "Web servers", Search: "role:web"},
	} {
		if _, err := c.Groups.Create(ctx, actor, draft); err != nil {
			return fmt.Errorf("create the demo's groups: %w", err)
		}
	}
	for _, draft := range []maintenance.Draft{
		{Name: "Production weekend", Zone: "UTC", Weekdays: []string{"saturday"}, Opens: "02:00", Closes: "08:00"},
		{Name: "Staging midweek", Zone: "UTC", Weekdays: []string{"wednesday"}, Opens: "09:00", Closes: "17:00"},
	} {
		if _, err := c.Windows.Create(ctx, actor, draft); err != nil {
			return fmt.Errorf("create the demo's windows: %w", err)
		}
	}
	return nil
}

// Backfill waits for a running console's first scans, and writes the history of the Estate made at now.
func Backfill(ctx context.Context, c *app.Console, now time.Time) error {
	if err := awaitScans(ctx, c); err != nil {
		return err
	}
	if err := errors.Join(c.Groups.Refresh(ctx), c.Advisories.Refresh(ctx), c.Compliance.JudgeQueued(ctx)); err != nil {
		return err
	}
	if err := WriteHistory(ctx, c.DB, History{Now: now, Days: HistoryDays, FixesPerMonth: fixesPerMonth, Seed: seed}); err != nil {
		return err
	}
	if err := auditRollouts(ctx, c.DB); err != nil {
		return fmt.Errorf("audit the demo's rollouts: %w", err)
	}
	return c.Compliance.JudgeQueued(ctx)
}

func awaitScans(ctx context.Context, c *app.Console) error {
	for last, moved := -1, time.Now(); ; {
		var polled bool
		var unscanned int
		if err := c.DB.QueryRow(ctx, `SELECT
			NOT EXISTS (SELECT FROM pollers WHERE name IN ('keys', 'presence', 'grains') AND last_success_at IS NULL) AND
			NOT EXISTS (SELECT FROM tasks WHERE kind = 'fleet.new_grains'),
			(SELECT count(*) FROM minions m LEFT JOIN scans s ON s.minion_ref = m.ref
			 WHERE m.bucket = 'accepted' AND m.removed_at IS NULL AND s.attempted_at IS NULL)`).Scan(&polled, &unscanned); err != nil {
			return fmt.Errorf("wait for the first scans: %w", err)
		}
		if unscanned != last || !polled {
			last, moved = unscanned, time.Now()
		}
		if polled && (unscanned == 0 || time.Since(moved) > scanPatience) {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(250 * time.Millisecond):
		}
	}
}
