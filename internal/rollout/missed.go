package rollout

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/notify"
	"github.com/saltern/saltern/internal/prose"
	"github.com/saltern/saltern/internal/rollout/store"
	"github.com/saltern/saltern/internal/slicex"
)

const (
	// lookBack allows for a minion that is put back to wait only after its window has closed.
	lookBack = 10 * time.Minute
	// startGrace is how long after its start time a rollout may take to start.
	startGrace   = 15 * time.Minute
	missedFormat = "15:04 MST on 2 January"
)

// miss is a time that went by without some minions starting.
type miss struct {
	due  time.Time
	refs []int64
	// what says which time that was, and next what becomes of the minions. Neither counts or names one.
	what, next string
}

// AnnounceMissed sends Missed for each confirmed rollout whose minions let their time go by between since and now.
// No time is announced twice.
func AnnounceMissed(ctx context.Context, tx pgx.Tx, since, now time.Time) error {
	since = since.Add(-lookBack)
	rows, _ := tx.Query(ctx, `SELECT id FROM rollouts WHERE confirmed_at IS NOT NULL AND (finished_at IS NULL OR status = 'failed' AND finished_at > $1) ORDER BY id`, since)
	ids, err := pgx.CollectRows(rows, pgx.RowTo[int64])
	if err != nil {
		return fmt.Errorf("list the confirmed rollouts: %w", err)
	}
	for _, id := range ids {
		if err := announceMisses(ctx, tx, id, since, now); err != nil {
			return fmt.Errorf("look for missed starts of rollout %d: %w", id, err)
		}
	}
	return nil
}

func announceMisses(ctx context.Context, tx pgx.Tx, id int64, since, now time.Time) error {
	r, err := recordOf(store.New(tx).Rollout(ctx, id))
	if err != nil || r.ConfirmedAt == nil {
		return err
	}
	var misses []miss
	if r.status.Finished() {
		misses, err = r.missedAltogether(ctx, tx)
	} else {
		misses, err = r.missedOpenings(ctx, tx, slices.MaxFunc([]time.Time{since, *r.ConfirmedAt}, time.Time.Compare), now)
		if err == nil && len(misses) == 0 && r.options.StartAt != nil {
			misses, err = r.missedStartTime(ctx, tx, since, now)
		}
	}
	for _, missed := range misses {
		err = cmp.Or(err, r.announceMiss(ctx, tx, missed))
	}
	return err
}

// missedOpenings finds the minions that still wait, although an opening of theirs has closed.
func (r record) missedOpenings(ctx context.Context, tx pgx.Tx, since, now time.Time) (misses []miss, err error) {
	rows, _ := tx.Query(ctx, "SELECT minion_ref FROM rollout_minions WHERE rollout_id = $1 AND status = 'waiting'", r.ID)
	waiting, err := pgx.CollectRows(rows, pgx.RowTo[int64])
	if err != nil || len(waiting) == 0 {
		return nil, err
	}
	openings, err := openingsOf(ctx, tx, r.options, waiting, since)
	if err != nil {
		return nil, err
	}
	byEnd := slicex.GroupBy(waiting, func(ref int64) time.Time { return openings[ref].End.UTC() })
	for _, end := range slices.SortedFunc(maps.Keys(byEnd), time.Time.Compare) {
		if end.IsZero() || end.After(now) {
			continue
		}
		next, err := openingsOf(ctx, tx, r.options, byEnd[end], now)
		if err != nil {
			return nil, err
		}
		misses = append(misses, miss{end, byEnd[end], "Its window closed at " + end.Format(missedFormat) + ".", r.whatIsNext(next)})
	}
	return misses, nil
}

// missedStartTime finds a rollout that had started no minion soon after its start time first let it.
func (r record) missedStartTime(ctx context.Context, tx pgx.Tx, since, now time.Time) ([]miss, error) {
	if now.Before(r.options.StartAt.Add(startGrace)) {
		return nil, nil
	}
	var refs []int64
	var started *time.Time
	if err := tx.QueryRow(ctx, "SELECT array_agg(minion_ref), min(started_at) FROM rollout_minions WHERE rollout_id = $1 AND wave IS NOT NULL", r.ID).Scan(&refs, &started); err != nil {
		return nil, err
	}
	openings, err := openingsOf(ctx, tx, r.options, refs, *r.ConfirmedAt)
	if err != nil || len(openings) == 0 {
		return nil, err
	}
	first := slotsOf(openings)[0]
	late := first.Start.Add(startGrace)
	// Once that opening has closed, missedOpenings speaks for it.
	if late.After(now) || late.Before(since) || !first.Covers(now) || started != nil && started.Before(late) {
		return nil, nil
	}
	missed := miss{first.Start, refs, "It was due at " + first.Start.Format(missedFormat) + ".", "It goes on as soon as it can."}
	if !r.status.Active() {
		missed.next = r.whatIsNext(openings)
	}
	return []miss{missed}, nil
}

func (r record) whatIsNext(openings map[int64]maintenance.Opening) string {
	switch r.status {
	case AwaitingApproval:
		return "It still awaits approval."
	case Paused:
		return "It is paused. " + r.wait.Text
	}
	if len(openings) == 0 {
		return "No further window will open. Change the windows, or cancel it."
	}
	return "It goes on at the next opening."
}

// missedAltogether finds a rollout that ended with every minion skipped, as when their master was down.
func (r record) missedAltogether(ctx context.Context, tx pgx.Tx) ([]miss, error) {
	var refs []int64
	err := tx.QueryRow(ctx, `SELECT CASE WHEN bool_and(status = 'skipped' AND done = '{}') THEN array_agg(minion_ref) END
		FROM rollout_minions WHERE rollout_id = $1 AND wave IS NOT NULL`, r.ID).Scan(&refs)
	if err != nil || len(refs) == 0 {
		return nil, err
	}
	return []miss{{*r.FinishedAt, refs, "It ended at " + r.FinishedAt.UTC().Format(missedFormat) + " with every minion skipped.", "Its page says why."}}, nil
}

// NoteMissed records that a rollout let a time go by, and reports whether that is news, so that only one part of Saltern tells it.
func NoteMissed(ctx context.Context, tx pgx.Tx, id int64, due time.Time) (bool, error) {
	added, err := tx.Exec(ctx, "INSERT INTO missed_starts VALUES ($1, $2) ON CONFLICT DO NOTHING", id, due)
	return added.RowsAffected() > 0, err
}

func (r record) announceMiss(ctx context.Context, tx pgx.Tx, missed miss) error {
	if news, err := NoteMissed(ctx, tx, r.ID, missed.due); !news {
		return err
	}
	text := fmt.Sprintf("%s %s did not start. %s", missed.what, prose.Count(len(missed.refs), "minion"), missed.next)
	return notify.Send(ctx, tx, r.message(notify.Missed, "did not run as planned", text, missed.what+" "+missed.next, missed.refs))
}
