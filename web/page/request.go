package page

import (
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/google/uuid"

	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/templ/ui"
	"github.com/saltern/saltern/web/session"
)

// Request is a request for a page, with its form read.
type Request struct {
	*http.Request
	Writer http.ResponseWriter
	Actor  permit.Actor
	site   *Site
}

// Request wraps a request whose user has been identified.
func (s *Site) Request(w http.ResponseWriter, r *http.Request) *Request {
	return &Request{r, w, session.Actor(r.Context()), s}
}

// Now is the console's time.
func (r *Request) Now() time.Time { return r.site.Now() }

// Masters are the names of the Salt masters.
func (r *Request) Masters() []string { return r.site.Masters }

// Zone is the browser's time zone, or else UTC.
func (r *Request) Zone() *time.Location {
	if cookie, err := r.Cookie("saltern_zone"); err == nil {
		if zone, err := time.LoadLocation(cookie.Value); err == nil {
			return zone
		}
	}
	return time.UTC
}

// Param returns a path parameter. chi leaves it escaped when the path has an encoded slash.
func (r *Request) Param(name string) string {
	value := chi.URLParam(r.Request, name)
	if unescaped, err := url.PathUnescape(value); err == nil && r.URL.RawPath != "" {
		return unescaped
	}
	return value
}

// IsNew reports whether the path has no id, so that its form makes a new thing.
func (r *Request) IsNew() bool { return r.Param("id") == "" }

// ID returns the number in the path, or 0, which nothing has as its id.
func (r *Request) ID() int64 {
	number, err := strconv.ParseInt(chi.URLParam(r.Request, "id"), 10, 64)
	if err != nil {
		return 0
	}
	return number
}

// UUID returns the UUID in the path, or the nil one, which nothing has as its id.
func (r *Request) UUID() uuid.UUID {
	id, err := uuid.Parse(r.Param("id"))
	if err != nil {
		return uuid.Nil
	}
	return id
}

// List returns the filters, sort and page in the address.
func (r *Request) List() ui.List {
	return ui.List{Path: r.URL.Path, Query: r.URL.Query()}
}

// Load loads the page that list asks for, and sets its total. If that page lies past the end, it loads the last one.
func Load(list *ui.List, load func(postgres.Page) (total int, err error)) (err error) {
	for loaded := (postgres.Page{}); err == nil && loaded != list.Page(); {
		loaded = list.Page()
		list.Total, err = load(loaded)
	}
	return err
}

// IsLiveUpdate reports whether htmx made the request.
func IsLiveUpdate(r *http.Request) bool {
	return r.Header.Get("HX-Request") != ""
}

// isInPlace reports whether htmx follows a link or sends a form that would otherwise load a new page.
func isInPlace(r *http.Request) bool {
	return r.Header.Get("HX-Boosted") != ""
}
