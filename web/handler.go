package web

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/go-chi/chi/v5"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/revision"
	"github.com/saltern/saltern/templ/layout"
	"github.com/saltern/saltern/templ/pages"
	"github.com/saltern/saltern/templ/ui"
	"github.com/saltern/saltern/web/api"
	"github.com/saltern/saltern/web/session"
)

const maxFormBytes = 16 << 20

// handler answers a request, or returns the error to answer it with.
type handler func(w http.ResponseWriter, r *http.Request, actor permit.Actor) error

func (s *Server) handle(h handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
		err := parseForm(r)
		if r.Form.Has("seen") {
			r = r.WithContext(revision.WithSeen(r.Context(), r.Form.Get("seen")))
		}
		if err == nil {
			err = h(w, r, session.Actor(r.Context()))
		}
		if err != nil {
			s.fail(w, r, err)
		}
	}
}

func parseForm(r *http.Request) error {
	err := r.ParseForm()
	if err == nil && strings.HasPrefix(r.Header.Get("Content-Type"), "multipart/form-data") {
		err = r.ParseMultipartForm(maxFormBytes)
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return fault.New(fault.TooLarge, "too_large", "A form may hold at most %d MiB.", maxFormBytes>>20)
	}
	if err != nil {
		return fault.New(fault.Invalid, "bad_form", "The request could not be read: %v.", err)
	}
	return nil
}

// done says where to go after an action, and what to say there.
type done struct {
	// path is used unless the form named a page to go back to. goThere overrules the form.
	path    string
	goThere bool
	message string
}

// action adapts a form that changes something: whatever happens, the user is
// redirected to a page that says so. A lack of permission is answered in place.
func (s *Server) action(act func(r *http.Request, actor permit.Actor) (done, error)) http.HandlerFunc {
	return s.handle(func(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
		result, err := act(r, actor)
		switch {
		case fault.Is(err, fault.Internal) || fault.Is(err, fault.Forbidden):
			return err
		case err != nil:
			s.flash(r, ui.Bad, fault.From(err).Message)
		case result.message != "":
			s.flash(r, ui.Good, result.message)
		}
		if !result.goThere {
			result.path = localPath(r.PostForm.Get("back"), result.path)
		}
		s.redirect(w, r, result.path)
		return nil
	})
}

func (s *Server) redirect(w http.ResponseWriter, _ *http.Request, path string) {
	w.Header().Set("Location", s.base+path)
	w.WriteHeader(http.StatusSeeOther)
}

// localPath returns path if it can only lead to a page of this console, and otherwise fallback.
func localPath(path, fallback string) string {
	if !strings.HasPrefix(path, "/") || strings.HasPrefix(path, "//") || strings.Contains(path, `\`) || strings.ContainsFunc(path, unicode.IsControl) {
		return fallback
	}
	// A browser resolves "..", escaped or not, which would lead out of a sub-path.
	parsed, err := url.Parse(path)
	if err != nil || slices.ContainsFunc(strings.Split(parsed.EscapedPath(), "/"), func(segment string) bool {
		return strings.ReplaceAll(strings.ToLower(segment), "%2e", ".") == ".."
	}) {
		return fallback
	}
	return path
}

// fail answers with an error, as JSON under /api/ and otherwise as a page.
func (s *Server) fail(w http.ResponseWriter, r *http.Request, err error) {
	if hasLeft(r) {
		return
	}
	if session.SignedIn(r.Context()) {
		err = s.console.Audit.RefuseView(r.Context(), session.Actor(r.Context()), r.URL.Path, err)
	}
	known := fault.From(postgres.Explain(r.Context(), err))
	if known.Kind == fault.Internal {
		s.console.Logger.Error("a request failed", "method", r.Method, "path", r.URL.Path, "error", err)
	}
	if strings.HasPrefix(r.URL.Path, "/api/") {
		api.WriteError(w, known)
		return
	}
	title := http.StatusText(int(known.Kind))
	noDatabase := errors.Is(known, postgres.ErrAway)
	if noDatabase {
		// The request may have been cancelled to end its wait, and templ renders nothing then.
		title, r = "The database is unavailable", r.WithContext(context.WithoutCancel(r.Context()))
		if r.Method == http.MethodGet {
			// The page asks again by itself, even without JavaScript.
			w.Header().Set("Refresh", "10")
		}
	}
	content := pages.Problem(title, known.Message)
	if known.Kind != fault.Internal && !noDatabase && session.SignedIn(r.Context()) {
		problem := page{title: title, status: int(known.Kind), content: content}
		if r.Method == http.MethodPost {
			// The first live update brings back the form's page, and only a message outlasts that.
			problem.message = layout.Message{Tone: ui.Bad, Text: known.Message}
		}
		if s.render(w, r, problem) == nil {
			return
		}
	}
	if err := s.write(w, r, int(known.Kind), r.URL.RequestURI(), layout.SoloPage(title, content)); err != nil {
		http.Error(w, known.Message, int(known.Kind))
	}
}

func showNotFound(http.ResponseWriter, *http.Request, permit.Actor) error {
	return fault.New(fault.NotFound, "not_found", "There is no such page.")
}

// pathValue returns a path parameter. chi leaves it escaped when the path has an encoded slash.
func pathValue(r *http.Request, name string) string {
	value := chi.URLParam(r, name)
	if unescaped, err := url.PathUnescape(value); err == nil && r.URL.RawPath != "" {
		return unescaped
	}
	return value
}

// pathNumber returns a numeric path parameter, or 0, which nothing has as its id.
func pathNumber(r *http.Request, name string) int64 {
	number, err := strconv.ParseInt(chi.URLParam(r, name), 10, 64)
	if err != nil {
		return 0
	}
	return number
}

func listOf(r *http.Request) ui.List {
	return ui.List{Path: r.URL.Path, Query: r.URL.Query()}
}

// loadPage loads the page that list asks for, and sets its total. If that page lies past the end, it loads the last one.
func loadPage(list *ui.List, load func(postgres.Page) (total int, err error)) (err error) {
	for loaded := (postgres.Page{}); err == nil && loaded != list.Page(); {
		loaded = list.Page()
		list.Total, err = load(loaded)
	}
	return err
}
