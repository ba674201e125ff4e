package web

import (
	"github.com/go-chi/chi/v5"
)

func (s *Server) auditRoutes(r chi.Router) {
	r.Get("/audit", s.handle(s.listAudit))
}
