package maintenance

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

const referenceMinutes = 6 * 24 * 60

// namedDays lists a schedule's days near a date by counting through each month.
func namedDays(schedule Schedule, near time.Time) (days []time.Time) {
	for month := near.Month() - 2; month <= near.Month()+1; month++ {
		first := time.Date(near.Year(), month, 1, 0, 0, 0, 0, time.UTC)
		for _, weekday := range schedule.Weekdays {
			var matches []time.Time
			for day := first; day.Month() == first.Month(); day = day.AddDate(0, 0, 1) {
				if day.Weekday() == weekday {
					matches = append(matches, day.AddDate(0, 0, schedule.DaysAfter))
				}
			}
			switch {
			case schedule.Week == Last:
				matches = matches[len(matches)-1:]
			case schedule.Week > 0:
				matches = matches[schedule.Week-1 : schedule.Week]
			}
			days = append(days, matches...)
		}
	}
	return slices.DeleteFunc(days, func(day time.Time) bool { return day.Sub(near).Abs() > 9*24*time.Hour })
}

// watchClock is the reference: someone who reads the wall clock each minute, opens when
// it first shows the opening time or later, and closes when it first shows the closing time or later.
func watchClock(schedule Schedule, walls []int64, near time.Time) []bool {
	open := make([]bool, len(walls))
	length := (schedule.Closes-schedule.Opens+1439)%1440 + 1
	for _, day := range namedDays(schedule, near) {
		opens := day.Unix()/60 + int64(schedule.Opens)
		start := slices.IndexFunc(walls, func(wall int64) bool { return wall >= opens })
		end := slices.IndexFunc(walls, func(wall int64) bool { return wall >= opens+int64(length) })
		switch {
		case start < 0:
			continue
		case end < 0:
			end = len(walls)
		case end == start && start > 0:
			end = min(start+length, len(walls))
		}
		for minute := start; minute < end; minute++ {
			open[minute] = true
		}
	}
	return open
}

func randomRule(random *rand.Rand, zone string) Schedule {
	// Most times fall where clocks change.
	clock := func() int {
		if random.IntN(4) == 0 {
			return random.IntN(1440)
		}
		return (23*60 + 15*random.IntN(20)) % 1440
	}
	schedule := Schedule{Zone: zone, Opens: clock(), Closes: clock(), Weekdays: slices.DeleteFunc(Week(), func(time.Weekday) bool { return random.IntN(4) == 0 })}
	if random.IntN(4) == 0 {
		schedule.Week, schedule.DaysAfter = weekNumbers()[1+random.IntN(5)], random.IntN(maxDaysAfter+1)
	}
	return schedule
}

func TestTimetablesAgreeWithWatchingTheClock(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(7, 2027))
	opened, moved := 0, 0
	// These change at midnight, by half an hour, by two hours, at odd offsets, and in both hemispheres.
	for _, name := range []string{"Europe/Berlin", "America/New_York", "America/Santiago", "America/Havana", "America/Nuuk",
		"Australia/Lord_Howe", "Pacific/Chatham", "Antarctica/Troll"} {
		zone, err := time.LoadLocation(name)
		if err != nil {
			t.Fatal(err)
		}
		change := time.Date(2027, time.January, 15, 0, 0, 0, 0, zone)
		for range 2 {
			_, change = change.ZoneBounds()
			begin := change.Add(-referenceMinutes / 2 * time.Minute)
			at := func(minute int) time.Time { return begin.Add(time.Duration(minute) * time.Minute) }
			walls := make([]int64, referenceMinutes)
			for minute := range walls {
				wall := at(minute)
				walls[minute] = time.Date(wall.Year(), wall.Month(), wall.Day(), wall.Hour(), wall.Minute(), 0, 0, time.UTC).Unix() / 60
			}
			for range 25 {
				var table timetable
				closed := make([]bool, referenceMinutes)
				for range 1 + random.IntN(2) {
					var windows []Window
					var opens [][]bool
					for range 1 + random.IntN(2) {
						schedule := randomRule(random, name)
						windows, opens = append(windows, Window{Schedule: schedule}), append(opens, watchClock(schedule, walls, change.UTC()))
						for occurrence := range schedule.Occurrences(change) {
							if occurrence.Moved {
								moved++
							}
							break
						}
					}
					table.required = append(table.required, windows)
					for minute := range closed {
						closed[minute] = closed[minute] || !opens[0][minute] && !opens[len(opens)-1][minute]
					}
				}
				for range random.IntN(3) {
					from := random.IntN(referenceMinutes)
					until := min(from+1+random.IntN(900), referenceMinutes)
					table.freezes = append(table.freezes, Freeze{From: at(from), Until: at(until)})
					for minute := from; minute < until; minute++ {
						closed[minute] = true
					}
				}
				// The reference starts blind, so its first day is left out.
				for _, now := range []int{1500 + random.IntN(3000), referenceMinutes/2 - random.IntN(240), referenceMinutes/2 + random.IntN(60)} {
					got, found := table.next(at(now))
					wait := slices.Index(closed[now:], false)
					if wait < 0 {
						if found && got.Start.Before(at(referenceMinutes)) {
							t.Fatalf("%+v at %v: got %v, want nothing soon", table, at(now), got)
						}
						continue
					}
					opened++
					length := slices.Index(closed[now+wait:], true)
					if !found || !got.Start.Equal(at(now+wait)) || length >= 0 && !got.End.Equal(at(now+wait+length)) ||
						length < 0 && got.End.Before(at(referenceMinutes)) {
						t.Fatalf("%+v at %v: got %v, want %v for %d minutes", table, at(now), got, at(now+wait), length)
					}
				}
			}
		}
	}
	if opened < 500 || moved < 20 {
		t.Errorf("only %d cases opened and %d were moved, which proves little", opened, moved)
	}
}
