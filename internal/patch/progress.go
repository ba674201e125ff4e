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
	// certain are the visible minions that are not doubtful.
	visible, doubtful, certain *roaring.Bitmap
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
			f.unfinished.Add(PackageName(name), ref)
			f.doubtful.Add(ref)
		}
		return nil
	}); err != nil {
		return f, fmt.Errorf("find half-configured packages: %w", err)
	}
	f.certain = roaring.AndNot(f.visible, f.doubtful)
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

// waiting returns the minions that are not fixed for one of the packages, and those that wait for a relative of it.
func (f fixes) waiting(name string) (notFixed, related *roaring.Bitmap) {
	var others []int32
	for relative, ids := range f.upgrades[name] {
		if relative != name {
			others = append(others, ids...)
		}
	}
	if notFixed = offeredIn(f.open, f.upgrades[name][name]); f.unfinished[name] != nil {
		notFixed.Or(f.unfinished[name])
	}
	return notFixed, offeredIn(f.open, others)
}

// sets parts the visible minions by their Fix for one of the packages.
func (f fixes) sets(name string) ByFix {
	notFixed, related := f.waiting(name)
	return PartByFix(f.visible, notFixed, roaring.Or(f.doubtful, related))
}

// progress counts what sets would return, without the cost of making them for every row of a list.
func (f fixes) progress(name string) Progress {
	notFixed, unproven := f.waiting(name)
	unproven.Or(notFixed)
	counts := Progress{NotFixed: index.Overlap(f.visible, notFixed), Fixed: index.Size(f.certain) - index.Overlap(f.certain, unproven)}
	counts.NotKnown = index.Size(f.visible) - counts.NotFixed - counts.Fixed
	return counts
}
