package compliance

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
)

// Timeline is where one minion stands, and how it got there.
type Timeline struct {
	Calendar
	// Now is nil for a minion that is not judged, because its key is not accepted.
	Now *Host
	// From and Until bound the stretches, which come oldest first. There is none for a time when it was not in the fleet.
	From, Until time.Time
	Stretches   []Stretch
}

// Stretch is a time that a minion spent in one state.
type Stretch struct {
	From, Until time.Time
	State       State
	// Reason is the sentence at its end.
	Reason string
}

// Timeline returns the last days of a minion that fleet returned. It needs view:compliance on it.
func (s *Service) Timeline(ctx context.Context, actor permit.Actor, minion fleet.Identity, dayCount int) (Timeline, error) {
	q, err := s.ask(ctx, actor, Filter{})
	if err != nil {
		return Timeline{}, err
	}
	if !actor.Can(permit.ViewCompliance, minion.ID) {
		return Timeline{}, fault.New(fault.NotFound, "not_found", "Minion not found")
	}
	if err := checkSpan(dayCount); err != nil {
		return Timeline{}, err
	}
	timeline := Timeline{Calendar: q.Calendar, From: q.At.Add(-days(dayCount)), Until: q.At}
	rows, _ := s.DB.Query(ctx, `SELECT greatest(from_at, $2), until_at, state, cause, subject, time, limit_days FROM compliance_periods
		WHERE minion_ref = $1 AND coalesce(until_at > $2, true) ORDER BY from_at`, minion.Ref, timeline.From)
	var period recorded
	open := false
	if _, err := pgx.ForEachRow(rows, []any{&period.From, &period.Until, &period.State, &period.Cause, &period.Subject, &period.Time, &period.LimitDays}, func() error {
		stretch := Stretch{From: period.From, Until: q.At, State: period.State}
		if open = period.Until == nil; !open {
			stretch.Until = *period.Until
		}
		stretch.Reason = period.Sentence(stretch.Until.Add(-time.Microsecond))
		if last := len(timeline.Stretches) - 1; last >= 0 && timeline.Stretches[last].State == stretch.State && timeline.Stretches[last].Until.Equal(stretch.From) {
			stretch.From, timeline.Stretches = timeline.Stretches[last].From, timeline.Stretches[:last]
		}
		timeline.Stretches = append(timeline.Stretches, stretch)
		return nil
	}); err != nil {
		return timeline, fmt.Errorf("read the minion's verdicts: %w", err)
	}
	if !open {
		return timeline, nil
	}
	if err := s.nameGroups(ctx, &q); err != nil {
		return timeline, err
	}
	hosts, err := s.readHosts(ctx, q, []int64{minion.Ref})
	if len(hosts) > 0 {
		timeline.Now = &hosts[0]
	}
	return timeline, err
}

func checkSpan(dayCount int) error {
	if dayCount < 1 || dayCount > MaxRetentionDays {
		return fault.New(fault.Invalid, "bad_days", "Ask for 1 to %d days.", MaxRetentionDays)
	}
	return nil
}
