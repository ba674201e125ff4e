// Package groupweb serves Settings → Groups.
package groupweb

import (
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/web/page"
)

// Handlers holds the services that the pages use.
type Handlers struct {
	Groups *group.Service
}

// Routes adds the pages.
func (h Handlers) Routes(r page.Router) {
	r.Get("/settings/groups", h.listGroups)
	r.Get("/settings/groups/new", h.showNewGroup)
	r.Post("/settings/groups", h.saveGroup)
	r.Get("/settings/groups/{id}", h.showGroup)
	r.Post("/settings/groups/{id}", h.saveGroup)
	r.Post("/settings/groups/{id}/delete", h.deleteGroup)
	r.Post("/settings/groups/{id}/missing-grains", h.acceptMissingGrains)
}
