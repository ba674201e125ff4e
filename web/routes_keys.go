package web

import (
	"github.com/go-chi/chi/v5"

	"github.com/saltern/saltern/internal/keys"
)

func (s *Server) keyRoutes(r chi.Router) {
	r.Get("/keys", s.handle(s.listKeys))
	for _, verb := range []keys.Verb{keys.Accept, keys.Reject, keys.Delete, keys.Replace} {
		r.Get("/keys/"+string(verb), s.handle(s.askAboutKey(verb)))
		r.Post("/keys/"+string(verb), s.action(s.actOnKey(verb)))
	}

	r.Post("/keys/bulk", s.action(s.proposeKeyBatch))
	r.Get("/keys/bulk/{id}", s.handle(s.showKeyBatch))
	r.Post("/keys/bulk/{id}", s.action(s.confirmKeyBatch))

	r.Get("/keys/onboarding", s.handle(s.listOnboardings))
	r.Post("/keys/onboarding", s.handle(s.createOnboarding))
	r.Get("/keys/onboarding/{id}", s.handle(s.showOnboarding))
	r.Post("/keys/onboarding/{id}/accept", s.action(s.acceptMatches))
	r.Post("/keys/onboarding/{id}/setup", s.action(s.setUpOnboarded))
	r.Post("/keys/onboarding/{id}/discard", s.action(s.discardOnboarding))
}
