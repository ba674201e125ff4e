package web

import (
	"github.com/go-chi/chi/v5"
)

func (s *Server) minionRoutes(r chi.Router) {
	r.Get("/minions", s.handle(s.listMinions))
	r.Get("/minions.csv", s.handle(s.exportMinions))
	r.Get("/minions/{id}", s.handle(s.showMinion))
	r.Get("/minions/{id}/grains", s.handle(s.showGrains))
	r.Get("/minions/{id}/grains.json", s.handle(s.downloadGrains))

	r.Get("/settings/groups", s.handle(s.listGroups))
	r.Get("/settings/groups/new", s.handle(s.showNewGroup))
	r.Post("/settings/groups", s.handle(s.saveGroup))
	r.Get("/settings/groups/{id}", s.handle(s.showGroup))
	r.Post("/settings/groups/{id}", s.handle(s.saveGroup))
	r.Post("/settings/groups/{id}/delete", s.action(s.deleteGroup))
	r.Post("/settings/groups/{id}/missing-grains", s.action(s.acceptMissingGrains))
}
