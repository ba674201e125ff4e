package api

import (
	"context"
	"net/http"
	"time"

	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/slicex"
)

// NewExclusion keeps packages out of rollouts, on either a group or a minion.
type NewExclusion struct {
	Pattern string `json:"pattern" doc:"A shell glob for a package's name, name:arch or source package."`
	Reason  string `json:"reason"`
	Group   string `json:"group,omitempty"`
	Minion  string `json:"minion,omitempty"`
	Master  string `json:"master,omitempty"`
}

// Exclusion is one that is in force.
type Exclusion struct {
	ID int64 `json:"id"`
	NewExclusion
	CreatedBy string    `json:"created_by"`
	CreatedAt time.Time `json:"created_at"`
}

// ExclusionList is the exclusions in force.
type ExclusionList struct {
	Exclusions []Exclusion `json:"exclusions"`
}

// ExclusionID identifies an exclusion.
type ExclusionID struct {
	ID int64 `json:"id" path:"id"`
}

// PatchSettings are the settings of scans.
type PatchSettings struct {
	DailyRefresh bool `json:"daily_refresh" doc:"True unless an admin has turned it off, or the console is read-only."`
}

// PatchSettingsChange sets them.
type PatchSettingsChange struct {
	DailyRefresh bool `json:"daily_refresh"`
}

func (a *API) registerPatchSettings() {
	a.registerMirrors()
	patches := a.console.Patch
	add(a, route{method: http.MethodGet, path: "/api/settings/patching", id: "get-patch-settings", summary: "Get the patching settings"},
		func(ctx context.Context, actor permit.Actor, _ *none) (*revised[PatchSettings], error) {
			daily, err := patches.DailyRefresh(ctx, actor)
			return respondRevised(PatchSettings{daily}, patches.DailyRefreshFields(daily), err)
		})
	add(a, route{method: http.MethodPut, path: "/api/settings/patching", id: "set-patch-settings", summary: "Change the patching settings"},
		func(ctx context.Context, actor permit.Actor, in *struct{ Body PatchSettingsChange }) (*revised[PatchSettings], error) {
			return respondRevised(PatchSettings{in.Body.DailyRefresh}, patches.DailyRefreshFields(in.Body.DailyRefresh), patches.SetDailyRefresh(ctx, actor, in.Body.DailyRefresh))
		})
	add(a, route{method: http.MethodGet, path: "/api/exclusions", id: "list-exclusions", summary: "List package exclusions"},
		func(ctx context.Context, actor permit.Actor, _ *none) (*response[ExclusionList], error) {
			exclusions, err := patches.Exclusions(ctx, actor)
			return respond(ExclusionList{slicex.Map(exclusions, func(e patch.Exclusion) Exclusion {
				return Exclusion{e.ID, NewExclusion{e.Pattern, e.Reason, e.Group, e.Minion.ID, e.Minion.Master}, e.CreatedBy, e.CreatedAt.UTC()}
			})}, err)
		})
	add(a, route{method: http.MethodPost, path: "/api/exclusions", id: "add-exclusion", summary: "Exclude packages", status: http.StatusCreated},
		func(ctx context.Context, actor permit.Actor, in *struct{ Body NewExclusion }) (*response[ExclusionID], error) {
			id, err := patches.Exclude(ctx, actor, patch.Exclusion{Pattern: in.Body.Pattern, Reason: in.Body.Reason, Group: in.Body.Group,
				Minion: fleet.Name{Master: in.Body.Master, ID: in.Body.Minion}})
			return respond(ExclusionID{id}, err)
		})
	add(a, route{method: http.MethodDelete, path: "/api/exclusions/{id}", id: "remove-exclusion", summary: "Remove an exclusion"},
		func(ctx context.Context, actor permit.Actor, in *ExclusionID) (*none, error) {
			return nil, patches.RemoveExclusion(ctx, actor, in.ID)
		})
}
