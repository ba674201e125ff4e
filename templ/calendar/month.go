// Package calendarview draws the calendar, and the page that subscribes to it.
package calendarview

import (
	"slices"
	"time"

	"github.com/saltern/saltern/internal/calendar"
	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/templ/ui"
)

// The pages' paths, and how the address names a month.
const (
	Path              = "/rollouts/calendar"
	SubscriptionsPath = Path + "/subscriptions"
	MonthFormat       = "2006-01"
)

const week = 7

// Month is some whole weeks. Its dates are midnights in UTC, where all days have the same length.
type Month struct {
	Entries []calendar.Entry

	first, from, until, today time.Time
	zone                      *time.Location
}

// NewMonth lays out the month that begins on first, for a viewer whose clock shows now. The past has no entries,
// so the present month starts with this week, and borrows from the next to show at least five.
func NewMonth(first, now time.Time) Month {
	m := Month{zone: now.Location(), today: time.Date(now.Year(), now.Month(), now.Day(), 0, 0, 0, 0, time.UTC)}
	m.first = slices.MaxFunc([]time.Time{first, m.today.AddDate(0, 0, 1-now.Day())}, time.Time.Compare)
	m.from, m.until = monday(m.first), monday(m.first.AddDate(0, 1, week-1))
	if m.isPresent() {
		m.from = monday(m.today)
		m.until = slices.MaxFunc([]time.Time{m.until, m.from.AddDate(0, 0, 5*week)}, time.Time.Compare)
	}
	return m
}

func monday(date time.Time) time.Time {
	return date.AddDate(0, 0, -slices.Index(maintenance.Week(), date.Weekday()))
}

func (m Month) isPresent() bool { return !m.first.After(m.today) }

// Span is the time that the month's weeks cover.
func (m Month) Span() maintenance.Opening { return m.between(m.from, m.until) }

func (m Month) between(from, until time.Time) maintenance.Opening {
	return maintenance.Opening{Start: maintenance.FirstInstant(from, m.zone), End: maintenance.FirstInstant(until, m.zone)}
}

func (m Month) title() string {
	if last := m.until.AddDate(0, 0, -week); m.isPresent() && last.After(m.first.AddDate(0, 1, -1)) {
		return m.first.Format("January 2006") + " and " + last.Format("January 2006")
	}
	return m.first.Format("January 2006")
}

func (m Month) pathOf(months int) string {
	return ui.Path(Path, "month", m.first.AddDate(0, months, 0).Format(MonthFormat))
}

type day struct {
	date time.Time
	maintenance.Opening
	entries []calendar.Entry
}

// days lists a freeze on each day that it touches, and anything else on the first that is not over.
func (m Month) days() (days []day) {
	listed := map[string]bool{}
	for date := m.from; date.Before(m.until); date = date.AddDate(0, 0, 1) {
		d := day{date: date, Opening: m.between(date, date.AddDate(0, 0, 1))}
		d.entries = slicex.Filter(m.Entries, func(e calendar.Entry) bool {
			return !date.Before(m.today) && e.Overlaps(d.Opening) && (e.Kind == calendar.Freeze || !listed[e.UID])
		})
		for _, entry := range d.entries {
			listed[entry.UID] = true
		}
		days = append(days, d)
	}
	return days
}

// hours says when on the day the entry is.
func (d day) hours(e calendar.Entry) string {
	const clock = "15:04"
	start, end := e.Start.In(d.Start.Location()).Format(clock), e.End.In(d.Start.Location()).Format(clock)
	switch {
	case e.Kind == calendar.Freeze && !e.Start.After(d.Start) && !e.End.Before(d.End):
		return "All day"
	case e.End.IsZero() || e.Kind == calendar.Freeze && e.End.After(d.End):
		return "From " + start
	case e.Start.Before(d.Start):
		return "Until " + end
	}
	return start + "–" + end
}

func lookOf(kind calendar.Kind) ui.Look {
	return map[calendar.Kind]ui.Look{
		calendar.Freeze: ui.NewLook("Freeze", ui.IconBan, ui.Bad), calendar.Window: ui.NewLook("Window", ui.IconClock, ui.Quiet),
		calendar.Rollout: ui.NewLook("Rollout", ui.IconRollout, ui.Info), calendar.Recurrence: ui.NewLook("Recurring rollout", ui.IconRefresh, ui.Good),
	}[kind]
}
