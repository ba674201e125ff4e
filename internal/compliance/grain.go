package compliance

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
)

const maxGrainLength = 200

// grainValues has the minions with each value of a grain, of those whose grains the reader may view.
type grainValues map[string]*roaring.Bitmap

func (s *Service) grainValues(ctx context.Context, actor permit.Actor, q question, grain string) (grainValues, error) {
	switch grain = strings.TrimSpace(grain); {
	case grain == "" || len(grain) > maxGrainLength:
		return nil, fault.New(fault.Invalid, "bad_grain", "Name a grain in at most %d characters, such as env or ec2:region.", maxGrainLength)
	case q.Past:
		return nil, fault.New(fault.Invalid, "no_grain_history", "Grains are not kept for past days. Make a group of the grain to follow it over time.")
	}
	return s.fleet.GrainValues(ctx, actor, grain)
}

func (values grainValues) withAny() *roaring.Bitmap {
	return roaring.FastOr(slices.Collect(maps.Values(values))...)
}

// having returns the test of a ref for one value. A minion without the grain has the value "".
func (values grainValues) having(value string) func(ref int64) bool {
	refs := values[value]
	if value == "" {
		refs = values.withAny()
	}
	return func(ref int64) bool { return refs != nil && refs.ContainsInt(int(ref)) == (value != "") }
}

func (v *view) sliceByValue(values grainValues, all tally) (breakdown []Slice) {
	for value, refs := range values {
		if counted := v.countAmong(refs); counted != (tally{}) {
			breakdown = append(breakdown, Slice{value, value, counted.counts()})
		}
	}
	without := all
	for state, count := range v.countAmong(values.withAny()) {
		without[state] -= count
	}
	if without != (tally{}) {
		breakdown = append(breakdown, Slice{"", notKnown, without.counts()})
	}
	return breakdown
}
