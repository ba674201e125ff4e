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

func (s *span) add(day Day, totals dayTotals) {
	s.points = append(s.points, Point{day, totals.Counts})
	s.security.add(totals.Security)
	s.all.add(totals.Security)
	s.all.add(totals.Other)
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
	if totals[len(totals)-1].Counts, err = s.count(ctx, q); err != nil {
		return Trend{}, err
	}
	sum := span{slices.Clone(earlier.points), maps.Clone(earlier.security), maps.Clone(earlier.all)}
	for i, day := range open {
		sum.add(day, totals[i])
	}
	return Trend{Subject: q.Subject, Points: sum.points, Security: sum.security.percentiles(), All: sum.all.percentiles()}, nil
}

// splitDays parts the last days into those that can no longer change and the rest, which end with today.
func (q question) splitDays(dayCount int) (closed, open []Day) {
	all := q.lastDays(dayCount)
	firstOpen, _ := slices.BinarySearch(all, min(q.DayOf(q.head.complete), q.DayOf(q.head.now.Add(-lateAnswers))))
	return all[:firstOpen], all[firstOpen:]
}

// audience names who is counted.
func (q question) audience() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %d", q.scope, q.Group.ID)))
}

func (s *Service) closedSpan(ctx context.Context, q question, closed []Day) (span, error) {
	sum := span{security: waits{}, all: waits{}}
	if len(closed) == 0 {
		return sum, nil
	}
	key := q.audience() + string(closed[0]+closed[len(closed)-1])
	if cached, known := s.trends.Get(key); known {
		return cached, nil
	}
	totals, err := s.closedDays(ctx, q, closed)
	if err != nil {
		return sum, err
	}
	for _, day := range closed {
		sum.add(day, totals[day])
	}
	s.trends.Add(key, sum)
	return sum, nil
}
