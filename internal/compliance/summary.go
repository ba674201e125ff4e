package compliance

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
)

// The ways to break figures down. ByGrain is a prefix, as in "grain:env" or "grain:ec2:region".
const (
	ByGroup = "group"
	ByOS    = "os"
	ByGrain = "grain:"
)

const (
	topPackages = 10
	daySeconds  = int64(oneDay / time.Second)
)

// Summary is the state of the minions that a Filter selects.
type Summary struct {
	Subject
	Counts Counts
	// Breakdown has the most overdue and unknown minions first. A minion counts
	// once for each of its groups, or each value of a grain that is a list.
	Breakdown []Slice
	// Ages and Packages are empty for a past day.
	Ages     []AgeBucket
	Packages []PackageImpact
}

// Slice is one row of a breakdown.
type Slice struct {
	// Key is the group's id or NoGroup, or else the system or the grain's value, which is empty if not known.
	Key, Label string
	Counts     Counts
}

// AgeBucket counts the minions whose longest-waiting update is FromDays old, and less than
// UntilDays unless that is zero. Unknown minions and wholly exempt ones are in no bucket.
type AgeBucket struct {
	FromDays, UntilDays int
	Minions             int
}

// AgeBuckets returns the buckets, with no minions in them.
func AgeBuckets() []AgeBucket {
	return []AgeBucket{{0, 7, 0}, {7, 14, 0}, {14, 30, 0}, {30, 60, 0}, {60, 90, 0}, {90, 0, 0}}
}

func (a AgeBucket) holds(e *entry, now int64) bool {
	age := int(max(now-e.waitingSince, 0) / daySeconds)
	return e.waitingSince != 0 && age >= a.FromDays && (a.UntilDays == 0 || age < a.UntilDays)
}

// PackageImpact says what updating one package would achieve.
type PackageImpact struct {
	Package string
	// Overdue is how many minions it is overdue on, and Alone on how many of them nothing else is wrong.
	Overdue, Alone int
}

// tally counts by position in States.
type tally [5]int

func (t tally) counts() (counts Counts) {
	for i, state := range States() {
		*counts.of(state) = t[i]
	}
	return counts
}

// Count returns how many minions are in each state, and what that is about.
func (s *Service) Count(ctx context.Context, actor permit.Actor, filter Filter) (Counts, Subject, error) {
	q, err := s.ask(ctx, actor, filter)
	if err != nil {
		return Counts{}, Subject{}, err
	}
	counts, err := s.count(ctx, q)
	return counts, q.Subject, err
}

// FleetCounts is Count for the whole fleet, now. The caller checks who may see it.
func (s *Service) FleetCounts(ctx context.Context) (Counts, error) {
	h, err := s.catchUp(ctx)
	if err != nil {
		return Counts{}, err
	}
	return s.count(ctx, question{head: h})
}

func (s *Service) count(ctx context.Context, q question) (Counts, error) {
	var all tally
	err := s.look(ctx, q, func(v *view) {
		if v.memo.all == nil {
			v.memo.all = new(v.count())
		}
		all = *v.memo.all
	})
	return all.counts(), err
}

func (v *view) count() (counted tally) {
	for i := range v.entries {
		if v.holds(i) {
			counted[v.entries[i].state]++
		}
	}
	return counted
}

func (v *view) countAmong(refs *roaring.Bitmap) (counted tally) {
	refs.Iterate(func(ref uint32) bool {
		if int(ref) >= len(v.byRef) {
			return false
		}
		if i := int(v.byRef[ref]) - 1; i >= 0 && v.holds(i) {
			counted[v.entries[i].state]++
		}
		return true
	})
	return counted
}

