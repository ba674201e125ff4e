// Package maintenanceweb serves windows and freezes.
package maintenanceweb

import (
	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/web/page"
)

// Handlers holds the services that the pages use.
type Handlers struct {
	Windows *maintenance.Service
}

// Routes adds the pages.
func (h Handlers) Routes(r page.Router) {
	r.Get("/settings/windows", h.listWindows)
	r.Get("/settings/windows/new", h.showWindow)
	r.Post("/settings/windows", h.saveWindow)
	r.Get("/settings/windows/{id}", h.showWindow)
	r.Post("/settings/windows/{id}", h.saveWindow)
	r.Post("/settings/windows/{id}/delete", page.Act(h.Windows.Delete, windowsPath, "The window is deleted."))
	r.Get("/settings/windows/freezes/new", h.showFreeze)
	r.Post("/settings/windows/freezes", h.saveFreeze)
	r.Get("/settings/windows/freezes/{id}", h.showFreeze)
	r.Post("/settings/windows/freezes/{id}", h.saveFreeze)
	r.Post("/settings/windows/freezes/{id}/delete", page.Act(h.Windows.DeleteFreeze, windowsPath, "The freeze is lifted."))
}
