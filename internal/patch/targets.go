package patch

import (
	"context"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/index"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
)

// Affected is where a query's packages have updates open.
type Affected struct {
	// Minions have a matching update pending, and Packages are those updates' names.
	Minions  fleet.Selection
	Packages []string
	// OwnModule have one too, but cannot be patched in part.
	OwnModule fleet.Selection
	// Withheld have one that is held or phased, which no rollout installs.
	Withheld fleet.Selection
}

// Targets name the Affected minions that can be patched: what it takes to patch the packages everywhere.
type Targets struct {
	Minions   []fleet.Name
	Packages  []string
	OwnModule []fleet.Name
}

// Affected finds every match of a query that has an update open, whatever its Page. It needs view:inventory.
func (s *Service) Affected(ctx context.Context, actor permit.Actor, query PackageQuery) (Affected, error) {
	m, visible, err := s.matchIn(ctx, actor, query)
	if err != nil {
		return Affected{}, err
	}
	if m.query.Name != "" {
		one, err := s.onePackage(ctx, m)
		return m.affected(visible, one.offers, func(int32) string { return m.query.Name }), err
	}
	names := map[int32]string{}
	var id int32
	var name string
	rows, _ := s.DB.Query(ctx, "SELECT g.id, g.name FROM upgrades g WHERE "+m.named("g"), m.Args...)
	if _, err := pgx.ForEachRow(rows, []any{&id, &name}, func() error { names[id] = name; return nil }); err != nil {
		return Affected{}, fmt.Errorf("find matching updates: %w", err)
	}
	var open offers
	if m = m.fresh(); m.byVersion() {
		sql := offerColumns + m.updates()
		rows, _ := s.DB.Query(ctx, sql, m.Args...)
		open, err = readOffers(rows)
	} else {
		open, err = s.openOffers(ctx)
	}
	return m.affected(visible, open, func(upgrade int32) string { return names[upgrade] }), err
}

// affected leaves out the offers for which nameOf is empty.
func (m *matcher) affected(visible fleet.Selection, open offers, nameOf func(upgrade int32) string) (affected Affected) {
	var wanted, withheld []*roaring.Bitmap
	inPart := visible.With(fleet.FollowsPlans)
	for one, refs := range open {
		switch name := nameOf(one.upgrade); {
		case name == "":
		case !one.pending:
			withheld = append(withheld, refs)
		case one.security || m.query.Show != ShowSecurity:
			if wanted = append(wanted, refs); refs.Intersects(inPart.Refs()) {
				affected.Packages = append(affected.Packages, name)
			}
		}
	}
	slices.Sort(affected.Packages)
	pending := index.Union(wanted...)
	return Affected{inPart.Among(pending), slices.Compact(affected.Packages), visible.Among(roaring.AndNot(pending, inPart.Refs())), visible.Among(index.Union(withheld...))}
}

// Targets is Affected with the minions named.
func (s *Service) Targets(ctx context.Context, actor permit.Actor, query PackageQuery) (Targets, error) {
	affected, err := s.Affected(ctx, actor, query)
	if err != nil {
		return Targets{}, err
	}
	namesIn := func(selection fleet.Selection) (names []fleet.Name) {
		for minions := range selection.Batches(postgres.Page{}) {
			for _, minion := range minions {
				names = append(names, fleet.Name{Master: minion.Master, ID: minion.ID})
			}
		}
		return names
	}
	return Targets{namesIn(affected.Minions), affected.Packages, namesIn(affected.OwnModule)}, nil
}
