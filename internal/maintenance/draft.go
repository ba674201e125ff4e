package maintenance

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/prose"
	"github.com/saltern/saltern/internal/slicex"
)

const (
	maxNameLength   = 80
	maxReasonLength = 200
	maxDaysAfter    = 27
	maxFreezeYears  = 10
	// localTime is how a browser sends a date and time.
	localTime = "2006-01-02T15:04"
)

// zoneName leaves out what loads but is not a place: "Local", abbreviations such as EST, and the host's own files.
var zoneName = regexp.MustCompile(`^(UTC|[A-Z][A-Za-z]+(/[A-Za-z0-9_+-]{1,40}){1,2})$`)

// Draft is a window as someone wrote it.
type Draft struct {
	Name, Zone string
	// Weekdays are English names, in any case.
	Weekdays []string
	// Week is one of WeekNames. Empty means "every".
	Week      string
	DaysAfter int
	// Opens and Closes are 24-hour times, such as 22:00.
	Opens, Closes string
	Binding
}

// WeekNames are the values of Draft.Week.
func WeekNames() []string {
	return []string{"every", "first", "second", "third", "fourth", "last"}
}

func weekNumbers() []int { return []int{0, 1, 2, 3, 4, Last} }

func weekName(week int) string {
	return WeekNames()[max(0, slices.Index(weekNumbers(), week))]
}

// Draft returns the draft that would save the window unchanged.
func (w Window) Draft() Draft {
	draft := Draft{Name: w.Name, Zone: w.Schedule.Zone, Week: weekName(w.Schedule.Week), DaysAfter: w.Schedule.DaysAfter,
		Opens: Clock(w.Schedule.Opens), Closes: Clock(w.Schedule.Closes), Binding: w.Binding}
	for _, day := range w.Schedule.Weekdays {
		draft.Weekdays = append(draft.Weekdays, strings.ToLower(day.String()))
	}
	return draft
}

func (d Draft) window() (Window, error) {
	invalid := func(format string, args ...any) (Window, error) {
		return Window{}, fault.New(fault.Invalid, "bad_window", format, args...)
	}
	name, named := oneLine(d.Name, maxNameLength)
	zone, zoneErr := loadZone(d.Zone)
	weekdays, weekdaysErr := readWeekdays(d.Weekdays)
	week := slices.Index(WeekNames(), cmp.Or(d.Week, "every"))
	opens, opensErr := readClock(d.Opens)
	closes, closesErr := readClock(d.Closes)
	switch err := cmp.Or(zoneErr, weekdaysErr, opensErr, closesErr); {
	case !named:
		return invalid("Give the window a name of 1 to %d printable characters.", maxNameLength)
	case err != nil:
		return Window{}, err
	case week < 0:
		return invalid("The week is one of %s.", strings.Join(WeekNames(), ", "))
	case d.DaysAfter < 0 || d.DaysAfter > maxDaysAfter:
		return invalid("A window opens from 0 to %d days after its weekday.", maxDaysAfter)
	case d.DaysAfter > 0 && week == 0:
		return invalid("Only a monthly window opens days after its weekday. For a weekly one, choose the weekday itself.")
	}
	return Window{Name: name, Schedule: Schedule{zone.String(), weekdays, weekNumbers()[week], d.DaysAfter, opens, closes}, Binding: d.normal()}, nil
}

func loadZone(name string) (*time.Location, error) {
	if name = prose.ZoneName(name); zoneName.MatchString(name) {
		if zone, err := time.LoadLocation(name); err == nil {
			return zone, nil
		}
	}
	return nil, fault.New(fault.Invalid, "bad_zone", "%.80q is not a time zone. Name one as in Europe/Berlin, America/New_York or UTC.", name)
}

func readWeekdays(names []string) ([]time.Weekday, error) {
	var chosen [7]bool
	for _, name := range names {
		at := slices.IndexFunc(Week(), func(day time.Weekday) bool { return strings.EqualFold(day.String(), name) })
		if at < 0 {
			return nil, fault.New(fault.Invalid, "bad_window", "%.80q is not a weekday. Write it in full, as in saturday.", name)
		}
		chosen[Week()[at]] = true
	}
	if len(names) == 0 {
		return nil, fault.New(fault.Invalid, "bad_window", "Choose at least one weekday.")
	}
	return slices.DeleteFunc(Week(), func(day time.Weekday) bool { return !chosen[day] }), nil
}

