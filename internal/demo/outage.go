package demo

import (
	"context"
	"fmt"
	"time"

	"github.com/saltern/saltern/internal/app"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
)

// Outage is the ids of the minions that an estate has offline.
type Outage []string

// PostponeOutage brings an estate's dead minions to life until Begin. Like real ones
// that are offline, they then have a last good scan, by which a rollout can select them.
func PostponeOutage(estate []saltsim.Minion) (outage Outage) {
	for i := range estate {
		if minion := &estate[i]; minion.Behaviour == saltsim.Dead {
			minion.Behaviour, outage = saltsim.Healthy, append(outage, minion.ID)
		}
	}
	return outage
}

// Begin waits for a running console's first scans, silences the minions, and returns once the console has noticed.
func (o Outage) Begin(ctx context.Context, c *app.Console, simulator *saltsim.Master) error {
	if err := awaitScans(ctx, c); err != nil || len(o) == 0 {
		return err
	}
	if err := o.await(ctx, c, "NOT EXISTS (SELECT FROM inventories WHERE minion_ref = m.ref)"); err != nil {
		return err
	}
	var names []fleet.Name
	for _, id := range o {
		simulator.SetBehaviour(id, saltsim.Dead)
		names = append(names, fleet.Name{Master: salt.DefaultMaster, ID: id})
	}
	if err := c.Patch.RequestScan(ctx, c.Accounts.CommandLine(), names); err != nil {
		return fmt.Errorf("ask the offline minions: %w", err)
	}
	return o.await(ctx, c, "m.online OR EXISTS (SELECT FROM scans WHERE minion_ref = m.ref AND outcome = 'ok')")
}

// await returns when a condition holds for none of the minions m, or patience runs out.
func (o Outage) await(ctx context.Context, c *app.Console, condition string) error {
	for began := time.Now(); ; {
		var holds bool
		if err := c.DB.QueryRow(ctx, "SELECT EXISTS (SELECT FROM minions m WHERE m.id = ANY($1) AND ("+condition+"))", []string(o)).Scan(&holds); err != nil {
			return fmt.Errorf("wait for the offline minions: %w", err)
		}
		if !holds || time.Since(began) > scanPatience {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(250 * time.Millisecond):
		}
	}
}
