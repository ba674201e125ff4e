package web

import (
	"net/http"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"

	"github.com/saltern/saltern/internal/keys"
	"github.com/saltern/saltern/web/api"
)

func (s *Server) routes(origins *http.CrossOriginProtection) chi.Router {
	router := chi.NewRouter()
	router.Use(s.metrics.measure, s.recoverPanic, secureHeaders, origins.Handler, middleware.GetHead, middleware.Compress(5))
	router.Get("/healthz", s.showHealth)
	router.Get("/readyz", s.showReadiness)
	router.Get("/static/*", http.StripPrefix("/static/", s.assets).ServeHTTP)

	open := router.With(s.sessions.Identify)
	open.NotFound(s.handle(showNotFound))
	open.Get("/metrics", s.handle(s.showMetrics))
	open.Get("/login", s.handle(s.showLogin))
	open.Post("/login", s.handle(s.signIn))
	open.Post("/logout", s.handle(s.signOut))
	api.Register(open, s.console, s.sessions)

	r := open.With(s.requireUser)
	r.Get("/", s.handle(s.showOverview))
	r.Get("/changes", s.handle(s.streamChanges))

	r.Get("/minions", s.handle(s.listMinions))
	r.Get("/minions/{id}", s.handle(s.showMinion))

	r.Get("/keys", s.handle(s.listKeys))
	r.Post("/keys/accept", s.action(s.actOnKey(keys.Accept)))
	r.Post("/keys/reject", s.action(s.actOnKey(keys.Reject)))
	r.Get("/keys/delete", s.handle(s.askToDeleteKey))
	r.Post("/keys/delete", s.action(s.actOnKey(keys.Delete)))

	r.Get("/patching", s.handle(s.listPatching))
	r.Post("/patching/scan", s.action(s.requestScan))
	r.Post("/patching/setup", s.action(s.setUp))

	r.Get("/rollouts", s.handle(s.listRollouts))
	r.Post("/rollouts", s.action(s.createRollout))
	r.Get("/rollouts/{id}", s.handle(s.showRollout))
	r.Post("/rollouts/{id}/apply", s.handle(s.confirmRollout))
	r.Post("/rollouts/{id}/cancel", s.action(s.cancelRollout))
	r.Post("/rollouts/{id}/drop", s.action(s.dropFromRollout))
	r.Post("/rollouts/{id}/settle", s.action(s.settleRollout))

	r.Get("/audit", s.handle(s.listAudit))
	return router
}
