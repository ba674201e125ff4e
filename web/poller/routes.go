// Package pollerweb serves Settings → Pollers.
package pollerweb

import (
	"github.com/saltern/saltern/internal/poller"
	"github.com/saltern/saltern/web/page"
)

// Handlers holds the services that the pages use.
type Handlers struct {
	Pollers *poller.Service
}

// Routes adds the pages.
func (h Handlers) Routes(r page.Router) {
	r.Get("/settings/pollers", h.showPollers)
	r.Post("/settings/pollers", h.saveCadences)
	r.Post("/settings/pollers/run", h.runPoller)
}
