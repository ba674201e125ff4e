package advisory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/background"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/schedule"
	"github.com/saltern/saltern/internal/slicex"
)

const (
	taskWatch schedule.Kind = "advisory.watch"
	// lookEvery is how soon a new release or a replaced file is noticed.
	lookEvery  = 2 * time.Second
	checkEvery = time.Hour
	// firstRetry doubles with each failure, up to checkEvery.
	firstRetry = time.Minute
	// longestAttempt ends a download that trickles.
	longestAttempt = 3 * time.Hour
	// keepUnwanted is how long a release's data outlasts its last minion.
	keepUnwanted = 30 * 24 * time.Hour
)

// job is a feed that the fleet needs.
type job struct {
	feed Feed
	// source is nil if the feed has no flag, and no admin has allowed its public address.
	source *source
	// releases are those that the fleet runs, or ran lately.
	releases      []Release
	hasNewRelease bool
}

// asks changes whenever the last attempt, failed or not, no longer says what a new one would bring.
func (j job) asks() string {
	return postgres.Digest(j.source.String(), fmt.Sprint(j.releases), j.source.look(), j.source.in(archiveName).look(), j.source.in(listName).look())
}

// jobs lists the catalogue, and then the feeds of the releases that the fleet runs.
func (s *Service) jobs(ctx context.Context, wanted []Release) ([]job, error) {
	allowed, err := storedConsent().Get(ctx, s.db)
	if err != nil {
		return nil, err
	}
	rows, _ := s.db.Query(ctx, "SELECT release FROM feed_releases")
	imported, err := pgx.CollectRows(rows, pgx.RowTo[Release])
	if err != nil {
		return nil, fmt.Errorf("list the imported releases: %w", err)
	}
	jobs := []job{{feed: kevFeed, source: s.kev.source(allowed.KEV)}}
	for _, feed := range []Feed{AlmaLinux, Debian, OpenSUSE, RedHat, Rocky, SUSE, Ubuntu} {
		j, other := job{feed: feed}, func(r Release) bool { return r.Feed() != feed }
		if j.releases = slices.DeleteFunc(slices.Clone(wanted), other); len(j.releases) == 0 {
			continue
		}
		j.hasNewRelease = slices.ContainsFunc(j.releases, func(r Release) bool { return !slices.Contains(imported, r) })
		j.releases = slicex.Union(slices.DeleteFunc(slices.Concat(j.releases, imported), other))
		if bucket := s.osv.source(allowed.OSV); bucket != nil {
			j.source = new(bucket.in(string(feed)))
		}
		jobs = append(jobs, j)
	}
	return jobs, nil
}

// keepFresh is the task that fetches what is due, for as long as the feeds are not Off.
func (s *Service) keepFresh(ctx context.Context, _ string) (time.Duration, error) {
	for {
		use, err := storedUse().Get(ctx, s.db)
		if err != nil || use == Off {
			return schedule.Done, err
		}
		if _, err := s.refresh(ctx, false); err != nil {
			return 0, err
		}
		if !background.Sleep(ctx, lookEvery) {
			return 0, nil
		}
	}
}

// Refresh brings every feed up to date now, unless they are Off. It returns what went wrong with any of them.
func (s *Service) Refresh(ctx context.Context) error {
	failures, err := s.refresh(ctx, true)
	return errors.Join(append(failures, err)...)
}

func (s *Service) refresh(ctx context.Context, evenIfNotDue bool) (failures []error, err error) {
	s.turn.Lock()
	defer s.turn.Unlock()
	if use, err := storedUse().Get(ctx, s.db); err != nil || use == Off {
		return nil, err
	}
	wanted, err := s.findReleases(ctx, s.db)
	if err != nil {
		return nil, err
	}
	if err := s.forgetUnwanted(ctx, wanted); err != nil {
		return nil, err
	}
	jobs, err := s.jobs(ctx, wanted)
	if err != nil {
		return nil, err
	}
	states, err := readStates(ctx, s.db)
	if err != nil {
		return nil, err
	}
	for _, j := range jobs {
		if j.source == nil {
			continue
		}
		// Progress that is there now was left by a process that died.
		state, asks := states[j.feed], j.asks()
		if !evenIfNotDue && state.Asked == asks && state.Progress == nil && s.now().Before(state.DueAt) {
			continue
		}
		failed, err := s.try(ctx, j, asks)
		if errors.Is(failed, errTurnedOff) || err != nil {
			return failures, err
		}
		if failed != nil {
			s.logger.Warn("a feed could not be brought up to date, and keeps its last data", "feed", j.feed, "error", failed)
			failures = append(failures, fmt.Errorf("%s: %w", j.feed, failed))
		}
	}
	return failures, nil
}

