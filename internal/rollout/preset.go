package rollout

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/revision"
	"github.com/saltern/saltern/internal/rollout/store"
)

// TopicPresets is signalled when a preset changes.
const TopicPresets postgres.Topic = "rollout_presets"

// PresetDraft is what a person saves.
type PresetDraft struct {
	Name    string
	Scope   Scope
	Options Options
}

// Preset is a saved scope with options. It grants nothing: a rollout copies it, and is confirmed and guarded like any other.
// Its options lack the canaries and groups that the reader may not know of.
type Preset struct {
	ID int64
	PresetDraft
	Owner string
	// WhyNotEdit is empty if the reader may change or delete it.
	WhyNotEdit string

	// whole are the options with nothing hidden.
	whole Options
}

// Presets returns them all by name. It needs view:rollout.
func (s *Service) Presets(ctx context.Context, actor permit.Actor) ([]Preset, error) {
	return loadPresets(ctx, s.DB, actor, nil)
}

// Preset returns one of Presets.
func (s *Service) Preset(ctx context.Context, actor permit.Actor, id int64) (Preset, error) {
	return loadPreset(ctx, s.DB, actor, id)
}

func loadPreset(ctx context.Context, conn postgres.Conn, actor permit.Actor, id int64) (Preset, error) {
	found, err := loadPresets(ctx, conn, actor, &id)
	if err != nil || len(found) == 0 {
		return Preset{}, cmp.Or[error](err, fault.New(fault.NotFound, "not_found", "There is no such preset. It may have been deleted."))
	}
	return found[0], nil
}

func loadPresets(ctx context.Context, conn postgres.Conn, actor permit.Actor, id *int64) ([]Preset, error) {
	if err := actor.Require(permit.ViewRollout); err != nil {
		return nil, err
	}
	rows, err := store.New(conn).Presets(ctx, id)
	if err != nil {
		return nil, fmt.Errorf("read the presets: %w", err)
	}
	presets := make([]Preset, len(rows))
	for i, row := range rows {
		saved, p := row.RolloutPreset, &presets[i]
		p.ID, p.Name, p.Owner = saved.ID, saved.Name, row.Username
		if err := errors.Join(json.Unmarshal(saved.Scope, &p.Scope), json.Unmarshal(saved.Options, &p.whole)); err != nil {
			return nil, fmt.Errorf("read preset %d: %w", p.ID, err)
		}
		if p.Options, err = VisibleOptions(ctx, conn, actor, p.whole); err != nil {
			return nil, err
		}
		switch {
		case !actor.CanSome(permit.PlanPatch):
			p.WhyNotEdit = "Changing a preset needs " + permit.PlanPatch.String() + "."
		case saved.OwnerID != actor.UserID && !actor.CanSome(permit.EditSettings):
			p.WhyNotEdit = "Only " + p.Owner + ", or someone with " + permit.EditSettings.String() + ", can change this preset."
		case len(p.Options.Canaries) < len(p.whole.Canaries) || len(p.Options.GroupOrder) < len(p.whole.GroupOrder):
			p.WhyNotEdit = "Changing this preset needs a view of every minion and group that it names."
		}
	}
	return presets, nil
}

// WithPreset gives a draft that has no scope a preset's scope and options, and its name unless it has one.
func (s *Service) WithPreset(ctx context.Context, actor permit.Actor, draft Draft, id int64) (Draft, error) {
	if !reflect.ValueOf(draft.Scope).IsZero() {
		return draft, badScope("A preset has its own scope. Give the one or the other.")
	}
	p, err := s.Preset(ctx, actor, id)
	draft.Name, draft.Scope, draft.Options = cmp.Or(draft.Name, p.Name), p.Scope, p.whole
	draft.Origin = "Started the dry run, with the preset " + p.Name + "."
	return draft, err
}

// OptionsFor returns the preset's options as a plan can take them: with its own window and start, and only what its kind allows.
func (p Preset) OptionsFor(plan Summary) Options {
	options := p.Options.suiting(plan.Scope.Kind())
	options.WindowID, options.StartAt = plan.Options.WindowID, plan.Options.StartAt
	return options
}

// Fields are what an edit can change.
func (d PresetDraft) Fields() revision.Fields {
	// Both were read from JSON.
	scope, _ := json.Marshal(d.Scope)
	options, _ := json.Marshal(d.Options)
	return revision.Fields{"Name": d.Name, "Scope": string(scope), "Options": string(options)}
}

// AsPreset returns what of a rollout can be saved for others.
func (s Summary) AsPreset() PresetDraft {
	draft := PresetDraft{s.Name, s.Scope, s.Options.Reused(s.Total)}
	// A budget is a count that suited this rollout's size.
	if budget := draft.Options.FailureBudget; budget != nil && *budget == defaultBudget(s.Total) {
		draft.Options.FailureBudget = nil
	}
	draft.Scope.Promotion, draft.Options.WindowID = nil, 0
	return draft
}
