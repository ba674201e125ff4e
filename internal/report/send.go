package report

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/notify"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/prose"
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

// The outcomes. An attempt is Unconfirmed while it runs, and for good if its process dies.
const (
	Sent        Outcome = "sent"
	TooLarge    Outcome = "too_large"
	Failed      Outcome = "failed"
	Unconfirmed Outcome = "unconfirmed"
)

var errTooLarge = errors.New("the report is too large to mail")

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
	owner, err := s.ownerOf(ctx, r)
	if err != nil {
		return err
	}
	calendar, err := s.compliance.Calendar(ctx, owner)
	if err != nil || s.Now().Before(r.dueAt(calendar)) {
		return err
	}
	_, err = s.send(ctx, owner, owner, r, r.NextDay, true)
	return err
}

// SendNow mails a report on today, made with its owner's permissions. The next regular one is still sent.
// It returns what it stored as the last result, or as an error why the report did not go out.
func (s *Service) SendNow(ctx context.Context, actor permit.Actor, id int64) (string, error) {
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
	owner, err := s.ownerOf(ctx, r)
	if err != nil {
		return refuse(err)
	}
	calendar, err := s.compliance.Calendar(ctx, owner)
	if err != nil {
		return refuse(err)
	}
	ended, err := s.send(context.WithoutCancel(ctx), actor, owner, r, calendar.Today, false)
	if err == nil && ended.outcome != Sent {
		err = ended.fault()
	}
	return ended.message, err
}

// ownerOf returns the owner as they are now. If the schedule cannot go on, it stops it and returns a Conflict.
func (s *Service) ownerOf(ctx context.Context, r Schedule) (permit.Actor, error) {
	owner, err := s.accounts.Actor(ctx, r.OwnerID)
	owner.Via = resource(r.ID)
	reason := r.StopReason
	switch {
	case reason != "":
	case fault.Is(err, fault.Unauthenticated) || fault.Is(err, fault.Forbidden):
		reason = "Its owner, " + r.Owner + ", is disabled."
	case err != nil:
		return owner, err
	case maySchedule(owner) != nil:
		reason = fmt.Sprintf("Its owner, %s, no longer holds both %s and %s.", r.Owner, permit.EditSettings, permit.ViewCompliance)
	case r.GroupDeleted:
		reason = "The group " + r.Group + " was deleted."
	case r.DestinationID == uuid.Nil:
		reason = "Its mail destination was deleted."
	default:
		return owner, nil
	}
	if r.StopReason == "" {
		if err := s.stop(ctx, r, reason); err != nil {
			return owner, err
		}
	}
	return owner, fault.New(fault.Conflict, "stopped", "%s is stopped. %s Save it to start it again.", r.Name, reason)
}

