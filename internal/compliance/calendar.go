package compliance

import (
	"context"
	"fmt"
	"time"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/index"
	"github.com/saltern/saltern/internal/permit"
)

// Day is a date such as 2026-03-31, in the zone that the Settings had then. Days sort as text.
type Day string

// Date returns noon of the day in UTC, to format or count with. It is zero if the day is not a date.
func (d Day) Date() time.Time {
	date, err := time.Parse(time.DateOnly, string(d))
	if err != nil {
		return time.Time{}
	}
	return date.Add(12 * time.Hour)
}

// Add returns the day that many days later.
func (d Day) Add(count int) Day { return Day(d.Date().AddDate(0, 0, count).Format(time.DateOnly)) }

// Calendar says which days the record covers, and when each ends.
type Calendar struct {
	// Zone is the present one or, in an answer about a past day, that day's.
	Zone         *time.Location
	First, Today Day
	// eras are oldest first. Without any, Zone cuts every day.
	eras []era
}

func dateIn(zone *time.Location, at time.Time) Day { return Day(at.In(zone).Format(time.DateOnly)) }

// DayOf returns the day that a moment falls on. A change of zone never brings back one that is over.
func (c Calendar) DayOf(at time.Time) Day {
	e := c.eraAt(at)
	return max(dateIn(e.zone, at), e.first)
}

// End returns the first moment after a day.
func (c Calendar) End(day Day) time.Time {
	e := c.lastEra(func(e era) bool { return e.first <= day })
	year, month, date := day.Date().Date()
	end := time.Date(year, month, date+1, 0, 0, 0, 0, e.zone)
	// Where the clocks skip midnight, Go may answer with the hour before.
	if dateIn(e.zone, end) == day {
		_, end = end.ZoneBounds()
	}
	// A day that was already over in a new zone ended with the change.
	if end.Before(e.from) {
		return e.from
	}
	return end
}

// lastDays returns up to count days that the record covers, ending with today.
func (c Calendar) lastDays(count int) []Day {
	var span []Day
	for day := max(c.First, c.Today.Add(1-count)); day <= c.Today; day = day.Add(1) {
		span = append(span, day)
	}
	return span
}

// Calendar returns the days that can be asked about. It needs view:compliance or edit:settings.
func (s *Service) Calendar(ctx context.Context, actor permit.Actor) (Calendar, error) {
	if err := mayReadRules(actor); err != nil {
		return Calendar{}, err
	}
	head, err := s.readRecordState(ctx)
	return head.Calendar, err
}

// recordState is how far the record has got.
type recordState struct {
	Calendar
	now time.Time
	// snapshot is that of the database when this was read.
	snapshot string
	// Behind is how many changes wait to be judged. It counts no further than twice judgedAtOnce.
	Behind int
	// complete is the moment up to which time has been accounted for on every minion.
	complete time.Time
}

func (s *Service) readRecordState(ctx context.Context) (recordState, error) {
	h := recordState{now: s.now()}
	settings, start := storedSettings().Default, h.now
	var zone *string
	var started *time.Time
	var changes []zoneChange
	err := s.DB.QueryRow(ctx, `SELECT pg_current_snapshot()::text,
		(SELECT count(*) FROM (SELECT FROM compliance_queue LIMIT (SELECT $2::integer)) queued) +
		(SELECT count(*) FROM (SELECT FROM compliance_standings WHERE next_at <= (SELECT $1::timestamptz) ORDER BY next_at LIMIT (SELECT $2::integer)) due),
		(SELECT least(min(next_at), $1) FROM compliance_standings),
		(SELECT value->>'time_zone' FROM settings WHERE name = $3), (SELECT (value #>> '{}')::timestamptz FROM settings WHERE name = $4),
		(SELECT value FROM settings WHERE name = $5)`,
		h.now, judgedAtOnce, storedSettings().Name, recordStart().Name, zoneChanges().Name).Scan(&h.snapshot, &h.Behind, &h.complete, &zone, &started, &changes)
	if err != nil {
		return h, fmt.Errorf("read the state of the compliance record: %w", err)
	}
	if zone != nil {
		settings.TimeZone = *zone
	}
	if started != nil && started.Before(start) {
		start = *started
	}
	if h.Calendar, err = calendarOf(settings.TimeZone, changes); err != nil {
		return h, err
	}
	h.First, h.Today = h.DayOf(start), h.DayOf(h.now)
	return h, nil
}

// catchUp judges what is waiting, so that a reader never sees a verdict that was outdated when their request came.
// A backlog of more than a batch is left to the background work, and reported.
func (s *Service) catchUp(ctx context.Context) (recordState, error) {
	needed := index.Needed(ctx)
	current, asked := s.judged.passed(needed), time.Now()
	h, err := s.readRecordState(ctx)
	if err == nil && h.Behind == 0 {
		s.judged.raise(asked)
	}
	if err != nil || current || h.Behind == 0 || h.Behind >= judgedAtOnce {
		return h, err
	}
	if err := s.judgeShared(ctx, needed); err != nil {
		return h, err
	}
	return s.readRecordState(ctx)
}

// moment returns the moment that a question about a day is answered for: its last, or for today the present.
func (h recordState) moment(day Day) (at time.Time, past bool, err error) {
	switch {
	case day == "" || day == h.Today:
		return h.now, false, nil
	case day.Date().IsZero():
		return at, false, fault.New(fault.Invalid, "bad_date", "Write the date as year-month-day, such as %s.", h.Today)
	case day > h.Today:
		return at, false, fault.New(fault.Invalid, "future_date", "%s is still to come. Today is %s.", day, h.Today)
	case day < h.First:
		return at, false, fault.New(fault.Invalid, "before_record", "The record begins on %s, so nothing can be said about %s.", h.First, day)
	case h.complete.Before(h.End(day)):
		return at, false, fault.New(fault.Unavailable, "catching_up", "The record of %s is still being filled in. Try again in a minute.", day)
	}
	return h.End(day).Add(-time.Microsecond), true, nil
}
