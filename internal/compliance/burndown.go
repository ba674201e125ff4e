package compliance

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/index"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/internal/vulnerability"
)

// keptBurnDowns is for how many questions the days that can no longer change are remembered.
const keptBurnDowns = 128

// BurnDown is where the minions stood with some packages or advisories.
type BurnDown struct {
	Subject
	// Points has the end of each day that the record covers, oldest first. The last is the present.
	Points []Remaining
	// Related are other names for what may be the same packages, which some of the minions wait for now.
	Related []patch.Related
}

// Remaining accounts for every minion of one day. One that was last seen to need an update is not fixed, whether or not it still answered.
type Remaining struct {
	Day Day
	patch.Progress
}

// BurnDown follows packages, source packages, advisories or CVEs over the last days, in a group or, if that is zero, everywhere.
func (s *Service) BurnDown(ctx context.Context, actor permit.Actor, group int64, about string, dayCount int) (BurnDown, error) {
	q, err := s.ask(ctx, actor, Filter{Group: group})
	if err != nil {
		return BurnDown{}, err
	}
	if err := checkSpan(dayCount); err != nil {
		return BurnDown{}, err
	}
	t, err := s.trackedAbout(ctx, about)
	if err != nil {
		return BurnDown{}, err
	}
	points, err := s.pastProgress(ctx, q, strings.TrimSpace(about), t, dayCount)
	if err != nil {
		return BurnDown{}, err
	}
	v, err := s.viewOf(ctx, q)
	if err != nil {
		return BurnDown{}, err
	}
	byFix, err := s.partByFix(ctx, q, v, t)
	if err != nil {
		return BurnDown{}, err
	}
	related, err := s.patch.RelatedTo(ctx, t.related, v.byState.All())
	return BurnDown{q.Subject, append(points, Remaining{q.Today, byFix.Progress()}), related}, err
}

// pastProgress returns the last days but today.
func (s *Service) pastProgress(ctx context.Context, q question, about string, t tracked, dayCount int) ([]Remaining, error) {
	closed, open := q.splitDays(dayCount)
	key := q.audience() + fmt.Sprintf("%q", []any{about, t.vulnerability, closed[:min(1, len(closed))], closed[max(0, len(closed)-1):]})
	points, known := s.burnDowns.Get(key)
	if !known {
		totals, err := s.closedSpan(ctx, q, closed)
		if err != nil {
			return nil, err
		}
		if points, err = s.countProgress(ctx, q, t, totals.points); err != nil {
			return nil, err
		}
		s.burnDowns.Add(key, points)
	}
	if open = open[:len(open)-1]; len(open) == 0 {
		return slices.Clone(points), nil
	}
	totals, err := s.totalDays(ctx, q, open)
	if err != nil {
		return nil, err
	}
	recent, err := s.countProgress(ctx, q, t, span{}.with(open, totals).points)
	return slices.Concat(points, recent), err
}

// partByFix returns where the minions of a view stand with what is tracked on q's day. countProgress applies the same rule to the record.
func (s *Service) partByFix(ctx context.Context, q question, v view, t tracked) (patch.ByFix, error) {
	waiting, err := s.waitingFor(ctx, q, t.upgrades)
	if err != nil {
		return nil, err
	}
	if t.vulnerability != "" {
		affected, err := s.affectedBy(ctx, q, t)
		doubtful := v.matched.Of(false)
		if q.At.Before(t.knownSince) {
			doubtful = v.byState.All()
		}
		return patch.PartByFix(v.byState.All(), index.Union(waiting, affected), doubtful), err
	}
	perhaps, err := s.waitingFor(ctx, q, t.withRelated())
	return patch.PartByFix(v.byState.All(), index.Union(waiting, v.unfinished.Where(func(name string) bool { return slices.Contains(t.packages, name) })),
		index.Union(perhaps, v.vague.Where(func(vague vagueness) bool { return vague >= t.hiddenBy }))), err
}

// affectedBy returns the minions that the advisories show to have had a vulnerability on q's day, and others that q is not about.
func (s *Service) affectedBy(ctx context.Context, q question, t tracked) (*roaring.Bitmap, error) {
	if !q.Past {
		return s.vulnerabilities.Affected(ctx, s.DB, t.vulnerability)
	}
	waits, err := s.waitsOf(ctx, t, q.At)
	var refs []int64
	for i, ref := range waits.Refs {
		if !waits.From[i].After(q.At) && (waits.Until[i] == nil || waits.Until[i].After(q.At)) {
			refs = append(refs, ref)
		}
	}
	return index.SetOf(refs...), err
}

// waitsOf returns none from before the feeds knew of a vulnerability, as only some of those were recorded.
func (s *Service) waitsOf(ctx context.Context, t tracked, since time.Time) (vulnerability.Waits, error) {
	if t.vulnerability == "" {
		return vulnerability.Waits{}, nil
	}
	return s.vulnerabilities.Waits(ctx, t.vulnerability, slices.MaxFunc([]time.Time{since, t.knownSince}, time.Time.Compare))
}

