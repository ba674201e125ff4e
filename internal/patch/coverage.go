package patch

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/index"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/slicex"
)

// CodeNoMatch is the fault of a pattern that would protect nothing.
const CodeNoMatch = "no_match"

const maxSuggestions = 5

// Coverage is what a pattern matches on some minions, as of their last good scans.
type Coverage struct {
	Pattern string
	// Packages are the installed ones that it matches, sorted.
	Packages []string
	// Minions have any of those, out of Total.
	Minions, Total int
	// Suggestions are, if it matches nothing, patterns that are spelt much like it and do match.
	Suggestions []string
}

// Require returns an Invalid fault with the code CodeNoMatch if the pattern matches nothing.
func (c Coverage) Require() error {
	if len(c.Packages) > 0 {
		return nil
	}
	advice := "Check the spelling."
	if len(c.Suggestions) > 0 {
		advice = "Did you mean " + strings.Join(c.Suggestions, ", ") + "?"
	}
	return fault.New(fault.Invalid, CodeNoMatch, "%s matches no package that is installed there. %s To save it all the same, allow that it matches nothing.", c.Pattern, advice)
}

// Coverage tries a pattern on the minions with some refs, or on all if those are nil.
// It sees only minions whose packages the actor may view.
func (s *Service) Coverage(ctx context.Context, actor permit.Actor, pattern string, refs []int64) (Coverage, error) {
	coverage := Coverage{Pattern: strings.TrimSpace(pattern)}
	if err := CheckPattern(coverage.Pattern); err != nil || !actor.CanSome(permit.ViewMinion) || !actor.CanSome(permit.ViewInventory) {
		return coverage, err
	}
	m, visible, err := s.matchIn(ctx, actor, PackageQuery{})
	if err != nil {
		return coverage, err
	}
	key := m.scope
	if refs != nil {
		// A key of its own keeps a form from churning the totals of the Packages page.
		visible, key = visible.Among(index.SetOf(refs...)), append(slices.Clone(key), "chosen")
	}
	coverage.Total = index.Size(visible.Refs())
	counted, err := s.totalsOf(ctx, key, visible.Refs())
	if err != nil {
		return coverage, err
	}
	var matched, ids []int32
	var name, arch, source string
	packages, known := map[string]bool{}, map[string]bool{}
	rows, _ := s.DB.Query(ctx, "SELECT name, arch, source, array_agg(id) FROM package_versions GROUP BY 1, 2, 3")
	if _, err := pgx.ForEachRow(rows, []any{&name, &arch, &source, &ids}, func() error {
		if ids = slices.DeleteFunc(ids, func(id int32) bool { return slicex.At(counted.versions, id) == 0 }); len(ids) == 0 {
			return nil
		}
		known[name], known[cmp.Or(source, name)] = true, true
		if Matches(coverage.Pattern, name, source) || strings.Contains(coverage.Pattern, ":") && Matches(coverage.Pattern, name+":"+arch, "") {
			packages[name], matched = true, append(matched, ids...)
		}
		return nil
	}); err != nil {
		return coverage, fmt.Errorf("list the known packages: %w", err)
	}
	if coverage.Packages = slices.Sorted(maps.Keys(packages)); len(matched) == 0 {
		coverage.Suggestions = suggest(coverage.Pattern, slices.Sorted(maps.Keys(known)))
		return coverage, nil
	}
	if err := s.DB.QueryRow(ctx, "SELECT count(*) FROM inventories WHERE minion_ref = ANY($1) AND versions && $2",
		index.Refs(visible.Refs()), matched).Scan(&coverage.Minions); err != nil {
		return coverage, fmt.Errorf("count the minions that have a package: %w", err)
	}
	return coverage, nil
}

// suggest returns the names that a pattern nearly matches, the nearest first.
func suggest(pattern string, names []string) []string {
	lower := strings.ToLower(pattern)
	if slices.ContainsFunc(names, func(name string) bool { return Matches(lower, name, "") }) {
		return []string{lower}
	}
	stem := strings.Trim(lower, "*?-")
	slips, distances := min(2, len(stem)/3), map[string]int{}
	for _, name := range names {
		folded := strings.ToLower(name)
		distance := levenshtein.ComputeDistance(stem, folded)
		if distance <= slips || Matches(lower, folded, "") || len(stem) > 2 && strings.Contains(folded, stem) {
			distances[name] = distance
		}
	}
	near := slices.SortedFunc(maps.Keys(distances), func(a, b string) int { return cmp.Or(distances[a]-distances[b], cmp.Compare(a, b)) })
	return near[:min(len(near), maxSuggestions)]
}
