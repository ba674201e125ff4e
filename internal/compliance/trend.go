package compliance

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/saltern/saltern/internal/permit"
)

// keptTrends is how many sums of closed days, which never change, are remembered.
const keptTrends = 32

// Trend is how the figures moved over the last days.
type Trend struct {
	Subject
	// Points has the end of each day that the record covers, oldest first. The last is the present.
	Points []Point
	// Security and All are about the updates that were fixed on those days. Security includes those that may have been.
	Security, All TimeToPatch
}

// Point is the figures at the end of one day.
type Point struct {
	Day    Day
	Counts Counts
}

// TimeToPatch is how long updates waited, from first seen to fixed, rounded down to the hour.
type TimeToPatch struct {
	Fixed       int
	Median, P90 time.Duration
}

// waits counts fixed updates by the whole hours that they waited.
type waits map[int]int

func (w waits) add(other waits) {
	for hours, count := range other {
		w[hours] += count
	}
}

// percentiles go by nearest rank, so each is a wait that some update really had.
func (w waits) percentiles() (result TimeToPatch) {
	for _, count := range w {
		result.Fixed += count
	}
	rank := func(percent int) int { return (result.Fixed*percent + 99) / 100 }
	seen := 0
	for _, hours := range slices.Sorted(maps.Keys(w)) {
		if seen < rank(50) {
			result.Median = time.Duration(hours) * time.Hour
		}
		if seen < rank(90) {
			result.P90 = time.Duration(hours) * time.Hour
		}
		seen += w[hours]
	}
	return result
}

// span is the sum of consecutive days.
type span struct {
	points        []Point
	security, all waits
}

// with returns a longer span.
func (s span) with(days []Day, totals map[Day]dayTotals) span {
	sum := span{slices.Clone(s.points), waits{}, waits{}}
	sum.security.add(s.security)
	sum.all.add(s.all)
	for _, day := range days {
		sum.points = append(sum.points, Point{day, totals[day].Counts})
		sum.security.add(totals[day].Security)
		sum.all.add(totals[day].Security)
		sum.all.add(totals[day].Other)
	}
	return sum
}

// Trend returns the last days of a group, or of everyone if group is zero.
func (s *Service) Trend(ctx context.Context, actor permit.Actor, group int64, dayCount int) (Trend, error) {
	q, err := s.ask(ctx, actor, Filter{Group: group})
	if err != nil {
		return Trend{}, err
	}
	if err := checkSpan(dayCount); err != nil {
		return Trend{}, err
	}
	closed, open := q.splitDays(dayCount)
	earlier, err := s.closedSpan(ctx, q, closed)
	if err != nil {
		return Trend{}, err
	}
	totals, err := s.totalDays(ctx, q, open)
	if err != nil {
		return Trend{}, err
	}
	sum := earlier.with(open, totals)
	if sum.points[len(sum.points)-1].Counts, err = s.count(ctx, q); err != nil {
		return Trend{}, err
	}
	return Trend{Subject: q.Subject, Points: sum.points, Security: sum.security.percentiles(), All: sum.all.percentiles()}, nil
}

// splitDays parts the last days into those that can no longer change and the rest, which end with today.
func (q question) splitDays(dayCount int) (closed, open []Day) {
	all := q.lastDays(dayCount)
	firstOpen, _ := slices.BinarySearch(all, min(q.DayOf(q.record.complete), q.DayOf(q.record.now.Add(-lateAnswers))))
	return all[:firstOpen], all[firstOpen:]
}

// audience names who is counted.
func (q question) audience() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %d", q.scope, q.Group.ID)))
}

func (s *Service) closedSpan(ctx context.Context, q question, closed []Day) (span, error) {
	if len(closed) == 0 {
		return span{}, nil
	}
	key := q.audience() + string(closed[0]+closed[len(closed)-1])
	if sum, known := s.trends.Get(key); known {
		return sum, nil
	}
	totals, err := s.closedDays(ctx, q, closed)
	if err != nil {
		return span{}, err
	}
	sum := span{}.with(closed, totals)
	s.trends.Add(key, sum)
	return sum, nil
}
