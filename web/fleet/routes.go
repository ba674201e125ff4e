// Package fleetweb serves the list of minions, and the page of each.
package fleetweb

import (
	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/jobs"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/vulnerability"
	"github.com/saltern/saltern/web/page"
)

// Handlers holds the services that the pages use.
type Handlers struct {
	Compliance *compliance.Service
	Groups     *group.Service
	Fleet      *fleet.Service
	Patch      *patch.Service
	Jobs       *jobs.Service
	Rollouts   *rollout.Service

	Vulnerabilities *vulnerability.Service
}

// Routes adds the pages.
func (h Handlers) Routes(r page.Router) {
	r.Get("/minions", h.listMinions)
	r.Get("/minions.csv", h.exportMinions)
	r.Get("/minions/{id}", h.showMinion)
	r.Get("/minions/{id}/grains", h.showGrains)
	r.Get("/minions/{id}/grains.json", h.downloadGrains)

}
