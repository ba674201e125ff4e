package recurringweb

import (
	"cmp"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/recurring"
	"github.com/saltern/saltern/internal/rollout"
	recurringview "github.com/saltern/saltern/templ/recurring"
	rolloutview "github.com/saltern/saltern/templ/rollout"
	"github.com/saltern/saltern/templ/ui"
	"github.com/saltern/saltern/web/page"
	rolloutweb "github.com/saltern/saltern/web/rollout"
)

const (
	recurrencesPath    = "/rollouts/recurring"
	suggestedLeadHours = 48
	suggestedWaitHours = 48
)

func (h Handlers) listRecurrences(r *page.Request) error {
	recurrences, err := h.Recurring.List(r.Context(), r.Actor)
	if err != nil {
		return err
	}
	return r.Show("Recurring rollouts", recurringview.Recurrences(recurrences), recurring.Topic, maintenance.Topic)
}

// recurrenceForm is the form for the recurrence in the path, or for a new one.
func (h Handlers) recurrenceForm(r *page.Request) (form recurringview.RecurrenceForm, err error) {
	if r.IsNew() {
		form.Draft = recurring.Draft{Search: r.Form.Get("search"), LeadHours: suggestedLeadHours, FollowsID: int64(page.Count(r.Form.Get("follows_id")))}
		err = r.Actor.Require(permit.PlanPatch)
	} else if form.Saved, err = h.Recurring.Get(r.Context(), r.Actor, r.ID()); err == nil {
		form.Draft, err = form.Saved.Draft, h.countMatching(r, &form)
	}
	if err != nil {
		return form, err
	}
	form.Typed = rolloutview.PresetValues(rollout.PresetDraft{Scope: form.Draft.Scope, Options: form.Draft.Options})
	if form.Saved.FollowsID == 0 {
		form.Draft.WaitHours = suggestedWaitHours
	}
	if form.All, err = h.Recurring.List(r.Context(), r.Actor); err != nil {
		return form, err
	}
	if form.Groups, err = h.Groups.Choices(r.Context(), r.Actor); err != nil && !fault.Is(err, fault.Forbidden) {
		return form, err
	}
	calendar, err := h.Windows.Calendar(r.Context(), r.Actor, form.Draft.WindowID)
	form.Windows = calendar.Windows
	return form, err
}

func (h Handlers) countMatching(r *page.Request, form *recurringview.RecurrenceForm) error {
	minions, err := h.Recurring.Matching(r.Context(), form.Saved)
	if form.Matching = len(minions); fault.Is(err, fault.Conflict) {
		form.CannotPlan, err = fault.From(err).Message, nil
	}
	return err
}

func (h Handlers) showCycle(r *page.Request) error {
	rings, err := h.Recurring.Cycle(r.Context(), r.Actor, r.ID())
	if err != nil {
		return err
	}
	return r.Show("Cycle: "+rings[0].Name, recurringview.Cycle(rings), recurring.Topic, maintenance.Topic, rollout.Topic, fleet.TopicMinions)
}

func (h Handlers) showRecurrence(r *page.Request) error {
	form, err := h.recurrenceForm(r)
	if err != nil {
		return err
	}
	return r.Show(cmp.Or(form.Saved.Name, "New recurring rollout"), recurringview.Recurrence(form), recurring.Topic, maintenance.Topic)
}

func (h Handlers) saveRecurrence(r *page.Request) (err error) {
	typed, id := r.PostForm, r.ID()
	draft := recurring.Draft{Name: typed.Get("name"), Search: typed.Get("search"), WindowID: int64(page.Count(typed.Get("window_id"))),
		LeadHours: page.Count(typed.Get("lead_hours")), ChangeReference: typed.Get("change_reference"), FollowsID: int64(page.Count(typed.Get("follows_id")))}
	// The form hides the scope of a ring, and the wait of any other.
	wait := page.Count(typed.Get("wait_hours"))
	var scopeErr, optionsErr error
	if draft.FollowsID == 0 {
		draft.Scope, scopeErr = rolloutweb.ParseScope(typed)
	} else {
		draft.WaitHours = wait
	}
	draft.Options, optionsErr = rolloutview.ParseOptions(typed)
	switch err = cmp.Or(scopeErr, optionsErr); {
	case err != nil:
	case r.IsNew():
		id, err = h.Recurring.Create(r.Context(), r.Actor, draft)
	default:
		err = h.Recurring.Update(r.Context(), r.Actor, id, draft)
	}
	if err == nil {
		tone, message := ui.Good, "The recurring rollout is saved."
		if counts, err := h.Fleet.Count(r.Context(), r.Actor, fleet.Query{Search: draft.Search}); err == nil && counts.Matching == 0 {
			tone, message = ui.Warn, message+" Its search matches no minion now. If that is not just a quiet week, check the search. "+fleet.SpacingHint(draft.Search)
		}
		r.Flash(tone, message)
		return r.Redirect(recurringview.Path(id))
	}
	return r.Refuse(err, func() (page.Page, error) {
		form, err := h.recurrenceForm(r)
		if err == nil && !r.IsNew() {
			// For anyone else, the page has no form.
			err = form.Saved.CheckEditor(r.Actor)
		}
		form.Draft, form.Typed = draft, typed
		form.Draft.WaitHours = wait
		return page.Page{Title: "Recurring rollout", Content: recurringview.Recurrence(form)}, err
	})
}
