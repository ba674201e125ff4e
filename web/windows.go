package web

import (
	"cmp"
	"net/http"
	"net/url"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/templ/pages"
	"github.com/saltern/saltern/templ/ui"
)

const windowsPath = "/settings/windows"

func (s *Server) calendarToEdit(r *http.Request, actor permit.Actor) (maintenance.Calendar, error) {
	if err := actor.Require(permit.EditSettings); err != nil {
		return maintenance.Calendar{}, err
	}
	return s.console.Windows.Calendar(r.Context(), actor)
}

func (s *Server) listWindows(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	calendar, err := s.calendarToEdit(r, actor)
	if err != nil {
		return err
	}
	return s.render(w, r, page{title: "Windows", content: pages.Windows(calendar), follows: []postgres.Topic{maintenance.Topic, group.Topic}})
}

// windowForm is the form for the window in the path, or for a new one.
func (s *Server) windowForm(r *http.Request, actor permit.Actor) (form pages.WindowForm, err error) {
	form.Draft = maintenance.Draft{Zone: zoneOf(r).String(), Opens: "22:00", Closes: "04:00"}
	if form.Calendar, err = s.calendarToEdit(r, actor); err != nil || pathValue(r, "id") == "" {
		return form, err
	}
	form.Saved, err = form.Calendar.Window(pathNumber(r, "id"))
	form.Draft = form.Saved.Draft()
	return form, err
}

func (s *Server) showWindow(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	form, err := s.windowForm(r, actor)
	if err != nil {
		return err
	}
	return s.render(w, r, page{title: cmp.Or(form.Saved.Name, "New window"), content: pages.Window(form), follows: []postgres.Topic{maintenance.Topic}})
}

func (s *Server) saveWindow(w http.ResponseWriter, r *http.Request, actor permit.Actor) (err error) {
	typed, id := r.PostForm, pathNumber(r, "id")
	draft := maintenance.Draft{Name: typed.Get("name"), Zone: typed.Get("zone"), Weekdays: typed["weekday"], Week: typed.Get("week"),
		DaysAfter: typedCount(typed.Get("days_after")), Opens: typed.Get("opens"), Closes: typed.Get("closes"), Reach: reachFrom(typed)}
	if pathValue(r, "id") == "" {
		id, err = s.console.Windows.Create(r.Context(), actor, draft)
	} else {
		err = s.console.Windows.Update(r.Context(), actor, id, draft)
	}
	if err == nil {
		s.flash(r, ui.Good, "The window is saved. Check its next openings.")
		s.redirect(w, r, pages.WindowPath(id))
		return nil
	}
	form, formErr := s.windowForm(r, actor)
	if formErr != nil || fault.Is(err, fault.Internal) {
		return err
	}
	form.Draft, form.Refusal = draft, fault.From(err).Message
	return s.render(w, r, page{title: "Window", content: pages.Window(form), status: int(fault.From(err).Kind)})
}

func (s *Server) deleteWindow(r *http.Request, actor permit.Actor) (done, error) {
	return done{path: windowsPath, message: "The window is deleted."}, s.console.Windows.Delete(r.Context(), actor, pathNumber(r, "id"))
}

// freezeForm is the form for the freeze in the path, or for a new one.
func (s *Server) freezeForm(r *http.Request, actor permit.Actor) (form pages.FreezeForm, err error) {
	form.Draft = maintenance.FreezeDraft{Zone: zoneOf(r).String()}
	if form.Calendar, err = s.calendarToEdit(r, actor); err != nil || pathValue(r, "id") == "" {
		return form, err
	}
	form.Saved, err = form.Calendar.Freeze(pathNumber(r, "id"))
	form.Draft = form.Saved.Draft(zoneOf(r))
	return form, err
}

func (s *Server) showFreeze(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	form, err := s.freezeForm(r, actor)
	if err != nil {
		return err
	}
	return s.render(w, r, page{title: cmp.Or(form.Saved.Reason, "New freeze"), content: pages.Freeze(form)})
}

func (s *Server) saveFreeze(w http.ResponseWriter, r *http.Request, actor permit.Actor) (err error) {
	typed := r.PostForm
	draft := maintenance.FreezeDraft{Reason: typed.Get("reason"), From: typed.Get("from"), Until: typed.Get("until"), Zone: typed.Get("zone"), Reach: reachFrom(typed)}
	if pathValue(r, "id") == "" {
		_, err = s.console.Windows.CreateFreeze(r.Context(), actor, draft)
	} else {
		err = s.console.Windows.UpdateFreeze(r.Context(), actor, pathNumber(r, "id"), draft)
	}
	if err == nil {
		s.flash(r, ui.Good, "The freeze is saved.")
		s.redirect(w, r, windowsPath)
		return nil
	}
	form, formErr := s.freezeForm(r, actor)
	if formErr != nil || fault.Is(err, fault.Internal) {
		return err
	}
	form.Draft, form.Refusal = draft, fault.From(err).Message
	return s.render(w, r, page{title: "Freeze", content: pages.Freeze(form), status: int(fault.From(err).Kind)})
}

func (s *Server) deleteFreeze(r *http.Request, actor permit.Actor) (done, error) {
	return done{path: windowsPath, message: "The freeze is lifted."}, s.console.Windows.DeleteFreeze(r.Context(), actor, pathNumber(r, "id"))
}

func reachFrom(form url.Values) maintenance.Reach {
	reach := maintenance.Reach{Everyone: form.Get("everyone") == "yes"}
	for _, id := range form["group"] {
		reach.GroupIDs = append(reach.GroupIDs, int64(typedCount(id)))
	}
	return reach
}
