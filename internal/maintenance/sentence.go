package maintenance

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/saltern/saltern/internal/prose"
	"github.com/saltern/saltern/internal/slicex"
)

// Week lists the weekdays in the order in which people name them.
func Week() []time.Weekday {
	return []time.Weekday{time.Monday, time.Tuesday, time.Wednesday, time.Thursday, time.Friday, time.Saturday, time.Sunday}
}

// String describes the schedule, as in "Second Saturday of the month, 22:00 to 04:00 the next day (Europe/Berlin)".
func (r Schedule) String() string {
	hours := Clock(r.Opens) + " to " + Clock(r.Closes)
	if r.Closes <= r.Opens {
		hours += " the next day"
	}
	days := r.days()
	return fmt.Sprintf("%s, %s (%s)", prose.Capitalised(days), hours, r.Zone)
}

// Clock writes minutes after midnight as a 24-hour time, such as 04:30.
func Clock(minutes int) string {
	return fmt.Sprintf("%02d:%02d", minutes/60, minutes%60)
}

func (r Schedule) days() string {
	var names []string
	for _, day := range Week() {
		if slices.Contains(r.Weekdays, day) {
			names = append(names, day.String())
		}
	}
	days := strings.Join(names, "")
	switch last := len(names) - 1; {
	case last < 0:
		return "never"
	case last == 6 && r.Week == 0:
		days = "day"
	case last > 0:
		days = strings.Join(names[:last], ", ") + " and " + names[last]
	}
	if r.Week == 0 {
		days = "every " + days
	} else {
		days = weekName(r.Week) + " " + days + " of the month"
		if r.DaysAfter > 0 {
			days = "the " + days
		}
	}
	switch r.DaysAfter {
	case 0:
		return days
	case 1:
		return "1 day after " + days
	}
	return fmt.Sprintf("%d days after %s", r.DaysAfter, days)
}

// BoundInWords says which minions a window or a freeze binds.
func (c Calendar) BoundInWords(binding Binding) string {
	names := slicex.Map(c.GroupsOf(binding), Group.Bound)
	switch {
	case binding.Everyone:
		return "every minion"
	case len(names) == 0:
		return "only rollouts that choose it"
	}
	return strings.Join(names, ", ")
}

// Bound says which minions are bound through the group.
func (g Group) Bound() string {
	name := cmp.Or(g.Name, fmt.Sprintf("group %d", g.ID))
	if g.Deleted {
		return "the last members of " + name
	}
	return name
}
