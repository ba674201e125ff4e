package web

import (
	"github.com/go-chi/chi/v5"
)

func (s *Server) notifyRoutes(r chi.Router) {
	r.Get("/settings/notifications", s.handle(s.showNotifications))
	r.Post("/settings/notifications", s.handle(s.saveDestination))
	r.Get("/settings/notifications/new", s.handle(s.showNewDestination))
	r.Get("/settings/notifications/{id}", s.handle(s.showDestination))
	r.Post("/settings/notifications/{id}", s.handle(s.saveDestination))
	r.Post("/settings/notifications/{id}/test", s.action(s.testDestination))
	r.Post("/settings/notifications/{id}/delete", s.action(s.deleteDestination))
}
