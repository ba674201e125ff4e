package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"time"
)

// rollout patches every minion of the first master in one rollout, while the pollers are held.
func (b *bench) rollout(ctx context.Context) error {
	const section = "One rollout of a whole master"
	ids := b.estate.ids[0]
	var id int64
	spend := func(on string, work func() error) error {
		log.Printf("%s: %s", section, on)
		started := time.Now()
		salternBefore, databaseBefore := b.server.cpu()
		if err := work(); err != nil {
			return err
		}
		saltern, database := b.server.cpu()
		b.note(section, on+": minions a second", float64(len(ids))/time.Since(started).Seconds())
		b.note(section, on+": Saltern's CPU, ms a minion", milliseconds(saltern-salternBefore)/float64(len(ids)))
		b.note(section, on+": PostgreSQL's CPU, ms a minion", milliseconds(database-databaseBefore)/float64(len(ids)))
		return b.notePeak(section + ": " + on)
	}
	return b.withPollersHeld(ctx, func([]cadence) error {
		if err := spend("Dry run", func() (err error) {
			id, err = b.plan(ctx, ids)
			return err
		}); err != nil {
			return err
		}
		return spend("Patching", func() error {
			if err := b.confirm(ctx, id); err != nil {
				return err
			}
			return b.awaitEnd(ctx, id)
		})
	})
}

// plan returns once the dry run has ended.
func (b *bench) plan(ctx context.Context, ids []string) (int64, error) {
	if err := b.admin.call(ctx, http.MethodPut, "/api/settings/approvals", map[string]any{"approval": "never"}, nil); err != nil {
		return 0, err
	}
	var rollout struct{ ID int64 }
	if err := b.admin.call(ctx, http.MethodPost, "/api/rollouts", map[string]any{"minion_ids": ids}, &rollout); err != nil {
		return 0, err
	}
	return rollout.ID, b.server.await(ctx, "SELECT status <> 'planning' FROM rollouts WHERE id = $1", rollout.ID)
}

// confirm returns once the first minions have been patched.
func (b *bench) confirm(ctx context.Context, id int64) error {
	if err := b.admin.call(ctx, http.MethodPost, fmt.Sprintf("/api/rollouts/%d/apply", id), map[string]any{
		"change_reference": "CHG-1", "confirm_real_apply": true, "allow_more_than_eight_minions": true,
		"options": map[string]any{"canary": 0, "wave_percent": 100}}, nil); err != nil {
		return err
	}
	return b.server.await(ctx, "SELECT EXISTS (SELECT FROM rollout_minions WHERE rollout_id = $1 AND status = 'succeeded')", id)
}

// awaitEnd keeps a rollout that stopped early from looking cheap.
func (b *bench) awaitEnd(ctx context.Context, id int64) error {
	if err := b.server.await(ctx, "SELECT status <> 'running' FROM rollouts WHERE id = $1", id); err != nil {
		return err
	}
	left, err := b.server.number(ctx, "SELECT count(*) FROM rollout_minions WHERE rollout_id = $1 AND wave IS NOT NULL AND status IN ('waiting', 'skipped')", id)
	if err == nil && left > 0 {
		err = fmt.Errorf("rollout %d left %.0f minions out", id, left)
	}
	return err
}
