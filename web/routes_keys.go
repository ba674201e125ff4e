package web

import (
	"github.com/go-chi/chi/v5"

	"github.com/saltern/saltern/internal/keys"
)

func (s *Server) keyRoutes(r chi.Router) {
	r.Get("/keys", s.handle(s.listKeys))
	r.Post("/keys/accept", s.action(s.actOnKey(keys.Accept)))
	r.Post("/keys/reject", s.action(s.actOnKey(keys.Reject)))
	r.Get("/keys/delete", s.handle(s.askToDeleteKey))
	r.Post("/keys/delete", s.action(s.actOnKey(keys.Delete)))
}
