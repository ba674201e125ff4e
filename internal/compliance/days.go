package compliance

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/slicex"
)

// dayTotals are the states at the end of a day, and the updates that were fixed during it.
type dayTotals struct {
	Counts   Counts `json:"counts"`
	Security waits  `json:"security"`
	Other    waits  `json:"other"`
}

// closedDays returns the totals of consecutive days that can no longer change, and stores those that it had to work out.
func (s *Service) closedDays(ctx context.Context, q question, closed []Day) (map[Day]dayTotals, error) {
	rows, _ := s.DB.Query(ctx, "SELECT to_char(day, 'YYYY-MM-DD'), totals FROM compliance_days WHERE audience = $1 AND day BETWEEN $2::text::date AND $3::text::date",
		q.audience(), closed[0], closed[len(closed)-1])
	stored := map[Day]dayTotals{}
	var day Day
	var totals dayTotals
	if _, err := pgx.ForEachRow(rows, []any{&day, &totals}, func() error {
		stored[day], totals = totals, dayTotals{}
		return nil
	}); err != nil {
		return nil, fmt.Errorf("read daily totals: %w", err)
	}
	missing := slices.DeleteFunc(slices.Clone(closed), func(day Day) bool { _, known := stored[day]; return known })
	if len(missing) == 0 {
		return stored, nil
	}
	missing = closed[slices.Index(closed, missing[0]) : slices.Index(closed, missing[len(missing)-1])+1]
	fresh, err := s.totalDays(ctx, q, missing)
	if err != nil {
		return nil, err
	}
	maps.Copy(stored, fresh)
	if _, err := s.DB.Exec(ctx, "INSERT INTO compliance_days SELECT $1, key::date, value FROM jsonb_each($2) ORDER BY key ON CONFLICT DO NOTHING",
		q.audience(), fresh); err != nil {
		return nil, fmt.Errorf("store daily totals: %w", err)
	}
	return stored, nil
}

// totalDays works consecutive days out from the record. It leaves today's Counts empty.
func (s *Service) totalDays(ctx context.Context, q question, span []Day) (map[Day]dayTotals, error) {
	totals, ends := slicex.Map(span, func(Day) dayTotals { return dayTotals{Security: waits{}, Other: waits{}} }), slicex.Map(span, q.End)
	if err := s.countFixes(ctx, q, q.End(span[0].Add(-1)), ends, totals); err != nil {
		return nil, fmt.Errorf("count fixed updates: %w", err)
	}
	if span[len(span)-1] == q.Today {
		ends = ends[:len(ends)-1]
	}
	if len(ends) > 0 {
		if err := s.countStates(ctx, q, ends, totals); err != nil {
			return nil, fmt.Errorf("count past states: %w", err)
		}
	}
	byDay := map[Day]dayTotals{}
	for i, day := range span {
		byDay[day] = totals[i]
	}
	return byDay, nil
}

// joinScope joins the minion m of a table, if the scope needs it. For few
// rows it looks each up, where a join would test every minion's id.
func (q question) joinScope(table string, few bool) string {
	if len(q.scope) == 0 {
		return ""
	}
	if few {
		return " CROSS JOIN LATERAL (SELECT id FROM minions WHERE ref = " + table + ".minion_ref LIMIT 1) m"
	}
	return " JOIN minions m ON m.ref = " + table + ".minion_ref"
}

// countStates uses that width_bucket gives the number of days that had ended by a time.
func (s *Service) countStates(ctx context.Context, q question, ends []time.Time, totals []dayTotals) error {
	var filter postgres.Filter
	bounds := filter.Param(ends) + "::timestamptz[]"
	filter.Add("p.from_at < " + filter.Param(ends[len(ends)-1]) + " AND (p.until_at IS NULL OR p.until_at >= " + filter.Param(ends[0]) + ")")
	q.narrow(&filter)
	rows, _ := s.DB.Query(ctx, "SELECT p.state, width_bucket(p.from_at, "+bounds+"), width_bucket(coalesce(p.until_at, 'infinity'), "+bounds+"), count(*)"+
		" FROM compliance_periods p"+q.joinScope("p", false)+filter.Where()+" GROUP BY 1, 2, 3", filter.Args...)
	var state State
	var first, after, count int
	_, err := pgx.ForEachRow(rows, []any{&state, &first, &after, &count}, func() error {
		for day := first; day < after; day++ {
			*totals[day].Counts.of(state) += count
		}
		return nil
	})
	return err
}

func (s *Service) countFixes(ctx context.Context, q question, start time.Time, ends []time.Time, totals []dayTotals) error {
	var filter postgres.Filter
	// Today and yesterday are counted for each request.
	bounds, from := filter.Param(ends)+"::timestamptz[]", " FROM pending_updates u"+q.joinScope("u", len(ends) <= 2)
	filter.Add("u.until_at >= " + filter.Param(start) + " AND u.until_at < " + filter.Param(ends[len(ends)-1]) + " AND u.state <> 'phased' AND NOT u.withdrawn")
	if q.narrow(&filter); q.Group.ID != 0 {
		from += ` CROSS JOIN LATERAL (SELECT groups FROM compliance_periods
			WHERE minion_ref = u.minion_ref AND from_at <= u.until_at ORDER BY from_at DESC LIMIT 1) p`
	}
	rows, _ := s.DB.Query(ctx, "SELECT width_bucket(u.until_at, "+bounds+"), u.security <> 'no', floor(date_part('epoch', u.until_at - u.from_at) / 3600)::integer, count(*)"+
		from+filter.Where()+" GROUP BY 1, 2, 3", filter.Args...)
	var day, hours, count int
	var security bool
	_, err := pgx.ForEachRow(rows, []any{&day, &security, &hours, &count}, func() error {
		if security {
			totals[day].Security[hours] += count
		} else {
			totals[day].Other[hours] += count
		}
		return nil
	})
	return err
}
