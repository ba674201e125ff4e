// Package page is what the handlers of every area share: the request, and the ways to answer it.
package page

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/keys"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/revision"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/static"
	"github.com/saltern/saltern/web/session"
)

// MaxFormBytes is the largest form.
const MaxFormBytes = 16 << 20

// Site frames and answers the pages.
type Site struct {
	// Base is the console's path prefix, without a final slash.
	Base                string
	Masters             []string
	ReadOnly, Simulated bool
	Assets              *static.Assets
	Sessions            *session.Manager
	Now                 func() time.Time
	Logger              *slog.Logger
	// Audit records refusals. The other services give what the frame shows.
	Audit    *audit.Log
	Fleet    *fleet.Service
	Groups   *group.Service
	Keys     *keys.Service
	Rollouts *rollout.Service

	// buffers hold pages while they are rendered.
	buffers sync.Pool
}

// Handler answers a request, or returns the error to answer it with.
type Handler func(*Request) error

// Needs guards a page whose services would also serve someone who lacks right.
func Needs(right permit.Right, handle Handler) Handler {
	return func(r *Request) error {
		if err := r.Actor.Require(right); err != nil {
			return err
		}
		return handle(r)
	}
}

// Act is the handler of a button that does one thing to what the path names, and goes back.
func Act(act func(context.Context, permit.Actor, int64) error, path, message string) Handler {
	return func(r *Request) error { return r.Back(path, message, act(r.Context(), r.Actor, r.ID())) }
}

// NotFound is the handler of a path that has no page.
func NotFound(*Request) error {
	return fault.New(fault.NotFound, "not_found", "There is no such page.")
}

// Router adds pages to a site.
type Router struct {
	site *Site
	mux  chi.Router
}

// Router returns the way to add pages to mux, which must already identify the user.
func (s *Site) Router(mux chi.Router) Router { return Router{s, mux} }

// Get adds a page.
func (r Router) Get(path string, handle Handler) { r.mux.Get(path, r.site.Handle(handle)) }

// Post adds the target of a form.
func (r Router) Post(path string, handle Handler) { r.mux.Post(path, r.site.Handle(handle)) }

// Handle reads the form, and answers any error of handle's.
func (s *Site) Handle(handle Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.MaxBytesReader(w, r.Body, MaxFormBytes)
		err := parseForm(r)
		if r.Form.Has("seen") {
			r = r.WithContext(revision.WithSeen(r.Context(), r.Form.Get("seen")))
		}
		if err == nil {
			err = handle(s.Request(w, r))
		}
		if err != nil {
			s.Fail(w, r, err)
		}
	}
}

func parseForm(r *http.Request) error {
	err := r.ParseForm()
	if err == nil && strings.HasPrefix(r.Header.Get("Content-Type"), "multipart/form-data") {
		err = r.ParseMultipartForm(MaxFormBytes)
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return fault.New(fault.TooLarge, "too_large", "A form may hold at most %d MiB.", MaxFormBytes>>20)
	}
	if err != nil {
		return fault.New(fault.Invalid, "bad_form", "The request could not be read: %v.", err)
	}
	return nil
}
