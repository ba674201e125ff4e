package web

import (
	"fmt"
	"net/http"
	"runtime/debug"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/templ/ui"
	"github.com/saltern/saltern/web/session"
)

func secureHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'; object-src 'none'")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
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
				s.fail(w, r, fmt.Errorf("panic: %v\n%s", cause, debug.Stack()))
			}
		}()
		next.ServeHTTP(w, r)
	})
}

func (s *Server) refuseCrossOrigin(w http.ResponseWriter, r *http.Request) {
	s.fail(w, r, fault.New(fault.Forbidden, "cross_origin",
		"This request came from another site, so it was refused. If Saltern is behind a proxy, set --public-url."))
}

// requireUser sends a browser that is not signed in to the sign-in page, and back afterwards.
func (s *Server) requireUser(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case session.SignedIn(r.Context()):
			next.ServeHTTP(w, r)
		case isLiveUpdate(r) || r.Header.Get("Accept") == "text/event-stream":
			w.WriteHeader(http.StatusUnauthorized)
		case r.Method == http.MethodGet && r.URL.Path != "/":
			s.redirect(w, r, ui.Path("/login", "next", r.URL.RequestURI()))
		default:
			s.redirect(w, r, "/login")
		}
	})
}

func isLiveUpdate(r *http.Request) bool {
	return r.Header.Get("HX-Request") != ""
}
