package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"time"
)

const databaseMiB = "SELECT pg_database_size(current_database()) / 1048576.0"

// settled is true once every poller has run since $1, and every minion has been scanned and judged.
const settled = `
	SELECT CASE WHEN EXISTS (SELECT FROM scan_jobs) OR EXISTS (SELECT FROM compliance_queue)
		OR EXISTS (SELECT FROM pollers WHERE name IN ('keys', 'presence', 'grains', 'patches') AND coalesce(last_success_at < $1, true))
	THEN false ELSE NOT EXISTS (
		SELECT FROM minions m LEFT JOIN scans s ON s.minion_ref = m.ref WHERE m.bucket = 'accepted' AND m.removed_at IS NULL
		AND (NOT m.online AND m.missed_pings = 0 OR m.online AND (NOT m.grains_current OR coalesce(s.attempted_at < $1, true)))) END`

// firstFill waits for the round of polls that a first start causes.
func (b *bench) firstFill(ctx context.Context) error {
	log.Printf("filling the console at %s", b.server.url)
	return b.ingest(ctx, "First fill", b.server.started, 0, 0)
}

// restart counts the scans that a start causes, until it has caught up with the gap in the events.
func (b *bench) restart(ctx context.Context) error {
	const section, caughtUp = "A restart", `SELECT NOT EXISTS (SELECT FROM pollers WHERE name IN ('keys', 'presence') AND last_success_at < $1)
		AND NOT EXISTS (SELECT FROM tasks WHERE kind LIKE 'poll.%' AND (lease IS NOT NULL OR due_at <= now()))
		AND NOT EXISTS (SELECT FROM scan_jobs) AND NOT EXISTS (SELECT FROM scans JOIN minions ON ref = minion_ref WHERE online AND due_at <= now())`
	log.Printf("restarted the console at %s", b.server.url)
	if err := b.server.await(ctx, caughtUp, b.server.started); err != nil {
		return err
	}
	b.note(section, "Seconds", time.Since(b.server.started).Seconds())
	scans, err := b.server.number(ctx, "SELECT count(*) FROM scans WHERE asked_at >= $1", b.server.started)
	b.note(section, "Minions scanned", scans)
	return errors.Join(err, b.notePeak(section))
}

// pollAll has every poller read everything. That also brings a database that was kept into line with a new simulator.
func (b *bench) pollAll(ctx context.Context) error {
	started := time.Now()
	saltern, database := b.server.cpu()
	for _, name := range []string{"keys", "presence", "grains", "patches", "jobs"} {
		if err := b.runPoller(ctx, name, ""); err != nil {
			return err
		}
	}
	return b.ingest(ctx, "Every poller run at once, which finds nothing new", started, saltern, database)
}

// ingest waits for a round of polls, given when it began and the processor time used until then.
func (b *bench) ingest(ctx context.Context, section string, started time.Time, salternBefore, databaseBefore time.Duration) error {
	if err := b.server.await(ctx, settled, started); err != nil {
		return err
	}
	saltern, database := b.server.cpu()
	b.note(section, "Seconds", time.Since(started).Seconds())
	b.note(section, "Saltern's CPU, ms a minion", milliseconds(saltern-salternBefore)/float64(b.size))
	b.note(section, "PostgreSQL's CPU, ms a minion", milliseconds(database-databaseBefore)/float64(b.size))
	during, _, _ := strings.Cut(section, ",")
	b.note("The simulator's peak resident memory, MiB", during, float64(whole(strings.TrimSuffix(procField("/proc/self/status", "VmHWM"), " kB")))/1024)
	return errors.Join(b.notePeak(during), b.checkFilled(ctx))
}

// weigh measures the database once it is at rest.
func (b *bench) weigh(when string) step {
	return func(ctx context.Context) error {
		if err := b.server.await(ctx, "SELECT NOT EXISTS (SELECT FROM compliance_queue)"); err != nil {
			return err
		}
		// Autovacuum would get there within minutes, but in the middle of a measurement.
		if _, err := b.server.db.Exec(ctx, "VACUUM ANALYZE"); err != nil {
			return err
		}
		size, err := b.server.number(ctx, databaseMiB)
		b.note("Database, MiB", when, size)
		return err
	}
}

// checkFilled keeps a console that lost data from looking quick.
func (b *bench) checkFilled(ctx context.Context) error {
	want := 0
	for _, ids := range b.estate.ids {
		want += len(ids)
	}
	got, err := b.server.number(ctx, "SELECT count(*) FROM scans JOIN inventories USING (minion_ref) JOIN minions ON ref = minion_ref WHERE removed_at IS NULL AND outcome = 'ok'")
	if err == nil && int(got) != want {
		err = fmt.Errorf("%.0f minions have a good scan and an inventory, but %d should", got, want)
	}
	return err
}

func (b *bench) notePeak(during string) error {
	peak, err := b.server.peakMemory()
	b.note("Peak resident memory, MiB", during, peak)
	return err
}

func milliseconds(d time.Duration) float64 {
	return float64(d) / float64(time.Millisecond)
}