// try makes an attempt, and notes how it went. err is trouble with noting that.
func (s *Service) try(ctx context.Context, j job, asks string) (failed, err error) {
	a, failures := &attempt{Service: s, job: j, meter: &meter{progress: Progress{Phase: Asking}}}, 0
	if err := s.db.QueryRow(ctx, `INSERT INTO feeds (name, asked, progress) VALUES ($1, $2, $3)
		ON CONFLICT (name) DO UPDATE SET asked = $2, progress = $3 RETURNING memory, entries, may_shrink, failures`, j.feed, asks, a.meter.read()).
		Scan(&a.memory, &a.entries, &a.mayShrink, &failures); err != nil {
		return nil, fmt.Errorf("begin an import: %w", err)
	}
	if failed = a.report(ctx); failed == nil {
		limited, cancel := context.WithTimeoutCause(ctx, longestAttempt, failure("The import did not end within %.0f hours.", longestAttempt.Hours()))
		running, stop := a.watch(limited)
		if failed = background.Catch(func() error { return a.run(running) }); failed != nil {
			failed = cmp.Or(context.Cause(running), failed)
		}
		stop()
		cancel()
	}
	var problem fault.Error
	pause := checkEvery
	switch {
	case errors.Is(failed, errTurnedOff):
		pause = 0
	case failed != nil:
		problem, pause = *fault.From(failed), min(firstRetry<<min(failures, 10), checkEvery)
		failures++
	default:
		failures = 0
	}
	if _, err := s.db.Exec(ctx, `UPDATE feeds SET progress = NULL, attempted_at = $2, due_at = $3, failures = $4, error = $5, warning = $6, shrunk = $7,
		may_shrink = may_shrink AND asked = '' WHERE name = $1`,
		j.feed, s.now(), s.now().Add(pause), failures, problem.Message, a.warning, problem.Code == codeShrunk); err != nil {
		return failed, fmt.Errorf("end an import: %w", err)
	}
	return failed, postgres.Signal(ctx, s.db, Topic)
}

// forgetUnwanted drops the data of the releases that no minion has run for a long time.
func (s *Service) forgetUnwanted(ctx context.Context, wanted []Release) error {
	now := s.now()
	rows, _ := s.db.Query(ctx, `WITH noted AS (UPDATE feed_releases SET wanted_at = $2 WHERE release = ANY($1) AND wanted_at < $3)
		SELECT release FROM feed_releases WHERE release <> ALL($1) AND wanted_at < $4`, append([]Release{}, wanted...), now, now.Add(-checkEvery), now.Add(-keepUnwanted))
	unwanted, err := pgx.CollectRows(rows, pgx.RowTo[Release])
	if err == nil && len(unwanted) > 0 {
		err = s.revise(ctx, func(tx pgx.Tx, revision int64) (bool, error) {
			var batch pgx.Batch
			// Reading the whole archive again removes the records that were only about these.
			batch.Queue(`WITH gone AS (DELETE FROM feed_releases WHERE release = ANY($1) RETURNING feed)
				UPDATE feeds SET entries = NULL WHERE name IN (SELECT feed FROM gone)`, unwanted)
			batch.Queue("DELETE FROM advisory_records WHERE feed NOT IN (SELECT feed FROM feed_releases)")
			batch.Queue("UPDATE affected_packages SET ranges = '[]', revision = $2 WHERE release = ANY($1) AND ranges::text <> '[]'", unwanted, revision)
			return true, tx.SendBatch(ctx, &batch).Close()
		})
	}
	if err != nil {
		return fmt.Errorf("forget the releases that no minion runs: %w", err)
	}
	return nil
}
