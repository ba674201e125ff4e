package web

import (
	"github.com/go-chi/chi/v5"
)

func (s *Server) patchingRoutes(r chi.Router) {
	r.Get("/patching", s.handle(s.listPatching))
	r.Post("/patching/scan", s.action(s.requestScan))
	r.Post("/patching/setup", s.action(s.setUp))
}
