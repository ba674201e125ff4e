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

// NoMatchConsent is part of a request that has a pattern for packages.
type NoMatchConsent struct {
	AllowNoMatch bool `json:"allow_no_match,omitempty" doc:"Without it, a pattern that matches no package installed there is refused with no_match."`
}

// ExclusionRequest adds an exclusion.
type ExclusionRequest struct {
	NewExclusion
	NoMatchConsent
}

// PatternTrial is an exclusion to try, on a group, a minion or else all minions.
type PatternTrial struct {
	Pattern string `json:"pattern"`
	Group   string `json:"group,omitempty"`
	Minion  string `json:"minion,omitempty"`
	Master  string `json:"master,omitempty"`
}

// PatternCoverage is what a pattern matches, on the minions whose packages you may view.
type PatternCoverage struct {
	Packages    []string `json:"packages" doc:"The installed ones that it matches."`
	Minions     int      `json:"minions" doc:"How many have any of those."`
	Total       int      `json:"total" doc:"How many minions it was tried on."`
	Suggestions []string `json:"suggestions" doc:"If it matches nothing: patterns that are spelt much like it, and do."`
}

func respondCoverage(c patch.Coverage, err error) (*response[PatternCoverage], error) {
	return respond(PatternCoverage{orEmpty(c.Packages), c.Minions, c.Total, orEmpty(c.Suggestions)}, err)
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
		func(ctx context.Context, actor permit.Actor, in *struct{ Body ExclusionRequest }) (*response[ExclusionID], error) {
			id, err := patches.Exclude(ctx, actor, patch.Exclusion{Pattern: in.Body.Pattern, Reason: in.Body.Reason, Group: in.Body.Group,
				Minion: fleet.Name{Master: in.Body.Master, ID: in.Body.Minion}, AllowNoMatch: in.Body.AllowNoMatch})
			return respond(ExclusionID{id}, err)
		})
	add(a, route{method: http.MethodPost, path: "/api/exclusions/preview", id: "preview-exclusion", summary: "See what an exclusion would match"},
		func(ctx context.Context, actor permit.Actor, in *struct{ Body PatternTrial }) (*response[PatternCoverage], error) {
			return respondCoverage(patches.CoverageOf(ctx, actor, patch.Exclusion{Pattern: in.Body.Pattern, Group: in.Body.Group,
				Minion: fleet.Name{Master: in.Body.Master, ID: in.Body.Minion}}))
		})
	add(a, route{method: http.MethodDelete, path: "/api/exclusions/{id}", id: "remove-exclusion", summary: "Remove an exclusion"},
		func(ctx context.Context, actor permit.Actor, in *ExclusionID) (*none, error) {
			return nil, patches.RemoveExclusion(ctx, actor, in.ID)
		})
}
