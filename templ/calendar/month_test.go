package calendarview

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/calendar"
	"github.com/saltern/saltern/internal/maintenance"
)

func TestAMonthIsWholeWeeksThatAreNotOver(t *testing.T) {
	now := time.Date(2027, time.January, 29, 12, 0, 0, 0, time.UTC)
	for asked, want := range map[string]string{
		"2020-05": "January 2027 and February 2027: 2027-01-25 2027-03-01",
		"2027-01": "January 2027 and February 2027: 2027-01-25 2027-03-01",
		"2027-02": "February 2027: 2027-02-01 2027-03-01",
		"2027-05": "May 2027: 2027-04-26 2027-06-07",
	} {
		first, _ := time.Parse(MonthFormat, asked)
		m := NewMonth(first, now)
		if got := m.title() + ": " + m.from.Format(time.DateOnly) + " " + m.until.Format(time.DateOnly); got != want {
			t.Errorf("%s is %s, want %s", asked, got, want)
		}
	}
}

func TestEntriesFallOnTheViewersDaysWhenTheClocksSkipMidnight(t *testing.T) {
	zone, err := time.LoadLocation("America/Santiago")
	if err != nil {
		t.Fatal(err)
	}
	at := func(day, hour int) time.Time { return time.Date(2027, time.September, day, hour, 0, 0, 0, zone).UTC() }
	m := NewMonth(time.Date(2027, time.September, 1, 0, 0, 0, 0, time.UTC), at(2, 1).In(zone))
	m.Entries = []calendar.Entry{
		{UID: "open", Kind: calendar.Window, Opening: maintenance.Opening{Start: at(1, 22), End: at(2, 4)}},
		{UID: "freeze", Kind: calendar.Freeze, Opening: maintenance.Opening{Start: at(4, 18), End: at(6, 9)}},
		{UID: "night", Kind: calendar.Window, Opening: maintenance.Opening{Start: at(4, 23), End: at(5, 4)}},
		{UID: "start", Kind: calendar.Rollout, Opening: maintenance.Opening{Start: at(7, 0)}},
	}
	var got []string
	for _, d := range m.days() {
		for _, entry := range d.entries {
			got = append(got, fmt.Sprint(d.date.Day(), " ", entry.UID, " ", d.hours(entry)))
		}
	}
	const want = "2 open Until 04:00, 4 freeze From 18:00, 4 night 23:00–04:00, 5 freeze All day, 6 freeze Until 09:00, 7 start From 00:00"
	if strings.Join(got, ", ") != want {
		t.Errorf("got %q", got)
	}
}
