package web

import (
	"github.com/go-chi/chi/v5"
)

func (s *Server) jobRoutes(r chi.Router) {
	r.Get("/jobs", s.handle(s.listJobs))
	r.Get("/jobs/{jid}", s.handle(s.showJob))
	r.Post("/jobs/{jid}/refresh", s.action(s.refreshJob))
	r.Get("/jobs/{jid}/kill", s.handle(s.askToKillJob))
	r.Post("/jobs/{jid}/kill", s.action(s.killJob))

	r.Get("/run", s.handle(s.showRun))
	r.Post("/run", s.handle(s.runCall))
	r.Post("/run/review", s.handle(s.reviewCall))
	r.Post("/run/saved", s.handle(s.saveCommand))
	r.Post("/run/saved/{id}/delete", s.action(s.deleteCommand))

	r.Get("/settings/jobs", s.handle(s.showJobSettings))
	r.Post("/settings/jobs", s.handle(s.saveJobSettings))
}
