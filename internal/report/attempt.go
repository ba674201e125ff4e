package report

import (
	"context"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/notify"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
)

// occasion is why a report is sent.
type occasion int

const (
	// regular is the schedule's own doing.
	regular occasion = iota
	// again is a person's, for those who missed a regular one.
	again
	// extra is a person's, for everyone. They are told how it went, and nothing is kept for later.
	extra
)

// attempt is one sending of the report on a day.
type attempt struct {
	Schedule
	day compliance.Day
	why occasion
	// due says that it is the report that the schedule is waiting to send.
	due bool
	// to are the recipients that lack it.
	to     []string
	intent int64
	lease  uuid.UUID
}

// result is how an attempt ended. It may be repeated only for those who cannot have received it.
type result struct {
	outcome    Outcome
	message    string
	reached    []string
	repeatable bool
}

func (r result) fault() error {
	if r.outcome == TooLarge {
		return fault.New(fault.TooLarge, "too_large", "%s", r.message)
	}
	return fault.New(fault.Unavailable, "delivery_failed", "%s", r.message)
}

// send commits the audit intent and, for a report that is due, the step to the next one, before it mails anything.
func (s *Service) send(ctx context.Context, sender, owner permit.Actor, r Schedule, day compliance.Day, why occasion) (result, error) {
	a := attempt{Schedule: r, day: day, why: why, due: why != extra && day == r.NextDay, to: r.Recipients, lease: uuid.New()}
	if err := s.DB.Tx(ctx, func(tx pgx.Tx) error { return s.begin(ctx, tx, sender, &a) }); err != nil {
		return result{}, err
	}
	held, stop := s.keepClaim(ctx, a)
	defer stop()
	ended := result{outcome: Sent, message: "The report on " + longDate(day) + " has reached every recipient."}
	if len(a.to) > 0 {
		ended = s.mail(held, owner, a)
	}
	ctx = context.WithoutCancel(ctx)
	return ended, s.DB.Tx(ctx, func(tx pgx.Tx) error { return s.finish(ctx, tx, a, ended) })
}

func (s *Service) begin(ctx context.Context, tx pgx.Tx, sender permit.Actor, a *attempt) (err error) {
	unconfirmed := "Began to send the report on " + longDate(a.day) + ". It is not known to have gone out."
	claim, args := "last_at = $3, last_outcome = $4, last_message = $5", []any{s.Now(), Unconfirmed, unconfirmed}
	if a.due {
		claim, args = claim+", next_day = $6::text::date, attempts = 0, retry_at = NULL, revision = revision + 1", append(args, a.Cadence.endOf(a.day.Add(1)))
	}
	if err := change(ctx, tx, a.Schedule, claim, args...); err != nil {
		return err
	}
	if a.why != extra {
		if a.to, err = s.claimMissed(ctx, tx, *a, unconfirmed); err != nil {
			return err
		}
	}
	action := audit.Action{Name: "report.send", Resource: resource(a.ID), Args: a.facts(a.Owner)}
	action.Args["day"], action.Args["recipients"] = string(a.day), a.to
	a.intent, err = s.Audit.Intend(ctx, tx, sender, action)
	return err
}

func (s *Service) finish(ctx context.Context, tx pgx.Tx, a attempt, ended result) error {
	message, retrying := ended.message, false
	if a.due && ended.repeatable && a.Attempts+1 < MaxAttempts {
		a.Revision++
		err := change(ctx, tx, a.Schedule, "next_day = $3::text::date, attempts = $4, retry_at = $5, revision = revision + 1", a.day, a.Attempts+1, s.Now().Add(retryPause))
		if retrying = err == nil; retrying {
			message += " It will be tried again in an hour."
		} else if !fault.Is(err, fault.Conflict) {
			return err
		}
	}
	if _, err := tx.Exec(ctx, "UPDATE report_schedules SET last_at = $2, last_outcome = $3, last_message = $4 WHERE id = $1", a.ID, s.Now(), ended.outcome, message); err != nil {
		return err
	}
	if a.why != extra {
		if err := noteMissed(ctx, tx, a, ended); err != nil {
			return err
		}
	}
	// Of a run of attempts, only the first and the last are news.
	if a.why == regular && len(ended.reached) < len(a.to) && (a.Attempts == 0 || !retrying) {
		if err := announce(ctx, tx, a.Schedule, "did not reach everyone", message); err != nil {
			return err
		}
	}
	outcome := audit.Success(message)
	if ended.outcome != Sent {
		outcome = audit.Outcome{Result: audit.Failed, Code: int(fault.From(ended.fault()).Kind), Message: message}
	}
	if err := s.Audit.Finish(ctx, tx, a.intent, outcome); err != nil {
		return err
	}
	return postgres.Signal(ctx, tx, Topic)
}

func announce(ctx context.Context, tx pgx.Tx, r Schedule, what, text string) error {
	return notify.Send(ctx, tx, notify.Message{Kind: notify.ReportFailed, Title: "The report “" + r.Name + "” " + what, Text: text, Path: "/compliance/schedules"})
}
