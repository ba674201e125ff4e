package compliance

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/slicex"
)

// keptBurnDowns is for how many questions the days that can no longer change are remembered.
const keptBurnDowns = 128

// BurnDown is how many minions were waiting for one package or advisory.
type BurnDown struct {
	Subject
	// Points has the end of each day that the record covers, oldest first. The last is the present.
	Points []Remaining
}

// Remaining counts the minions that were last seen to need an update, whether or not they still answered.
type Remaining struct {
	Day     Day
	Minions int
}

// upgradesAbout returns the upgrades of a package or source package, or that mention an advisory or CVE.
func (s *Service) upgradesAbout(ctx context.Context, about string) ([]int32, error) {
	if about = postgres.Text(strings.TrimSpace(about)); about == "" || len(about) > MaxSearchLength {
		return nil, fault.New(fault.Invalid, fleet.BadSearch, "Name a package, an advisory or a CVE in at most %d characters.", MaxSearchLength)
	}
	name, _, _ := strings.Cut(about, ":")
	rows, _ := s.DB.Query(ctx, "SELECT id FROM upgrades WHERE name = $1 OR source = $1 OR mentions @> ARRAY[$2]", name, strings.ToUpper(about))
	ids, err := pgx.CollectRows(rows, pgx.RowTo[int32])
	if err != nil {
		return nil, fmt.Errorf("find the updates: %w", err)
	}
	return ids, nil
}

// BurnDown follows a package, source package, advisory or CVE over the last days, in a group or, if that is zero, everywhere.
func (s *Service) BurnDown(ctx context.Context, actor permit.Actor, group int64, about string, dayCount int) (BurnDown, error) {
	q, err := s.ask(ctx, actor, Filter{Group: group})
	if err != nil {
		return BurnDown{}, err
	}
	if err := checkSpan(dayCount); err != nil {
		return BurnDown{}, err
	}
	upgrades, err := s.upgradesAbout(ctx, about)
	if err != nil {
		return BurnDown{}, err
	}
	closed, open := q.splitDays(dayCount)
	key := q.audience() + fmt.Sprintf("%q", []any{strings.TrimSpace(about), closed[:min(1, len(closed))], closed[max(0, len(closed)-1):]})
	points, known := s.burnDowns.Get(key)
	if !known {
		if points, err = s.countWaiting(ctx, q, upgrades, closed); err != nil {
			return BurnDown{}, err
		}
		s.burnDowns.Add(key, points)
	}
	recent, err := s.countWaiting(ctx, q, upgrades, open[:len(open)-1])
	if err != nil {
		return BurnDown{}, err
	}
	offered, err := s.patch.Offered(ctx, upgrades)
	if err != nil {
		return BurnDown{}, err
	}
	today := Remaining{Day: q.Today}
	err = s.look(ctx, q, func(v *view) { today.Minions = v.countAmong(offered).counts().Total() })
	return BurnDown{q.Subject, slices.Concat(points, recent, []Remaining{today})}, err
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

// waitingFor returns the minions that a burn-down counts for q's day, and others that q is not about.
func (s *Service) waitingFor(ctx context.Context, q question, about string) (*roaring.Bitmap, error) {
	upgrades, err := s.upgradesAbout(ctx, about)
	if err != nil {
		return nil, err
	}
	if !q.Past {
		return s.patch.Offered(ctx, upgrades)
	}
	rows, _ := s.DB.Query(ctx, withWaits+" SELECT minion_ref FROM u WHERE from_at < $2", upgrades, q.End(q.Day))
	refs, err := pgx.CollectRows(rows, pgx.RowTo[int64])
	if err != nil {
		return nil, fmt.Errorf("find the waiting minions: %w", err)
	}
	return fleet.SetOf(refs...), nil
}

// countWaiting works out from the record consecutive days that are over.
func (s *Service) countWaiting(ctx context.Context, q question, upgrades []int32, span []Day) ([]Remaining, error) {
	points, ends := slicex.Map(span, func(day Day) Remaining { return Remaining{Day: day} }), q.ends(span)
	if len(span) == 0 {
		return points, nil
	}
	filter := postgres.Filter{Args: []any{upgrades, ends[0], ends}}
	filter.Add("p.from_at < coalesce(u.until_at, 'infinity') AND coalesce(p.until_at > u.from_at AND p.until_at >= $2, true)")
	q.narrow(&filter)
	// Each minion's waits become ranges of days, merged so that it counts once a day.
	rows, _ := s.DB.Query(ctx, withWaits+`
		SELECT lower(waiting), upper(waiting), count(*) FROM (
			SELECT unnest(range_agg(int4range(width_bucket(greatest(u.from_at, p.from_at), $3::timestamptz[]),
				width_bucket(greatest(u.from_at, least(u.until_at, p.until_at, 'infinity')), $3::timestamptz[])))) AS waiting
			FROM u JOIN compliance_periods p ON p.minion_ref = u.minion_ref`+q.joinScope("u", false)+filter.Where()+` GROUP BY u.minion_ref) ranges
		GROUP BY 1, 2`, filter.Args...)
	var first, after, count int
	if _, err := pgx.ForEachRow(rows, []any{&first, &after, &count}, func() error {
		for day := first; day < after; day++ {
			points[day].Minions += count
		}
		return nil
	}); err != nil {
		return nil, fmt.Errorf("count waiting minions: %w", err)
	}
	return points, nil
}
