package main

import (
	"context"
	"errors"
	"log"
	"os"
	"path/filepath"
	"time"
)

const (
	revision = "coalesce((SELECT value::bigint FROM settings WHERE name = 'advisory.revision'), 0)"
	// matched is true once $1 feeds have been read since $2, and every minion has been matched against what they brought.
	matched = `SELECT (SELECT count(*) FROM feeds WHERE attempted_at >= $2 AND progress IS NULL AND error = '' AND checked_at IS NOT NULL) >= $1
		AND (SELECT (value->>'revision')::bigint FROM settings WHERE name = 'vulnerability.basis') = ` + revision + `
		AND NOT EXISTS (SELECT FROM compliance_queue)`
)

func feedFlags(dir string) []string {
	return []string{"--osv-url", filepath.Join(dir, feedsName), "--kev-url", filepath.Join(dir, feedsName, "kev.json")}
}

// advisories measures the first import, unless an earlier run left its result, and a day's changes.
func (b *bench) advisories(dir string) step {
	return func(ctx context.Context) error {
		records, err := b.server.number(ctx, "SELECT count(*) FROM advisory_records")
		if err != nil {
			return err
		}
		if records > 0 {
			_, err := b.publish(ctx, dir, 1)
			return err
		}
		if err := b.importFeeds(ctx, dir, "The first import of advisories, and matching", 0); err != nil {
			return err
		}
		if err := b.weigh("With the advisories")(ctx); err != nil {
			return err
		}
		return b.importFeeds(ctx, dir, "A day's changes to the advisories", 1)
	}
}

func (b *bench) importFeeds(ctx context.Context, dir, section string, days int) error {
	log.Print(section)
	// The second reading is of an instant, and so is what Saltern has resident now.
	_, err := b.server.peakMemory()
	before, again := b.server.peakMemory()
	if err := errors.Join(err, again); err != nil {
		return err
	}
	saltern, database := b.server.cpu()
	took, err := b.publish(ctx, dir, days)
	if err != nil {
		return err
	}
	b.note(section, "Seconds", took.Seconds())
	salternAfter, databaseAfter := b.server.cpu()
	b.note(section, "Saltern's CPU, seconds", (salternAfter - saltern).Seconds())
	b.note(section, "PostgreSQL's CPU, seconds", (databaseAfter - database).Seconds())
	peak, err := b.server.peakMemory()
	if b.note(section, "More memory at the peak, MiB", peak-before); err != nil {
		return err
	}
	for _, figure := range [][2]string{{"Records", "SELECT count(*) FROM advisory_records"},
		{"Vulnerabilities of the average minion", "SELECT round(avg((SELECT coalesce(sum(value::integer), 0) FROM json_each_text(figures) WHERE key IN ('fix_available', 'not_offered', 'needs_restart', 'no_fix')))) FROM exposures"}} {
		value, err := b.server.number(ctx, figure[1])
		if err == nil && value == 0 {
			err = errors.New("the feeds brought nothing")
		}
		if err != nil {
			return err
		}
		b.note(section, figure[0], value)
	}
	return nil
}

// publish writes the feeds aside, moves them to where the console looks, and returns how long it then took to match the fleet.
func (b *bench) publish(ctx context.Context, dir string, days int) (time.Duration, error) {
	folder, aside := filepath.Join(dir, feedsName), filepath.Join(dir, feedsName+".new")
	if err := b.estate.offerings.write(aside, days); err != nil {
		return 0, err
	}
	started := time.Now()
	if err := errors.Join(os.RemoveAll(folder), os.Rename(aside, folder)); err != nil {
		return 0, err
	}
	err := b.server.await(ctx, matched, len(b.estate.offerings)+1, started)
	return time.Since(started), err
}
