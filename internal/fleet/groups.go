package fleet

import (
	"context"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/saltern/saltern/internal/index"
	"github.com/saltern/saltern/internal/permit"
)

// Group is a group with all its members. The set is replaced when it changes, and never written to.
type Group struct {
	ID      int64
	Name    string
	Members *roaring.Bitmap
}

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
	sizes := []GroupSize{}
	err := s.read(ctx, func(x *minionIndex) {
		visible := x.visible(actor.Scope(right))
		for _, group := range x.groups {
			if members := index.Overlap(group.Members, visible); members > 0 || SeesEveryGroup(actor, right) {
				sizes = append(sizes, GroupSize{group.ID, group.Name, members})
			}
		}
	})
	return sizes, err
}

// membersOf returns the members of a group by its name, or nil if the actor may know of no such group.
func (x *minionIndex) membersOf(actor permit.Actor, query Query, name string) *roaring.Bitmap {
	x.lock()
	defer x.unlock()
	at := slices.IndexFunc(x.groups, func(group Group) bool { return strings.EqualFold(group.Name, name) })
	if at < 0 {
		return nil
	}
	if members := x.groups[at].Members; query.Saved || SeesEveryGroup(actor, permit.ViewMinion) || members.Intersects(x.visible(actor.Scope(permit.ViewMinion))) {
		return members
	}
	return nil
}
