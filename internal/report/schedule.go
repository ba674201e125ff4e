package report

import (
	"cmp"
	"context"
	"fmt"
	"slices"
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
	"github.com/saltern/saltern/internal/revision"
	"github.com/saltern/saltern/internal/schedule"
	"github.com/saltern/saltern/internal/slicex"
)

// MaxNameLength is the most characters in a schedule's name.
const MaxNameLength = 80

// Cadence is how often a report is sent.
type Cadence string

// A Weekly report is about Sunday, and a Monthly one about the month's last day.
const (
	Weekly  Cadence = "weekly"
	Monthly Cadence = "monthly"
)

// endOf returns the last day of the week or month that a day is in.
func (c Cadence) endOf(day compliance.Day) compliance.Day {
	date := day.Date()
	if c == Weekly {
		return day.Add((7 - int(date.Weekday())) % 7)
	}
	return compliance.Day(time.Date(date.Year(), date.Month()+1, 0, 0, 0, 0, 0, time.UTC).Format(time.DateOnly))
}

// lengthUpTo returns how many days of the week or month have come by a day.
func (c Cadence) lengthUpTo(day compliance.Day) int {
	if c == Weekly {
		return (int(day.Date().Weekday())+6)%7 + 1
	}
	return day.Date().Day()
}

// Draft is what someone wants mailed.
type Draft struct {
	Name string
	// GroupID is zero for everyone.
	GroupID    int64
	Cadence    Cadence
	Format     Format
	Recipients []string
	// DestinationID is the mail destination whose server and sender it uses. It is zero once that is deleted.
	DestinationID uuid.UUID
}

// Schedule is a report that is mailed regularly.
type Schedule struct {
	ID int64
	Draft
	Group, Destination string
	GroupDeleted       bool
	OwnerID            uuid.UUID
	Owner              string
	// StopReason is empty while it is active.
	StopReason string
	// NextDay is the day that the next report is about, and NextAt when it is sent.
	NextDay  compliance.Day
	NextAt   time.Time `db:"-"`
	Attempts int
	RetryAt  *time.Time
	// LastAt is nil until it has tried to send one.
	LastAt      *time.Time
	LastOutcome Outcome
	LastMessage string
	Revision    int64
	// Missed are its reports that some recipient lacks, oldest first.
	Missed []Missed `db:"-"`
}

// Fields are what an edit can change.
func (r Schedule) Fields() revision.Fields {
	return revision.Fields{"Name": r.Name, "Group": r.Group, "Cadence": r.Cadence, "Format": r.Format.Label(), "Recipients": r.Recipients,
		"Destination": r.Destination, "Owner": r.Owner}
}

func readSchedules(ctx context.Context, conn postgres.Conn, condition string, args ...any) ([]Schedule, error) {
	rows, _ := conn.Query(ctx, `
		SELECT r.id, r.name, coalesce(r.group_id, 0), r.cadence, r.format, r.recipients, coalesce(r.destination, '00000000-0000-0000-0000-000000000000'),
		       coalesce(g.name, ''), coalesce(d.name, ''), g.deleted_at IS NOT NULL, r.owner_id, u.username, r.stop_reason,
		       to_char(r.next_day, 'YYYY-MM-DD'), r.attempts, r.retry_at, r.last_at, r.last_outcome, r.last_message, r.revision
		FROM report_schedules r JOIN users u ON u.id = r.owner_id LEFT JOIN groups g ON g.id = r.group_id
		LEFT JOIN notify_destinations d ON d.id = r.destination WHERE `+condition, args...)
	schedules, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Schedule])
	if err != nil {
		return nil, fmt.Errorf("read the scheduled reports: %w", err)
	}
	return schedules, nil
}

