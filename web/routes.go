package web

import (
	"net/http"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"

	"github.com/saltern/saltern/web/api"
	"github.com/saltern/saltern/web/session"
)

func (s *Server) routes(origins *http.CrossOriginProtection) chi.Router {
	router := chi.NewRouter()
	router.Use(s.metrics.measure, s.recoverPanic, s.secureHeaders, (&databaseWatch{db: s.console.DB, logger: s.console.Logger}).guard, origins.Handler, middleware.GetHead)
	router.Use(compressor(), s.limitStrangers, catchUpOnce)
	router.Get("/healthz", s.showHealth)
	router.Get("/readyz", s.showReadiness)
	router.Get("/static/*", http.StripPrefix("/static/", s.assets).ServeHTTP)

	open := router.With(s.sessions.Identify, s.limitInput)
	open.NotFound(s.handle(showNotFound))
	open.Get("/metrics", s.handle(s.showMetrics))
	open.Get("/login", s.handle(s.showLogin))
	open.Post("/login", s.handle(s.signIn))
	open.Get(codePath, s.handle(s.showCodeForm))
	open.Post(codePath, s.handle(s.signInWithCode))
	open.Get("/login/sso", s.handle(s.beginSSO))
	open.Get(session.CallbackPath, s.handle(s.completeSSO))
	open.Post("/logout", s.handle(s.signOut))
	spec := api.Register(open, s.console, s.sessions, s.base)

	r := open.With(s.requireUser)
	r.Get("/", s.handle(s.showHome))
	r.Get(changesPath, s.handle(s.streamChanges))

	r.Get("/api-reference", s.handle(s.showReference(spec)))
	r.Get("/search", s.handle(s.showSearch))
	r.Get("/settings", s.handle(s.showSettings))
	s.accessRoutes(r)
	s.minionRoutes(r)
	s.keyRoutes(r)
	s.patchingRoutes(r)
	s.jobRoutes(r)
	s.saltSettingsRoutes(r)
	s.reportRoutes(r)
	s.notifyRoutes(r)
	s.auditRoutes(r)
	s.windowRoutes(r)
	s.complianceRoutes(r)

	s.rolloutRoutes(r)
	return router
}
