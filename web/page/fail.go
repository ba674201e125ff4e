package page

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/templ/layout"
	"github.com/saltern/saltern/web/api"
	"github.com/saltern/saltern/web/session"
)

// Fail answers with an error, as JSON under /api/ and otherwise as a page.
func (s *Site) Fail(w http.ResponseWriter, request *http.Request, err error) {
	r := s.Request(w, request)
	if hasLeft(request) {
		return
	}
	signedIn := session.SignedIn(r.Context())
	if signedIn {
		err = s.Audit.RefuseView(r.Context(), r.Actor, r.URL.Path, err)
	}
	known := fault.From(postgres.Explain(r.Context(), err))
	if known.Kind == fault.Internal {
		s.Logger.Error("a request failed", "method", r.Method, "path", r.URL.Path, "error", err)
	}
	if strings.HasPrefix(r.URL.Path, "/api/") {
		api.WriteError(w, known)
		return
	}
	title := http.StatusText(int(known.Kind))
	noDatabase := errors.Is(known, postgres.ErrAway)
	if noDatabase {
		// The request may have been cancelled to end its wait, and templ renders nothing then.
		title, r.Request = "The database is unavailable", r.WithContext(context.WithoutCancel(r.Context()))
		if r.Method == http.MethodGet {
			// The page asks again by itself, even without JavaScript.
			w.Header().Set("Refresh", "10")
		}
	}
	content := layout.Problem(title, known.Message)
	// After a form, the first live update brings back the form's page, and only a toast outlasts that.
	if !noDatabase && signedIn && r.Render(Page{Title: title, Content: content, Refusal: known, Toast: r.Method == http.MethodPost}) == nil {
		return
	}
	if err := r.write(r.URL.RequestURI(), layout.SoloPage(title, content), known, false); err != nil {
		http.Error(w, known.Message, int(known.Kind))
	}
}

// hasLeft reports whether a request was cancelled by its sender, so that nobody waits for the answer.
func hasLeft(r *http.Request) bool {
	return r.Context().Err() != nil && !errors.Is(context.Cause(r.Context()), postgres.ErrAway)
}
