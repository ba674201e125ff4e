// Package web is the HTTP server: its middleware, and the wiring of each area's pages and JSON routes.
package web

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/go-chi/chi/v5"
	"github.com/klauspost/compress/gzhttp"

	"github.com/saltern/saltern/internal/app"
	"github.com/saltern/saltern/static"
	"github.com/saltern/saltern/web/page"
	"github.com/saltern/saltern/web/session"
)

// Options configure the server.
type Options struct {
	// PublicURL is the address that users open. It may be nil, or have a path.
	PublicURL *url.URL
	// TrustedProxies are the only peers whose X-Forwarded-For is believed.
	TrustedProxies []netip.Prefix
	// TLS says that this process serves HTTPS itself.
	TLS bool
	// MetricsToken lets a scraper read /metrics as a bearer token. If empty, only admins can.
	MetricsToken string
	// Simulated puts the demo's banner on every page.
	Simulated bool
}

// Server is the console's HTTP handler.
type Server struct {
	http.Handler
	// Routes are all that it serves.
	Routes  chi.Router
	options Options
	site    *page.Site
	metrics *metrics
	// streams ends when open change streams should close.
	streams context.Context
}

// NewServer returns the handler for a console. Change streams close when ctx
// ends, so that they do not hold up a shutdown.
func NewServer(ctx context.Context, c *app.Console, options Options) (*Server, error) {
	assets, err := static.Load()
	if err != nil {
		return nil, fmt.Errorf("load the embedded assets: %w", err)
	}
	if !assets.HasVendor() {
		c.Logger.Warn("this binary was built without htmx, so pages have no live updates or icons; build it with `make build` to get them")
	}
	site := &page.Site{Masters: c.Masters.Names(), ReadOnly: c.ReadOnly(), Simulated: options.Simulated, Assets: assets, Now: c.Now, Logger: c.Logger,
		Audit: c.Audit, Fleet: c.Fleet, Groups: c.Groups, Keys: c.Keys, Rollouts: c.Rollouts}
	s := &Server{options: options, site: site, metrics: newMetrics(), streams: ctx}
	origins := http.NewCrossOriginProtection()
	origins.SetDenyHandler(http.HandlerFunc(s.refuseCrossOrigin))
	if public := options.PublicURL; public != nil {
		site.Base = strings.TrimRight(public.Path, "/")
		if err := origins.AddTrustedOrigin(public.Scheme + "://" + public.Host); err != nil {
			return nil, fmt.Errorf("the public URL: %w", err)
		}
	}
	site.Sessions = session.NewManager(c.Accounts, session.Options{Path: site.Base, Secure: s.isHTTPS(),
		TrustedProxies: options.TrustedProxies, Unattended: isUnattended, Fail: site.Fail})
	// Level 3 gives a page nearly its smallest size in a fraction of the time. Event streams are not listed, and so pass as they are.
	compress, err := gzhttp.NewWrapper(gzhttp.CompressionLevel(3), gzhttp.MinSize(0), gzhttp.EnableZstd(false), gzhttp.ContentTypes([]string{
		"text/html", "text/plain", "text/csv", "text/calendar", "text/css", "text/javascript", "image/svg+xml", "application/json", "application/jsonl", "application/openapi+json"}))
	if err != nil {
		return nil, fmt.Errorf("set compression up: %w", err)
	}
	s.Routes = s.routes(c, origins)
	s.Handler = compress(s.underBase(s.Routes))
	return s, nil
}

// isHTTPS reports whether browsers reach the console over HTTPS. No request header has a say in it.
func (s *Server) isHTTPS() bool {
	if public := s.options.PublicURL; public != nil {
		return public.Scheme == "https"
	}
	return s.options.TLS
}

// underBase serves next under the public URL's path. Probes may leave the path out.
func (s *Server) underBase(next http.Handler) http.Handler {
	if s.site.Base == "" {
		return next
	}
	stripped := http.StripPrefix(s.site.Base, next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch path := r.URL.Path; {
		case strings.HasPrefix(path, s.site.Base+"/"):
			stripped.ServeHTTP(w, r)
		case path == s.site.Base || path == "/":
			http.Redirect(w, r, (&url.URL{Path: s.site.Base + "/", RawQuery: r.URL.RawQuery}).String(), http.StatusFound)
		case path == "/healthz" || path == "/readyz" || path == "/metrics":
			next.ServeHTTP(w, r)
		default:
			http.Error(w, "Saltern is served under "+s.site.Base+"/. A proxy in front must pass that prefix on, not strip it.", http.StatusNotFound)
		}
	})
}
