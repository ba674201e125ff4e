package maintenance

import (
	"iter"
	"slices"
	"time"
	_ "time/tzdata" // zones must load on a host without a zone database
)

// Last is the Schedule.Week of the month's last such weekday.
const Last = -1

// horizonDays is how far ahead openings are looked for.
const horizonDays = 800

// Schedule says when a window opens and closes, by the clocks of one time zone.
type Schedule struct {
	// Zone is an IANA name, such as Europe/Berlin.
	Zone     string         `json:"zone"`
	Weekdays []time.Weekday `json:"weekdays"`
	// Week is 0 for every week, or which such weekday of the month: 1 to 4, or Last.
	Week int `json:"week"`
	// DaysAfter moves the opening, as in "four days after the second Tuesday".
	DaysAfter int `json:"days_after"`
	// Opens and Closes are minutes after midnight. Closing no later than opening means on the next day.
	Opens  int `json:"opens"`
	Closes int `json:"closes"`
}

// Opening is a time in which minions may start. A zero End means no end.
type Opening struct {
	Start, End time.Time
}

// Covers reports whether at is inside the opening.
func (o Opening) Covers(at time.Time) bool {
	return !at.Before(o.Start) && (o.End.IsZero() || at.Before(o.End))
}

// Occurrence is one opening of a schedule. Its times are in the schedule's zone.
type Occurrence struct {
	Opening
	// Day is the date that the schedule names, as midnight in UTC. No two occurrences of a schedule share it.
	Day time.Time
	// Moved is true when the clocks skip the time at which it should open.
	Moved bool
}

// Openings yields, in order, the openings that end after from. A schedule whose zone is unknown has none.
func (r Schedule) Openings(from time.Time) iter.Seq[Opening] {
	return func(yield func(Opening) bool) {
		for occurrence := range r.Occurrences(from) {
			if !yield(occurrence.Opening) {
				return
			}
		}
	}
}

// Occurrences is Openings with more to say about each.
func (r Schedule) Occurrences(from time.Time) iter.Seq[Occurrence] {
	return func(yield func(Occurrence) bool) {
		zone, err := time.LoadLocation(r.Zone)
		if err != nil {
			return
		}
		year, month, today := from.In(zone).Date()
		for offset := -1; offset < horizonDays; offset++ {
			// Days are counted in UTC, where they all have the same length.
			day := time.Date(year, month, today+offset, 0, 0, 0, 0, time.UTC)
			if !r.fallsOn(day.AddDate(0, 0, -r.DaysAfter)) {
				continue
			}
			if occurrence := r.occurrenceOn(day, zone); occurrence.End.After(from) && !yield(occurrence) {
				return
			}
		}
	}
}

func (r Schedule) fallsOn(day time.Time) bool {
	switch {
	case !slices.Contains(r.Weekdays, day.Weekday()):
		return false
	case r.Week == Last:
		return day.AddDate(0, 0, 7).Month() != day.Month()
	}
	return r.Week == 0 || (day.Day()-1)/7+1 == r.Week
}

// length is how long the window is open when the clocks do not change.
func (r Schedule) length() time.Duration {
	length := time.Duration(r.Closes-r.Opens) * time.Minute
	if length <= 0 {
		length += 24 * time.Hour
	}
	return length
}

func (r Schedule) occurrenceOn(day time.Time, zone *time.Location) Occurrence {
	opens := day.Add(time.Duration(r.Opens) * time.Minute)
	opening := Opening{FirstInstant(opens, zone), FirstInstant(opens.Add(r.length()), zone)}
	if !opening.End.After(opening.Start) {
		// The clocks jumped over the whole window. It is moved, not skipped.
		opening.End = opening.Start.Add(r.length())
	}
	return Occurrence{opening, day, !opening.Start.Add(offsetAt(opening.Start)).Equal(opens)}
}

// FirstInstant returns the first instant at which the zone's clocks show wall, given
// in UTC, or later. So a skipped time becomes the end of the gap, and a repeated one counts once.
func FirstInstant(wall time.Time, zone *time.Location) time.Time {
	// No zone is a day from UTC, and none changes its clocks twice in two days.
	before, after := offsetAt(wall.Add(-24*time.Hour).In(zone)), offsetAt(wall.Add(24*time.Hour).In(zone))
	for _, offset := range []time.Duration{before, after} {
		if instant := wall.Add(-offset).In(zone); offsetAt(instant) == offset {
			return instant
		}
	}
	gapEnd, _ := wall.Add(-before).In(zone).ZoneBounds()
	return gapEnd
}

func offsetAt(at time.Time) time.Duration {
	_, seconds := at.Zone()
	return time.Duration(seconds) * time.Second
}
