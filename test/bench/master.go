package main

import (
	"context"
	"log"
	"net/http"
	"time"

	"github.com/saltern/saltern/internal/postgres"
)

// roundOver is true once a poller has run on a master, or on all, since $3, and the scans that it sent are stored.
const roundOver = `
	SELECT NOT EXISTS (SELECT FROM pollers WHERE name = $1 AND $2 IN (master, '') AND coalesce(last_success_at < $3, true))
	   AND NOT EXISTS (SELECT FROM scan_jobs)`

// cadence is a poller and its default interval.
type cadence struct {
	Name    string
	Seconds int `json:"default_seconds"`
}

// withPollersHeld runs work while no poller starts by itself. They stay held until the next start, which calls releasePollers.
func (b *bench) withPollersHeld(ctx context.Context, work func(defaults []cadence) error) error {
	const path, day = "/api/settings/pollers", 24 * 60 * 60
	var settings struct{ Pollers []cadence }
	if err := b.admin.call(ctx, http.MethodGet, path, nil, &settings); err != nil {
		return err
	}
	held := map[string]int{}
	for _, poller := range settings.Pollers {
		held[poller.Name] = day
	}
	if err := b.admin.call(ctx, http.MethodPut, path, map[string]any{"interval_seconds": held}, nil); err != nil {
		return err
	}
	if _, err := b.server.db.Exec(ctx, "UPDATE tasks SET due_at = now() + interval '1 day' WHERE kind LIKE 'poll.%' AND due_at IS NOT NULL"); err != nil {
		return err
	}
	if err := b.server.await(ctx, "SELECT NOT EXISTS (SELECT FROM pollers WHERE running_since IS NOT NULL) AND NOT EXISTS (SELECT FROM scan_jobs)"); err != nil {
		return err
	}
	return work(settings.Pollers)
}

// releasePollers brings back the default cadences.
func releasePollers(ctx context.Context, db *postgres.DB) error {
	_, err := db.Exec(ctx, "DELETE FROM settings WHERE name LIKE 'poller.%'")
	return err
}

// runPoller starts a poller on a master, or on all if master is empty.
func (b *bench) runPoller(ctx context.Context, name, master string) error {
	return b.admin.call(ctx, http.MethodPost, "/api/settings/pollers/"+name+"/run?master="+master, nil, nil)
}

func (b *bench) poll(ctx context.Context, name, master string) error {
	started := time.Now()
	if err := b.runPoller(ctx, name, master); err != nil {
		return err
	}
	return b.server.await(ctx, roundOver, name, master, started)
}

// master runs each poller once on the first master, with nothing changed, and scales what that cost to an hour at the default cadences.
func (b *bench) master(ctx context.Context) error {
	log.Print("counting the load on a master")
	return b.withPollersHeld(ctx, func(pollers []cadence) error {
		totals := map[string]float64{}
		sections := []string{"Salt requests", "Published jobs", "MB of replies", "MB of events", "CPU seconds of Saltern and PostgreSQL"}
		for _, poller := range pollers {
			before := b.cost()
			if err := b.poll(ctx, poller.Name, masterName(0)); err != nil {
				return err
			}
			scale := time.Hour.Seconds() / float64(poller.Seconds) * 1000 / float64(min(b.size, minionsPerMaster))
			for i, after := range b.cost() {
				b.note(sections[i]+", per 1,000 minions an hour", poller.Name, (after-before[i])*scale)
				totals[sections[i]] += (after - before[i]) * scale
			}
		}
		for _, section := range sections {
			b.note(section+", per 1,000 minions an hour", "In all", totals[section])
		}
		return nil
	})
}

func (b *bench) cost() []float64 {
	stats := b.estate.masters[0].Stats()
	saltern, database := b.server.cpu()
	return []float64{float64(stats.Requests), float64(stats.Published), float64(stats.BytesSent) / 1e6, float64(stats.EventBytes) / 1e6, (saltern + database).Seconds()}
}

// day runs a day's 48 rounds of scans back to back, each with a poll of keys, presence and grains.
func (b *bench) day(ctx context.Context) error {
	const section, rounds = "A day of polls", 48
	return b.withPollersHeld(ctx, func([]cadence) error {
		for round := range rounds + 1 {
			if round%(rounds/4) == 0 {
				size, err := b.server.number(ctx, databaseMiB)
				if err != nil {
					return err
				}
				b.note(section, "MiB after "+figure(float64(round))+" rounds", size)
			}
			if round == rounds {
				break
			}
			for _, name := range []string{"keys", "presence", "grains", "patches"} {
				if err := b.poll(ctx, name, ""); err != nil {
					return err
				}
			}
			if err := b.vacuumAsDue(ctx); err != nil {
				return err
			}
		}
		before := b.estate.masters[0].Stats().BytesSent
		if err := b.poll(ctx, "jobs", ""); err != nil {
			return err
		}
		b.note(section, "MB in a listing of a master's jobs", float64(b.estate.masters[0].Stats().BytesSent-before)/1e6)
		return b.notePeak(section)
	})
}

// vacuumAsDue stands in for autovacuum, which would have had half an hour. It goes by autovacuum's default threshold.
func (b *bench) vacuumAsDue(ctx context.Context) error {
	var tables *string
	err := b.server.db.QueryRow(ctx, "SELECT string_agg(relid::regclass::text, ', ') FROM pg_stat_user_tables WHERE n_dead_tup > 50 + 0.2 * n_live_tup").Scan(&tables)
	if err == nil && tables != nil {
		_, err = b.server.db.Exec(ctx, "VACUUM "+*tables)
	}
	return err
}
