// Package auditweb serves the audit log.
package auditweb

import (
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/web/page"
)

// Handlers holds the services that the pages use.
type Handlers struct {
	Audit *audit.Log
}

// Routes adds the pages.
func (h Handlers) Routes(r page.Router) {
	r.Get("/audit", h.listAudit)
	r.Get("/audit/export.csv", h.exportAuditSheet)
	r.Get("/audit/export.jsonl", h.exportAuditLines)
	r.Get("/audit/verify", h.showAuditCheck)
	r.Post("/audit/verify", h.checkAudit)
}
