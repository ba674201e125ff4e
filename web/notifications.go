package web

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/notify"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/templ/pages"
	"github.com/saltern/saltern/templ/ui"
)

const notificationsPath = "/settings/notifications"

func (s *Server) showNotifications(w http.ResponseWriter, r *http.Request, actor permit.Actor) (err error) {
	view := pages.NotificationSettings{HasLinks: s.console.Notify.PublicURL != nil}
	if view.Destinations, err = s.console.Notify.List(r.Context(), actor); err != nil {
		return err
	}
	if view.Deliveries, err = s.console.Notify.Recent(r.Context(), actor); err != nil {
		return err
	}
	return s.render(w, r, page{title: "Notifications", content: pages.Notifications(view), follows: []postgres.Topic{notify.Topic}})
}

func (s *Server) showNewDestination(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	if err := actor.Require(permit.EditSettings); err != nil {
		return err
	}
	blank := notify.Destination{Channel: notify.Mail, Kinds: notify.Kinds()}
	if channel := notify.Channel(r.Form.Get("channel")); slices.Contains(notify.Channels(), channel) {
		blank.Channel = channel
	}
	return s.render(w, r, page{title: "New destination", content: pages.Destination(pages.DestinationForm{Destination: blank})})
}

func (s *Server) showDestination(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	saved, err := s.console.Notify.Get(r.Context(), actor, destinationID(r))
	if err != nil {
		return err
	}
	return s.renderDestination(w, r, actor, page{title: saved.Name}, pages.DestinationForm{Destination: saved})
}

func (s *Server) renderDestination(w http.ResponseWriter, r *http.Request, actor permit.Actor, p page, form pages.DestinationForm) (err error) {
	if form.Reports, err = s.console.Notify.UsedBy(r.Context(), actor, form.ID); err != nil {
		return err
	}
	p.content = pages.Destination(form)
	return s.render(w, r, p)
}

// saveDestination adds a destination, or changes the one in the path.
func (s *Server) saveDestination(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	draft, save := destinationDraft(r.PostForm), s.console.Notify.Create
	if pathValue(r, "id") != "" {
		draft.ID, save = destinationID(r), s.console.Notify.Update
	}
	saved, err := save(r.Context(), actor, draft)
	if keepsForm(err) {
		form := pages.DestinationForm{Destination: draft.Destination, Refusal: fault.From(err).Message}
		if draft.Secrets != (notify.Secrets{}) {
			form.Refusal += " Secrets are never sent back, so enter them again."
		}
		return s.renderDestination(w, r, actor, page{title: "Destination", status: int(fault.From(err).Kind)}, form)
	}
	if err != nil {
		return err
	}
	s.flash(r, ui.Good, "Saved "+saved.Name+". Send a test to check it.")
	s.redirect(w, r, notificationsPath)
	return nil
}

func destinationDraft(form url.Values) notify.Draft {
	draft := notify.Draft{
		Destination: notify.Destination{Name: form.Get("name"), Channel: notify.Channel(form.Get("channel")), Settings: notify.Settings{
			Host: form.Get("host"), Security: notify.Security(form.Get("security")), Username: form.Get("username"), From: form.Get("from"),
			Auth: notify.Auth(form.Get("auth")), TokenURL: form.Get("token_url"), ClientID: form.Get("client_id"), Scope: form.Get("scope"), Greeting: form.Get("greeting"),
			AllowHTTP: form.Has("allow_http"), CA: strings.ReplaceAll(form.Get("ca"), "\r\n", "\n"),
		}},
		Secrets: notify.Secrets{URL: form.Get("url"), SigningSecret: form.Get("signing_secret"), Password: form.Get("password"), ClientSecret: form.Get("client_secret")},
	}
	if port := strings.TrimSpace(form.Get("port")); port != "" {
		// Text that is no port becomes a number out of range, which is refused with the range.
		if draft.Settings.Port, _ = strconv.Atoi(port); draft.Settings.Port == 0 {
			draft.Settings.Port = -1
		}
	}
	draft.Settings.To = typedLines(form.Get("to"))
	for _, kind := range notify.Kinds() {
		if form.Has(string(kind)) {
			draft.Kinds = append(draft.Kinds, kind)
		}
	}
	return draft
}

func (s *Server) testDestination(r *http.Request, actor permit.Actor) (done, error) {
	return done{path: notificationsPath, message: "The test message was delivered."}, s.console.Notify.Test(r.Context(), actor, destinationID(r))
}

func (s *Server) deleteDestination(r *http.Request, actor permit.Actor) (done, error) {
	err := s.console.Notify.Delete(r.Context(), actor, destinationID(r), r.PostForm["stop"]...)
	if fault.Is(err, fault.Conflict) {
		return done{path: notificationsPath + "/" + destinationID(r).String()}, err
	}
	return done{path: notificationsPath, message: "The destination is deleted."}, err
}

// destinationID returns the id in the path, or the zero id, which nothing has.
func destinationID(r *http.Request) uuid.UUID {
	id, err := uuid.Parse(pathValue(r, "id"))
	if err != nil {
		return uuid.Nil
	}
	return id
}
