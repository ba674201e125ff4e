// Package web serves the pages. Handlers parse a request, call a service and render.
package web

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"

	"github.com/saltern/saltern/internal/app"
	"github.com/saltern/saltern/static"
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
	console  *app.Console
	options  Options
	base     string
	assets   *static.Assets
	sessions *session.Manager
	// buffers hold pages while they are rendered.
	buffers sync.Pool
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
	s := &Server{console: c, options: options, assets: assets, metrics: newMetrics(), streams: ctx}
	origins := http.NewCrossOriginProtection()
	origins.SetDenyHandler(http.HandlerFunc(s.refuseCrossOrigin))
	if public := options.PublicURL; public != nil {
		s.base = strings.TrimRight(public.Path, "/")
		if err := origins.AddTrustedOrigin(public.Scheme + "://" + public.Host); err != nil {
			return nil, fmt.Errorf("the public URL: %w", err)
		}
	}
	s.sessions = session.NewManager(c.Accounts, session.Options{Path: s.base, Secure: s.isHTTPS(),
		TrustedProxies: options.TrustedProxies, Unattended: isUnattended, Fail: s.fail})
	s.Handler = s.underBase(s.routes(origins))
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
	if s.base == "" {
		return next
	}
	stripped := http.StripPrefix(s.base, next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch path := r.URL.Path; {
		case strings.HasPrefix(path, s.base+"/"):
			stripped.ServeHTTP(w, r)
		case path == s.base || path == "/":
			http.Redirect(w, r, (&url.URL{Path: s.base + "/", RawQuery: r.URL.RawQuery}).String(), http.StatusFound)
		case path == "/healthz" || path == "/readyz" || path == "/metrics":
			next.ServeHTTP(w, r)
		default:
			http.Error(w, "Saltern is served under "+s.base+"/. A proxy in front must pass that prefix on, not strip it.", http.StatusNotFound)
		}
	})
}
