package soak_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

// tally counts what happened, by heading and name, and keeps the longest that work stood still.
type tally struct {
	mu      sync.Mutex
	counts  map[string]map[string]int
	longest time.Duration
	stalled string
}

func (t *tally) add(heading, name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts[heading] == nil {
		t.counts[heading] = map[string]int{}
	}
	t.counts[heading][name]++
}

func (t *tally) under(heading string) map[string]int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.counts[heading])
}

func (t *tally) total(heading string) (total int) {
	for _, count := range t.under(heading) {
		total += count
	}
	return total
}

// stood notes that something has not moved since a time.
func (t *tally) stood(what string, since time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if stall := time.Since(since); stall > t.longest {
		t.longest, t.stalled = stall, what+" from "+since.Format(time.TimeOnly)
	}
}

func (t *tally) report(headings ...string) string {
	var text strings.Builder
	for _, heading := range headings {
		fmt.Fprintf(&text, "\n%s: %d\n", heading, t.total(heading))
		counts := t.under(heading)
		for _, name := range slices.Sorted(maps.Keys(counts)) {
			fmt.Fprintf(&text, "%7d  %s\n", counts[name], name)
		}
	}
	return text.String()
}
