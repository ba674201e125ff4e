// Package notifyweb serves Settings → Notifications.
package notifyweb

import (
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/notify"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/web/page"
)

// Handlers holds the services that the pages use.
type Handlers struct {
	Notify *notify.Service
	Groups *group.Service
}

// Routes adds the pages.
func (h Handlers) Routes(r page.Router) {
	r.Get("/settings/notifications", h.showNotifications)
	r.Post("/settings/notifications", h.saveDestination)
	r.Get("/settings/notifications/new", page.Needs(permit.EditSettings, h.showNewDestination))
	r.Get("/settings/notifications/{id}", h.showDestination)
	r.Post("/settings/notifications/{id}", h.saveDestination)
	r.Post("/settings/notifications/{id}/test", h.testDestination)
	r.Post("/settings/notifications/{id}/delete", h.deleteDestination)
}
