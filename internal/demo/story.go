package demo

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/saltern/saltern/internal/clean"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/salt"
)

// story is the past of one minion.
type story struct {
	host
	*calendar
	random *rand.Rand
	// member is its time in the fleet.
	member  stretch
	silence stretch
	visits  []visit
	fixed   []fix
	reboots []stretch
}

// visit is a time at which updates were installed on the minion, or should have been.
type visit struct {
	at time.Time
	// campaign is nil for work done outside Saltern.
	campaign         *campaign
	failed, rebooted bool
	changes          []salt.Change
}

// fix is a release that the minion waited for.
type fix struct {
	*release
	stretch
}

func (w *writer) newStory(h host) *story {
	return &story{host: h, calendar: &w.calendar, member: stretch{from: w.start},
		random: rand.New(rand.NewPCG(w.Seed, uint64(luck(h.id))))} //nolint:gosec // Repeatable on purpose.
}

func (s *story) chance(percent int) bool { return s.random.IntN(100) < percent }

func (s *story) between(from, until time.Time) time.Time {
	return from.Add(time.Duration(s.random.Float64() * float64(until.Sub(from)))).Truncate(time.Second)
}

// scanned reports whether anything was ever known of its updates.
func (s *story) scanned() bool { return s.blind == "" || s.blind == clean.Silent }

// tell invents the rest, once member is settled.
func (s *story) tell(releases []release) {
	if !s.scanned() {
		return
	}
	if s.blind == clean.Silent {
		earliest := later(s.member.from, s.daysAgo(25))
		if s.upgradedAt != nil {
			// Its last scan saw that upgrade, and the updates that have come out since.
			earliest = later(s.lastUpgrade(), s.currentAlert.Add(time.Hour))
		}
		s.silence.from = s.between(earliest, later(earliest, s.now.Add(-time.Hour)))
		if s.listsAt != nil {
			s.listsAt = new(earlier(*s.listsAt, s.silence.from))
		}
	}
	last := s.lastUpgrade()
	if s.silence.from.IsZero() {
		s.planSilence(last)
	}
	s.planVisits(last)
	s.install(releases)
	s.datePending(last)
	s.planReboots(last)
}

// lastUpgrade is what the minion says or, if it says nothing, its turn in the last cycle that it was there for.
func (s *story) lastUpgrade() time.Time {
	if s.upgradedAt != nil {
		return earlier(*s.upgradedAt, s.now).Truncate(time.Second)
	}
	end, last := cmp.Or(s.member.until, s.silence.from, s.now), s.start
	for _, c := range s.campaigns {
		if c.full() && c.production == s.production && c.turn(s.id).Before(end) {
			last = c.turn(s.id)
		}
	}
	return last
}

func (s *story) planSilence(last time.Time) {
	silence := s.siteOutage
	if !s.cutOff {
		silence.from = s.between(s.start, s.now)
		silence.until = s.between(silence.from.Add(day), silence.from.Add(6*day))
	}
	if (s.cutOff || s.chance(20)) && silence.from.After(s.member.from) && silence.until.Before(cmp.Or(s.member.until, s.now)) && !silence.covers(last) {
		s.silence = silence
	}
}

// planVisits ends with one at last.
func (s *story) planVisits(last time.Time) {
	add := func(v visit) {
		if !v.at.After(last) && !s.silence.covers(v.at) {
			s.visits = append(s.visits, v)
		}
	}
	for i := range s.campaigns {
		c := &s.campaigns[i]
		at := c.turn(s.id)
		// No later cycle could make up for its last.
		lastChance := at.Equal(last) || c.full() && at.Add(cycleLength).After(last)
		switch {
		case c.production != s.production:
		case lastChance || s.chance(c.percent):
			add(visit{at: at, campaign: c})
		case c.full():
			if c.production && c.cycle.Month()%3 == 0 && s.chance(25) {
				add(visit{at: at, campaign: c, failed: true})
			}
			if s.chance(70) {
				add(visit{at: s.between(at.Add(2*day), at.Add(22*day))})
			}
		}
	}
	slices.SortFunc(s.visits, func(a, b visit) int { return a.at.Compare(b.at) })
	if len(s.visits) == 0 || s.visits[len(s.visits)-1].at.Before(last) {
		add(visit{at: last})
	}
}

