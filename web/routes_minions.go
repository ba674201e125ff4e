package web

import (
	"github.com/go-chi/chi/v5"
)

func (s *Server) minionRoutes(r chi.Router) {
	r.Get("/minions", s.handle(s.listMinions))
	r.Get("/minions/{id}", s.handle(s.showMinion))
}