func (s *Service) visible(ctx context.Context, actor permit.Actor, condition string, args ...any) ([]Schedule, error) {
	if err := actor.Require(permit.EditSettings); err != nil {
		return nil, err
	}
	calendar, err := s.compliance.Calendar(ctx, actor)
	if err != nil {
		return nil, err
	}
	schedules, err := readSchedules(ctx, s.DB, condition, args...)
	for i := range schedules {
		schedules[i].NextAt = schedules[i].dueAt(calendar)
	}
	if err != nil {
		return nil, err
	}
	return schedules, s.addMissed(ctx, s.DB, schedules)
}

// Schedules returns all schedules, by name. Like all else about them, it needs edit:settings.
func (s *Service) Schedules(ctx context.Context, actor permit.Actor) ([]Schedule, error) {
	return s.visible(ctx, actor, "true ORDER BY lower(r.name)")
}

// Schedule returns one schedule.
func (s *Service) Schedule(ctx context.Context, actor permit.Actor, id int64) (Schedule, error) {
	return only(s.visible(ctx, actor, "r.id = $1", id))
}

func only(found []Schedule, err error) (Schedule, error) {
	if err == nil && len(found) == 0 {
		err = fault.New(fault.NotFound, "not_found", "There is no such scheduled report.")
	}
	if err != nil {
		return Schedule{}, err
	}
	return found[0], nil
}

// lockSchedule refuses an edit that is stale.
func lockSchedule(ctx context.Context, tx pgx.Tx, id int64) (Schedule, error) {
	old, err := only(readSchedules(ctx, tx, "r.id = $1 FOR UPDATE OF r", id))
	if err != nil {
		return old, err
	}
	return old, revision.Check(ctx, old.Fields())
}

// Create adds a schedule that the actor owns, and returns its id. It also needs view:compliance.
func (s *Service) Create(ctx context.Context, actor permit.Actor, draft Draft) (id int64, err error) {
	action := audit.Action{Name: "report.create", Resource: "report:new"}
	err = s.save(ctx, actor, &action, &draft, func(tx pgx.Tx, first compliance.Day) error {
		err := tx.QueryRow(ctx, `INSERT INTO report_schedules (name, group_id, cadence, format, recipients, destination, owner_id, next_day)
			VALUES ($1, nullif($2::bigint, 0), $3, $4, $5, $6, $7, $8::text::date) RETURNING id`,
			draft.Name, draft.GroupID, draft.Cadence, draft.Format, draft.Recipients, draft.DestinationID, actor.UserID, first).Scan(&id)
		if err == nil {
			action.Resource = resource(id)
		}
		return err
	})
	return id, err
}

// Update redefines a schedule and makes the actor its owner, so that nobody mails in another's name. A stopped one starts again.
func (s *Service) Update(ctx context.Context, actor permit.Actor, id int64, draft Draft) error {
	action := audit.Action{Name: "report.update", Resource: resource(id)}
	return s.save(ctx, actor, &action, &draft, func(tx pgx.Tx, first compliance.Day) error {
		old, err := lockSchedule(ctx, tx, id)
		if err != nil {
			return err
		}
		action.Args["old"] = old.facts(old.Owner)
		// A report that is due, or is being tried again, is still sent.
		if old.StopReason == "" && old.Cadence == draft.Cadence {
			first = old.NextDay
		}
		_, err = tx.Exec(ctx, `UPDATE report_schedules SET name = $1, group_id = nullif($2::bigint, 0), cadence = $3, format = $4, recipients = $5, destination = $6,
			owner_id = $7, next_day = $8::text::date, stop_reason = '', attempts = 0, retry_at = NULL, revision = revision + 1 WHERE id = $9`,
			draft.Name, draft.GroupID, draft.Cadence, draft.Format, draft.Recipients, draft.DestinationID, actor.UserID, first, id)
		if err != nil {
			return err
		}
		return forgetDelivered(ctx, tx, id, draft.Recipients, first)
	})
}

// MailedThrough names the schedules that use a destination.
func MailedThrough(ctx context.Context, conn postgres.Conn, destination uuid.UUID) ([]string, error) {
	schedules, err := readSchedules(ctx, conn, "r.destination = $1 ORDER BY lower(r.name)", destination)
	return slicex.Map(schedules, func(r Schedule) string { return r.Name }), err
}

