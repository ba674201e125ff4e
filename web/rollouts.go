package web

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/templ/layout"
	"github.com/saltern/saltern/templ/pages"
	"github.com/saltern/saltern/templ/ui"
)

func (s *Server) listRollouts(w http.ResponseWriter, r *http.Request, actor permit.Actor) (err error) {
	list := listOf(r)
	if list.Total, err = s.console.Rollouts.Count(r.Context(), actor, rollout.Query{Search: list.Get("q")}); err != nil {
		return err
	}
	summaries, listErr := s.console.Rollouts.List(r.Context(), actor, rollout.Query{Search: list.Get("q"), Page: list.Page()})
	waiting, waitingErr := s.console.Rollouts.List(r.Context(), actor, rollout.Query{Search: list.Get("q"), NeedsMe: true})
	if err := errors.Join(listErr, waitingErr); err != nil {
		return err
	}
	return s.render(w, r, page{title: "Rollouts", content: pages.Rollouts(list, waiting, summaries)})
}

func (s *Server) createRollout(r *http.Request, actor permit.Actor) (done, error) {
	names, err := s.selection(r, actor)
	if err != nil {
		return done{path: "/patching"}, err
	}
	return s.planRollout(r, actor, names, "/patching")
}

// planRollout starts a dry run for the minions that a list's form selected, or else goes back.
func (s *Server) planRollout(r *http.Request, actor permit.Actor, names []fleet.Name, back string) (done, error) {
	// Ticking a page of a group's rows selects that group as much as "all matching" does.
	id, err := s.console.Rollouts.CreateFrom(r.Context(), actor, rollout.Draft{Minions: names, Matched: true, Scope: scopeFrom(r.PostForm)}, nil)
	if err != nil {
		return done{path: back}, err
	}
	return done{path: pages.RolloutPath(id), goThere: true}, nil
}

func scopeFrom(form url.Values) rollout.Scope {
	scope := rollout.KindNamed(form.Get("scope")).Scope
	scope.SecurityOnly, scope.Full = form.Get("scope") == "security", form.Get("full") == "yes"
	if form.Get("scope") == "packages" {
		scope.Packages = append([]string{}, strings.Fields(strings.ReplaceAll(form.Get("packages"), ",", " "))...)
	}
	return scope
}

func (s *Server) showRollout(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	p, err := s.rolloutPage(r.Context(), actor, pathNumber(r, "id"), listOf(r), nil)
	if err != nil {
		return err
	}
	return s.render(w, r, p)
}

// rolloutPage shows form in the confirmation, or if that is nil the suggested options.
func (s *Server) rolloutPage(ctx context.Context, actor permit.Actor, id int64, list ui.List, form url.Values) (page, error) {
	found, err := s.console.Rollouts.Get(ctx, actor, id)
	if err != nil {
		return page{}, err
	}
	view := pages.NewRolloutDetail(found, list)
	if view.Form = form; found.Status == rollout.Planned {
		if err := s.prepareConfirmation(ctx, actor, &view); err != nil {
			return page{}, err
		}
	}
	calendar, err := s.console.Windows.Calendar(ctx, actor, found.Options.WindowID)
	if err != nil {
		return page{}, err
	}
	view.Windows = calendar.Windows
	finished := []int64{}
	for _, host := range view.Shown {
		if host.Status.Concluded() || host.Status == rollout.HostFailed {
			finished = append(finished, host.Ref)
		}
	}
	minions, err := s.console.Fleet.List(ctx, actor, fleet.Query{Refs: finished})
	view.Current = map[int64]fleet.Minion{}
	for _, minion := range minions {
		view.Current[minion.Ref] = minion
	}
	return page{title: pages.RolloutTitle(id), content: pages.Rollout(view), follows: []postgres.Topic{fleet.TopicMinions, maintenance.Topic}}, err
}

// prepareConfirmation works out the pace of what the form holds.
func (s *Server) prepareConfirmation(ctx context.Context, actor permit.Actor, view *pages.RolloutDetail) error {
	if view.Form == nil {
		if err := s.suggestOptions(ctx, actor, view); err != nil {
			return err
		}
	}
	options, err := pages.ParseOptions(view.Form)
	if err == nil {
		view.Pace, err = s.console.Rollouts.PaceOf(ctx, actor, view.Rollout, options)
	}
	if fault.Is(err, fault.Invalid) {
		view.BadOptions, err = fault.From(err).Message, nil
	}
	return err
}

// previewRollout shows the confirmation as it was filled in, with the pace that it would have.
func (s *Server) previewRollout(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	id := pathNumber(r, "id")
	p, err := s.rolloutPage(r.Context(), actor, id, ui.List{Path: pages.RolloutPath(id)}, r.PostForm)
	if err != nil {
		return err
	}
	p.url = pages.RolloutPath(id)
	return s.render(w, r, p)
}

