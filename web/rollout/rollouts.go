package rolloutweb

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/saltern/saltern/internal/advisory"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/report"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/slicex"
	patchview "github.com/saltern/saltern/templ/patch"
	rolloutview "github.com/saltern/saltern/templ/rollout"
	"github.com/saltern/saltern/templ/ui"
	"github.com/saltern/saltern/web/download"
	"github.com/saltern/saltern/web/page"
)

func (h Handlers) listRollouts(r *page.Request) (err error) {
	list := r.List()
	if list.Total, err = h.Rollouts.Count(r.Context(), r.Actor, rollout.Query{Search: list.Get("q")}); err != nil {
		return err
	}
	summaries, listErr := h.Rollouts.List(r.Context(), r.Actor, rollout.Query{Search: list.Get("q"), Page: list.Page()})
	waiting, waitingErr := h.Rollouts.List(r.Context(), r.Actor, rollout.Query{Search: list.Get("q"), NeedsMe: true})
	if err := errors.Join(listErr, waitingErr); err != nil {
		return err
	}
	return r.Show("Rollouts", rolloutview.Rollouts(list, waiting, summaries))
}

func (h Handlers) createRollout(r *page.Request) error {
	names, err := h.Selection(r)
	if err != nil {
		return r.Back("/patching", "", err)
	}
	if r.PostForm.Get("scope") == "hold" && len(names) > 0 {
		return r.Redirect(holdFormPath(r.PostForm))
	}
	return Plan(r, h.Rollouts, names, "/patching")
}

// Plan starts a dry run for the minions that a list's form selected, or else goes back.
func Plan(r *page.Request, rollouts *rollout.Service, names []fleet.Name, back string) error {
	// Ticking a page of a group's rows selects that group as much as "all matching" does.
	draft := rollout.Draft{Minions: names, Matched: true}
	var id int64
	var err error
	if preset, chosen := strings.CutPrefix(r.PostForm.Get("scope"), patchview.PresetScope); chosen {
		draft, err = rollouts.WithPreset(r.Context(), r.Actor, draft, page.ParseID(preset))
	} else {
		draft.Scope, draft.Options.Reboot = ScopeFrom(r.PostForm), rollout.RebootPolicy(r.PostForm.Get("reboot"))
	}
	if err == nil {
		id, err = rollouts.CreateFrom(r.Context(), r.Actor, draft, nil)
	}
	if err != nil {
		return r.Back(back, "", err)
	}
	return r.Redirect(rolloutview.Path(id))
}

// ScopeFrom reads what a form asks a dry run to cover. A button may send cves, advisories or min_severity with no choice of scope.
func ScopeFrom(form url.Values) rollout.Scope {
	scope := rollout.KindNamed(form.Get("scope")).Scope
	scope.SecurityOnly, scope.Full = form.Get("scope") == "security", form.Get("full") == "yes"
	scope.MinAgeDays, scope.WithoutRepositories = page.Count(form.Get("min_age_days")), form["without_repositories"]
	switch choice := form.Get("scope"); {
	case choice == "packages":
		scope.Packages = packagesIn(form)
	case choice == "release":
		scope.Release = packagesIn(form)
	case choice == "cves", choice == "advisories":
		scope.CVEs, scope.Advisories = append([]string{}, form["cves"]...), form["advisories"]
	case !scope.Kind().Installs():
	case advisory.Rank(choice) > 0:
		scope.MinSeverity = choice
	case choice != "all" && choice != "security":
		scope.CVEs, scope.Advisories, scope.MinSeverity = form["cves"], form["advisories"], form.Get("min_severity")
	}
	return scope
}

// packagesIn is never nil, which to a scope would mean all packages.
func packagesIn(form url.Values) []string {
	return append([]string{}, strings.Fields(strings.ReplaceAll(form.Get("packages"), ",", " "))...)
}

func (h Handlers) showRollout(r *page.Request) error {
	p, err := h.rolloutPage(r, r.ID(), r.List(), nil)
	if err != nil {
		return err
	}
	return r.Render(p)
}