func (s *Service) stop(ctx context.Context, r Schedule, reason string) error {
	return s.DB.Tx(ctx, func(tx pgx.Tx) error {
		if err := change(ctx, tx, r, "stop_reason = $3, revision = revision + 1", reason); err != nil {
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

// result is how an attempt ended. It may be repeated only if nobody can have received it.
type result struct {
	outcome    Outcome
	message    string
	repeatable bool
}

func (r result) fault() error {
	if r.outcome == TooLarge {
		return fault.New(fault.TooLarge, "too_large", "%s", r.message)
	}
	return fault.New(fault.Unavailable, "delivery_failed", "%s", r.message)
}

// send commits the audit intent and, for a regular report, the step to the next one, before it mails anything.
func (s *Service) send(ctx context.Context, sender, owner permit.Actor, r Schedule, day compliance.Day, regular bool) (result, error) {
	action := audit.Action{Name: "report.send", Resource: resource(r.ID), Args: r.facts(r.Owner)}
	action.Args["day"] = string(day)
	claim, args := "last_at = $3, last_outcome = $4, last_message = $5", []any{s.Now(), Unconfirmed, "Began to send the report on " + longDate(day) + ". It is not known to have gone out."}
	if regular {
		claim, args = claim+", next_day = $6::text::date, attempts = 0, retry_at = NULL, revision = revision + 1", append(args, r.Cadence.endOf(day.Add(1)))
	}
	var intent int64
	if err := s.DB.Tx(ctx, func(tx pgx.Tx) (err error) {
		if err := change(ctx, tx, r, claim, args...); err != nil {
			return err
		}
		intent, err = s.Audit.Intend(ctx, tx, sender, action)
		return err
	}); err != nil {
		return result{}, err
	}
	ended := s.mail(ctx, owner, r, day)
	ctx = context.WithoutCancel(ctx)
	return ended, s.DB.Tx(ctx, func(tx pgx.Tx) error {
		message := ended.message
		if regular && ended.repeatable && r.Attempts+1 < MaxAttempts {
			r.Revision++
			err := change(ctx, tx, r, "next_day = $3::text::date, attempts = $4, retry_at = $5, revision = revision + 1", day, r.Attempts+1, s.Now().Add(retryPause))
			if err == nil {
				message += " It will be tried again in an hour."
			} else if !fault.Is(err, fault.Conflict) {
				return err
			}
		}
		if _, err := tx.Exec(ctx, "UPDATE report_schedules SET last_at = $2, last_outcome = $3, last_message = $4 WHERE id = $1", r.ID, s.Now(), ended.outcome, message); err != nil {
			return err
		}
		outcome := audit.Success(message)
		if ended.outcome != Sent {
			outcome = audit.Outcome{Result: audit.Failed, Code: int(fault.From(ended.fault()).Kind), Message: message}
		}
		if err := s.Audit.Settle(ctx, tx, intent, outcome); err != nil {
			return err
		}
		return postgres.Signal(ctx, tx, Topic)
	})
}

func (s *Service) mail(ctx context.Context, owner permit.Actor, r Schedule, day compliance.Day) result {
	subject := "The report on " + longDate(day)
	export, err := s.Start(ctx, owner, Request{Filter: compliance.Filter{Day: day, Group: r.GroupID}, Format: r.Format, FixedDays: r.Cadence.lengthUpTo(day)})
	file := &cappedBuffer{limit: s.notify.MaxAttachment}
	if err == nil {
		err = export.Write(ctx, file)
	}
	if err != nil && !errors.Is(err, errTooLarge) {
		if fault.Is(err, fault.Internal) && ctx.Err() == nil {
			s.Logger.Error("a scheduled report could not be made", "report", r.ID, "error", err)
		}
		return result{Failed, subject + " could not be made. " + fault.From(err).Message, !fault.Is(err, fault.Invalid)}
	}
	ended := result{outcome: Sent, message: subject + " was sent to " + prose.Count(len(r.Recipients), "recipient") + "."}
	paragraphs := append([]string{export.headline()}, export.caveats()...)
	letter := notify.Letter{To: r.Recipients, Attachment: &notify.Attachment{Name: export.Filename(), MediaType: r.Format.MediaType(), Content: file.content.Bytes()}}
	if err != nil {
		tooLarge := fmt.Sprintf("larger than %.3g MiB", float64(file.limit)/(1<<20))
		ended = result{outcome: TooLarge, message: subject + " is " + tooLarge + ", so only its figures were mailed. Choose a smaller group, or the spreadsheet."}
		letter.Attachment, paragraphs = nil, append(paragraphs, "The file is "+tooLarge+", so it is not attached. Download it under Compliance → Evidence.")
	}
	letter.Title, letter.Path = r.Name+": "+export.Title(), "/compliance/evidence?day="+string(day)
	letter.Text = strings.Join(append(paragraphs, "Audit head: "+export.evidence.AuditHead, r.Owner+" scheduled this "+string(r.Cadence)+" report."), "\n\n")
	if r.GroupID != 0 {
		letter.Path += fmt.Sprint("&group=", r.GroupID)
	}
	if failure := s.notify.Mail(ctx, r.DestinationID, letter); failure != nil {
		return result{Failed, subject + " could not be mailed: " + strings.TrimSuffix(failure.Reason, ".") + ".", failure.Repeatable}
	}
	return ended
}

// cappedBuffer ends an export as soon as it is too large to mail.
type cappedBuffer struct {
	content bytes.Buffer
	limit   int
}

func (b *cappedBuffer) Write(data []byte) (int, error) {
	if b.content.Len()+len(data) > b.limit {
		return 0, errTooLarge
	}
	return b.content.Write(data)
}
