package web

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/saltern/saltern/internal/app"
	"github.com/saltern/saltern/templ/layout"
	referenceview "github.com/saltern/saltern/templ/reference"
	accountweb "github.com/saltern/saltern/web/account"
	advisoryweb "github.com/saltern/saltern/web/advisory"
	"github.com/saltern/saltern/web/api"
	accountapi "github.com/saltern/saltern/web/api/account"
	advisoryapi "github.com/saltern/saltern/web/api/advisory"
	auditapi "github.com/saltern/saltern/web/api/audit"
	calendarapi "github.com/saltern/saltern/web/api/calendar"
	complianceapi "github.com/saltern/saltern/web/api/compliance"
	doctorapi "github.com/saltern/saltern/web/api/doctor"
	fleetapi "github.com/saltern/saltern/web/api/fleet"
	groupapi "github.com/saltern/saltern/web/api/group"
	jobsapi "github.com/saltern/saltern/web/api/jobs"
	keysapi "github.com/saltern/saltern/web/api/keys"
	maintenanceapi "github.com/saltern/saltern/web/api/maintenance"
	notifyapi "github.com/saltern/saltern/web/api/notify"
	patchapi "github.com/saltern/saltern/web/api/patch"
	pollerapi "github.com/saltern/saltern/web/api/poller"
	recurringapi "github.com/saltern/saltern/web/api/recurring"
	reportapi "github.com/saltern/saltern/web/api/report"
	rolloutapi "github.com/saltern/saltern/web/api/rollout"
	searchapi "github.com/saltern/saltern/web/api/search"
	vulnerabilityapi "github.com/saltern/saltern/web/api/vulnerability"
	auditweb "github.com/saltern/saltern/web/audit"
	calendarweb "github.com/saltern/saltern/web/calendar"
	complianceweb "github.com/saltern/saltern/web/compliance"
	doctorweb "github.com/saltern/saltern/web/doctor"
	fleetweb "github.com/saltern/saltern/web/fleet"
	groupweb "github.com/saltern/saltern/web/group"
	jobsweb "github.com/saltern/saltern/web/jobs"
	keysweb "github.com/saltern/saltern/web/keys"
	maintenanceweb "github.com/saltern/saltern/web/maintenance"
	notifyweb "github.com/saltern/saltern/web/notify"
	overviewweb "github.com/saltern/saltern/web/overview"
	"github.com/saltern/saltern/web/page"
	patchweb "github.com/saltern/saltern/web/patch"
	pollerweb "github.com/saltern/saltern/web/poller"
	recurringweb "github.com/saltern/saltern/web/recurring"
	reportweb "github.com/saltern/saltern/web/report"
	rolloutweb "github.com/saltern/saltern/web/rollout"
	searchweb "github.com/saltern/saltern/web/search"
	"github.com/saltern/saltern/web/session"
	vulnerabilityweb "github.com/saltern/saltern/web/vulnerability"
)

func (s *Server) routes(c *app.Console, origins *http.CrossOriginProtection) chi.Router {
	site, router := s.site, chi.NewRouter()
	router.Use(s.metrics.measure, s.recoverPanic, s.secureHeaders, (&databaseWatch{probe: c.DB.IsAway, logger: c.Logger}).guard, origins.Handler, middleware.GetHead)
	router.Use(s.limitStrangers, reading)
	router.Get("/healthz", showHealth)
	router.Get("/readyz", showReadiness(c.DB.Ping))
	router.Get("/static/*", http.StripPrefix("/static/", site.Assets).ServeHTTP)

	open := router.With(site.Sessions.Identify, s.limitInput)
	open.NotFound(site.Handle(page.NotFound))
	site.Router(open).Get("/metrics", s.showMetrics(func(ctx context.Context) prometheus.Collector { return c.Metrics.Read(ctx) }))
	accounts := accountweb.Handlers{Accounts: c.Accounts, Sessions: site.Sessions, Logger: c.Logger}
	accounts.OpenRoutes(site.Router(open))
	calendarweb.Handlers{Calendar: c.Calendar}.OpenRoutes(site.Router(open))
	spec := addAPI(api.NewRouter(open, site.Base, c.Audit, c.Logger), c, site.Sessions)

	r := site.Router(open.With(s.requireUser, ahead(c.Pages)))
	r.Get(changesPath, changes{c.Signals, c.Accounts, s.streams}.stream)
	r.Get(referenceview.Path, func(r *page.Request) error {
		return r.Show("API reference", referenceview.APIReference(referenceview.NewReference(spec, r.Form.Get("section"))))
	})
	r.Get("/settings", func(r *page.Request) error { return r.Redirect(layout.SettingsTabs(r.Actor)[0].Path) })
	accounts.Routes(r)
	addPages(r, c)
	return router
}

