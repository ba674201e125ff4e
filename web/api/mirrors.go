package api

import (
	"context"
	"net/http"
	"time"

	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/slicex"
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

func (a *API) registerMirrors() {
	patches := a.console.Patch
	add(a, route{method: http.MethodGet, path: "/api/mirrors", id: "list-mirrors", summary: "List the mirrors that carry fixes"},
		func(ctx context.Context, actor permit.Actor, _ *none) (*response[MirrorList], error) {
			mirrors, err := patches.Mirrors(ctx, actor)
			return respond(MirrorList{slicex.Map(mirrors, func(m patch.Mirror) Mirror {
				return Mirror{m.ID, NewMirror{m.Group, m.Repository, m.Extended, m.Reason}, m.Minions, m.CreatedBy, m.CreatedAt.UTC()}
			})}, err)
		})
	add(a, route{method: http.MethodPost, path: "/api/mirrors", id: "add-mirror", summary: "State that a mirror carries fixes", status: http.StatusCreated},
		func(ctx context.Context, actor permit.Actor, in *struct{ Body NewMirror }) (*response[MirrorID], error) {
			id, err := patches.AddMirror(ctx, actor, patch.Mirror{Group: in.Body.Group, Repository: in.Body.Repository, Extended: in.Body.Extended, Reason: in.Body.Reason})
			return respond(MirrorID{id}, err)
		})
	add(a, route{method: http.MethodDelete, path: "/api/mirrors/{id}", id: "remove-mirror", summary: "Withdraw the statement about a mirror"},
		func(ctx context.Context, actor permit.Actor, in *MirrorID) (*none, error) {
			return nil, patches.RemoveMirror(ctx, actor, in.ID)
		})
}
