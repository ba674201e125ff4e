package web

import (
	"github.com/go-chi/chi/v5"
)

func (s *Server) patchingRoutes(r chi.Router) {
	r.Get("/patching", s.handle(s.listPatching))
	r.Post("/patching/scan", s.action(s.requestScan))
	r.Post("/patching/setup", s.action(s.setUp))
	r.Post("/patching/refresh", s.action(s.refreshLists))

	r.Get("/packages", s.handle(s.listPackages))
	r.Get("/packages/{name}", s.handle(s.showPackage))
	r.Get("/minions/{id}/packages", s.handle(s.showInventory))

	r.Get("/settings/patching", s.handle(s.showPatchSettings))
	r.Post("/settings/patching/refresh", s.action(s.setDailyRefresh))
	r.Post("/settings/patching/exclusions", s.handle(s.addExclusion))
	r.Post("/settings/patching/exclusions/preview", s.handle(s.showPatchSettings))
	r.Post("/settings/patching/exclusions/{id}/remove", s.action(s.removeExclusion))
	r.Post("/settings/patching/mirrors", s.handle(s.addMirror))
	r.Post("/settings/patching/mirrors/{id}/remove", s.action(s.removeMirror))
}
