package compliance

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/saltern/saltern/internal/postgres"
)

// fewMinions is how many are quicker to look up one by one than to find among the rest.
const fewMinions = 500

// reach is the entries of a board that are in a permission scope.
type reach struct {
	holds []bool
	count int
	// firstID is the lowest id among them, once it has been asked for. refs has them all if they are few.
	firstID string
	refs    []int64
}

// within returns what a scope reaches, or nil if that is everything.
func (b *board) within(scope []string) *reach {
	if len(scope) == 0 {
		return nil
	}
	key := strings.Join(scope, "\x00")
	r := b.reaches[key]
	if r == nil {
		if len(b.reaches) >= maxScopes {
			clear(b.reaches)
		}
		r = &reach{}
		b.reaches[key] = r
	}
	if len(r.holds) < len(b.names) {
		r.extend(scope, b.names[len(r.holds):])
	}
	return r
}

func (r *reach) extend(scope []string, added []minionName) {
	patterns := make([]*regexp.Regexp, len(scope))
	for i, pattern := range scope {
		patterns[i] = regexp.MustCompile(pattern) // permit made it from patterns that had compiled
	}
	for _, name := range added {
		inside := !slices.ContainsFunc(patterns, func(pattern *regexp.Regexp) bool { return !pattern.MatchString(name.id) })
		if r.holds = append(r.holds, inside); !inside {
			continue
		}
		if r.count, r.firstID = r.count+1, ""; r.count <= fewMinions {
			r.refs = append(r.refs, name.ref)
		}
	}
}

// skipToScope spares a query that walks the minions m by id those that q's scope does not reach. It changes
// no answer, as the present board has every minion that was ever judged.
func (s *Service) skipToScope(ctx context.Context, q question, filter *postgres.Filter) error {
	if len(q.scope) == 0 {
		return nil
	}
	var failure error
	err := s.withCurrent(ctx, q.head, func(b *board) {
		r := b.within(q.scope)
		if r.count <= fewMinions {
			filter.Add("m.ref = ANY(" + filter.Param(slices.Clone(r.refs)) + ")")
			return
		}
		// Only the database knows its collation's order for every id.
		if r.firstID == "" {
			failure = s.DB.ForCopies().QueryRow(ctx, "SELECT min(id COLLATE natural_order) FROM minions WHERE id ~ ALL($1::text[])", q.scope).Scan(&r.firstID)
		}
		filter.Add("m.id COLLATE natural_order >= " + filter.Param(r.firstID))
	})
	return cmp.Or(err, failure)
}
