package web

import (
	"cmp"
	"net/http"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/recurring"
	"github.com/saltern/saltern/templ/pages"
	"github.com/saltern/saltern/templ/ui"
)

const (
	recurrencesPath    = "/rollouts/recurring"
	suggestedLeadHours = 48
)

func (s *Server) listRecurrences(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	recurrences, err := s.console.Recurring.List(r.Context(), actor)
	if err != nil {
		return err
	}
	return s.render(w, r, page{title: "Recurring rollouts", content: pages.Recurrences(recurrences), follows: []postgres.Topic{recurring.Topic, maintenance.Topic}})
}

// recurrenceForm is the form for the recurrence in the path, or for a new one.
func (s *Server) recurrenceForm(r *http.Request, actor permit.Actor) (form pages.RecurrenceForm, err error) {
	if pathValue(r, "id") == "" {
		form.Draft, err = recurring.Draft{Search: r.Form.Get("search"), LeadHours: suggestedLeadHours}, actor.Require(permit.PlanPatch)
	} else {
		form.Saved, err = s.console.Recurring.Get(r.Context(), actor, pathNumber(r, "id"))
		form.Draft = form.Saved.Draft
	}
	if err != nil {
		return form, err
	}
	calendar, err := s.console.Windows.Calendar(r.Context(), actor, form.Draft.WindowID)
	form.Windows = calendar.Windows
	return form, err
}

func (s *Server) showRecurrence(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	form, err := s.recurrenceForm(r, actor)
	if err != nil {
		return err
	}
	return s.render(w, r, page{title: cmp.Or(form.Saved.Name, "New recurring rollout"), content: pages.Recurrence(form),
		follows: []postgres.Topic{recurring.Topic, maintenance.Topic}})
}

func (s *Server) saveRecurrence(w http.ResponseWriter, r *http.Request, actor permit.Actor) (err error) {
	typed, id := r.PostForm, pathNumber(r, "id")
	draft := recurring.Draft{Name: typed.Get("name"), Search: typed.Get("search"), Scope: scopeFrom(typed),
		WindowID: int64(typedCount(typed.Get("window_id"))), LeadHours: typedCount(typed.Get("lead_hours"))}
	draft.Scope.SecurityOnly = draft.Scope.SecurityOnly || typed.Get("security_only") == "yes"
	switch {
	case typed.Get("packages") != "" && typed.Get("scope") != "packages":
		// Ignoring the list would plan more than was meant.
		err = fault.New(fault.Invalid, "bad_scope", "Packages are listed. Choose \"Named packages\", or clear the list.")
	case pathValue(r, "id") == "":
		id, err = s.console.Recurring.Create(r.Context(), actor, draft)
	default:
		err = s.console.Recurring.Update(r.Context(), actor, id, draft)
	}
	if err == nil {
		tone, message := ui.Good, "The recurring rollout is saved."
		if counts, err := s.console.Fleet.Count(r.Context(), actor, fleet.Query{Search: draft.Search}); err == nil && counts.Matching == 0 {
			tone, message = ui.Warn, message+" Its search matches no minion now. If that is not just a quiet week, check the search. "+fleet.SpacingHint(draft.Search)
		}
		s.flash(r, tone, message)
		s.redirect(w, r, pages.RecurrencePath(id))
		return nil
	}
	form, formErr := s.recurrenceForm(r, actor)
	if formErr != nil || fault.Is(err, fault.Internal) || !actor.CanSome(permit.PlanPatch) {
		return err
	}
	form.Draft, form.Packages, form.Refusal = draft, typed.Get("packages"), fault.From(err).Message
	return s.render(w, r, page{title: "Recurring rollout", content: pages.Recurrence(form), status: int(fault.From(err).Kind)})
}

func (s *Server) pauseRecurrence(r *http.Request, actor permit.Actor) (done, error) {
	return done{path: recurrencesPath, message: "It is paused. Rollouts that it has planned are not touched."},
		s.console.Recurring.Pause(r.Context(), actor, pathNumber(r, "id"))
}

func (s *Server) resumeRecurrence(r *http.Request, actor permit.Actor) (done, error) {
	return done{path: recurrencesPath, message: "It is active, and plans in your name."}, s.console.Recurring.Resume(r.Context(), actor, pathNumber(r, "id"))
}

func (s *Server) deleteRecurrence(r *http.Request, actor permit.Actor) (done, error) {
	return done{path: recurrencesPath, message: "The recurring rollout is deleted."}, s.console.Recurring.Delete(r.Context(), actor, pathNumber(r, "id"))
}
