package page

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/templ/layout"
	"github.com/saltern/saltern/templ/ui"
)

// Redirect answers with a page of the console.
func (s *Site) Redirect(w http.ResponseWriter, path string) {
	w.Header().Set("Location", s.Base+path)
	w.WriteHeader(http.StatusSeeOther)
}

// Redirect is the Site's, for a handler to return.
func (r *Request) Redirect(path string) error {
	r.site.Redirect(r.Writer, path)
	return nil
}

// Flash keeps a message for the next page.
func (r *Request) Flash(tone ui.Tone, text string) {
	r.site.Sessions.Flash(r.Context(), string(tone)+" "+text)
}

func (r *Request) takeFlash() layout.Message {
	tone, text, _ := strings.Cut(r.site.Sessions.TakeFlash(r.Context()), " ")
	return layout.Message{Tone: ui.Tone(tone), Text: text}
}

// Done answers a form that was taken: the page at path shows message.
func (r *Request) Done(path, message string) error { return r.GoTo(path, message, nil) }

// GoTo answers a button with the page at path, which shows err, or else message if there is one.
// A lack of permission is answered in place.
func (r *Request) GoTo(path, message string, err error) error {
	switch {
	case fault.Is(err, fault.Internal) || fault.Is(err, fault.Forbidden):
		return err
	case err != nil:
		r.Flash(ui.Bad, fault.From(err).Message)
	case message != "":
		r.Flash(ui.Good, message)
	}
	return r.Redirect(path)
}

// Back is GoTo for the page that the form names as its own, or else path.
func (r *Request) Back(path, message string, err error) error {
	return r.GoTo(LocalPath(r.PostForm.Get("back"), path), message, err)
}

// LocalPath returns path if it can only lead to a page of this console, and otherwise fallback.
func LocalPath(path, fallback string) string {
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