// withWaits defines u as the waits for the upgrades $1 that had not ended before $2.
// A wait is a row of pending_updates since it last changed, or one of its earlier readings.
const withWaits = `
	WITH waited AS (
		SELECT minion_ref, package, coalesce(returned_at, from_at) AS from_at, until_at FROM pending_updates WHERE upgrade_id = ANY($1) AND until_at IS NULL UNION ALL
		SELECT minion_ref, package, coalesce(returned_at, from_at), until_at FROM pending_updates WHERE upgrade_id = ANY($1) AND until_at >= $2 UNION ALL
		SELECT minion_ref, package, (SELECT min(listed_at) FROM (
			SELECT coalesce(returned_at, from_at) AS listed_at FROM pending_updates WHERE (minion_ref, package) = (e.minion_ref, e.package) AND until_at IS NULL UNION ALL
			SELECT coalesce(returned_at, from_at) FROM pending_updates WHERE (minion_ref, package) = (e.minion_ref, e.package) AND until_at >= e.until_at) later), until_at
		FROM earlier_updates e WHERE upgrade_id = ANY($1) AND until_at >= $2),
	u AS MATERIALIZED (
		SELECT minion_ref, until_at, greatest(from_at, (SELECT max(e.until_at) FROM earlier_updates e
			WHERE e.minion_ref = w.minion_ref AND e.package = w.package AND coalesce(e.until_at < w.until_at, true))) AS from_at FROM waited w)`

// waitingFor returns the minions that were waiting for any of upgrades on q's day, and others that q is not about.
func (s *Service) waitingFor(ctx context.Context, q question, upgrades []int32) (*roaring.Bitmap, error) {
	if !q.Past {
		return s.patch.Offered(ctx, upgrades)
	}
	rows, _ := s.DB.Query(ctx, withWaits+" SELECT minion_ref FROM u WHERE from_at < $2", upgrades, q.End(q.Day))
	refs, err := index.Collect(rows)
	if err != nil {
		return nil, fmt.Errorf("find the waiting minions: %w", err)
	}
	return refs, nil
}

// countProgress works out from the record consecutive days that are over.
func (s *Service) countProgress(ctx context.Context, q question, t tracked, days []Point) ([]Remaining, error) {
	if len(days) == 0 {
		return nil, nil
	}
	ends := slicex.Map(days, func(point Point) time.Time { return q.End(point.Day) })
	waits, err := s.waitsOf(ctx, t, ends[0].Add(-time.Microsecond))
	if err != nil {
		return nil, err
	}
	notFixed, err := s.countWaiting(ctx, q, ends, t.upgrades, waits, "p.unfinished <> '{}' AND p.unfinished && $4", t.packages)
	if err != nil {
		return nil, err
	}
	doubtful := "(p.state = 'unknown' OR p.doubted OR p.unfinished <> '{}' OR p.vague >= $4)"
	if t.vulnerability != "" {
		doubtful = "$4::smallint IS NOT NULL AND NOT " + wasMatched
	}
	// Until the feeds knew of a vulnerability, no minion was shown not to have it.
	unproven := slicex.Map(days, func(day Point) int { return day.Counts.Total() })
	if first := slices.IndexFunc(ends, func(end time.Time) bool { return end.After(t.knownSince) }); first >= 0 {
		counted, err := s.countWaiting(ctx, q, ends[first:], t.withRelated(), waits, doubtful, int16(t.hiddenBy))
		if err != nil {
			return nil, err
		}
		copy(unproven[first:], counted)
	}
	points := make([]Remaining, len(days))
	for i, day := range days {
		points[i] = Remaining{day.Day, patch.Progress{NotFixed: notFixed[i], NotKnown: unproven[i] - notFixed[i], Fixed: day.Counts.Total() - unproven[i]}}
	}
	return points, nil
}

// countWaiting counts, at each of ends, the minions that were waiting for any of upgrades, were in one of waits, or whose period p met a condition on $4.
func (s *Service) countWaiting(ctx context.Context, q question, ends []time.Time, upgrades []int32, waits vulnerability.Waits, condition string, argument any) ([]int, error) {
	filter := postgres.Filter{Args: []any{upgrades, ends[0], ends, argument, waits.Refs, waits.From, waits.Until}}
	q.narrow(&filter)
	// Each minion's stretches become ranges of days, merged so that it counts once a day.
	rows, _ := s.DB.Query(ctx, withWaits+`,
		stretches AS (
			SELECT u.minion_ref, greatest(u.from_at, p.from_at) AS from_at, greatest(u.from_at, least(u.until_at, p.until_at, 'infinity')) AS until_at, p.groups
			FROM (SELECT minion_ref, from_at, until_at FROM u UNION ALL SELECT * FROM unnest($5::bigint[], $6::timestamptz[], $7::timestamptz[])) u
			JOIN compliance_periods p ON p.minion_ref = u.minion_ref
			WHERE p.from_at < coalesce(u.until_at, 'infinity') AND coalesce(p.until_at > u.from_at AND p.until_at >= $2, true)
			UNION ALL SELECT minion_ref, from_at, coalesce(until_at, 'infinity'), groups FROM compliance_periods p
			WHERE (until_at IS NULL OR until_at >= $2) AND `+condition+`)
		SELECT lower(waiting), upper(waiting), count(*) FROM (
			SELECT unnest(range_agg(int4range(width_bucket(p.from_at, $3::timestamptz[]), width_bucket(p.until_at, $3::timestamptz[])))) AS waiting
			FROM stretches p`+q.joinScope("p", false)+filter.Where()+` GROUP BY p.minion_ref) ranges
		GROUP BY 1, 2`, filter.Args...)
	counts := make([]int, len(ends))
	var first, after, count int
	if _, err := pgx.ForEachRow(rows, []any{&first, &after, &count}, func() error {
		for day := first; day < after; day++ {
			counts[day] += count
		}
		return nil
	}); err != nil {
		return nil, fmt.Errorf("count waiting minions: %w", err)
	}
	return counts, nil
}
