package main

import (
	"context"
	"log"
	"net/http"
	"time"

	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/poller"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/schedule"
)

// roundOver is true once a poller has run on a master, or on all, since $3, and the scans that it sent are stored.
const roundOver = `
	SELECT NOT EXISTS (SELECT FROM pollers WHERE name = $1 AND $2 IN (master, '') AND coalesce(last_success_at < $3, true))
	   AND NOT EXISTS (SELECT FROM scan_jobs)
	   AND NOT EXISTS (SELECT FROM scans JOIN minions ON ref = minion_ref WHERE online AND due_at <= now())`

// cadence is a poller and its default interval.
type cadence struct {
	Name    string
	Seconds int `json:"default_seconds"`
}

// withPollersHeld runs work while no poller starts by itself. They stay held until releasePollers and pollAll.
func (b *bench) withPollersHeld(ctx context.Context, work func(defaults []cadence) error) error {
	const path, day = "/api/settings/pollers", 24 * 60 * 60
	var settings struct{ Pollers []cadence }
	if err := b.admin.call(ctx, http.MethodGet, path, nil, &settings); err != nil {
		return err
	}
	held := map[string]int{}
	for _, each := range settings.Pollers {
		held[each.Name] = day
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

// The parts of a cost.
const (
	costRequests = iota
	costPublished
	costReplies
	costEvents
	costCPU
	// costListing is what a run adds to later listings of the master's jobs, in MB.
	costListing
)

// cost is what the first master has been put to.
type cost [costListing + 1]float64

// master runs each poller on the first master with nothing changed, once in full and once as when its time comes.
// It weighs the two by how often each happens in an hour at the default cadences.
func (b *bench) master(ctx context.Context) error {
	log.Print("counting the load on a master")
	return b.withPollersHeld(ctx, func(pollers []cadence) error {
		hourly, total := map[string]*cost{}, &cost{}
		for _, each := range pollers {
			name := fleet.PollerName(each.Name)
			runs, fullEvery := time.Hour.Seconds()/float64(each.Seconds), poller.FullEvery(name)
			if name == fleet.PollPatches {
				fullEvery = patch.ReportEvery
			}
			fullRuns := runs
			if fullEvery > 0 {
				fullRuns = 1 / fullEvery.Hours()
			}
			full, err := b.costOfRun(ctx, name, true)
			if err != nil {
				return err
			}
			usual, err := b.costOfRun(ctx, name, false)
			if err != nil {
				return err
			}
			hourly[each.Name] = &cost{}
			for i := range full {
				if name == fleet.PollJobs && (i == costReplies || i == costEvents) {
					// This job cache is young. The listing of a whole day's is added below.
					full[i] = 0
				}
				hourly[each.Name][i] = full[i]*fullRuns + usual[i]*(runs-fullRuns)
			}
			total[costListing] += hourly[each.Name][costListing]
		}
		// The event stream repeats a listing, as it does every reply of a runner.
		listings := total[costListing] * 24 / poller.FullEvery(fleet.PollJobs).Hours()
		hourly[string(fleet.PollJobs)][costReplies] += listings
		hourly[string(fleet.PollJobs)][costEvents] += listings
		scale := 1000 / float64(min(b.size, minionsPerMaster))
		for i, section := range []string{"Salt requests", "Published jobs", "MB of replies", "MB of events", "CPU seconds of Saltern and PostgreSQL"} {
			for _, each := range pollers {
				b.note(section+", per 1,000 minions an hour", each.Name, hourly[each.Name][i]*scale)
				total[i] += hourly[each.Name][i]
			}
			b.note(section+", per 1,000 minions an hour", "In all", total[i]*scale)
		}
		return nil
	})
}

func (b *bench) costOfRun(ctx context.Context, name fleet.PollerName, full bool) (spent cost, err error) {
	run := func() error { return b.poll(ctx, string(name), masterName(0)) }
	if !full {
		run = func() error {
			started := time.Now()
			if err := schedule.Wake(ctx, b.server.db, name.Task(), masterName(0)); err != nil {
				return err
			}
			return b.server.await(ctx, roundOver, string(name), masterName(0), started)
		}
	} else if name == fleet.PollPatches {
		if _, err := b.server.db.Exec(ctx, "UPDATE scans SET reported_at = reported_at - $1::interval", patch.ReportEvery); err != nil {
			return spent, err
		}
	}
	before, err := b.costSoFar(ctx)
	if err == nil {
		err = run()
	}
	if err == nil {
		spent, err = b.costSoFar(ctx)
	}
	for i := range spent {
		spent[i] -= before[i]
	}
	return spent, err
}

// costSoFar first lets the event stream catch up.
func (b *bench) costSoFar(ctx context.Context) (cost, error) {
	master := b.estate.masters[0]
	for streamed := int64(-1); streamed != master.Stats().EventBytes; {
		streamed = master.Stats().EventBytes
		if err := pause(ctx, time.Second); err != nil {
			return cost{}, err
		}
	}
	stats := master.Stats()
	saltern, database := b.server.cpu()
	return cost{costRequests: float64(stats.Requests), costPublished: float64(stats.Published), costReplies: float64(stats.BytesSent) / 1e6,
		costEvents: float64(stats.EventBytes) / 1e6, costCPU: (saltern + database).Seconds(), costListing: float64(master.ListingBytes()) / 1e6}, nil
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
