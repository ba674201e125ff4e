// Package groupapi serves groups as JSON.
package groupapi

import (
	"context"

	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/web/api"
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

func groupOf(g group.Group) Group {
	kind := "search"
	if g.Listed {
		kind = "list"
	}
	return Group{g.ID, g.Name, kind, api.Optional(g.Search), api.OrEmpty(g.MinionIDs), api.OrEmpty(g.UnknownIDs), api.OrEmpty(g.MissingGrains), g.Members}
}

// Handlers holds the services that the routes use.
type Handlers struct {
	Groups *group.Service
}

// Routes adds the operations.
func (h Handlers) Routes(r *api.Router) {
	api.Add(r, api.Get("/api/groups", "list-groups", "List groups"), h.listGroups)
	api.Add(r, api.Post("/api/groups", "create-group", "Create a group").Created(), h.createGroup)
	api.Add(r, api.Get("/api/groups/{id}", "get-group", "Get a group"), h.getGroup)
	api.Add(r, api.Put("/api/groups/{id}", "update-group", "Redefine a group"), h.updateGroup)
	api.Add(r, api.Delete("/api/groups/{id}", "delete-group", "Delete a group"), api.OnID(h.Groups.Delete))
	api.Add(r, api.Delete("/api/groups/{id}/missing-grains", "accept-missing-grains", "Forget the last values of a group's missing grains"), api.OnID(h.Groups.AcceptMissingGrains))
}

func (h Handlers) listGroups(ctx context.Context, actor permit.Actor, _ *api.None) (*api.Response[GroupList], error) {
	groups, err := h.Groups.List(ctx, actor)
	return api.Respond(GroupList{len(groups), slicex.Map(groups, groupOf)}, err)
}

func (h Handlers) getGroup(ctx context.Context, actor permit.Actor, in *api.ID) (*api.Revised[Group], error) {
	found, err := h.Groups.Get(ctx, actor, in.ID)
	return api.RespondRevised(groupOf(found), found.Fields(), err)
}

func (h Handlers) createGroup(ctx context.Context, actor permit.Actor, in *struct{ Body GroupDraft }) (*api.Revised[Group], error) {
	created, err := h.Groups.Create(ctx, actor, in.Body.draft())
	return api.RespondRevised(groupOf(created), created.Fields(), err)
}

func (h Handlers) updateGroup(ctx context.Context, actor permit.Actor, in *api.WithID[GroupDraft]) (*api.Revised[Group], error) {
	updated, err := h.Groups.Update(ctx, actor, in.ID, in.Body.draft())
	return api.RespondRevised(groupOf(updated), updated.Fields(), err)
}
