package web

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // users' zones must load on a host without a zone database

	"github.com/a-h/templ"

	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/templ/layout"
	"github.com/saltern/saltern/templ/ui"
	"github.com/saltern/saltern/web/session"
)

// page is a signed-in page to render.
type page struct {
	title   string
	content templ.Component
	// follows lists the changes that update the page, besides those that every page follows.
	follows []postgres.Topic
	// The rest are for a page that answers a form.
	status  int
	url     string
	message layout.Message
}

func (s *Server) render(w http.ResponseWriter, r *http.Request, p page) error {
	nav, err := s.navigation(r.Context(), session.Actor(r.Context()))
	if err != nil {
		return err
	}
	pollers, err := s.console.Fleet.Pollers(r.Context())
	if err != nil {
		return err
	}
	var topics []string
	for _, topic := range append(p.follows, fleet.TopicHealth, fleet.TopicKeys, rollout.Topic) {
		topics = append(topics, string(topic))
	}
	frame := layout.Frame{Title: p.title, Nav: nav, Message: p.message, Failing: firstFailing(pollers), Topics: strings.Join(topics, ",")}
	frame.Answer = r.Method == http.MethodPost
	if frame.Overtaken, err = s.overtaken(r.Context()); err != nil {
		return err
	}
	if frame.Message.Text == "" && (!isLiveUpdate(r) || isInPlace(r)) {
		frame.Message = s.takeFlash(r)
	}
	if p.url == "" && r.Method == http.MethodPost {
		p.url = localPath(r.PostForm.Get("back"), "/")
	}
	return s.write(w, r, cmp.Or(p.status, http.StatusOK), cmp.Or(p.url, r.URL.RequestURI()), layout.Page(frame, p.content))
}

// firstFailing returns one failing poller for each master: when a master is down they all say the same.
func firstFailing(pollers []fleet.PollerStatus) []fleet.PollerStatus {
	failing := slices.DeleteFunc(pollers, func(poller fleet.PollerStatus) bool { return poller.Error == "" })
	return slices.CompactFunc(failing, func(a, b fleet.PollerStatus) bool { return a.Master == b.Master })
}

// write renders to memory first, so that a failure never leaves half a page.
func (s *Server) write(w http.ResponseWriter, r *http.Request, status int, url string, document templ.Component) error {
	ctx := ui.WithViewer(r.Context(), ui.Viewer{
		Actor: session.Actor(r.Context()), Now: s.console.Now(), Zone: zoneOf(r), Base: s.base, Assets: s.assets, URL: url,
		SeveralMasters: len(s.console.Masters) > 1, ReadOnly: s.console.ReadOnly(), Simulated: s.options.Simulated,
	})
	html, reused := s.buffers.Get().(*bytes.Buffer)
	if !reused {
		html = &bytes.Buffer{}
	}
	defer s.buffers.Put(html)
	html.Reset()
	if err := document.Render(ctx, html); err != nil {
		return fmt.Errorf("render the page: %w", err)
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = html.WriteTo(w) // the browser has gone, and nobody is left to tell
	return nil
}

func zoneOf(r *http.Request) *time.Location {
	if cookie, err := r.Cookie("saltern_zone"); err == nil {
		if zone, err := time.LoadLocation(cookie.Value); err == nil {
			return zone
		}
	}
	return time.UTC
}

func (s *Server) flash(r *http.Request, tone ui.Tone, text string) {
	s.sessions.Flash(r.Context(), string(tone)+" "+text)
}

func (s *Server) takeFlash(r *http.Request) layout.Message {
	tone, text, _ := strings.Cut(s.sessions.TakeFlash(r.Context()), " ")
	return layout.Message{Tone: ui.Tone(tone), Text: text}
}
