package report

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/background"
	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/notify"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
)

// Missed is a regular report that is not known to have reached everyone. It is kept until it has, or is dismissed.
type Missed struct {
	Day compliance.Day
	// Recipients are those of the schedule, as it is now, that lack it. A corrected address is therefore among them.
	Recipients []string
	// Reason is how the last attempt ended.
	Reason string
}

// missedRow is a row of missed_reports. It is written before an attempt, so that one that dies is noticed too.
type missedRow struct {
	ScheduleID int64
	Day        compliance.Day
	Reached    []string
	Reason     string
}

func readMissed(ctx context.Context, conn postgres.Conn, condition string, args ...any) ([]missedRow, error) {
	rows, _ := conn.Query(ctx, `SELECT schedule_id, to_char(day, 'YYYY-MM-DD'), reached, reason FROM missed_reports WHERE `+condition, args...)
	missed, err := pgx.CollectRows(rows, pgx.RowToStructByPos[missedRow])
	if err != nil {
		return nil, fmt.Errorf("read the missed reports: %w", err)
	}
	return missed, nil
}

func (s *Service) addMissed(ctx context.Context, conn postgres.Conn, schedules []Schedule) error {
	rows, err := readMissed(ctx, conn, "sending_until IS NULL OR sending_until <= $1 ORDER BY day", s.Now())
	for _, row := range rows {
		if at := slices.IndexFunc(schedules, func(r Schedule) bool { return r.ID == row.ScheduleID }); at >= 0 {
			r := &schedules[at]
			if lacking := notify.Without(r.Recipients, row.Reached); len(lacking) > 0 {
				r.Missed = append(r.Missed, Missed{row.Day, lacking, row.Reason})
			}
		}
	}
	return err
}

func (r Schedule) requireMissed(day compliance.Day) error {
	if !slices.ContainsFunc(r.Missed, func(missed Missed) bool { return missed.Day == day }) {
		return notMissed()
	}
	return nil
}

func notMissed() error {
	return fault.New(fault.Conflict, "not_missed", "Nobody is waiting for the report on that day. It may have just been sent or dismissed.")
}

// claimMissed takes the lease that keeps others from sending the same report, and returns the recipients that lack it. The schedule must be locked.
func (s *Service) claimMissed(ctx context.Context, tx pgx.Tx, a attempt, reason string) ([]string, error) {
	if a.why == regular {
		if _, err := tx.Exec(ctx, "INSERT INTO missed_reports (schedule_id, day) VALUES ($1, $2::text::date) ON CONFLICT DO NOTHING", a.ID, a.day); err != nil {
			return nil, err
		}
	}
	var reached []string
	err := tx.QueryRow(ctx, `UPDATE missed_reports SET reason = $3, sending_until = $4, lease = $6
		WHERE schedule_id = $1 AND day = $2::text::date AND (sending_until IS NULL OR sending_until <= $5) RETURNING reached`,
		a.ID, a.day, reason, s.Now().Add(background.LeaseTime), s.Now(), a.lease).Scan(&reached)
	if postgres.IsNoRows(err) {
		return nil, notMissed()
	}
	return notify.Without(a.Recipients, reached), err
}

// keepClaim renews that lease. A report that is sent on the side has none.
func (s *Service) keepClaim(ctx context.Context, a attempt) (held context.Context, stop func()) {
	if a.why == extra {
		return ctx, func() {}
	}
	return background.KeepLease(ctx, s.Logger, func(ctx context.Context) (bool, error) {
		renewed, err := s.DB.Exec(ctx, "UPDATE missed_reports SET sending_until = $3 WHERE schedule_id = $1 AND day = $2::text::date AND lease = $4",
			a.ID, a.day, s.Now().Add(background.LeaseTime), a.lease)
		return renewed.RowsAffected() == 1, err
	})
}

func noteMissed(ctx context.Context, tx pgx.Tx, a attempt, ended result) error {
	if len(ended.reached) == len(a.to) {
		return forgetMissed(ctx, tx, a.ID, a.day)
	}
	// Whom it reached counts even if its lease has passed to another attempt.
	_, err := tx.Exec(ctx, `UPDATE missed_reports SET reached = reached || $3::text[], reason = $4,
		sending_until = CASE WHEN lease <> $5 THEN sending_until END, lease = nullif(lease, $5) WHERE schedule_id = $1 AND day = $2::text::date`,
		a.ID, a.day, postgres.Texts(ended.reached), ended.message, a.lease)
	return err
}

func forgetMissed(ctx context.Context, tx pgx.Tx, id int64, day compliance.Day) error {
	_, err := tx.Exec(ctx, "DELETE FROM missed_reports WHERE schedule_id = $1 AND day = $2::text::date", id, day)
	return err
}

// forgetDelivered drops the reports that all of recipients have. That of nextDay stays, or it would be sent to them again.
func forgetDelivered(ctx context.Context, tx pgx.Tx, id int64, recipients []string, nextDay compliance.Day) error {
	rows, err := readMissed(ctx, tx, "schedule_id = $1", id)
	for _, row := range rows {
		if err == nil && row.Day != nextDay && len(notify.Without(recipients, row.Reached)) == 0 {
			err = forgetMissed(ctx, tx, id, row.Day)
		}
	}
	return err
}

// Dismiss gives up on a Missed report, and on any retry of it.
func (s *Service) Dismiss(ctx context.Context, actor permit.Actor, id int64, day compliance.Day) error {
	action := audit.Action{Name: "report.dismiss", Resource: resource(id), Args: map[string]any{"day": postgres.Clip(string(day), 20)}}
	return s.Audit.Change(ctx, actor, permit.EditSettings, &action, Topic, func(tx pgx.Tx) error {
		schedules, err := readSchedules(ctx, tx, "r.id = $1 FOR UPDATE OF r", id)
		if err == nil {
			err = s.addMissed(ctx, tx, schedules)
		}
		r, err := only(schedules, err)
		if err != nil {
			return err
		}
		if err := r.requireMissed(day); err != nil {
			return err
		}
		if day == r.NextDay {
			if err := change(ctx, tx, r, "next_day = $3::text::date, attempts = 0, retry_at = NULL, revision = revision + 1", r.Cadence.endOf(day.Add(1))); err != nil {
				return err
			}
		}
		return forgetMissed(ctx, tx, id, day)
	})
}