// rolloutPage shows form in the confirmation, or if that is nil the suggested options.
func (h Handlers) rolloutPage(r *page.Request, id int64, list ui.List, form url.Values) (page.Page, error) {
	found, err := h.Rollouts.Get(r.Context(), r.Actor, id)
	if err != nil {
		return page.Page{}, err
	}
	view := rolloutview.NewRolloutDetail(found, list)
	if found.Status == rollout.Planned || len(found.Options.GroupOrder) > 0 {
		if view.Groups, err = h.groupChoices(r); err != nil {
			return page.Page{}, err
		}
	}
	if view.Form = form; found.Status == rollout.Planned {
		if err := h.prepareConfirmation(r, &view); err != nil {
			return page.Page{}, err
		}
	}
	calendar, err := h.Windows.Calendar(r.Context(), r.Actor, found.Options.WindowID)
	if err != nil {
		return page.Page{}, err
	}
	view.Windows = calendar.Windows
	finished := []int64{}
	for _, host := range view.Shown {
		if host.Status.Concluded() || host.Status == rollout.HostFailed {
			finished = append(finished, host.Ref)
		}
	}
	minions, err := h.Fleet.List(r.Context(), r.Actor, fleet.Query{Refs: finished})
	view.Current = map[int64]fleet.Minion{}
	for _, minion := range minions {
		view.Current[minion.Ref] = minion
	}
	return page.Page{Title: strings.TrimSuffix(rolloutview.Title(id)+" · "+found.Name, " · "), Content: rolloutview.Rollout(view), Follows: []postgres.Topic{fleet.TopicMinions, maintenance.Topic}}, err
}

// prepareConfirmation works out the pace of what the form holds.
func (h Handlers) prepareConfirmation(r *page.Request, view *rolloutview.RolloutDetail) (err error) {
	if view.Presets, err = h.Rollouts.Presets(r.Context(), r.Actor); err != nil {
		return err
	}
	if view.Form == nil {
		if err := h.suggestOptions(r, view); err != nil {
			return err
		}
	}
	options, err := rolloutview.ParseOrder(view.Form)
	if err == nil {
		view.Pace, err = h.Rollouts.PaceOf(r.Context(), r.Actor, view.Rollout, options)
	}
	if fault.Is(err, fault.Invalid) {
		view.BadOptions, err = fault.From(err).Message, nil
	}
	return err
}

// previewRollout shows the confirmation as it was filled in, with the pace that it would have.
func (h Handlers) previewRollout(r *page.Request) error {
	id := r.ID()
	p, err := h.rolloutPage(r, id, ui.List{Path: rolloutview.Path(id)}, r.PostForm)
	if err != nil {
		return err
	}
	p.URL = rolloutview.Path(id)
	return r.Render(p)
}

// suggestOptions fills the confirmation in, for a recurring rollout as it was last carried out.
// Only the form changes, so a script that confirms without options never inherits a reboot.
func (h Handlers) suggestOptions(r *page.Request, view *rolloutview.RolloutDetail) error {
	options := view.Options
	precedent, err := h.Recurring.Precedent(r.Context(), r.Actor, view.ID)
	if precedent != nil {
		options, view.Precedent = precedent.Options.Reused(view.Counts[rollout.HostPlanned]), precedent.ID
		options.WindowID = view.Options.WindowID
	}
	if i := slices.IndexFunc(view.Presets, func(preset rollout.Preset) bool { return preset.ID == page.ParseID(view.List.Get("preset")) }); i >= 0 {
		options, view.Precedent, view.FilledFrom = view.Presets[i].OptionsFor(view.Summary), 0, &view.Presets[i]
	}
	view.Form = rolloutview.OrderForm(options, r.Zone())
	view.Form.Set("name", view.Name)
	for _, carried := range []string{"change_reference", "name", "start_at", "zone", "window_id"} {
		view.Form.Set(carried, cmp.Or(view.List.Get(carried), view.Form.Get(carried)))
	}
	if view.Rule != nil && view.Form.Get("change_reference") == "" {
		view.Form.Set("change_reference", view.Rule.ChangeReference)
	}
	return err
}

// confirmRollout answers a refusal with the form as it was filled in, and every guard's reason.
func (h Handlers) confirmRollout(r *page.Request) error {
	id := r.ID()
	options, refusal := rolloutview.ParseOrder(r.PostForm)
	if refusal == nil {
		refusal = h.Rollouts.Confirm(r.Context(), r.Actor, id, rollout.Confirmation{ChangeReference: r.PostForm.Get("change_reference"), Options: &options, Name: r.PostForm.Get("name"),
			Confirmed: r.PostForm.Get("confirm_real_apply") == "yes", AllowMany: r.PostForm.Get("allow_more_than_eight_minions") == "yes"})
	}
	if refusal == nil {
		return r.Redirect(rolloutview.Path(id))
	}
	if !fault.Is(refusal, fault.Invalid) && !fault.Is(refusal, fault.Conflict) {
		return refusal
	}
	p, err := h.rolloutPage(r, id, ui.List{Path: rolloutview.Path(id)}, r.PostForm)
	if err != nil {
		return err
	}
	p.URL, p.Refusal, p.Toast = rolloutview.Path(id), refusal, true
	return r.Render(p)
}

