package patch

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/index"
)

// Relative is an upgrade whose package, or source package, may be a wanted one under another
// distribution's name, as openssl-3 is openssl. The wanted package's own upgrades are among them.
type Relative struct {
	Wanted       string
	Upgrade      int32
	Name, Source string
}

// Related is a name to offer, and how many minions wait for an update of it.
type Related struct {
	Name    string
	Minions int
}

// Relatives returns the relatives of package names, whoever may view the minions that have them.
func (s *Service) Relatives(ctx context.Context, names []string) ([]Relative, error) {
	rows, _ := s.DB.Query(ctx, `SELECT wanted, g.* FROM unnest($1::text[]) wanted, LATERAL (
		SELECT id, name, source FROM upgrades WHERE package_stem(name) = package_stem(wanted COLLATE "C")
		UNION SELECT id, name, source FROM upgrades WHERE package_stem(source) = package_stem(wanted COLLATE "C")) g WHERE wanted <> ''`, names)
	relatives, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Relative])
	if err != nil {
		return nil, fmt.Errorf("find related packages: %w", err)
	}
	return relatives, nil
}

// RelatedTo returns the names that any of some minions wait for, the most awaited first. upgrades has each name's.
func (s *Service) RelatedTo(ctx context.Context, upgrades map[string][]int32, minions *roaring.Bitmap) ([]Related, error) {
	open, err := s.openOffers(ctx)
	related := []Related{}
	for name, ids := range upgrades {
		if count := index.Overlap(offeredIn(open, ids), minions); count > 0 {
			related = append(related, Related{name, count})
		}
	}
	slices.SortFunc(related, func(a, b Related) int { return cmp.Or(b.Minions-a.Minions, strings.Compare(a.Name, b.Name)) })
	return related, err
}
