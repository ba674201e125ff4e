// Package jobsapi serves jobs, state runs and ad hoc calls as JSON.
package jobsapi

import (
	"context"

	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/jobs"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/web/api"
	complianceapi "github.com/saltern/saltern/web/api/compliance"
)

// Handlers holds the services that the routes use.
type Handlers struct {
	Jobs *jobs.Service
	// Compliance adds where a minion stands to the trend of its state runs.
	Compliance func(context.Context, permit.Actor, fleet.Name) (*complianceapi.MinionCompliance, error)
}

// Routes adds the operations.
func (h Handlers) Routes(r *api.Router) {
	h.jobsRoutes(r)
	h.stateRunsRoutes(r)
	h.runRoutes(r)
}