// addPages gives the pages of each area the services that they use.
func addPages(r page.Router, c *app.Console) {
	patching := patchweb.Handlers{Rollouts: c.Rollouts, Groups: c.Groups, Fleet: c.Fleet, Patch: c.Patch, Vulnerabilities: c.Vulnerabilities}
	patching.Routes(r)
	advisoryweb.Handlers{Advisories: c.Advisories, Compliance: c.Compliance}.Routes(r)
	vulnerabilityweb.Handlers{Vulnerabilities: c.Vulnerabilities, Groups: c.Groups, Compliance: c.Compliance, Reports: c.Reports}.Routes(r)
	pollerweb.Handlers{Pollers: c.Pollers}.Routes(r)
	overviewweb.Handlers{Advisories: c.Advisories, Compliance: c.Compliance, Fleet: c.Fleet, Rollouts: c.Rollouts, Windows: c.Windows, Reports: c.Reports, Keys: c.Keys, SecretTrouble: c.SecretTrouble,
		Vulnerabilities: c.Vulnerabilities}.Routes(r)
	doctorweb.Handlers{Pollers: c.Pollers, Doctor: c.Doctor}.Routes(r)
	jobsweb.Handlers{Jobs: c.Jobs}.Routes(r)
	notifyweb.Handlers{Notify: c.Notify, Groups: c.Groups}.Routes(r)
	complianceweb.Handlers{Compliance: c.Compliance, Groups: c.Groups, Rollouts: c.Rollouts, Vulnerabilities: c.Vulnerabilities}.Routes(r)
	groupweb.Handlers{Groups: c.Groups}.Routes(r)
	rolloutweb.Handlers{Changes: c.Changes, Groups: c.Groups, Fleet: c.Fleet, Rollouts: c.Rollouts, Windows: c.Windows, Recurring: c.Recurring, Selection: patching.Selection}.Routes(r)
	reportweb.Handlers{Compliance: c.Compliance, Notify: c.Notify, Reports: c.Reports}.Routes(r)
	auditweb.Handlers{Audit: c.Audit}.Routes(r)
	searchweb.Handlers{Search: c.Search}.Routes(r)
	recurringweb.Handlers{Fleet: c.Fleet, Groups: c.Groups, Windows: c.Windows, Recurring: c.Recurring}.Routes(r)
	maintenanceweb.Handlers{Windows: c.Windows}.Routes(r)
	calendarweb.Handlers{Calendar: c.Calendar}.Routes(r)
	keysweb.Handlers{Patch: c.Patch, Keys: c.Keys}.Routes(r)
	fleetweb.Handlers{Compliance: c.Compliance, Groups: c.Groups, Fleet: c.Fleet, Patch: c.Patch, Jobs: c.Jobs, Rollouts: c.Rollouts,
		Vulnerabilities: c.Vulnerabilities}.Routes(r)
}

// addAPI does the same for the JSON routes, and returns their description.
func addAPI(r *api.Router, c *app.Console, sessions *session.Manager) *huma.OpenAPI {
	deadlines := complianceapi.Handlers{Compliance: c.Compliance, Fleet: c.Fleet}
	deadlines.Routes(r)
	advisoryapi.Handlers{Advisories: c.Advisories, Compliance: c.Compliance}.Routes(r)
	pollerapi.Handlers{Pollers: c.Pollers}.Routes(r)
	doctorapi.Handlers{Doctor: c.Doctor}.Routes(r)
	jobsapi.Handlers{Jobs: c.Jobs, Compliance: deadlines.MinionCompliance}.Routes(r)
	notifyapi.Handlers{Notify: c.Notify}.Routes(r)
	groupapi.Handlers{Groups: c.Groups}.Routes(r)
	rolloutapi.Handlers{Changes: c.Changes, Fleet: c.Fleet, Rollouts: c.Rollouts, Repeats: c.Repeats}.Routes(r)
	reportapi.Handlers{Reports: c.Reports}.Routes(r)
	auditapi.Handlers{Audit: c.Audit}.Routes(r)
	searchapi.Handlers{Search: c.Search}.Routes(r)
	accountapi.Handlers{Accounts: c.Accounts, Sessions: sessions}.Routes(r)
	recurringapi.Handlers{Recurring: c.Recurring}.Routes(r)
	maintenanceapi.Handlers{Windows: c.Windows}.Routes(r)
	calendarapi.Handlers{Calendar: c.Calendar}.Routes(r)
	keysapi.Handlers{Patch: c.Patch, Keys: c.Keys}.Routes(r)
	fleetapi.Handlers{Fleet: c.Fleet, Now: c.Now}.Routes(r)
	patchapi.Handlers{Fleet: c.Fleet, Patch: c.Patch, Vulnerabilities: c.Vulnerabilities}.Routes(r)
	vulnerabilityapi.Handlers{Vulnerabilities: c.Vulnerabilities, Reports: c.Reports}.Routes(r)
	return r.Spec()
}

// Spec returns the OpenAPI document without a running console.
func Spec() *huma.OpenAPI {
	return addAPI(api.NewRouter(chi.NewRouter(), "", nil, nil), &app.Console{}, nil)
}
