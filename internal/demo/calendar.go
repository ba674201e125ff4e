package demo

import (
	"hash/fnv"
	"slices"
	"time"
)

const (
	productionGrain = "prod"
	cycleLength     = 28 * day
	// The last cycle is on a Saturday about lastCycleAge ago.
	lastCycleAge = 12 * day
	waves        = 4
	waveLength   = 40 * time.Minute
	turnLength   = 4 * time.Minute
)

// campaign is an occasion on which production, or else all other minions, were patched.
type campaign struct {
	// number is its place in the calendar.
	number     int
	at         time.Time
	production bool
	// cycle is the Saturday of the cycle that it is part of. It is zero for a campaign that only updates OpenSSL.
	cycle time.Time
	// percent is how many of the minions it takes on.
	percent int
}

// calendar is what happened to the whole fleet.
type calendar struct {
	start, now time.Time
	// cycles are the Saturdays on which production was patched, beginning before start.
	cycles    []time.Time
	campaigns []campaign
	// OpenSSL had two urgent updates. The current one is still being rolled out.
	pastAlert, currentAlert time.Time
	// One site was cut off for a while.
	siteOutage stretch
}

// stretch has a zero until for as long as it lasts.
type stretch struct{ from, until time.Time }

func (s stretch) covers(at time.Time) bool {
	return !s.from.IsZero() && !at.Before(s.from) && (s.until.IsZero() || at.Before(s.until))
}

func newCalendar(now time.Time, days int) calendar {
	today := now.UTC().Truncate(day)
	saturday := today.Add(3*day - lastCycleAge)
	saturday = saturday.Add(-time.Duration((saturday.Weekday()+1)%7) * day)
	c := calendar{start: today.AddDate(0, 0, -days), now: now.Truncate(time.Second),
		pastAlert: saturday.Add(-2*cycleLength + 3*day + 14*time.Hour), currentAlert: today.Add(-5*day + 13*time.Hour),
		siteOutage: stretch{saturday.Add(-16*day + 7*time.Hour), saturday.Add(-14*day + 15*time.Hour)}}
	for ; saturday.After(c.start.Add(-cycleLength)); saturday = saturday.Add(-cycleLength) {
		c.cycles = append(c.cycles, saturday)
		c.campaigns = append(c.campaigns, campaign{at: saturday.Add(-3*day + 9*time.Hour), cycle: saturday, percent: 86},
			campaign{at: saturday.Add(2 * time.Hour), production: true, cycle: saturday, percent: 89})
	}
	slices.Reverse(c.cycles)
	c.campaigns = append(c.campaigns,
		campaign{at: c.pastAlert.Add(19 * time.Hour), percent: 80},
		campaign{at: c.pastAlert.Add(3*day + 12*time.Hour), production: true, percent: 40},
		campaign{at: c.pastAlert.Add(10*day + 12*time.Hour), production: true, percent: 45},
		campaign{at: c.pastAlert.Add(17*day + 12*time.Hour), production: true, percent: 80},
		campaign{at: today.Add(-4*day + 9*time.Hour), percent: 100},
		campaign{at: today.Add(-3*day + 2*time.Hour), production: true},
		campaign{at: today.Add(-day + 2*time.Hour), production: true, percent: 100})
	slices.SortFunc(c.campaigns, func(a, b campaign) int { return a.at.Compare(b.at) })
	for i := range c.campaigns {
		c.campaigns[i].number = i
	}
	return c
}

// nearest returns the campaign closest to a time, of those that can be a minion's last.
func (c calendar) nearest(at time.Time, production bool) campaign {
	var found campaign
	for _, other := range c.campaigns {
		if other.production == production && (other.full() || other.at.After(c.currentAlert)) && other.at.Sub(at).Abs() < found.at.Sub(at).Abs() {
			found = other
		}
	}
	return found
}

func (c campaign) full() bool { return !c.cycle.IsZero() }

func (c campaign) name() string {
	subject := map[bool]string{true: "Production", false: "Staging and dev"}[c.production]
	if c.full() {
		return subject + ", " + c.cycle.Format("2 January")
	}
	return subject + ", OpenSSL"
}

// turn returns when the campaign was done with a minion.
func (c campaign) turn(id string) time.Time {
	return c.at.Add(time.Duration(waveOf(id)-1)*waveLength + turnLength + time.Duration(luck(id)/waves%1500)*time.Second)
}

func waveOf(id string) int { return 1 + luck(id)%waves }

// luck is a number that a name always has.
func luck(name string) int {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(name)) // a hash takes any write
	return int(hash.Sum32() >> 4)
}