// Delete removes a schedule.
func (s *Service) Delete(ctx context.Context, actor permit.Actor, id int64) error {
	action := audit.Action{Name: "report.delete", Resource: resource(id)}
	return s.Audit.Change(ctx, actor, permit.EditSettings, &action, Topic, func(tx pgx.Tx) error {
		old, err := lockSchedule(ctx, tx, id)
		if err != nil {
			return err
		}
		action.Args = map[string]any{"old": old.facts(old.Owner)}
		_, err = tx.Exec(ctx, "DELETE FROM report_schedules WHERE id = $1", id)
		return err
	})
}

// save checks and tidies the draft, and hands write the day that a new schedule's first report is about.
func (s *Service) save(ctx context.Context, actor permit.Actor, action *audit.Action, draft *Draft, write func(tx pgx.Tx, first compliance.Day) error) error {
	calendar, err := s.check(ctx, actor, draft)
	if err != nil {
		return s.Audit.Refuse(ctx, actor, *action, err)
	}
	action.Args = map[string]any{"new": draft.facts(actor.Username)}
	return s.Audit.Change(ctx, actor, permit.EditSettings, action, Topic, func(tx pgx.Tx) error {
		var hasGroup, hasDestination bool
		if err := tx.QueryRow(ctx, `SELECT $1::bigint = 0 OR EXISTS (SELECT FROM groups WHERE id = $1 AND deleted_at IS NULL),
			EXISTS (SELECT FROM notify_destinations WHERE id = $2 AND channel = $3 FOR KEY SHARE)`,
			draft.GroupID, draft.DestinationID, notify.Mail).Scan(&hasGroup, &hasDestination); err != nil {
			return err
		}
		if !hasGroup {
			return invalid("Choose a group that exists.")
		}
		if !hasDestination {
			return invalid("Choose a mail destination. They are added under Settings → Notifications.")
		}
		if err := write(tx, draft.Cadence.endOf(calendar.Today)); postgres.IsDuplicate(err) {
			return fault.New(fault.Conflict, "duplicate", "There is already a scheduled report called %s.", draft.Name)
		} else if err != nil {
			return err
		}
		return schedule.Wake(ctx, tx, taskSend, "")
	})
}

func (s *Service) check(ctx context.Context, actor permit.Actor, draft *Draft) (calendar compliance.Calendar, err error) {
	if err := maySchedule(actor); err != nil {
		return calendar, err
	}
	draft.Name = postgres.Name(draft.Name)
	switch {
	case draft.Name == "" || !prose.IsOneLine(draft.Name, MaxNameLength):
		return calendar, invalid("Give the report a name of 1 to %d printable characters.", MaxNameLength)
	case draft.Cadence != Weekly && draft.Cadence != Monthly:
		return calendar, invalid("A report is sent %s or %s.", Weekly, Monthly)
	case !slices.Contains(Formats(), draft.Format):
		return calendar, invalid("The formats are %v.", Formats())
	}
	recipients, err := notify.ParseRecipients(draft.Recipients)
	if err != nil {
		return calendar, err
	}
	draft.Recipients = recipients
	if err := s.accounts.CheckOwner(ctx, actor, permit.ViewCompliance); err != nil {
		return calendar, err
	}
	return s.compliance.Calendar(ctx, actor)
}

// maySchedule asks for edit:settings because that already decides where the console sends anything.
func maySchedule(actor permit.Actor) error {
	return cmp.Or(actor.Require(permit.EditSettings), actor.Require(permit.ViewCompliance))
}

func (d Draft) facts(owner string) map[string]any {
	return map[string]any{"name": d.Name, "group_id": d.GroupID, "cadence": d.Cadence, "format": d.Format,
		"recipients": d.Recipients, "destination": d.DestinationID.String(), "owner": owner}
}

func resource(id int64) string { return fmt.Sprint("report:", id) }

func invalid(format string, args ...any) error {
	return fault.New(fault.Invalid, "bad_schedule", format, args...)
}
