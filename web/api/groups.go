package api

import (
	"context"
	"net/http"

	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/slicex"
)

// Group is a named set of minions. Those that the user may not view are left out.
type Group struct {
	ID            int64    `json:"id"`
	Name          string   `json:"name"`
	Kind          string   `json:"kind" enum:"search,list"`
	Search        *string  `json:"search"`
	MinionIDs     []string `json:"minion_ids" doc:"The ids of a list."`
	UnknownIDs    []string `json:"unknown_ids" doc:"Listed ids that no master knows. They join when their keys appear."`
	MissingGrains []string `json:"missing_grains" doc:"The minions that have stopped reporting a grain of the search, and are judged by its last value."`
	MemberCount   int      `json:"member_count" doc:"The members themselves are at /api/minions?q=group:NAME."`
}

// GroupList is every group.
type GroupList struct {
	Total  int     `json:"total"`
	Groups []Group `json:"groups"`
}

// GroupDraft defines a group by exactly one of search, minion_ids and list.
type GroupDraft struct {
	Name      string   `json:"name"`
	Search    string   `json:"search,omitempty"`
	MinionIDs []string `json:"minion_ids,omitempty" doc:"Exact ids."`
	List      string   `json:"list,omitempty" doc:"Ids as pasted text."`
}

func (d GroupDraft) draft() group.Draft {
	return group.Draft{Name: d.Name, Search: d.Search, MinionIDs: d.MinionIDs, Pasted: d.List}
}

// GroupPath names one group.
type GroupPath struct {
	ID int64 `path:"id"`
}

func groupOf(g group.Group) Group {
	kind := "search"
	if g.Listed {
		kind = "list"
	}
	return Group{g.ID, g.Name, kind, optional(g.Search), orEmpty(g.MinionIDs), orEmpty(g.UnknownIDs), orEmpty(g.MissingGrains), g.Members}
}

func (a *API) registerGroups() {
	add(a, route{method: http.MethodGet, path: "/api/groups", id: "list-groups", summary: "List groups"}, a.listGroups)
	add(a, route{method: http.MethodPost, path: "/api/groups", id: "create-group", summary: "Create a group", status: http.StatusCreated}, a.createGroup)
	add(a, route{method: http.MethodGet, path: "/api/groups/{id}", id: "get-group", summary: "Get a group"}, a.getGroup)
	add(a, route{method: http.MethodPut, path: "/api/groups/{id}", id: "update-group", summary: "Redefine a group"}, a.updateGroup)
	add(a, route{method: http.MethodDelete, path: "/api/groups/{id}", id: "delete-group", summary: "Delete a group"}, a.deleteGroup)
	add(a, route{method: http.MethodDelete, path: "/api/groups/{id}/missing-grains", id: "accept-missing-grains", summary: "Forget the last values of a group's missing grains"},
		func(ctx context.Context, actor permit.Actor, in *GroupPath) (*none, error) {
			return nil, a.console.Groups.AcceptMissingGrains(ctx, actor, in.ID)
		})
}

func (a *API) listGroups(ctx context.Context, actor permit.Actor, _ *none) (*response[GroupList], error) {
	groups, err := a.console.Groups.List(ctx, actor)
	return respond(GroupList{len(groups), slicex.Map(groups, groupOf)}, err)
}

func (a *API) getGroup(ctx context.Context, actor permit.Actor, in *GroupPath) (*revised[Group], error) {
	found, err := a.console.Groups.Get(ctx, actor, in.ID)
	return respondRevised(groupOf(found), found.Fields(), err)
}

func (a *API) createGroup(ctx context.Context, actor permit.Actor, in *struct{ Body GroupDraft }) (*revised[Group], error) {
	created, err := a.console.Groups.Create(ctx, actor, in.Body.draft())
	return respondRevised(groupOf(created), created.Fields(), err)
}

func (a *API) updateGroup(ctx context.Context, actor permit.Actor, in *struct {
	GroupPath
	Body GroupDraft
}) (*revised[Group], error) {
	updated, err := a.console.Groups.Update(ctx, actor, in.ID, in.Body.draft())
	return respondRevised(groupOf(updated), updated.Fields(), err)
}

func (a *API) deleteGroup(ctx context.Context, actor permit.Actor, in *GroupPath) (*none, error) {
	return nil, a.console.Groups.Delete(ctx, actor, in.ID)
}
