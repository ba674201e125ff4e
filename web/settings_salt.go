package web

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/saltern/saltern/internal/doctor"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/templ/layout"
	"github.com/saltern/saltern/templ/pages"
	"github.com/saltern/saltern/templ/ui"
)

const pollersPath = "/settings/pollers"

func (s *Server) showSaltSettings(w http.ResponseWriter, r *http.Request, actor permit.Actor) (err error) {
	var view pages.SaltSettings
	if view.Reports, err = s.console.Doctor.Reports(r.Context(), actor); err != nil {
		return err
	}
	if view.Health, err = s.console.Pollers.Health(r.Context(), actor); err != nil {
		return err
	}
	return s.render(w, r, page{title: "Salt", content: pages.SaltSettingsPage(view), follows: []postgres.Topic{doctor.Topic, fleet.TopicPollers}})
}

func (s *Server) checkSalt(r *http.Request, actor permit.Actor) (done, error) {
	return done{path: "/settings/salt"}, s.console.Doctor.Check(r.Context(), actor, r.PostForm.Get("master"))
}

func (s *Server) showPollers(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	return s.renderPollers(w, r, actor, page{})
}

func (s *Server) renderPollers(w http.ResponseWriter, r *http.Request, actor permit.Actor, p page) (err error) {
	view := pages.PollerSettings{Typed: r.PostForm}
	if view.Cadences, err = s.console.Pollers.Cadences(r.Context(), actor); err != nil {
		return err
	}
	if view.Health, err = s.console.Pollers.Health(r.Context(), actor); err != nil {
		return err
	}
	p.title, p.content, p.follows = "Pollers", pages.PollerSettingsPage(view), []postgres.Topic{fleet.TopicPollers}
	return s.render(w, r, p)
}

func (s *Server) saveCadences(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	seconds := map[fleet.PollerName]int{}
	for field := range r.PostForm {
		if name, isCadence := strings.CutPrefix(field, pages.CadenceField); isCadence {
			// Text that is no number becomes a number out of range, which is refused with the range.
			seconds[fleet.PollerName(name)], _ = strconv.Atoi(strings.TrimSpace(r.PostForm.Get(field)))
		}
	}
	err := s.console.Pollers.SetCadences(r.Context(), actor, seconds)
	if keepsForm(err) {
		return s.renderPollers(w, r, actor, page{status: int(fault.From(err).Kind), url: pollersPath,
			message: layout.Message{Tone: ui.Bad, Text: fault.From(err).Message}})
	}
	if err != nil {
		return err
	}
	s.flash(r, ui.Good, "Saved. The intervals are in force now.")
	s.redirect(w, r, pollersPath)
	return nil
}

func (s *Server) runPoller(r *http.Request, actor permit.Actor) (done, error) {
	name := r.PostForm.Get("poller")
	return done{path: pollersPath, message: "Started the " + name + " poller."},
		s.console.Pollers.RequestPoll(r.Context(), actor, fleet.PollerName(name), r.PostForm.Get("master"))
}
