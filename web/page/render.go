package page

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/a-h/templ"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/templ/layout"
	"github.com/saltern/saltern/templ/ui"
	"github.com/saltern/saltern/web/download"
)

// Page is a signed-in page to render.
type Page struct {
	Title   string
	Content templ.Component
	// Follows lists the changes that update the page, besides those that every page follows.
	Follows []postgres.Topic
	// URL is where the page is fetched from again, if it answers a form.
	URL string
	// Refusal is why that form was refused. It sets the status, and ui.Refusal shows it.
	Refusal error
	// Toast shows the Refusal as a message instead.
	Toast bool
}

// Show answers with a page that follows some changes.
func (r *Request) Show(title string, content templ.Component, follows ...postgres.Topic) error {
	return r.Render(Page{Title: title, Content: content, Follows: follows})
}

// Render answers with a page in its frame. It returns a Refusal that is not safe to show.
func (r *Request) Render(p Page) error {
	if fault.Is(p.Refusal, fault.Internal) {
		return p.Refusal
	}
	frame, err := r.frame(p)
	if err != nil {
		return err
	}
	if p.Toast && p.Refusal != nil {
		frame.Message = toastOf(p.Refusal)
	} else if !IsLiveUpdate(r.Request) || isInPlace(r.Request) {
		frame.Message = r.takeFlash()
	}
	if p.URL == "" && r.Method == http.MethodPost {
		p.URL = LocalPath(r.PostForm.Get("back"), "/")
	}
	return r.write(cmp.Or(p.URL, r.URL.RequestURI()), layout.Page(frame, p.Content), p.Refusal, p.Toast)
}

// RenderLoaded is Render, unless loading the page failed with err.
func (r *Request) RenderLoaded(p Page, err error) error {
	if err != nil {
		return err
	}
	return r.Render(p)
}

// toastOf gives every guard's reason, if guards refused.
func toastOf(refusal error) layout.Message {
	message := layout.Message{Tone: ui.Bad, Text: fault.From(refusal).Message}
	guards, _ := errors.AsType[salt.GuardError](refusal)
	for _, guard := range guards {
		message.Text, message.Details = "This confirmation was refused, and sent nothing.", append(message.Details, guard.Message)
	}
	return message
}

// Solo is Render for a document that has no frame.
func (r *Request) Solo(url string, document templ.Component, refusal error) error {
	if fault.Is(refusal, fault.Internal) {
		return refusal
	}
	return r.write(url, document, refusal, false)
}

// Send answers with a file.
func (r *Request) Send(file download.File) error {
	file.Send(r.Context(), r.site.Logger, r.Writer)
	return nil
}

// Viewing returns the context in which components are rendered for the user.
func (r *Request) Viewing() context.Context { return ui.WithViewer(r.Context(), r.viewer()) }

func (r *Request) viewer() ui.Viewer {
	s := r.site
	return ui.Viewer{Actor: r.Actor, Now: s.Now(), Zone: r.Zone(), Base: s.Base, Assets: s.Assets,
		SeveralMasters: len(s.Masters) > 1, ReadOnly: s.ReadOnly, Simulated: s.Simulated}
}

// write renders to memory first, so that a failure never leaves half a page.
func (r *Request) write(url string, document templ.Component, refusal error, toasted bool) error {
	viewer, status := r.viewer(), http.StatusOK
	if viewer.URL = url; refusal != nil {
		if status = int(fault.From(refusal).Kind); !toasted {
			viewer.Refusal = fault.From(refusal).Message
		}
	}
	html, reused := r.site.buffers.Get().(*bytes.Buffer)
	if !reused {
		html = &bytes.Buffer{}
	}
	defer r.site.buffers.Put(html)
	html.Reset()
	if err := document.Render(ui.WithViewer(r.Context(), viewer), html); err != nil {
		return fmt.Errorf("render the page: %w", err)
	}
	r.Writer.Header().Set("Content-Type", "text/html; charset=utf-8")
	r.Writer.WriteHeader(status)
	_, _ = html.WriteTo(r.Writer) // the browser has gone, and nobody is left to tell
	return nil
}
