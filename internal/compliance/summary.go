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
	"github.com/saltern/saltern/internal/index"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/slicex"
)

// The ways to break figures down. ByGrain is a prefix, as in "grain:env" or "grain:ec2:region".
const (
	ByGroup = "group"
	ByOS    = "os"
	ByGrain = "grain:"
)

const (
	topPackages    = 10
	maxGrainLength = 200
	daySeconds     = int64(oneDay / time.Second)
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

func (a AgeBucket) holds(waitingSince, now int64) bool {
	age := int(max(now-waitingSince, 0) / daySeconds)
	return waitingSince != 0 && age >= a.FromDays && (a.UntilDays == 0 || age < a.UntilDays)
}

// PackageImpact says what updating one package would achieve.
type PackageImpact struct {
	Package string
	// Overdue is how many minions it is overdue on, and Alone on how many of them nothing else is wrong.
	Overdue, Alone int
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
	return s.count(ctx, question{record: h})
}

func (s *Service) count(ctx context.Context, q question) (Counts, error) {
	v, err := s.viewOf(ctx, q)
	return v.counts(), err
}

// Summary returns the figures, broken down ByGroup, which is the default, ByOS or ByGrain.
func (s *Service) Summary(ctx context.Context, actor permit.Actor, filter Filter, by string) (Summary, error) {
	q, err := s.ask(ctx, actor, filter)
	if err != nil {
		return Summary{}, err
	}
	v, err := s.viewOf(ctx, q)
	if err != nil {
		return Summary{}, err
	}
	summary, figures := Summary{Subject: q.Subject, Counts: v.counts()}, v.figuresAt(q.At)
	if !q.Past {
		summary.Ages, summary.Packages = slices.Clone(figures.ages), slices.Clone(figures.packages)
	}
	switch grain, isGrain := strings.CutPrefix(by, ByGrain); {
	case isGrain:
		var values index.Sets[string]
		values, err = s.grainValues(ctx, actor, q, v, grain)
		summary.Breakdown = slicesByName(countEach(v, values))
	case by == ByOS:
		summary.Breakdown = slicesByName(figures.bySystem)
	case by == ByGroup || by == "":
		err = s.nameGroups(ctx, &q)
		for id, counts := range figures.byGroup {
			summary.Breakdown = append(summary.Breakdown, Slice{strconv.FormatInt(id, 10), q.group(id).Name, counts})
		}
	default:
		err = unknownBreakdown(by)
	}
	if err != nil {
		return Summary{}, err
	}
	slices.SortFunc(summary.Breakdown, func(a, b Slice) int {
		return cmp.Or(b.Counts.Overdue+b.Counts.Unknown-a.Counts.Overdue-a.Counts.Unknown,
			strings.Compare(strings.ToLower(a.Label), strings.ToLower(b.Label)), strings.Compare(a.Key, b.Key))
	})
	return summary, nil
}

func unknownBreakdown(by string) error {
	return fault.New(fault.Invalid, "unknown_breakdown", "Figures are broken down by group, os or grain:NAME, not by %q.", by)
}

func slicesByName(counted map[string]Counts) (breakdown []Slice) {
	for name, counts := range counted {
		breakdown = append(breakdown, Slice{name, cmp.Or(name, "Not known"), counts})
	}
	return breakdown
}

// grainValues has the minions with each value of a grain. Those of v that lack it, or whose grains the reader may not view, have the value "".
func (s *Service) grainValues(ctx context.Context, actor permit.Actor, q question, v view, grain string) (index.Sets[string], error) {
	switch grain = strings.TrimSpace(grain); {
	case grain == "" || len(grain) > maxGrainLength:
		return nil, fault.New(fault.Invalid, "bad_grain", "Name a grain in at most %d characters, such as env or ec2:region.", maxGrainLength)
	case q.Past:
		return nil, fault.New(fault.Invalid, "no_grain_history", "Grains are not kept for past days. Make a group of the grain to follow it over time.")
	}
	values, err := s.fleet.GrainValues(ctx, actor, grain)
	if err != nil {
		return nil, err
	}
	values[""] = roaring.AndNot(v.byState.All(), values.All())
	return values, nil
}

// figures are those of a view that take long to count.
type figures struct {
	bySystem map[string]Counts
	byGroup  map[int64]Counts
	ages     []AgeBucket
	// packages are the most overdue.
	packages []PackageImpact
	// Between these Unix times no minion moves to another age bucket.
	from, until int64
}

func (v view) figuresAt(at time.Time) *figures {
	now := at.Unix()
	if f, known := v.figures.Get(v.key); known && f.from <= now && now < f.until {
		return f
	}
	members := v.byState.All()
	f := &figures{countEach(v, v.systems), countEach(v, v.groups), AgeBuckets(), v.mostOverdue(members), now, math.MaxInt64}
	for ref := range roaring.Values(members) {
		since := v.waitingSince[ref]
		if bucket := slices.IndexFunc(f.ages, func(a AgeBucket) bool { return a.holds(since, now) }); bucket >= 0 {
			if f.ages[bucket].Minions++; f.ages[bucket].UntilDays > 0 {
				f.until = min(f.until, since+int64(f.ages[bucket].UntilDays)*daySeconds)
			}
		}
	}
	v.figures.Add(v.key, f)
	return f
}

func (s *standings) mostOverdue(members *roaring.Bitmap) []PackageImpact {
	packages := []PackageImpact{}
	for name, refs := range s.overdue {
		if overdue := index.Overlap(refs, members); overdue > 0 {
			packages = append(packages, PackageImpact{name, overdue, index.Overlap(s.alone.Of(name), members)})
		}
	}
	slices.SortFunc(packages, func(a, b PackageImpact) int {
		return cmp.Or(b.Overdue-a.Overdue, b.Alone-a.Alone, strings.Compare(a.Package, b.Package))
	})
	return slices.Clone(slicex.Page(packages, 0, topPackages))
}
