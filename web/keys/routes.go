// Package keysweb serves keys and onboarding.
package keysweb

import (
	"github.com/saltern/saltern/internal/keys"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/web/page"
)

// Handlers holds the services that the pages use.
type Handlers struct {
	Patch *patch.Service
	Keys  *keys.Service
}

// Routes adds the pages.
func (h Handlers) Routes(r page.Router) {
	r.Get("/keys", h.listKeys)
	for _, verb := range []keys.Verb{keys.Accept, keys.Reject, keys.Delete, keys.Replace} {
		r.Get("/keys/"+string(verb), h.askAboutKey(verb))
		r.Post("/keys/"+string(verb), h.actOnKey(verb))
	}

	r.Post("/keys/bulk", h.proposeKeyBatch)
	r.Get("/keys/bulk/{id}", h.showKeyBatch)
	r.Post("/keys/bulk/{id}", h.confirmKeyBatch)

	r.Get("/keys/onboarding", h.listOnboardings)
	r.Post("/keys/onboarding", h.createOnboarding)
	r.Get("/keys/onboarding/{id}", h.showOnboarding)
	r.Post("/keys/onboarding/{id}/accept", h.acceptMatches)
	r.Post("/keys/onboarding/{id}/setup", h.setUpOnboarded)
	r.Post("/keys/onboarding/{id}/discard", h.discardOnboarding)
}
