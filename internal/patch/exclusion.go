package patch

import (
	"context"
	"fmt"

	"github.com/saltern/saltern/internal/patch/store"
)

// ExcludedPatterns returns, sorted, the shell globs of the packages that must be
// left alone on each minion. A minion that has none is absent.
func (s *Service) ExcludedPatterns(ctx context.Context, refs []int64) (map[int64][]string, error) {
	rows, err := store.New(s.DB).ExcludedPatterns(ctx, refs)
	if err != nil {
		return nil, fmt.Errorf("read the exclusions: %w", err)
	}
	patterns := map[int64][]string{}
	for _, row := range rows {
		patterns[row.MinionRef] = append(patterns[row.MinionRef], row.Pattern)
	}
	return patterns, nil
}
