// Package patchapi serves patch status, packages, repositories, exclusions and mirrors as JSON.
package patchapi

import (
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/vulnerability"
	"github.com/saltern/saltern/web/api"
)

// Handlers holds the services that the routes use.
type Handlers struct {
	Fleet           *fleet.Service
	Patch           *patch.Service
	Vulnerabilities *vulnerability.Service
}

// Routes adds the operations.
func (h Handlers) Routes(r *api.Router) {
	h.patchesRoutes(r)
	h.patchSettingsRoutes(r)
	h.mirrorsRoutes(r)
	h.packagesRoutes(r)
	h.repositoriesRoutes(r)
}
