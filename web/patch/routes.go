// Package patchweb serves the Patching, Packages and Repositories pages, and their settings.
package patchweb

import (
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/vulnerability"
	"github.com/saltern/saltern/web/page"
)

// Handlers holds the services that the pages use.
type Handlers struct {
	Groups *group.Service
	Fleet  *fleet.Service
	Patch  *patch.Service

	Rollouts        *rollout.Service
	Vulnerabilities *vulnerability.Service
}

// Routes adds the pages.
func (h Handlers) Routes(r page.Router) {
	r.Get("/patching", h.listPatching)
	r.Post("/patching/scan", h.onSelection(h.Patch.RequestScan, "Scanning %s."))
	r.Post("/patching/setup", h.onSelection(h.Patch.SetUp, "Setting up %s. A scan follows."))
	r.Post("/patching/refresh", h.refreshLists)

	r.Get("/packages", h.listPackages)
	r.Get("/packages/{name}", h.showPackage)
	r.Get("/minions/{id}/packages", h.showInventory)
	r.Get("/repositories", h.listRepositories)

	r.Get("/settings/restarts", h.showRestartRules)
	r.Post("/settings/restarts", h.saveRestartRules)
	r.Get("/settings/patching", h.showPatchSettings)
	r.Post("/settings/patching/refresh", h.setDailyRefresh)
	r.Post("/settings/patching/exclusions", h.addExclusion)
	r.Post("/settings/patching/exclusions/preview", h.showPatchSettings)
	r.Post("/settings/patching/exclusions/{id}/remove", page.Act(h.Patch.RemoveAlike, patchSettingsPath, "Removed the exclusion."))
	r.Post("/settings/patching/mirrors", h.addMirror)
	r.Post("/settings/patching/mirrors/{id}/remove", page.Act(h.Patch.RemoveMirror, patchSettingsPath, "Removed the mirror."))
}
