package fleet

import (
	"context"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/saltern/saltern/internal/fleet/store"
	"github.com/saltern/saltern/internal/index"
	"github.com/saltern/saltern/internal/postgres"
)

// Members returns the refs of the minions that belong in a group with a search, whoever may view them. Groups
// carry freezes and exclusions, so a gap in Salt's answers must move nobody: a grain that has gone missing counts
// as it last was, and those of earlier stay whose key is gone, or whom the search cannot rule out.
// With redefined, only the first of those two kinds stays.
//
// membersOf reads a group that the search mentions, so that a transaction sees the members that it has written. It returns nil if there is none.
func (s *Service) Members(ctx context.Context, conn postgres.Conn, search string, earlier []int64, redefined bool,
	membersOf func(name string) (*roaring.Bitmap, error)) ([]int64, error) {
	x, err := s.index.Current(ctx)
	if err != nil {
		return nil, err
	}
	conditions, err := x.prepare(ctx, conn, search, true, membersOf)
	if err != nil {
		return nil, err
	}
	x.lock()
	defer x.unlock()
	refs, everything := x.all.Clone(), userView{minionIndex: x}
	everything.narrow(refs, conditions)
	for ref := range roaring.Values(roaring.AndNot(index.SetOf(earlier...), refs)) {
		rulesOut := func(c *condition) bool { return c.holds(everything.row(ref)) == truthOf(c.negated) }
		if !x.all.Contains(ref) || !redefined && !slices.ContainsFunc(conditions, rulesOut) {
			refs.Add(ref)
		}
	}
	return index.Refs(refs), nil
}

// ForgetMissingGrains makes groups go by what minions report now of the grains that a search mentions.
func ForgetMissingGrains(ctx context.Context, conn postgres.Conn, search string) error {
	if err := store.New(conn).ForgetMissingGrains(ctx, search); err != nil {
		return fmt.Errorf("forget missing grains: %w", err)
	}
	return nil
}
