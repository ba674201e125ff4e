package web

import "github.com/go-chi/chi/v5"

func (s *Server) windowRoutes(r chi.Router) {
	r.Get("/settings/windows", s.handle(s.listWindows))
	r.Get("/settings/windows/new", s.handle(s.showWindow))
	r.Post("/settings/windows", s.handle(s.saveWindow))
	r.Get("/settings/windows/{id}", s.handle(s.showWindow))
	r.Post("/settings/windows/{id}", s.handle(s.saveWindow))
	r.Post("/settings/windows/{id}/delete", s.action(s.deleteWindow))

	r.Get("/settings/windows/freezes/new", s.handle(s.showFreeze))
	r.Post("/settings/windows/freezes", s.handle(s.saveFreeze))
	r.Get("/settings/windows/freezes/{id}", s.handle(s.showFreeze))
	r.Post("/settings/windows/freezes/{id}", s.handle(s.saveFreeze))
	r.Post("/settings/windows/freezes/{id}/delete", s.action(s.deleteFreeze))

	r.Get("/rollouts/recurring", s.handle(s.listRecurrences))
	r.Get("/rollouts/recurring/new", s.handle(s.showRecurrence))
	r.Post("/rollouts/recurring", s.handle(s.saveRecurrence))
	r.Get("/rollouts/recurring/{id}", s.handle(s.showRecurrence))
	r.Post("/rollouts/recurring/{id}", s.handle(s.saveRecurrence))
	r.Post("/rollouts/recurring/{id}/pause", s.action(s.pauseRecurrence))
	r.Post("/rollouts/recurring/{id}/resume", s.action(s.resumeRecurrence))
	r.Post("/rollouts/recurring/{id}/delete", s.action(s.deleteRecurrence))
}
