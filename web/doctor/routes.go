// Package doctorweb serves Settings → Salt.
package doctorweb

import (
	"github.com/saltern/saltern/internal/doctor"
	"github.com/saltern/saltern/internal/poller"
	"github.com/saltern/saltern/web/page"
)

// Handlers holds the services that the pages use.
type Handlers struct {
	Pollers *poller.Service
	Doctor  *doctor.Service
}

// Routes adds the pages.
func (h Handlers) Routes(r page.Router) {
	r.Get("/settings/salt", h.showSaltSettings)
	r.Post("/settings/salt/check", h.checkSalt)
}
