package maintenance

import (
	"strings"
	"testing"
	"time"
)

func TestSchedules(t *testing.T) {
	t.Parallel()
	daily := []string{"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"}
	saturday, sunday, tuesday := []string{"saturday"}, []string{"Sunday"}, []string{"tuesday"}
	for _, c := range []struct {
		name, from, sentence string
		draft                Draft
		// Each opening is its start in UTC, its length and any note.
		want []string
	}{
		{"01:00 in Berlin is 23:00 UTC in summer and 00:00 in winter", "2027-10-24 12:00", "Every Saturday, 01:00 to 03:00 (Europe/Berlin)",
			Draft{Zone: "Europe/Berlin", Weekdays: saturday, Opens: "01:00", Closes: "03:00"},
			[]string{"2027-10-29 23:00 2h", "2027-11-06 00:00 2h"}},
		{"02:30 in New York opens once at 03:00 when it does not exist", "2027-03-07 00:00", "Every Sunday, 02:30 to 05:00 (America/New_York)",
			Draft{Zone: "America/New_York", Weekdays: sunday, Opens: "02:30", Closes: "05:00"},
			[]string{"2027-03-07 07:30 2h30m", "2027-03-14 07:00 2h The clocks skip 02:30, so it opens at 03:00.", "2027-03-21 06:30 2h30m"}},
		{"a window that is skipped whole is moved", "2027-03-14 00:00", "Every Sunday, 02:15 to 02:45 (America/New_York)",
			Draft{Zone: "America/New_York", Weekdays: sunday, Opens: "02:15", Closes: "02:45"},
			[]string{"2027-03-14 07:00 30m The clocks skip 02:15, so it opens at 03:00."}},
		{"a repeated time opens once", "2027-11-07 00:00", "Every Sunday, 01:15 to 01:45 (America/New_York)",
			Draft{Zone: "America/New_York", Weekdays: sunday, Opens: "01:15", Closes: "01:45"},
			[]string{"2027-11-07 05:15 30m", "2027-11-14 06:15 30m"}},
		{"a night with a change is longer", "2027-10-30 00:00", "Every Saturday, 22:00 to 04:00 the next day (Europe/Berlin)",
			Draft{Zone: "Europe/Berlin", Weekdays: saturday, Opens: "22:00", Closes: "04:00"},
			[]string{"2027-10-30 20:00 7h The clocks change, so it lasts 7 h instead of 6 h."}},
		{"second Saturday, seen after midnight while it is open", "2027-05-09 01:00", "Second Saturday of the month, 22:00 to 04:00 the next day (UTC)",
			Draft{Zone: "UTC", Weekdays: saturday, Week: "second", Opens: "22:00", Closes: "04:00"},
			[]string{"2027-05-08 22:00 6h", "2027-06-12 22:00 6h", "2027-07-10 22:00 6h", "2027-08-14 22:00 6h"}},
		{"four days after the second Tuesday is not always the second Saturday", "2027-03-31 00:00", "4 days after the second Tuesday of the month, 20:00 to 23:00 (UTC)",
			Draft{Zone: "UTC", Weekdays: tuesday, Week: "second", DaysAfter: 4, Opens: "20:00", Closes: "23:00"},
			[]string{"2027-04-17 20:00 3h", "2027-05-15 20:00 3h", "2027-06-12 20:00 3h"}},
		{"days after cross the end of a month and a year", "2028-01-01 00:00", "4 days after the last Tuesday of the month, 20:00 to 23:00 (UTC)",
			Draft{Zone: "UTC", Weekdays: tuesday, Week: "last", DaysAfter: 4, Opens: "20:00", Closes: "23:00"},
			[]string{"2028-01-01 20:00 3h", "2028-01-29 20:00 3h", "2028-03-04 20:00 3h"}},
		{"an opening is over at its end", "2027-01-04 04:00", "Every Monday, Wednesday and Sunday, 02:00 to 04:00 (UTC)",
			Draft{Zone: "UTC", Weekdays: []string{"sunday", "wednesday", "monday", "sunday"}, Opens: "02:00", Closes: "04:00"},
			[]string{"2027-01-06 02:00 2h", "2027-01-10 02:00 2h"}},
		{"the last day of a leap year beyond the zone's listed changes", "2040-12-31 12:00", "Every day, 00:00 to 00:00 the next day (Europe/Berlin)",
			Draft{Zone: "Europe/Berlin", Weekdays: daily, Opens: "00:00", Closes: "00:00"},
			[]string{"2040-12-30 23:00 24h", "2040-12-31 23:00 24h"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			c.draft.Name = "w"
			w, err := c.draft.window()
			from, fromErr := time.Parse("2006-01-02 15:04", c.from)
			if err != nil || fromErr != nil {
				t.Fatal(err, fromErr)
			}
			if got := w.Schedule.String(); got != c.sentence {
				t.Errorf("it reads %q, want %q", got, c.sentence)
			}
			forecasts := Calendar{Now: from}.Forecasts(w.Schedule, len(c.want))
			for i, want := range c.want {
				f := forecasts[i]
				length := strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(f.End.Sub(f.Start).String())
				if got := strings.TrimSpace(f.Start.UTC().Format("2006-01-02 15:04 ") + length + " " + f.ClockChange); got != want {
					t.Errorf("opening %d is %q, want %q", i, got, want)
				}
			}
		})
	}
}

func TestAMovedOpeningIsForecastMonthsAhead(t *testing.T) {
	t.Parallel()
	schedule := Schedule{Zone: "America/New_York", Weekdays: []time.Weekday{time.Sunday}, Opens: 150, Closes: 300}
	forecasts := Calendar{Now: time.Date(2026, time.June, 1, 0, 0, 0, 0, time.UTC)}.Forecasts(schedule, 3)
	if len(forecasts) != 4 || forecasts[3].Start.Format(time.RFC3339) != "2027-03-14T03:00:00-04:00" {
		t.Errorf("got %+v, want three openings and then 14 March at 03:00", forecasts)
	}
}
