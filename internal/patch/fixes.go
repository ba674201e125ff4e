package patch

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/index"
	"github.com/saltern/saltern/internal/salt"
)

// Fixes holds the name and installed version of packages that await a security update.
type Fixes map[[2]string]bool

// Has reports whether a change upgrades such a package.
func (f Fixes) Has(change salt.Change) bool {
	return change.New != "" && f[[2]string{PackageName(withoutVersion(change.Package)), change.Old}]
}

// FixesOn returns what the last scans of some minions found, whoever may view them.
func (s *Service) FixesOn(ctx context.Context, refs []int64) (Fixes, error) {
	if len(refs) == 0 {
		return Fixes{}, nil
	}
	open, err := s.openOffers(ctx)
	if err != nil {
		return nil, err
	}
	var upgrades []int32
	minions := index.SetOf(refs...)
	for one, holders := range open {
		if one.security && holders.Intersects(minions) {
			upgrades = append(upgrades, one.upgrade)
		}
	}
	fixes, key := Fixes{}, [2]string{}
	rows, _ := s.DB.Query(ctx, "SELECT name, installed FROM upgrades WHERE id = ANY($1)", upgrades)
	if _, err := pgx.ForEachRow(rows, []any{&key[0], &key[1]}, func() error { fixes[key] = true; return nil }); err != nil {
		return nil, fmt.Errorf("name the security updates: %w", err)
	}
	return fixes, nil
}
