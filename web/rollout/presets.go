package rolloutweb

import (
	"cmp"
	"net/url"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/rollout"
	rolloutview "github.com/saltern/saltern/templ/rollout"
	"github.com/saltern/saltern/web/page"
)

func (h Handlers) listPresets(r *page.Request) error {
	presets, err := h.Rollouts.Presets(r.Context(), r.Actor)
	if err != nil {
		return err
	}
	groups, err := h.groupChoices(r)
	if err != nil {
		return err
	}
	return r.Show("Presets", rolloutview.Presets(presets, groups), rollout.TopicPresets, group.Topic)
}

// groupChoices has none for someone who may view rollouts but no minion.
func (h Handlers) groupChoices(r *page.Request) ([]group.Choice, error) {
	groups, err := h.Groups.Choices(r.Context(), r.Actor)
	if fault.Is(err, fault.Forbidden) {
		return nil, nil
	}
	return groups, err
}

// presetForm is the form for the preset in the path, or for a new one.
func (h Handlers) presetForm(r *page.Request) (form rolloutview.PresetForm, err error) {
	if r.IsNew() {
		err = r.Actor.Require(permit.PlanPatch)
	} else {
		form.Saved, err = h.Rollouts.Preset(r.Context(), r.Actor, r.ID())
	}
	if err == nil {
		form.Groups, err = h.groupChoices(r)
	}
	return form, err
}

func (h Handlers) showPreset(r *page.Request) error {
	form, err := h.presetForm(r)
	if err != nil {
		return err
	}
	draft := form.Saved.PresetDraft
	if from := r.Form.Get("rollout"); from != "" && r.IsNew() {
		found, err := h.Rollouts.Get(r.Context(), r.Actor, page.ParseID(from))
		if err != nil {
			return err
		}
		draft = found.AsPreset()
	}
	form.Scope, form.Typed = draft.Scope, rolloutview.PresetValues(draft)
	return r.Show(cmp.Or(form.Saved.Name, "New preset"), rolloutview.Preset(form))
}

func (h Handlers) savePreset(r *page.Request) error {
	draft := rollout.PresetDraft{Name: r.PostForm.Get("name")}
	var scopeErr, optionsErr error
	draft.Scope, scopeErr = ParseScope(r.PostForm)
	draft.Options, optionsErr = rolloutview.ParseOptions(r.PostForm)
	if draft.Options.Reboot == rollout.RebootNever {
		// The form always names a policy, and this one is every scope's default unless it only reboots.
		draft.Options.Reboot = ""
	}
	refusal := cmp.Or(scopeErr, optionsErr)
	switch {
	case refusal != nil:
	case r.IsNew():
		_, refusal = h.Rollouts.CreatePreset(r.Context(), r.Actor, draft)
	default:
		refusal = h.Rollouts.UpdatePreset(r.Context(), r.Actor, r.ID(), draft)
	}
	return r.Answer(rolloutview.PresetPath(0), "Saved. Choose it beside Dry run on Patching, or when you confirm a plan.", refusal, func() (page.Page, error) {
		form, err := h.presetForm(r)
		form.Scope, form.Typed = draft.Scope, r.PostForm
		return page.Page{Title: "Preset", Content: rolloutview.Preset(form)}, err
	})
}

func (h Handlers) deletePreset(r *page.Request) error {
	return r.GoTo(rolloutview.PresetPath(0), "Deleted. Rollouts that were made from it are unchanged.", h.Rollouts.DeletePreset(r.Context(), r.Actor, r.ID()))
}

// ParseScope reads rolloutview.ScopeFields. It refuses a list that the choice would ignore, as that would plan more than was meant.
func ParseScope(typed url.Values) (rollout.Scope, error) {
	scope := ScopeFrom(typed)
	switch scope.SecurityOnly = scope.SecurityOnly || typed.Get("security_only") == "yes"; {
	case typed.Get("packages") != "" && typed.Get("scope") != "packages":
		return scope, fault.New(fault.Invalid, "bad_scope", "Packages are listed. Choose \"Named packages\", or clear the list.")
	case typed.Get("cves") != "" && !scope.ByID():
		return scope, fault.New(fault.Invalid, "bad_scope", "CVEs or advisories are listed. Choose \"CVEs or advisories\", or clear the list.")
	}
	return scope, nil
}