// steer adapts something that a person does to the rollout in the path.
func steer(act func(context.Context, permit.Actor, int64) error, message string) page.Handler {
	return func(r *page.Request) error {
		id := r.ID()
		return r.Back(rolloutview.Path(id), message, act(r.Context(), r.Actor, id))
	}
}

// steerWith is steer for an action that takes one field of the form.
func steerWith(field string, act func(context.Context, permit.Actor, int64, string) error, message string) page.Handler {
	return func(r *page.Request) error {
		id := r.ID()
		return r.Back(rolloutview.Path(id), message, act(r.Context(), r.Actor, id, r.PostForm.Get(field)))
	}
}

func (h Handlers) overrideRollout(r *page.Request) error {
	id := r.ID()
	message := "It now ignores windows and freezes."
	if err := h.Rollouts.Override(r.Context(), r.Actor, id, r.PostForm.Get("reason")); err != nil {
		return r.Back(rolloutview.Path(id), message, err)
	}
	found, err := h.Rollouts.Get(r.Context(), r.Actor, id)
	if found.Status == rollout.AwaitingApproval {
		message = "You have asked for an override. Nothing starts until someone else approves it."
	}
	return r.Back(rolloutview.Path(id), message, err)
}

// followUp adapts something that makes a new plan out of the rollout in the path.
func followUp(plan func(context.Context, permit.Actor, int64) (int64, error)) page.Handler {
	return func(r *page.Request) error {
		old := r.ID()
		id, err := plan(r.Context(), r.Actor, old)
		if err != nil {
			return r.Back(rolloutview.Path(old), "", err)
		}
		// The address carries what was typed into the old plan's confirmation.
		return r.Redirect(ui.Path(rolloutview.Path(id), "change_reference", r.PostForm.Get("change_reference"), "name", r.PostForm.Get("name")))
	}
}

func (h Handlers) replanRollout(r *page.Request) error {
	return followUp(func(ctx context.Context, actor permit.Actor, id int64) (int64, error) {
		return h.Rollouts.Replan(ctx, actor, id, r.PostForm["without_repositories"]...)
	})(r)
}

// promoteRollout goes back with what was typed if it is refused.
func (h Handlers) promoteRollout(r *page.Request) error {
	source, search := r.ID(), strings.TrimSpace(r.PostForm.Get("search"))
	var minions []fleet.Minion
	var id int64
	var err error
	// An empty search would match the whole fleet.
	if search != "" {
		minions, err = h.Fleet.List(r.Context(), r.Actor, fleet.Query{Search: search, Patchable: true})
	}
	if err == nil {
		names := slicex.Map(minions, func(minion fleet.Minion) fleet.Name { return fleet.Name{Master: minion.Master, ID: minion.ID} })
		id, err = h.Rollouts.Promote(r.Context(), r.Actor, source, rollout.Draft{Minions: names, Matched: true}, nil)
	}
	if err != nil {
		return r.Back(ui.Path(rolloutview.Path(source), "promote", search), "", err)
	}
	return r.Redirect(rolloutview.Path(id))
}

func (h Handlers) dropFromRollout(r *page.Request) error {
	id, name := r.ID(), ui.DecodeName(r.PostForm.Get("minion"))
	return r.Back(rolloutview.Path(id), "Left "+name.ID+" out of the plan.", h.Rollouts.Drop(r.Context(), r.Actor, id, name))
}

func (h Handlers) settleRollout(r *page.Request) error {
	id := r.ID()
	settlement := rollout.Settlement{Minion: ui.DecodeName(r.PostForm.Get("minion")), Succeeded: r.Form.Get("succeeded") == "yes", Reason: r.PostForm.Get("reason")}
	return r.Back(rolloutview.Path(id), "Settled "+settlement.Minion.ID+".", h.Rollouts.Settle(r.Context(), r.Actor, id, settlement))
}

func (h Handlers) exportRollout(r *page.Request) error {
	found, err := h.Rollouts.Get(r.Context(), r.Actor, r.ID())
	if err != nil {
		return err
	}
	return r.Send(download.Sheet(report.RolloutSheet(found)))
}
