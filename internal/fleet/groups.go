package fleet

import (
	"context"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/saltern/saltern/internal/permit"
)

// GroupSize is a group, and how many of its members one actor may view.
type GroupSize struct {
	ID      int64
	Name    string
	Members int
}

// SeesEveryGroup reports whether the actor may know of a group whoever is in it. For anyone
// else, a group and all that is set for it exist only while they hold right on a member.
func SeesEveryGroup(actor permit.Actor, right permit.Right) bool {
	return actor.CanSome(permit.EditSettings) || actor.CanAll(right)
}

// GroupSizes returns by name the groups that the actor may know of by holding right, with the members that they hold it on.
func (s *Service) GroupSizes(ctx context.Context, actor permit.Actor, right permit.Right) ([]GroupSize, error) {
	x, err := s.currentIndex(ctx)
	if err != nil {
		return nil, err
	}
	x.lock()
	defer x.unlock()
	visible, sizes := x.inScope(actor.Scope(right)), []GroupSize{}
	for _, group := range x.groups {
		if members := Overlap(group.members, visible); members > 0 || SeesEveryGroup(actor, right) {
			sizes = append(sizes, GroupSize{group.id, group.name, members})
		}
	}
	return sizes, nil
}

// membersOf returns the members of a group by its name, or nil if the actor may know of no such group.
func (x *index) membersOf(actor permit.Actor, query Query, name string) *roaring.Bitmap {
	x.lock()
	defer x.unlock()
	at := slices.IndexFunc(x.groups, func(group indexedGroup) bool { return strings.EqualFold(group.name, name) })
	if at < 0 {
		return nil
	}
	if members := x.groups[at].members; query.Saved || SeesEveryGroup(actor, permit.ViewMinion) || members.Intersects(x.inScope(actor.Scope(permit.ViewMinion))) {
		return members
	}
	return nil
}
