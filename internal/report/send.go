package report

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/schedule"
)

const (
	taskSend      schedule.Kind = "report.send"
	watchInterval               = time.Minute
	// sendDelay lets the last scans of a day arrive before it is reported on.
	sendDelay = 6 * time.Hour
	// MaxAttempts is how often a report is tried, retryPause apart, while it cannot have reached anyone.
	MaxAttempts = 24
	retryPause  = time.Hour
)

// Outcome is how the last attempt to send a report ended.
type Outcome string

// The outcomes. A Partial one reached only some recipients. An attempt is Unconfirmed while it runs, and for good if its process dies.
const (
	Sent        Outcome = "sent"
	Partial     Outcome = "partial"
	TooLarge    Outcome = "too_large"
	Failed      Outcome = "failed"
	Unconfirmed Outcome = "unconfirmed"
)

func (r Schedule) dueAt(calendar compliance.Calendar) time.Time {
	if r.RetryAt != nil {
		return *r.RetryAt
	}
	return calendar.End(r.NextDay).Add(sendDelay)
}

func (s *Service) watch(ctx context.Context, _ string) (time.Duration, error) {
	active, err := s.SendDue(ctx)
	if active == 0 && err == nil {
		return schedule.Done, nil
	}
	return watchInterval, err
}

// SendDue stops the schedules that cannot go on, sends one report for each that is due, and counts
// those that were active. The background work does so each minute. Any number of calls at once send a report once.
func (s *Service) SendDue(ctx context.Context) (active int, err error) {
	schedules, err := readSchedules(ctx, s.DB, "r.stop_reason = '' ORDER BY r.id")
	for _, r := range schedules {
		if failure := s.sendIfDue(ctx, r); failure != nil && !fault.Is(failure, fault.Conflict) {
			err = errors.Join(err, fmt.Errorf("send scheduled report %d: %w", r.ID, failure))
		}
	}
	return len(schedules), err
}

func (s *Service) sendIfDue(ctx context.Context, r Schedule) error {
	owner, calendar, err := s.prepare(ctx, r)
	if err != nil || s.Now().Before(r.dueAt(calendar)) {
		return err
	}
	_, err = s.send(ctx, owner, owner, r, r.NextDay, regular)
	return err
}

// SendNow mails a report on today, made with its owner's permissions. The next regular one is still sent.
// It returns what it stored as the last result, or as an error why the report did not go out.
func (s *Service) SendNow(ctx context.Context, actor permit.Actor, id int64) (string, error) {
	return s.sendOnRequest(ctx, actor, id, "", extra)
}

// Resend mails a Missed report to the recipients that lack it, and returns what SendNow does.
func (s *Service) Resend(ctx context.Context, actor permit.Actor, id int64, day compliance.Day) (string, error) {
	return s.sendOnRequest(ctx, actor, id, day, again)
}

func (s *Service) sendOnRequest(ctx context.Context, actor permit.Actor, id int64, day compliance.Day, why occasion) (string, error) {
	refuse := func(err error) (string, error) {
		return "", s.Audit.Refuse(ctx, actor, audit.Action{Name: "report.send", Resource: resource(id)}, err)
	}
	if err := maySchedule(actor); err != nil {
		return refuse(err)
	}
	r, err := s.Schedule(ctx, actor, id)
	if err != nil {
		return refuse(err)
	}
	owner, calendar, err := s.prepare(ctx, r)
	if err != nil {
		return refuse(err)
	}
	if why == extra {
		day = calendar.Today
	} else if err := r.requireMissed(day); err != nil {
		return refuse(err)
	}
	ended, err := s.send(context.WithoutCancel(ctx), actor, owner, r, day, why)
	if fault.Is(err, fault.Conflict) {
		return refuse(err)
	}
	if err == nil && ended.outcome != Sent {
		err = ended.fault()
	}
	return ended.message, err
}

// prepare returns the owner as they are now, and the calendar. If the schedule cannot go on, it stops it and returns a Conflict.
func (s *Service) prepare(ctx context.Context, r Schedule) (owner permit.Actor, calendar compliance.Calendar, err error) {
	owner, err = s.accounts.ActAs(ctx, account.Owner{ID: r.OwnerID}, resource(r.ID), []permit.Right{permit.EditSettings, permit.ViewCompliance})
	reason := r.StopReason
	switch {
	case reason != "":
	case fault.Is(err, fault.Forbidden):
		reason = fault.From(err).Message
	case err != nil:
		return owner, calendar, err
	case r.GroupDeleted:
		reason = "The group " + r.Group + " was deleted."
	case r.DestinationID == uuid.Nil:
		reason = "Its mail destination was deleted."
	default:
		calendar, err = s.compliance.Calendar(ctx, owner)
		return owner, calendar, err
	}
	if r.StopReason == "" {
		if err := s.stop(ctx, r, reason); err != nil {
			return owner, calendar, err
		}
	}
	return owner, calendar, fault.New(fault.Conflict, "stopped", "%s is stopped. %s Save it to start it again.", r.Name, reason)
}

func (s *Service) stop(ctx context.Context, r Schedule, reason string) error {
	return s.DB.Tx(ctx, func(tx pgx.Tx) error {
		if err := change(ctx, tx, r, "stop_reason = $3, revision = revision + 1", reason); err != nil {
			return err
		}
		if err := announce(ctx, tx, r, "has stopped", reason+" Save it to start it again."); err != nil {
			return err
		}
		return s.Audit.Record(ctx, tx, permit.System(), audit.Action{Name: "report.stop", Resource: resource(r.ID), Args: r.facts(r.Owner)}, audit.Success(reason))
	})
}

// change updates a schedule that is still as it was read, and is otherwise a Conflict.
func change(ctx context.Context, tx pgx.Tx, r Schedule, assignments string, args ...any) error {
	changed, err := tx.Exec(ctx, "UPDATE report_schedules SET "+assignments+" WHERE id = $1 AND revision = $2", append([]any{r.ID, r.Revision}, args...)...)
	if err != nil {
		return err
	}
	if changed.RowsAffected() == 0 {
		return fault.New(fault.Conflict, "schedule_changed", "The scheduled report has just changed. Look at it and try again.")
	}
	return postgres.Signal(ctx, tx, Topic)
}