// seen returns when a scan first found what was published at a time.
func (s *story) seen(published time.Time) time.Time {
	at := published.Add(time.Duration(luck(s.id)%3600) * time.Second)
	if s.silence.covers(at) && !s.silence.until.IsZero() {
		at = s.silence.until
	}
	// A minion that was there from the start brings its backlog along.
	if s.member.from.After(s.start) {
		at = later(at, s.member.from)
	}
	return at
}

// beforeSilence moves a time back to the last scan of a minion that is offline now.
func (s *story) beforeSilence(at time.Time) time.Time {
	if s.blind == clean.Silent {
		return earlier(at, s.silence.from)
	}
	return at
}

// install leaves out the releases that no visit installed, as the minion does not wait for them now.
func (s *story) install(releases []release) {
	busy := map[string]time.Time{}
	for _, update := range s.pending {
		if update.State != patch.Installable {
			busy[update.Package] = s.now
		}
	}
	for i := range releases {
		r := &releases[i]
		from := s.seen(r.Since)
		stillPending := r.Since.Equal(s.currentAlert) && slices.ContainsFunc(s.pending, isOpenSSL)
		at := slices.IndexFunc(s.visits, func(v visit) bool {
			return v.at.After(from) && (v.campaign == nil || v.campaign.full() || isOpenSSL(r.Update)) && !v.failed
		})
		if at < 0 || stillPending || from.Before(busy[r.Package]) || !s.visits[at].at.After(s.member.from) || s.listsAt != nil && from.After(*s.listsAt) {
			continue
		}
		busy[r.Package] = s.visits[at].at
		s.fixed = append(s.fixed, fix{r, stretch{from, s.visits[at].at}})
		for v := range s.visits[:at+1] {
			if attempt := &s.visits[v]; v == at || attempt.failed && attempt.at.After(from) {
				attempt.changes = append(attempt.changes, salt.Change{Package: r.Package, Old: r.installed, New: r.candidate})
			}
		}
	}
}

// datePending says since when the minion has waited for what it waits for now.
func (s *story) datePending(last time.Time) {
	missed := slices.IndexFunc(s.cycles, func(saturday time.Time) bool { return saturday.Add(-7 * day).After(last) })
	for i := range s.pending {
		update := &s.pending[i]
		roll := time.Duration(luck(cmp.Or(update.Source, update.Package)))
		published := s.now.Add(-day - roll%(24*24)*time.Hour)
		switch {
		case update.State == patch.Held:
			published = s.now.Add(-50*day - roll%(20*24)*time.Hour)
		case missed >= 0:
			published = s.cycles[missed].Add(-4*day - roll%(3*24)*time.Hour)
		case update.Security != "no" && luck(s.id)%7 == 0:
			// These are due soon.
			if published = s.now.Add(-11*day - 12*time.Hour); s.production {
				published = s.now.Add(-8 * day)
			}
		case isOpenSSL(*update):
			published = s.currentAlert
		case update.Security != "no":
			published = s.now.Add(-day - roll%(5*24)*time.Hour)
		}
		if s.listsAt != nil {
			published = earlier(published, s.listsAt.Truncate(time.Second))
		}
		// An upgrade would have installed it, had it been there.
		if update.State == patch.Installable {
			published = later(published, last)
		}
		update.Since = s.beforeSilence(earlier(s.seen(published), update.Since))
	}
}

// planReboots has some of the work outside Saltern leave a reboot to the next visit.
func (s *story) planReboots(last time.Time) {
	for i := 0; i+1 < len(s.visits); i++ {
		v, next := s.visits[i], &s.visits[i+1]
		if v.campaign == nil && len(v.changes) > 0 && len(next.changes) > 0 && !next.failed && s.chance(40) {
			s.reboots, next.rebooted = append(s.reboots, stretch{v.at, next.at}), true
		}
	}
	if s.reboot {
		s.reboots = append(s.reboots, stretch{from: s.beforeSilence(s.seen(later(last, s.between(s.now.Add(-12*day), s.now.Add(-day)))))})
	}
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