// suggestOptions fills the confirmation in, for a recurring rollout as it was last carried out.
// Only the form changes, so a script that confirms without options never inherits a reboot.
func (s *Server) suggestOptions(ctx context.Context, actor permit.Actor, view *pages.RolloutDetail) error {
	options := view.Options
	precedent, err := s.console.Recurring.Precedent(ctx, actor, view.ID)
	if precedent != nil {
		options, view.Precedent = precedent.Options.Reused(view.Counts[rollout.HostPlanned]), precedent.ID
		options.WindowID = view.Options.WindowID
	}
	view.Form = pages.OptionsForm(options)
	view.Form.Set("name", cmp.Or(view.List.Get("name"), view.Name))
	view.Form.Set("change_reference", view.List.Get("change_reference"))
	return err
}

// confirmRollout answers a refusal with the form as it was filled in, and every guard's reason.
func (s *Server) confirmRollout(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	id := pathNumber(r, "id")
	options, refusal := pages.ParseOptions(r.PostForm)
	if refusal == nil {
		refusal = s.console.Rollouts.Confirm(r.Context(), actor, id, rollout.Confirmation{ChangeReference: r.PostForm.Get("change_reference"), Options: &options, Name: r.PostForm.Get("name"),
			Confirmed: r.PostForm.Get("confirm_real_apply") == "yes", AllowMany: r.PostForm.Get("allow_more_than_eight_minions") == "yes"})
	}
	if refusal == nil {
		s.redirect(w, r, pages.RolloutPath(id))
	}
	if !fault.Is(refusal, fault.Invalid) && !fault.Is(refusal, fault.Conflict) {
		return refusal
	}
	p, err := s.rolloutPage(r.Context(), actor, id, ui.List{Path: pages.RolloutPath(id)}, r.PostForm)
	if err != nil {
		return err
	}
	known := fault.From(refusal)
	p.url, p.status, p.message = pages.RolloutPath(id), int(known.Kind), layout.Message{Tone: ui.Bad, Text: known.Message}
	guards, _ := errors.AsType[salt.GuardError](refusal)
	for _, guard := range guards {
		p.message.Text, p.message.Details = "This confirmation was refused, and sent nothing.", append(p.message.Details, guard.Message)
	}
	return s.render(w, r, p)
}

// steer adapts something that a person does to the rollout in the path.
func steer(act func(context.Context, permit.Actor, int64) error, message string) func(*http.Request, permit.Actor) (done, error) {
	return func(r *http.Request, actor permit.Actor) (done, error) {
		id := pathNumber(r, "id")
		return done{path: pages.RolloutPath(id), message: message}, act(r.Context(), actor, id)
	}
}

// steerWith is steer for an action that takes one field of the form.
func steerWith(field string, act func(context.Context, permit.Actor, int64, string) error, message string) func(*http.Request, permit.Actor) (done, error) {
	return func(r *http.Request, actor permit.Actor) (done, error) {
		id := pathNumber(r, "id")
		return done{path: pages.RolloutPath(id), message: message}, act(r.Context(), actor, id, r.PostForm.Get(field))
	}
}

func (s *Server) overrideRollout(r *http.Request, actor permit.Actor) (done, error) {
	id := pathNumber(r, "id")
	result := done{path: pages.RolloutPath(id), message: "It now ignores windows and freezes."}
	if err := s.console.Rollouts.Override(r.Context(), actor, id, r.PostForm.Get("reason")); err != nil {
		return result, err
	}
	found, err := s.console.Rollouts.Get(r.Context(), actor, id)
	if found.Status == rollout.AwaitingApproval {
		result.message = "You have asked for an override. Nothing starts until someone else approves it."
	}
	return result, err
}

// followUp adapts something that makes a new plan out of the rollout in the path.
func followUp(plan func(context.Context, permit.Actor, int64) (int64, error)) func(*http.Request, permit.Actor) (done, error) {
	return func(r *http.Request, actor permit.Actor) (done, error) {
		old := pathNumber(r, "id")
		id, err := plan(r.Context(), actor, old)
		if err != nil {
			return done{path: pages.RolloutPath(old)}, err
		}
		// The address carries what was typed into the old plan's confirmation.
		return done{path: ui.Path(pages.RolloutPath(id), "change_reference", r.PostForm.Get("change_reference"), "name", r.PostForm.Get("name")), goThere: true}, nil
	}
}

func (s *Server) dropFromRollout(r *http.Request, actor permit.Actor) (done, error) {
	id, name := pathNumber(r, "id"), ui.DecodeName(r.PostForm.Get("minion"))
	return done{path: pages.RolloutPath(id), message: "Left " + name.ID + " out of the plan."}, s.console.Rollouts.Drop(r.Context(), actor, id, name)
}

func (s *Server) settleRollout(r *http.Request, actor permit.Actor) (done, error) {
	id := pathNumber(r, "id")
	settlement := rollout.Settlement{Minion: ui.DecodeName(r.PostForm.Get("minion")), Succeeded: r.Form.Get("succeeded") == "yes", Reason: r.PostForm.Get("reason")}
	return done{path: pages.RolloutPath(id), message: "Settled " + settlement.Minion.ID + "."}, s.console.Rollouts.Settle(r.Context(), actor, id, settlement)
}
