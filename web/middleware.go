package web

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/saltern/saltern/internal/background"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/index"
	"github.com/saltern/saltern/templ/ui"
	accountweb "github.com/saltern/saltern/web/account"
	"github.com/saltern/saltern/web/page"
	"github.com/saltern/saltern/web/session"
)

func (s *Server) secureHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'; object-src 'none'")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("X-Frame-Options", "DENY")
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Permissions-Policy", "camera=(), geolocation=(), microphone=()")
		header.Set("Cache-Control", "no-store")
		if s.isHTTPS() {
			header.Set("Strict-Transport-Security", "max-age=31536000")
		}
		next.ServeHTTP(w, r)
	})
}

func (s *Server) recoverPanic(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer func() {
			switch cause := recover(); cause {
			case nil:
			case http.ErrAbortHandler:
				panic(cause)
			default:
				s.site.Fail(w, r, background.Recovered(cause))
			}
		}()
		next.ServeHTTP(w, r)
	})
}

func (s *Server) refuseCrossOrigin(w http.ResponseWriter, r *http.Request) {
	s.site.Fail(w, r, fault.New(fault.Forbidden, "cross_origin",
		"This request came from another site, so it was refused. If Saltern is behind a proxy, set --public-url."))
}

// requireUser sends a browser to the sign-in page, or to replace a temporary password or set up a second factor, and back afterwards.
func (s *Server) requireUser(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		detour := ""
		switch actor := session.Actor(r.Context()); {
		case !session.SignedIn(r.Context()):
			detour = "/login"
		case actor.MustChangePassword:
			detour = accountweb.PasswordPath
		case actor.MustEnrol:
			detour = accountweb.FactorPath
		}
		switch {
		case detour == "" || detour == r.URL.Path:
			next.ServeHTTP(w, r)
		case page.IsLiveUpdate(r) || r.Header.Get("Accept") == "text/event-stream":
			w.WriteHeader(http.StatusUnauthorized)
		case r.Method == http.MethodGet && r.URL.Path != "/":
			s.site.Redirect(w, ui.Path(detour, "next", r.URL.RequestURI()))
		case r.Method == http.MethodPost && r.Referer() != "":
			s.site.Redirect(w, ui.Path(detour, "ended", "unsent", "next", s.refererPath(r)))
		default:
			s.site.Redirect(w, detour)
		}
	})
}

// refererPath is the path of the page that a request came from.
func (s *Server) refererPath(r *http.Request) string {
	referer, err := url.Parse(r.Referer())
	if err != nil {
		return "/"
	}
	return page.LocalPath(strings.TrimPrefix(referer.RequestURI(), s.site.Base), "/")
}

// isUnattended reports whether a page made a request by itself. When a person
// types into a form that htmx sends, HX-Trigger holds that form's id. A preview
// asks again after each live update, and so is no sign of a person either.
func isUnattended(r *http.Request) bool {
	trigger := r.Header.Get("HX-Trigger")
	return r.URL.Path == changesPath || page.IsLiveUpdate(r) && (trigger == "" || trigger == "live" || strings.HasSuffix(trigger, ui.PreviewSource))
}

func isReading(r *http.Request) bool { return r.Method == http.MethodGet && r.URL.Path != changesPath }

// reading lets a request that only reads ask the database once what has changed, however many lists it shows.
func reading(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isReading(r) {
			r = r.WithContext(index.ReadingOnly(r.Context()))
		}
		next.ServeHTTP(w, r)
	})
}

// ahead puts pages ahead of the background work. It comes after signing in, so that no probe or stranger slows that work.
func ahead(pages *background.Foreground) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if isReading(r) {
				pages.NotePage()
			}
			next.ServeHTTP(w, r)
		})
	}
}
