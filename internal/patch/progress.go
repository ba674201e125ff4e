package patch

import (
	"context"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/index"
)

// Fix is where a minion stands with one package. Every accepted minion is in exactly one.
type Fix string

const (
	// NotFixed minions were last seen with an update of it open, or with it half-configured.
	NotFixed Fix = "not_fixed"
	// NotKnown minions have no scan that rules that out, have other packages half-configured, or wait for a Relative.
	NotKnown Fix = "not_known"
	// Fixed minions are the rest, whether or not they have the package.
	Fixed Fix = "fixed"
)

// Progress counts minions by their Fix.
type Progress struct {
	NotFixed, NotKnown, Fixed int
}

// In returns the count of one Fix.
func (p Progress) In(fix Fix) int {
	return map[Fix]int{NotFixed: p.NotFixed, NotKnown: p.NotKnown, Fixed: p.Fixed}[fix]
}

// Total is the population.
func (p Progress) Total() int { return p.NotFixed + p.NotKnown + p.Fixed }

// ByFix parts minions by their Fix.
type ByFix index.Sets[Fix]

// PartByFix parts some minions, given those that are not fixed and those that may not be.
func PartByFix(all, notFixed, doubtful *roaring.Bitmap) ByFix {
	rest := roaring.AndNot(all, notFixed)
	return ByFix{NotFixed: roaring.And(all, notFixed), NotKnown: roaring.And(rest, doubtful), Fixed: roaring.AndNot(rest, doubtful)}
}

// Progress counts them.
func (b ByFix) Progress() Progress {
	return Progress{index.Size(b[NotFixed]), index.Size(b[NotKnown]), index.Size(b[Fixed])}
}

// fixes is what it takes to tell each minion's Fix for some packages.
type fixes struct {
	visible, doubtful *roaring.Bitmap
	// unfinished has the visible minions on which each package is half-configured.
	unfinished index.Sets[string]
	open       offers
	// upgrades has, for each of the packages, its own upgrades and its relatives' by name.
	upgrades map[string]map[string][]int32
}

func (s *Service) fixesOf(ctx context.Context, visible fleet.Selection, names []string) (f fixes, err error) {
	f = fixes{visible: visible.Refs(), doubtful: visible.Needing(fleet.NeedUnknown).Refs().Clone(),
		unfinished: index.Sets[string]{}, upgrades: map[string]map[string][]int32{}}
	var ref uint32
	var name string
	rows, _ := s.DB.Query(ctx, "SELECT minion_ref, unnest(half_configured) FROM scans WHERE half_configured <> '{}'")
	if _, err := pgx.ForEachRow(rows, []any{&ref, &name}, func() error {
		if f.visible.Contains(ref) {
			f.unfinished.Add(nameOf(name), ref)
			f.doubtful.Add(ref)
		}
		return nil
	}); err != nil {
		return f, fmt.Errorf("find half-configured packages: %w", err)
	}
	relatives, err := s.Relatives(ctx, names)
	if err != nil {
		return f, err
	}
	for _, relative := range relatives {
		if f.upgrades[relative.Wanted] == nil {
			f.upgrades[relative.Wanted] = map[string][]int32{}
		}
		byName := f.upgrades[relative.Wanted]
		byName[relative.Name] = append(byName[relative.Name], relative.Upgrade)
	}
	f.open, err = s.openOffers(ctx)
	return f, err
}

// sets parts the visible minions by their Fix for one of the packages.
func (f fixes) sets(name string) ByFix {
	var related []int32
	for _, ids := range f.upgrades[name] {
		related = append(related, ids...)
	}
	return PartByFix(f.visible, index.Union(offeredIn(f.open, f.upgrades[name][name]), f.unfinished[name]), roaring.Or(f.doubtful, offeredIn(f.open, related)))
}
