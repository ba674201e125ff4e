package maintenance

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/slicex"
)

// joinDays is how far openings that touch are joined into one.
const joinDays = 14

// NextOpenings returns, for each minion, the opening that covers now or else the
// next one. chosen, unless 0, is a further window that must be open too. A minion
// with no opening in sight is absent, and so are all if chosen no longer exists.
// An opening that covers now starts at now.
func NextOpenings(ctx context.Context, conn postgres.Conn, refs []int64, chosen int64, now time.Time) (map[int64]Opening, error) {
	windows, err := Windows(ctx, conn)
	if err != nil {
		return nil, err
	}
	freezes, err := Freezes(ctx, conn, now)
	if err != nil {
		return nil, err
	}
	var required [][]Window
	if chosen != 0 {
		required = append(required, slicex.Filter(windows, func(w Window) bool { return w.ID == chosen }))
	}
	openings := map[int64]Opening{}
	var groups, members []int64
	// Minions that are in the same groups have the same timetable. A deleted group
	// keeps its last members here, so that deleting it lifts no window or freeze.
	rows, _ := conn.Query(ctx, `
		WITH bound AS (
			SELECT minion_ref AS ref, array_agg(DISTINCT group_id ORDER BY group_id) AS groups
			FROM group_members JOIN groups g ON g.id = group_id
			WHERE (until_at IS NULL OR until_at >= g.deleted_at)
			  AND group_id IN (SELECT unnest(group_ids) FROM windows UNION SELECT unnest(group_ids) FROM freezes WHERE until_at > $2)
			GROUP BY minion_ref)
		SELECT groups, array_agg(ref) FROM unnest($1::bigint[]) ref LEFT JOIN bound USING (ref) GROUP BY groups`, refs, now)
	_, err = pgx.ForEachRow(rows, []any{&groups, &members}, func() error {
		table := timetable{required: required, freezes: slicex.Filter(freezes, func(f Freeze) bool { return f.binds(groups) })}
		if own := slicex.Filter(windows, func(w Window) bool { return w.binds(groups) }); len(own) > 0 {
			table.required = append(slices.Clone(required), own)
		}
		if opening, found := table.next(now); found {
			for _, ref := range members {
				openings[ref] = opening
			}
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read the minions' groups: %w", err)
	}
	return openings, nil
}

func (r Binding) binds(groups []int64) bool {
	return r.Everyone || slices.ContainsFunc(r.GroupIDs, func(id int64) bool { return slices.Contains(groups, id) })
}

// timetable is what limits one minion: a window of each required set must be open, and no freeze in force.
type timetable struct {
	required [][]Window
	freezes  []Freeze
}

// next moves a time forward past each obstacle until none is left.
func (t timetable) next(now time.Time) (Opening, bool) {
	for at := now; at.Before(now.AddDate(0, 0, horizonDays)); {
		opening, found := t.limitsAt(at)
		if !found {
			break
		}
		if opening.Start.Equal(at) {
			return t.joined(opening), true
		}
		at = opening.Start
	}
	return Opening{}, false
}

// joined lengthens an opening by those that follow without a break, as when two windows overlap.
func (t timetable) joined(opening Opening) Opening {
	for !opening.End.IsZero() && opening.End.Before(opening.Start.AddDate(0, 0, joinDays)) {
		more, found := t.limitsAt(opening.End)
		if !found || !more.Start.Equal(opening.End) {
			break
		}
		opening.End = more.End
	}
	return opening
}

// limitsAt returns an opening that starts at at if nothing is in the way. Otherwise only its start means anything: nothing opens sooner.
func (t timetable) limitsAt(at time.Time) (Opening, bool) {
	opening := Opening{Start: at}
	for _, windows := range t.required {
		first, found := earliest(windows, at)
		if !found {
			return Opening{}, false
		}
		opening = opening.within(first)
	}
	for _, freeze := range t.freezes {
		if freeze.From.After(at) {
			opening = opening.within(Opening{End: freeze.From})
		} else {
			opening = opening.within(Opening{Start: freeze.Until})
		}
	}
	return opening, true
}

func earliest(windows []Window, from time.Time) (first Opening, found bool) {
	for _, window := range windows {
		for opening := range window.Schedule.Openings(from) {
			if !found || opening.Start.Before(first.Start) {
				first, found = opening, true
			}
			break
		}
	}
	return first, found
}

func (o Opening) within(limit Opening) Opening {
	if limit.Start.After(o.Start) {
		o.Start = limit.Start
	}
	if !limit.End.IsZero() && (o.End.IsZero() || limit.End.Before(o.End)) {
		o.End = limit.End
	}
	return o
}
