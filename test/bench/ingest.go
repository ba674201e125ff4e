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

// ingest waits for the round of polls that a start causes.
func (b *bench) ingest(section string) step {
	return func(ctx context.Context) error {
		log.Printf("%s; the console is at %s", section, b.server.url)
		if err := b.server.await(ctx, settled, b.server.started); err != nil {
			return err
		}
		saltern, database := b.server.cpu()
		b.note(section, "Seconds", time.Since(b.server.started).Seconds())
		b.note(section, "Saltern's CPU, ms a minion", milliseconds(saltern)/float64(b.size))
		b.note(section, "PostgreSQL's CPU, ms a minion", milliseconds(database)/float64(b.size))
		during, _, _ := strings.Cut(section, ",")
		return errors.Join(b.notePeak(during), b.checkFilled(ctx))
	}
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
