package web

import (
	"github.com/go-chi/chi/v5"
)

func (s *Server) auditRoutes(r chi.Router) {
	r.Get("/audit", s.handle(s.listAudit))
	r.Get("/audit/export.csv", s.handle(s.exportAuditSheet))
	r.Get("/audit/export.jsonl", s.handle(s.exportAuditLines))
	r.Get("/audit/verify", s.handle(s.showAuditCheck))
	r.Post("/audit/verify", s.handle(s.checkAudit))
}
