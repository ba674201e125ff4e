// Package complianceapi serves compliance, exemptions and policies as JSON.
package complianceapi

import (
	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/web/api"
)

// Handlers holds the services that the routes use.
type Handlers struct {
	Compliance *compliance.Service
	Fleet      *fleet.Service
}

// Routes adds the operations.
func (h Handlers) Routes(r *api.Router) {
	h.complianceRoutes(r)
	h.exemptionsRoutes(r)
	h.policiesRoutes(r)
}
