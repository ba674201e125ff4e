// Package keysapi serves keys and onboarding as JSON.
package keysapi

import (
	"github.com/saltern/saltern/internal/keys"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/web/api"
)

// Handlers holds the services that the routes use.
type Handlers struct {
	Patch *patch.Service
	Keys  *keys.Service
}

// Routes adds the operations.
func (h Handlers) Routes(r *api.Router) {
	h.keysRoutes(r)
	h.onboardingsRoutes(r)
}
