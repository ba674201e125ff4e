package fleet

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/saltern/saltern/internal/ability"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/index"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/slicex"
)

// batchSize is how many minions a stream holds at a time.
const batchSize = 500

// Trait is a fact of a minion's last good scan, however old that is.
type Trait string

// The traits.
const (
	// FollowsPlans minions can be patched in part.
	FollowsPlans Trait = "follows_plans"
	// RefreshesLists minions can be told to refresh their package lists.
	RefreshesLists Trait = "refreshes_lists"
	// RefreshFailed minions could not refresh their package lists.
	RefreshFailed Trait = "refresh_failed"
	// Matched minions have all their vulnerabilities known. Unlike the others, it takes a current scan.
	Matched Trait = "matched"
)

func traitTests() map[Trait]func(row) bool {
	return map[Trait]func(row) bool{
		FollowsPlans:   func(r row) bool { return r.scan.Can.Has(ability.FollowPlans) },
		RefreshesLists: func(r row) bool { return r.scan.Can.Has(ability.RefreshLists) },
		RefreshFailed:  func(r row) bool { return r.scan.RefreshFailed },
		Matched:        row.matched,
	}
}

// Selection is the minions that matched a query. Their rows are read when they are asked for.
type Selection struct {
	Counts Counts

	index     *minionIndex
	refs      *roaring.Bitmap
	by        sorting
	scanScope []string
}

// Select finds the minions that match and that the actor may view, whatever the query's Page.
// It reflects everything that any process committed before the call.
func (s *Service) Select(ctx context.Context, actor permit.Actor, query Query) (Selection, error) {
	if err := query.check(actor); err != nil {
		return Selection{}, err
	}
	by, err := parseSort(query.Sort)
	if err != nil {
		return Selection{}, err
	}
	x, err := s.index.Current(ctx)
	if err != nil {
		return Selection{}, err
	}
	conditions, err := x.prepare(ctx, s.db, query.Search, false, func(name string) (*roaring.Bitmap, error) { return x.membersOf(actor, query, name), nil })
	if err != nil {
		return Selection{}, err
	}

	x.lock()
	defer x.unlock()
	found := Selection{index: x, by: by, scanScope: actor.Scope(permit.ViewInventory), refs: x.visible(actor.Scope(permit.ViewMinion))}
	if query.Patchable {
		found.refs.And(x.marked(anyAccepted))
		found.refs.And(x.inScope(found.scanScope))
	}
	if query.Refs != nil {
		found.refs.And(index.SetOf(query.Refs...))
	}
	v := x.viewOf(found.refs, found.scanScope)
	v.narrow(found.refs, conditions)
	found.Counts = v.count(found.refs)
	byKeys := map[Status]*roaring.Bitmap{}
	if query.ByKeys {
		for status, bucket := range secondKeys() {
			byKeys[status] = roaring.Or(x.marked(status), roaring.And(x.marked(bucket), x.inScope(actor.Scope(permit.ViewKey))))
			found.Counts.ByStatus[status] = index.Overlap(found.refs, byKeys[status])
		}
	}
	if query.Status != "" {
		found.refs.And(cmp.Or(byKeys[query.Status], x.marked(query.Status)))
	}
	if query.Need != "" {
		found.refs.And(v.needing(query.Need))
	}
	found.Counts.Matching = index.Size(found.refs)
	return found, nil
}

func (q Query) check(actor permit.Actor) error {
	if err := actor.Require(permit.ViewMinion); err != nil {
		return err
	}
	if q.Patchable {
		if err := actor.Require(permit.ViewInventory); err != nil {
			return err
		}
	}
	if q.Status != "" && statusTests()[q.Status] == nil {
		return fault.New(fault.Invalid, "unknown_filter", "There is no status %q.", q.Status)
	}
	if q.Need != "" && needTests()[q.Need] == nil {
		return fault.New(fault.Invalid, "unknown_filter", "There is no filter %q.", q.Need)
	}
	return nil
}

func (v userView) count(refs *roaring.Bitmap) Counts {
	counts := Counts{Total: index.Size(refs), ByStatus: map[Status]int{}, ByNeed: map[Need]int{}}
	for _, status := range statuses() {
		counts.ByStatus[status] = index.Overlap(refs, v.marked(status))
	}
	for _, m := range v.marks {
		if need, isNeed := m.name.(Need); isNeed {
			counts.ByNeed[need] = index.Overlap(refs, v.needing(need))
		}
	}
	return counts
}

// Refs returns the selected minions as a set, which the caller must not change.
func (s Selection) Refs() *roaring.Bitmap { return s.refs }

// Among narrows the selection to refs. Of its Counts, only Matching is set.
func (s Selection) Among(refs *roaring.Bitmap) Selection {
	s.refs = roaring.And(s.refs, refs)
	s.Counts = Counts{Matching: index.Size(s.refs)}
	return s
}

// With is Among the minions that have a trait, as far as the actor may view their scans.
func (s Selection) With(trait Trait) Selection {
	s.index.lock()
	defer s.index.unlock()
	return s.Among(roaring.And(s.index.marked(trait), s.index.inScope(s.scanScope)))
}

// Needing is Among the minions that have a need.
func (s Selection) Needing(need Need) Selection {
	s.index.lock()
	defer s.index.unlock()
	return s.Among(s.index.viewOf(s.refs, s.scanScope).needing(need))
}

// Lacking is Among the minions on which the actor does not hold right.
func (s Selection) Lacking(actor permit.Actor, right permit.Right) Selection {
	s.index.lock()
	defer s.index.unlock()
	return s.Among(roaring.AndNot(s.refs, s.index.inScope(actor.Scope(right))))
}

// Page returns a page of the selected minions.
func (s Selection) Page(page postgres.Page) []Minion {
	s.index.lock()
	defer s.index.unlock()
	v := s.index.viewOf(s.refs, s.scanScope)
	return v.minions(v.window(s.refs, s.by, page))
}

// FirstIDs returns the ids of as many of the selected minions as a message names.
func (s Selection) FirstIDs() []string {
	return slicex.Map(s.Page(postgres.Page{Limit: fault.NamesShown}), func(minion Minion) string { return minion.ID })
}

// Batches is Page for a page of any size: it holds only a few hundred minions at a time.
// A minion whose key is deleted before its batch is read is left out.
func (s Selection) Batches(page postgres.Page) iter.Seq[[]Minion] {
	return func(yield func([]Minion) bool) {
		s.index.lock()
		refs := s.index.viewOf(s.refs, s.scanScope).window(s.refs, s.by, page)
		s.index.unlock()
		for batch := range slices.Chunk(refs, batchSize) {
			s.index.lock()
			minions := s.index.viewOf(s.refs, s.scanScope).minions(batch)
			s.index.unlock()
			if !yield(minions) {
				return
			}
		}
	}
}

func (v userView) minions(refs []uint32) []Minion {
	minions := make([]Minion, 0, len(refs))
	for _, ref := range refs {
		if v.entries[ref] != nil {
			minions = append(minions, v.row(ref).minion(v.now))
		}
	}
	return minions
}
