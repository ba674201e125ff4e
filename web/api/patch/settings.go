package patchapi

import (
	"context"
	"time"

	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/web/api"
)

// NewExclusion keeps packages out of rollouts, on either a group or a minion.
type NewExclusion struct {
	Pattern string `json:"pattern" doc:"A shell glob for a package's name, name:arch or source package. After = it may have the one version that is excluded, as in nginx=1.22.1-9."`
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

// PatternPreview is an exclusion to try, on a group, a minion or else all minions.
type PatternPreview struct {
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

// RespondCoverage answers with what a pattern matches.
func RespondCoverage(c patch.Coverage, err error) (*api.Response[PatternCoverage], error) {
	return api.Respond(PatternCoverage{api.OrEmpty(c.Packages), c.Minions, c.Total, api.OrEmpty(c.Suggestions)}, err)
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

// ExclusionRemoval says which exclusions to end.
type ExclusionRemoval struct {
	ExclusionID
	Alike bool `query:"alike" doc:"Also those of the same pattern that were added with it on other minions."`
}

// PatchSettings are the settings of scans.
type PatchSettings struct {
	DailyRefresh bool `json:"daily_refresh" doc:"True unless an admin has turned it off, or the console is read-only."`
}

// PatchSettingsChange sets them.
type PatchSettingsChange struct {
	DailyRefresh bool `json:"daily_refresh"`
}

func (h Handlers) patchSettingsRoutes(r *api.Router) {
	patches := h.Patch
	api.Add(r, api.Get("/api/settings/patching", "get-patch-settings", "Get the patching settings"),
		func(ctx context.Context, actor permit.Actor, _ *api.None) (*api.Revised[PatchSettings], error) {
			daily, err := patches.DailyRefresh(ctx, actor)
			return api.RespondRevised(PatchSettings{daily}, patches.DailyRefreshFields(daily), err)
		})
	api.Add(r, api.Put("/api/settings/patching", "set-patch-settings", "Change the patching settings"),
		func(ctx context.Context, actor permit.Actor, in *struct{ Body PatchSettingsChange }) (*api.Revised[PatchSettings], error) {
			return api.RespondRevised(PatchSettings{in.Body.DailyRefresh}, patches.DailyRefreshFields(in.Body.DailyRefresh), patches.SetDailyRefresh(ctx, actor, in.Body.DailyRefresh))
		})
	api.Add(r, api.Get("/api/settings/restarts", "get-restart-rules", "Get the units that are never restarted"),
		func(ctx context.Context, actor permit.Actor, _ *api.None) (*api.Revised[patch.RestartRules], error) {
			rules, err := patches.RestartRules(ctx, actor)
			return api.RespondRevised(rules, rules.Fields(), err)
		})
	api.Add(r, api.Put("/api/settings/restarts", "set-restart-rules", "Change the units that are never restarted"),
		func(ctx context.Context, actor permit.Actor, in *struct{ Body patch.RestartRules }) (*api.Revised[patch.RestartRules], error) {
			rules, err := patches.SetRestartRules(ctx, actor, in.Body)
			return api.RespondRevised(rules, rules.Fields(), err)
		})
	api.Add(r, api.Get("/api/exclusions", "list-exclusions", "List package exclusions"),
		func(ctx context.Context, actor permit.Actor, _ *api.None) (*api.Response[ExclusionList], error) {
			exclusions, err := patches.Exclusions(ctx, actor)
			return api.Respond(ExclusionList{slicex.Map(exclusions, func(e patch.Exclusion) Exclusion {
				return Exclusion{e.ID, NewExclusion{e.Pattern, e.Reason, e.Group, e.Minion.ID, e.Minion.Master}, e.CreatedBy, e.CreatedAt.UTC()}
			})}, err)
		})
	api.Add(r, api.Post("/api/exclusions", "add-exclusion", "Exclude packages").Created(),
		func(ctx context.Context, actor permit.Actor, in *struct{ Body ExclusionRequest }) (*api.Response[ExclusionID], error) {
			id, err := patches.Exclude(ctx, actor, patch.Exclusion{Pattern: in.Body.Pattern, Reason: in.Body.Reason, Group: in.Body.Group,
				Minion: fleet.Name{Master: in.Body.Master, ID: in.Body.Minion}, AllowNoMatch: in.Body.AllowNoMatch})
			return api.Respond(ExclusionID{id}, err)
		})
	api.Add(r, api.Post("/api/exclusions/preview", "preview-exclusion", "See what an exclusion would match"),
		func(ctx context.Context, actor permit.Actor, in *struct{ Body PatternPreview }) (*api.Response[PatternCoverage], error) {
			return RespondCoverage(patches.CoverageOf(ctx, actor, patch.Exclusion{Pattern: in.Body.Pattern, Group: in.Body.Group,
				Minion: fleet.Name{Master: in.Body.Master, ID: in.Body.Minion}}))
		})
	api.Add(r, api.Delete("/api/exclusions/{id}", "remove-exclusion", "Remove an exclusion"),
		func(ctx context.Context, actor permit.Actor, in *ExclusionRemoval) (*api.None, error) {
			if in.Alike {
				return nil, patches.RemoveAlike(ctx, actor, in.ID)
			}
			return nil, patches.RemoveExclusion(ctx, actor, in.ID)
		})
}
