package compliance

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/background"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/slicex"
)

const (
	judgedAtOnce = 250
	judgeTick    = time.Second
	// batchTimeout frees the readers that wait for a batch from a connection that has gone silent.
	batchTimeout = time.Minute
)

func (s *Service) keepJudging(ctx context.Context, _ string) (time.Duration, error) {
	for {
		err := s.JudgeQueued(ctx)
		if err == nil {
			err = s.vulnerabilities.Announce(ctx, func() (bool, error) {
				head, err := s.readRecordState(ctx)
				return head.Behind == 0, err
			})
		}
		if err != nil && ctx.Err() == nil {
			return 0, err
		}
		if !background.Sleep(ctx, judgeTick) {
			return 0, nil
		}
	}
}

// JudgeQueued judges every minion whose facts have changed or whose time has come.
// The background work does so each second.
func (s *Service) JudgeQueued(ctx context.Context) error {
	if err := s.vulnerabilities.QueueOutdated(ctx, func(tx pgx.Tx, refs []int64) error {
		_, err := tx.Exec(ctx, "INSERT INTO compliance_queue SELECT unnest($1::bigint[])", refs)
		return err
	}); err != nil {
		return err
	}
	for {
		head, err := s.readRecordState(ctx)
		if err != nil || head.Behind == 0 {
			return err
		}
		if err := s.judgeShared(ctx, time.Now()); err != nil || head.Behind < judgedAtOnce {
			return err
		}
	}
}

// watermark is a time by which nothing had been committed that still waits to be judged.
type watermark struct {
	mu sync.Mutex
	at time.Time
}

func (w *watermark) raise(to time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if to.After(w.at) {
		w.at = to
	}
}

func (w *watermark) passed(at time.Time) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.at.After(at)
}

// judgeShared judges a batch, unless all that was committed by needed has been judged meanwhile. So readers that wait together share one.
func (s *Service) judgeShared(ctx context.Context, needed time.Time) error {
	keep, end := s.judging.Take(ctx)
	defer end()
	if keep(); s.judged.passed(needed) {
		return nil
	}
	// Pages wait for this batch, so it must not give way to them.
	ctx, cancel := context.WithTimeout(background.Ahead(ctx), batchTimeout)
	defer cancel()
	began, judged := time.Now(), 0
	err := s.DB.Tx(ctx, func(tx pgx.Tx) (err error) {
		if err := lockRecord(ctx, tx); err != nil {
			return err
		}
		judged, err = s.judgeBatch(ctx, tx)
		return err
	})
	if err == nil && judged < judgedAtOnce {
		s.judged.raise(began)
	}
	return err
}

// changeRules is an audited edit that queues minions. The first batch of them
// is judged with it, so that their verdicts change at the moment the rules do.
func (s *Service) changeRules(ctx context.Context, actor permit.Actor, right permit.Right, action *audit.Action, edit func(pgx.Tx) error) error {
	return s.Audit.Change(ctx, actor, right, action, Topic, func(tx pgx.Tx) error {
		if err := lockRecord(ctx, tx); err != nil {
			return err
		}
		if err := edit(tx); err != nil {
			return err
		}
		_, err := s.judgeBatch(ctx, tx)
		return err
	})
}

func (s *Service) judgeBatch(ctx context.Context, tx pgx.Tx) (judged int, err error) {
	now := s.now()
	minions, err := s.readStoredFacts(ctx, tx, chosenByQueue, judgedAtOnce, now)
	if err != nil || len(minions) == 0 {
		return 0, err
	}
	policies, err := readPolicies(ctx, tx, now, "p.until_at IS NULL")
	if err != nil {
		return 0, err
	}
	exposures, err := s.vulnerabilities.Record(ctx, tx, slicex.Map(minions, func(d storedFacts) int64 { return d.Ref }), now)
	if err != nil {
		return 0, err
	}
	addExposures(minions, exposures)
	if err := storeOutstanding(ctx, tx, minions); err != nil {
		return 0, err
	}
	var batch verdictWrites
	for _, d := range minions {
		batch.judge(d, policies, now)
	}
	if err := batch.store(ctx, tx, now); err != nil {
		return 0, fmt.Errorf("store verdicts: %w", err)
	}
	return len(minions), postgres.Signal(ctx, tx, Topic)
}

// lockRecord makes the writers of verdicts and policies take turns.
func lockRecord(ctx context.Context, tx pgx.Tx) error {
	if _, err := tx.Exec(ctx, "SELECT pg_advisory_xact_lock(hashtext('saltern.compliance'))"); err != nil {
		return fmt.Errorf("lock the compliance record: %w", err)
	}
	return nil
}

// now has PostgreSQL's precision, so that a stored time equals the one it was made from.
func (s *Service) now() time.Time { return s.Now().Truncate(time.Microsecond) }