func readClock(text string) (minutes int, err error) {
	at, err := time.Parse("15:04", strings.TrimSpace(text))
	if err != nil {
		return 0, fault.New(fault.Invalid, "bad_window", "%.80q is not a time. A window opens and closes at times from 00:00 to 23:59.", text)
	}
	return at.Hour()*60 + at.Minute(), nil
}

// FreezeDraft is a freeze as someone wrote it.
type FreezeDraft struct {
	Reason string
	// From and Until are RFC 3339 times, or times such as 2027-12-20T18:00 on the clocks of Zone. An empty From is now.
	From, Until, Zone string
	Binding
}

// Location returns the zone that the freeze was entered in, or otherwise if it has none.
func (f Freeze) Location(otherwise *time.Location) *time.Location {
	if zone, err := loadZone(f.Zone); err == nil {
		return zone
	}
	return otherwise
}

// Draft returns the freeze as the clocks of its Location show it.
func (f Freeze) Draft(otherwise *time.Location) FreezeDraft {
	zone := f.Location(otherwise)
	return FreezeDraft{f.Reason, f.From.In(zone).Format(localTime), f.Until.In(zone).Format(localTime), zone.String(), f.Binding}
}

func (d FreezeDraft) freeze(now time.Time) (Freeze, error) {
	invalid := func(format string, args ...any) (Freeze, error) {
		return Freeze{}, fault.New(fault.Invalid, "bad_freeze", format, args...)
	}
	reason, given := oneLine(d.Reason, maxReasonLength)
	from, fromErr := d.readTime(cmp.Or(d.From, now.Format(time.RFC3339)))
	until, untilErr := d.readTime(d.Until)
	var zoneErr error
	if d.Zone = prose.ZoneName(d.Zone); d.Zone != "" {
		_, zoneErr = loadZone(d.Zone)
	}
	switch err := cmp.Or(fromErr, untilErr, zoneErr); {
	case !given:
		return invalid("Give the freeze a reason of 1 to %d printable characters.", maxReasonLength)
	case err != nil:
		return Freeze{}, err
	case !until.After(from):
		return invalid("A freeze must end after it starts.")
	case !until.After(now):
		return invalid("This freeze would already be over. To lift one, delete it.")
	case until.After(now.AddDate(maxFreezeYears, 0, 0)) || from.Before(now.AddDate(-maxFreezeYears, 0, 0)):
		return invalid("A freeze starts and ends within %d years of today.", maxFreezeYears)
	case !d.Everyone && len(d.GroupIDs) == 0:
		return invalid("Freeze every minion, or at least one group.")
	case d.Everyone && len(d.GroupIDs) > 0:
		return invalid("Freeze either every minion or some groups, not both.")
	}
	return Freeze{Reason: reason, From: from, Until: until, Zone: d.Zone, Binding: d.normal()}, nil
}

func (d FreezeDraft) readTime(text string) (time.Time, error) {
	if at, err := time.Parse(time.RFC3339, text); err == nil {
		return at.Truncate(time.Second), nil
	}
	wall, err := time.Parse(localTime, text)
	if err != nil {
		return wall, fault.New(fault.Invalid, "bad_freeze", "%.80q is not a date and time, such as 2027-12-20T18:00.", text)
	}
	zone, err := loadZone(d.Zone)
	if err != nil {
		return wall, err
	}
	return FirstInstant(wall, zone), nil
}

// normal never has nil ids, which would be stored as NULL.
func (r Binding) normal() Binding {
	if r.Everyone {
		return Binding{true, []int64{}}
	}
	return Binding{false, append([]int64{}, slicex.Union(r.GroupIDs)...)}
}

func oneLine(text string, limit int) (line string, ok bool) {
	line = strings.Join(strings.Fields(text), " ")
	return line, line != "" && prose.IsOneLine(line, limit)
}
