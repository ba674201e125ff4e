package compliance

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/notify"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/vulnerability"
)

const (
	upkeepInterval = 30 * time.Minute
	// warmDays is how many days of the whole fleet's totals are worked out before anyone asks.
	warmDays = 366
)

func (s *Service) runUpkeep(ctx context.Context, _ string) (time.Duration, error) {
	return upkeepInterval, s.Upkeep(ctx)
}

// Upkeep announces exemptions that are about to expire, deletes history past its
// retention, and totals the days that have closed. The background work does so twice an hour.
func (s *Service) Upkeep(ctx context.Context) error {
	h, err := s.readRecordState(ctx)
	if err != nil {
		return err
	}
	if err := s.announceExpiries(ctx, h); err != nil {
		return fmt.Errorf("announce expiring exemptions: %w", err)
	}
	if h.First, err = s.prune(ctx, h); err != nil {
		return fmt.Errorf("delete old history: %w", err)
	}
	everyone := question{Subject: Subject{Calendar: h.Calendar}, record: h, scope: []string{}}
	if closed, _ := everyone.splitDays(warmDays); len(closed) > 0 {
		_, err = s.closedDays(ctx, everyone, closed)
	}
	return err
}

func (s *Service) announceExpiries(ctx context.Context, h recordState) error {
	return s.DB.Tx(ctx, func(tx pgx.Tx) error {
		rows, _ := tx.Query(ctx, `UPDATE exemptions SET announced = true
			WHERE NOT announced AND approved_at IS NOT NULL AND ended_at IS NULL AND expires_at > $1 AND expires_at <= $2 RETURNING id`, h.now, h.now.Add(ExpiryNotice))
		ids, err := pgx.CollectRows(rows, pgx.RowTo[int64])
		if err != nil || len(ids) == 0 {
			return err
		}
		expiring, err := readExemptions(ctx, tx, h.now, "", "x.id = ANY($1)", ids)
		if err != nil {
			return err
		}
		for _, exemption := range expiring {
			if err := exemption.announce(ctx, tx, notify.ExemptionExpiring, "expires soon", func(coverage string) string {
				return fmt.Sprintf("It covers %s through %s. After that the deadlines apply again.", coverage, h.LastDay(exemption))
			}, ""); err != nil {
				return err
			}
		}
		return postgres.Signal(ctx, tx, Topic)
	})
}

// LastDay returns the last day on which an exemption counts, in its own Zone, unless it is ended sooner.
func (c Calendar) LastDay(exemption Exemption) Day {
	last := exemption.Expires.Add(-time.Microsecond)
	if zone, err := time.LoadLocation(exemption.Zone); err == nil {
		return dateIn(zone, last)
	}
	return c.DayOf(last)
}

// prune deletes whole days, and returns the first that is left.
func (s *Service) prune(ctx context.Context, h recordState) (Day, error) {
	settings, err := storedSettings().Get(ctx, s.DB)
	first := h.Today.Add(-settings.RetentionDays)
	if err != nil || first <= h.First {
		return h.First, err
	}
	start := h.End(first.Add(-1))
	err = s.DB.Tx(ctx, func(tx pgx.Tx) error {
		// Judging may be about to refer again to a row that nothing refers to now.
		if err := lockRecord(ctx, tx); err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, `
			WITH fixes AS (DELETE FROM outstanding_fixes WHERE id IN (
				SELECT id FROM outstanding_fixes EXCEPT SELECT unnest(outstanding) FROM compliance_periods WHERE outstanding <> '{}' AND coalesce(until_at >= $1, true))),
			periods AS (DELETE FROM compliance_periods WHERE until_at < $1), findings AS (DELETE FROM minion_findings WHERE until_at < $1),
			ended AS (DELETE FROM exemptions WHERE least(expires_at, ended_at) < $1)
			DELETE FROM compliance_days WHERE day < $1::timestamptz - interval '2 days'`, start); err != nil {
			return err
		}
		if err := cmp.Or(patch.DeleteHistory(ctx, tx, start), group.DeleteHistory(ctx, tx, start), vulnerability.DeleteHistory(ctx, tx, start)); err != nil {
			return err
		}
		if err := recordStart().Set(ctx, tx, start); err != nil {
			return err
		}
		return s.Audit.Record(ctx, tx, permit.System(), audit.Action{Name: "compliance.prune", Resource: "compliance:*",
			Args: map[string]any{"first_day_kept": string(first), "retention_days": settings.RetentionDays}}, audit.Success(""))
	})
	if err != nil {
		return first, err
	}
	return first, s.DB.Tx(ctx, func(tx pgx.Tx) error {
		if err := lockRecord(ctx, tx); err != nil {
			return err
		}
		running, err := vulnerability.VersionsInUse(ctx, tx)
		if err != nil {
			return err
		}
		return patch.DeleteUnused(ctx, tx, running)
	})
}
