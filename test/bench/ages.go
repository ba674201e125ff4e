package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/saltern/saltern/internal/rollout"
)

const daysInMonth, daysInYear = 31, 365

// weeklyRollouts invents one for each week of $1 days. Each gave every minion a quarter of its present updates, in a job of its own.
const weeklyRollouts = `
	WITH added AS (
		INSERT INTO rollouts (status, scope, options, created_by, acting_for, confirmed_by, created_at, confirmed_at, finished_at)
		SELECT 'succeeded', '{}', r.options, r.created_by, r.created_by, r.created_by, at, at, at + interval '3 hours'
		FROM (SELECT * FROM rollouts ORDER BY id LIMIT 1) r, generate_series(now() - $1 * interval '1 day', now() - interval '1 day', '7 days') at RETURNING id, created_at),
	plans AS (
		SELECT minion_ref, master, jsonb_agg(jsonb_build_object('package', package, 'old', installed, 'new', candidate)) AS plan
		FROM pending_updates JOIN upgrades g ON g.id = upgrade_id JOIN minions ON ref = minion_ref WHERE until_at IS NULL AND g.id % 4 = 0 GROUP BY 1, 2),
	jobs AS (
		INSERT INTO rollout_jobs (jid, rollout_id, master, stage, audit_id, sent_at, probed_at, awaited, succeeded)
		SELECT id || '-' || minion_ref, id, master, 'apply', 0, created_at, created_at, 1, 1 FROM added, plans)
	INSERT INTO rollout_minions (rollout_id, minion_ref, jid, status, wave, started_at, finished_at, done, contract, plan, result)
	SELECT id, minion_ref, id || '-' || minion_ref, 'succeeded', 1, created_at, created_at + interval '5 minutes', '{apply}', 4, plan, plan FROM added, plans`

// compareAges measures the first estate twice, with a short past and with a long one. Their pages are timed side by side.
func (o options) compareAges(ctx context.Context) error {
	results := &report{sizes: []int{daysInMonth, o.Years * daysInYear}, unit: "days"}
	defer results.print(os.Stdout)
	if err := os.MkdirAll(o.Data, 0o700); err != nil {
		return err
	}
	var consoles []*bench
	var dirs []string
	for _, days := range results.sizes {
		b := &bench{size: o.Minions[0], column: days, days: days, results: results}
		dir, err := os.MkdirTemp(o.Data, "days")
		if err != nil {
			return err
		}
		if b.estate, err = startEstate(b.size, dir); err != nil {
			return err
		}
		defer b.estate.close()
		if err := o.age(ctx, b, dir); err != nil {
			return fmt.Errorf("%d days: %w", days, err)
		}
		consoles, dirs = append(consoles, b), append(dirs, dir)
	}
	young, old := consoles[0], consoles[1]
	return o.serve(ctx, young, dirs[0], feedFlags(dirs[0]), young.timeStart, young.restart, func(ctx context.Context) error {
		return o.serve(ctx, old, dirs[1], feedFlags(dirs[1]), old.timeStart, old.restart, func(ctx context.Context) error {
			return timePages(ctx, consoles...)
		})
	})
}

// age fills a console and gives it its past.
func (o options) age(ctx context.Context, b *bench, dir string) error {
	if err := o.serve(ctx, b, dir, nil, b.firstFill, b.signIn); err != nil {
		return err
	}
	if err := addHistory(ctx, dir, b.days); err != nil {
		return err
	}
	if err := o.serve(ctx, b, dir, feedFlags(dir), b.advisories(dir), b.addWeeks); err != nil {
		return err
	}
	// A start deletes what the years would have.
	return o.serve(ctx, b, dir, feedFlags(dir), b.awaitPruning, b.weigh("When measured"))
}

func (b *bench) addWeeks(ctx context.Context) error {
	log.Printf("inventing %d weekly rollouts", b.days/7)
	_, err := b.server.db.Exec(ctx, weeklyRollouts, b.days)
	return err
}

func (b *bench) awaitPruning(ctx context.Context) error {
	if err := b.server.await(ctx, `SELECT NOT EXISTS (SELECT FROM rollouts WHERE finished_at < $1) AND NOT EXISTS (SELECT FROM pending_updates WHERE until_at < $1)`,
		time.Now().AddDate(0, 0, -rollout.ProofDays-7)); err != nil {
		return err
	}
	kept, err := b.server.number(ctx, "SELECT count(*) FROM rollout_minions")
	b.note("Rows", "Minions of rollouts", kept)
	return err
}

// timeStart runs until a page has come from each of the indexes.
func (b *bench) timeStart(ctx context.Context) error {
	if err := b.signIn(ctx); err != nil {
		return err
	}
	for _, path := range []string{"/minions", "/packages", "/rollouts", "/compliance", "/vulnerabilities"} {
		if _, err := b.admin.get(ctx, path); err != nil {
			return err
		}
	}
	b.note("A start", "Seconds", time.Since(b.server.started).Seconds())
	return b.notePeak("A start")
}
