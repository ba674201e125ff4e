// Package rolloutapi serves rollouts and the approval policy as JSON.
package rolloutapi

import (
	"github.com/saltern/saltern/internal/changecheck"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/idempotency"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/web/api"
)

// Handlers holds the services that the routes use.
type Handlers struct {
	Changes  *changecheck.Service
	Fleet    *fleet.Service
	Rollouts *rollout.Service
	Repeats  idempotency.Store
}

// Routes adds the operations.
func (h Handlers) Routes(r *api.Router) {
	h.rolloutsRoutes(r)
	h.remedyRoutes(r)
	h.rolloutPolicyRoutes(r)
	h.rebootRuleRoutes(r)
	h.presetRoutes(r)
	h.changeCheckRoutes(r)
}
