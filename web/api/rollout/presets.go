package rolloutapi

import (
	"context"

	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/web/api"
)

// PresetDraft is a scope and options to save under a name.
type PresetDraft struct {
	Name    string          `json:"name"`
	Scope   rollout.Scope   `json:"scope" required:"false" doc:"Default: every update."`
	Options rollout.Options `json:"options" required:"false" doc:"They can name no window, start time or emergency."`
}

func (d PresetDraft) draft() rollout.PresetDraft { return rollout.PresetDraft(d) }

// Preset is a saved scope with options. Canaries and groups that the user may not view are left out.
type Preset struct {
	ID int64 `json:"id"`
	PresetDraft
	Owner    string `json:"owner"`
	Editable bool   `json:"editable" doc:"Whether you may change or delete it."`
}

// PresetList is every preset, by name.
type PresetList struct {
	Total   int      `json:"total"`
	Presets []Preset `json:"presets"`
}

func presetOf(p rollout.Preset) Preset {
	return Preset{p.ID, PresetDraft(p.PresetDraft), p.Owner, p.WhyNotEdit == ""}
}

func (h Handlers) presetRoutes(r *api.Router) {
	const all, one = "/api/presets", "/api/presets/{id}"
	api.Add(r, api.Get(all, "list-presets", "List the presets for rollouts"), func(ctx context.Context, actor permit.Actor, _ *api.None) (*api.Response[PresetList], error) {
		presets, err := h.Rollouts.Presets(ctx, actor)
		return api.Respond(PresetList{len(presets), api.OrEmpty(slicex.Map(presets, presetOf))}, err)
	})
	api.Add(r, api.Post(all, "create-preset", "Save a preset").Created().Described("Use it with `preset_id` when you start a dry run."),
		api.Creating(h.Rollouts.CreatePreset, PresetDraft.draft, h.getPreset))
	api.Add(r, api.Get(one, "get-preset", "Get a preset"), h.getPreset)
	api.Add(r, api.Put(one, "update-preset", "Change a preset"), api.Updating(h.Rollouts.UpdatePreset, PresetDraft.draft, h.getPreset))
	api.Add(r, api.Delete(one, "delete-preset", "Delete a preset"), api.OnID(h.Rollouts.DeletePreset))
}

func (h Handlers) getPreset(ctx context.Context, actor permit.Actor, in *api.ID) (*api.Revised[Preset], error) {
	found, err := h.Rollouts.Preset(ctx, actor, in.ID)
	return api.RespondRevised(presetOf(found), found.Fields(), err)
}
