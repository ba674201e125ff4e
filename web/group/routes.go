// Package groupweb serves Settings → Groups.
package groupweb

import (
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/web/page"
)

// Handlers holds the services that the pages use.
type Handlers struct {
	Groups *group.Service
}

// Routes adds the pages.
func (h Handlers) Routes(r page.Router) {
	r.Get("/settings/groups", page.Needs(permit.EditSettings, h.listGroups))
	r.Get("/settings/groups/new", page.Needs(permit.EditSettings, h.showNewGroup))
	r.Post("/settings/groups", h.saveGroup)
	r.Get("/settings/groups/{id}", page.Needs(permit.EditSettings, h.showGroup))
	r.Post("/settings/groups/{id}", h.saveGroup)
	r.Post("/settings/groups/{id}/delete", page.Act(h.Groups.Delete, groupsPath, "The group is deleted."))
	r.Post("/settings/groups/{id}/missing-grains", page.Act(h.Groups.AcceptMissingGrains, groupsPath, "Groups now go by what those minions report."))
}
