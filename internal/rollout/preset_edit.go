package rollout

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/prose"
	"github.com/saltern/saltern/internal/revision"
	"github.com/saltern/saltern/internal/rollout/store"
)

// CreatePreset saves a preset for everyone who may view rollouts. It needs plan:patch.
func (s *Service) CreatePreset(ctx context.Context, actor permit.Actor, draft PresetDraft) (id int64, err error) {
	action := audit.Action{Name: "preset.create", Resource: "preset:new"}
	err = cmp.Or(actor.Require(permit.PlanPatch), actor.Require(permit.ViewRollout))
	var scope, options []byte
	if err == nil {
		scope, options, err = s.checkPreset(ctx, actor, &draft, Options{})
	}
	if err != nil {
		return 0, s.Audit.Refuse(ctx, actor, action, err)
	}
	err = s.Audit.Change(ctx, actor, permit.PlanPatch, &action, TopicPresets, func(tx pgx.Tx) (err error) {
		if id, err = store.New(tx).InsertPreset(ctx, store.InsertPresetParams{Name: draft.Name, OwnerID: actor.UserID, Scope: scope, Options: options}); err == nil {
			action = draft.action(action.Name, id)
		}
		return draft.orTaken(err)
	})
	return id, err
}

// UpdatePreset needs plan:patch, and edit:settings unless the preset is the actor's own. Rollouts that were made from it keep what they copied.
func (s *Service) UpdatePreset(ctx context.Context, actor permit.Actor, id int64, draft PresetDraft) error {
	action := audit.Action{Name: "preset.update", Resource: presetResource(id)}
	earlier, err := editablePreset(ctx, s.DB, actor, id)
	var scope, options []byte
	if err == nil {
		scope, options, err = s.checkPreset(ctx, actor, &draft, earlier.Options)
	}
	if err != nil {
		return s.Audit.Refuse(ctx, actor, action, err)
	}
	return s.changePreset(ctx, actor, id, draft.action(action.Name, id), func(queries *store.Queries) error {
		return draft.orTaken(queries.UpdatePreset(ctx, store.UpdatePresetParams{ID: id, Name: draft.Name, Scope: scope, Options: options}))
	})
}

// DeletePreset needs what UpdatePreset does.
func (s *Service) DeletePreset(ctx context.Context, actor permit.Actor, id int64) error {
	action := audit.Action{Name: "preset.delete", Resource: presetResource(id)}
	preset, err := editablePreset(ctx, s.DB, actor, id)
	if err != nil {
		return s.Audit.Refuse(ctx, actor, action, err)
	}
	return s.changePreset(ctx, actor, id, preset.action(action.Name, id), func(queries *store.Queries) error { return queries.DeletePreset(ctx, id) })
}

func (s *Service) changePreset(ctx context.Context, actor permit.Actor, id int64, action audit.Action, write func(*store.Queries) error) error {
	return s.Audit.Change(ctx, actor, permit.PlanPatch, &action, TopicPresets, func(tx pgx.Tx) error {
		if err := store.New(tx).LockPreset(ctx, id); err != nil {
			return err
		}
		current, err := editablePreset(ctx, tx, actor, id)
		if err != nil {
			return err
		}
		if err := revision.Check(ctx, current.Fields()); err != nil {
			return err
		}
		return write(store.New(tx))
	})
}

func editablePreset(ctx context.Context, conn postgres.Conn, actor permit.Actor, id int64) (Preset, error) {
	if err := actor.Require(permit.PlanPatch); err != nil {
		return Preset{}, err
	}
	preset, err := loadPreset(ctx, conn, actor, id)
	if err == nil && preset.WhyNotEdit != "" {
		err = fault.New(fault.Forbidden, "forbidden", "%s", preset.WhyNotEdit)
	}
	return preset, err
}

// checkPreset tidies a draft, and returns its scope and options as they are stored.
func (s *Service) checkPreset(ctx context.Context, actor permit.Actor, draft *PresetDraft, stored Options) (scope, options []byte, err error) {
	draft.Name, draft.Scope = strings.TrimSpace(draft.Name), draft.Scope.Tidied()
	switch o := draft.Options; {
	case draft.Name == "" || !prose.IsOneLine(draft.Name, MaxNameLength):
		return nil, nil, fault.New(fault.Invalid, "bad_name", "Give the preset a name, in one line of at most %d characters.", MaxNameLength)
	case o.WindowID != 0 || o.StartAt != nil || o.OverrideReason != "":
		return nil, nil, badOptions("A window, a start time and an emergency belong to one rollout. Give them when you confirm it.")
	}
	// The options must do for the smallest plan, which has no canary unless they give it one.
	if err := cmp.Or(draft.Scope.CheckStored(), draft.Options.WithDefaults(1, draft.Scope).Check(draft.Scope)); err != nil {
		return nil, nil, err
	}
	if err := s.CheckChoices(ctx, actor, draft.Options, stored); err != nil {
		return nil, nil, err
	}
	scope, scopeErr := json.Marshal(draft.Scope)
	options, optionsErr := json.Marshal(draft.Options)
	return scope, options, errors.Join(scopeErr, optionsErr)
}

func (d PresetDraft) orTaken(err error) error {
	if postgres.IsDuplicate(err) {
		return fault.New(fault.Conflict, "name_taken", "There is already a preset called %s.", d.Name)
	}
	return err
}

func (d PresetDraft) action(name string, id int64) audit.Action {
	return audit.Action{Name: name, Resource: presetResource(id), Args: map[string]any{"name": d.Name, "scope": d.Scope, "options": d.Options}}
}

func presetResource(id int64) string { return "preset:" + strconv.FormatInt(id, 10) }
