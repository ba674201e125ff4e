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
		func(ctx context.Context, actor permit.Actor, in *struct{ Body PresetDraft }) (*api.Revised[Preset], error) {
			id, err := h.Rollouts.CreatePreset(ctx, actor, rollout.PresetDraft(in.Body))
			return h.presetAfter(ctx, actor, id, err)
		})
	api.Add(r, api.Get(one, "get-preset", "Get a preset"), func(ctx context.Context, actor permit.Actor, in *api.ID) (*api.Revised[Preset], error) {
		return h.presetAfter(ctx, actor, in.ID, nil)
	})
	api.Add(r, api.Put(one, "update-preset", "Change a preset"), func(ctx context.Context, actor permit.Actor, in *api.WithID[PresetDraft]) (*api.Revised[Preset], error) {
		return h.presetAfter(ctx, actor, in.ID, h.Rollouts.UpdatePreset(ctx, actor, in.ID, rollout.PresetDraft(in.Body)))
	})
	api.Add(r, api.Delete(one, "delete-preset", "Delete a preset"), api.OnID(h.Rollouts.DeletePreset))
}

func (h Handlers) presetAfter(ctx context.Context, actor permit.Actor, id int64, actionErr error) (*api.Revised[Preset], error) {
	if actionErr != nil {
		return nil, actionErr
	}
	found, err := h.Rollouts.Preset(ctx, actor, id)
	return api.RespondRevised(presetOf(found), found.Fields(), err)
}
