package patchapi

import (
	"context"
	"time"

	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/web/api"
)

// NewMirror states that a repository carries the vendor's fixes for a group.
type NewMirror struct {
	Group      string `json:"group"`
	Repository string `json:"repository" doc:"As a minion's patch status names it under repositories."`
	Extended   bool   `json:"extended_support,omitempty" doc:"It does so past the release's end of life."`
	Reason     string `json:"reason"`
}

// Mirror is a statement that is in force.
type Mirror struct {
	ID int64 `json:"id"`
	NewMirror
	Minions   int       `json:"minions" doc:"The members that have the repository."`
	CreatedBy string    `json:"created_by"`
	CreatedAt time.Time `json:"created_at"`
}

// MirrorList is the statements in force.
type MirrorList struct {
	Mirrors []Mirror `json:"mirrors"`
}

// MirrorID identifies a statement.
type MirrorID struct {
	ID int64 `json:"id" path:"id"`
}

func (h Handlers) mirrorsRoutes(r *api.Router) {
	patches := h.Patch
	api.Add(r, api.Get("/api/mirrors", "list-mirrors", "List the mirrors that carry fixes"),
		func(ctx context.Context, actor permit.Actor, _ *api.None) (*api.Response[MirrorList], error) {
			mirrors, err := patches.Mirrors(ctx, actor)
			return api.Respond(MirrorList{slicex.Map(mirrors, func(m patch.Mirror) Mirror {
				return Mirror{m.ID, NewMirror{m.Group, m.Repository, m.Extended, m.Reason}, m.Minions, m.CreatedBy, m.CreatedAt.UTC()}
			})}, err)
		})
	api.Add(r, api.Post("/api/mirrors", "add-mirror", "State that a mirror carries fixes").Created(),
		func(ctx context.Context, actor permit.Actor, in *struct{ Body NewMirror }) (*api.Response[MirrorID], error) {
			id, err := patches.AddMirror(ctx, actor, patch.Mirror{Group: in.Body.Group, Repository: in.Body.Repository, Extended: in.Body.Extended, Reason: in.Body.Reason})
			return api.Respond(MirrorID{id}, err)
		})
	api.Add(r, api.Delete("/api/mirrors/{id}", "remove-mirror", "Withdraw the statement about a mirror"),
		func(ctx context.Context, actor permit.Actor, in *MirrorID) (*api.None, error) {
			return nil, patches.RemoveMirror(ctx, actor, in.ID)
		})
}
