package web

import (
	"github.com/go-chi/chi/v5"
)

func (s *Server) saltSettingsRoutes(r chi.Router) {
	r.Get("/settings/salt", s.handle(s.showSaltSettings))
	r.Post("/settings/salt/check", s.action(s.checkSalt))
	r.Get("/settings/pollers", s.handle(s.showPollers))
	r.Post("/settings/pollers", s.handle(s.saveCadences))
	r.Post("/settings/pollers/run", s.action(s.runPoller))
}