// Summary returns the figures, broken down ByGroup, which is the default, ByOS or ByGrain.
func (s *Service) Summary(ctx context.Context, actor permit.Actor, filter Filter, by string) (Summary, error) {
	q, err := s.ask(ctx, actor, filter)
	if err != nil {
		return Summary{}, err
	}
	var values grainValues
	switch grain, isGrain := strings.CutPrefix(by, ByGrain); {
	case isGrain:
		values, err = s.grainValues(ctx, actor, q, grain)
	case by == ByGroup || by == "":
		err = s.nameGroups(ctx, &q)
	case by != ByOS:
		err = unknownBreakdown(by)
	}
	if err != nil {
		return Summary{}, err
	}
	summary := Summary{Subject: q.Subject}
	err = s.look(ctx, q, func(v *view) {
		if v.memo.sums == nil || !v.memo.sums.holdsAt(q.At) {
			v.memo.sums = new(v.sum(q.At))
		}
		sums := v.memo.sums
		summary.Counts = sums.all.counts()
		if !q.Past {
			summary.Ages, summary.Packages = slices.Clone(sums.ages), slices.Clone(sums.packages)
		}
		switch {
		case values != nil:
			summary.Breakdown = v.sliceByValue(values, sums.all)
		case by == ByOS:
			summary.Breakdown = v.sliceBySystem(sums.systems)
		default:
			summary.Breakdown = v.sliceByGroup(sums.groupSets, q)
		}
	})
	slices.SortFunc(summary.Breakdown, func(a, b Slice) int {
		return cmp.Or(b.Counts.Overdue+b.Counts.Unknown-a.Counts.Overdue-a.Counts.Unknown,
			strings.Compare(strings.ToLower(a.Label), strings.ToLower(b.Label)), strings.Compare(a.Key, b.Key))
	})
	return summary, err
}

func unknownBreakdown(by string) error {
	return fault.New(fault.Invalid, "unknown_breakdown", "Figures are broken down by group, os or grain:NAME, not by %q.", by)
}

// sums are everything that one pass over a view counts.
type sums struct {
	all                tally
	systems, groupSets []tally
	ages               []AgeBucket
	// packages are the most overdue.
	packages []PackageImpact
	// Between these Unix times no minion moves to another age bucket.
	from, until int64
}

func (s *sums) holdsAt(at time.Time) bool { return s.from <= at.Unix() && at.Unix() < s.until }

func (v *view) sum(at time.Time) sums {
	s := sums{systems: make([]tally, len(v.systems.values)), groupSets: make([]tally, len(v.groupSets.values)),
		ages: AgeBuckets(), packages: make([]PackageImpact, len(v.packages.values))}
	for i, name := range v.packages.values {
		s.packages[i].Package = name
	}
	s.from, s.until = at.Unix(), math.MaxInt64
	for i := range v.entries {
		if !v.holds(i) {
			continue
		}
		e := &v.entries[i]
		s.all[e.state]++
		s.systems[e.system][e.state]++
		s.groupSets[e.groupSet][e.state]++
		for bucket := range s.ages {
			if s.ages[bucket].holds(e, s.from) {
				if s.ages[bucket].Minions++; s.ages[bucket].UntilDays > 0 {
					s.until = min(s.until, e.waitingSince+int64(s.ages[bucket].UntilDays)*daySeconds)
				}
				break
			}
		}
		for _, overdue := range e.overdue {
			s.packages[overdue].Overdue++
		}
		if e.onlyPackages && len(e.overdue) == 1 {
			s.packages[e.overdue[0]].Alone++
		}
	}
	s.packages = mostOverdue(s.packages)
	return s
}

func mostOverdue(packages []PackageImpact) []PackageImpact {
	packages = slices.DeleteFunc(packages, func(impact PackageImpact) bool { return impact.Overdue == 0 })
	slices.SortFunc(packages, func(a, b PackageImpact) int {
		if order := cmp.Or(b.Overdue-a.Overdue, b.Alone-a.Alone); order != 0 {
			return order
		}
		return strings.Compare(a.Package, b.Package)
	})
	return slices.Clone(packages[:min(len(packages), topPackages)])
}

const notKnown = "Not known"

func (v *view) sliceBySystem(tallies []tally) (breakdown []Slice) {
	for i, system := range v.systems.values {
		if tallies[i] != (tally{}) {
			breakdown = append(breakdown, Slice{system, cmp.Or(system, notKnown), tallies[i].counts()})
		}
	}
	return breakdown
}

func (v *view) sliceByGroup(tallies []tally, q question) (breakdown []Slice) {
	byGroup := map[int64]Counts{}
	for i, groups := range v.groupSets.values {
		if tallies[i] == (tally{}) {
			continue
		}
		if len(groups) == 0 {
			groups = []int64{NoGroup}
		}
		for _, id := range groups {
			counts := byGroup[id]
			counts.add(tallies[i].counts())
			byGroup[id] = counts
		}
	}
	for id, counts := range byGroup {
		breakdown = append(breakdown, Slice{strconv.FormatInt(id, 10), q.group(id).Name, counts})
	}
	return breakdown
}
