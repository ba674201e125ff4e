// Package searchweb serves the search over everything.
package searchweb

import (
	"github.com/saltern/saltern/internal/search"
	"github.com/saltern/saltern/web/page"
)

// Handlers holds the services that the pages use.
type Handlers struct {
	Search search.Service
}

// Routes adds the pages.
func (h Handlers) Routes(r page.Router) {
	r.Get("/search", h.showSearch)
}
