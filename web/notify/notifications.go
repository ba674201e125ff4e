package notifyweb

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/notify"
	notifyview "github.com/saltern/saltern/templ/notify"
	"github.com/saltern/saltern/web/page"
)

const notificationsPath = "/settings/notifications"

func (h Handlers) showNotifications(r *page.Request) (err error) {
	view := notifyview.NotificationSettings{HasLinks: h.Notify.PublicURL != nil}
	if view.Destinations, err = h.Notify.List(r.Context(), r.Actor); err != nil {
		return err
	}
	if view.Deliveries, err = h.Notify.Recent(r.Context(), r.Actor); err != nil {
		return err
	}
	if view.Groups, err = h.Groups.Choices(r.Context(), r.Actor); err != nil {
		return err
	}
	return r.Show("Notifications", notifyview.Notifications(view), notify.Topic, group.Topic)
}

func (h Handlers) showNewDestination(r *page.Request) error {
	blank := notify.Destination{Channel: notify.Mail, Kinds: notify.Kinds()}
	if channel := notify.Channel(r.Form.Get("channel")); slices.Contains(notify.Channels(), channel) {
		blank.Channel = channel
	}
	blank.Digest = blank.Channel.ForPeople()
	return r.RenderLoaded(h.destinationPage(r, "New destination", blank))
}

func (h Handlers) showDestination(r *page.Request) error {
	saved, err := h.Notify.Get(r.Context(), r.Actor, r.UUID())
	if err != nil {
		return err
	}
	return r.RenderLoaded(h.destinationPage(r, saved.Name, saved))
}

func (h Handlers) destinationPage(r *page.Request, title string, destination notify.Destination) (p page.Page, err error) {
	form := notifyview.DestinationForm{Destination: destination}
	if form.Reports, err = h.Notify.UsedBy(r.Context(), r.Actor, form.ID); err != nil {
		return p, err
	}
	form.Groups, err = h.Groups.Choices(r.Context(), r.Actor)
	return page.Page{Title: title, Content: notifyview.Destination(form)}, err
}

// saveDestination adds a destination, or changes the one in the path.
func (h Handlers) saveDestination(r *page.Request) error {
	draft, save := destinationDraft(r.PostForm), h.Notify.Create
	if !r.IsNew() {
		draft.ID, save = r.UUID(), h.Notify.Update
	}
	saved, refusal := save(r.Context(), r.Actor, draft)
	return r.Answer(notificationsPath, "Saved "+saved.Name+". Send a test to check it.", refusal, func() (page.Page, error) {
		p, err := h.destinationPage(r, "Destination", draft.Destination)
		if known := fault.From(refusal); draft.Secrets != (notify.Secrets{}) {
			p.Refusal = fault.New(known.Kind, known.Code, "%s Secrets are never sent back, so enter them again.", known.Message)
		}
		return p, err
	})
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
	draft.Settings.To = page.Lines(form.Get("to"))
	draft.Digest = form.Has("digest")
	for _, text := range form["group"] {
		draft.GroupIDs = append(draft.GroupIDs, page.ParseID(text))
	}
	for _, kind := range notify.Kinds() {
		if form.Has(string(kind)) {
			draft.Kinds = append(draft.Kinds, kind)
		}
	}
	return draft
}

func (h Handlers) testDestination(r *page.Request) error {
	return r.Back(notificationsPath, "The test message was delivered.", h.Notify.Test(r.Context(), r.Actor, r.UUID()))
}

func (h Handlers) deleteDestination(r *page.Request) error {
	err := h.Notify.Delete(r.Context(), r.Actor, r.UUID(), r.PostForm["stop"]...)
	if fault.Is(err, fault.Conflict) {
		return r.Back(notificationsPath+"/"+r.UUID().String(), "", err)
	}
	return r.Back(notificationsPath, "The destination is deleted.", err)
}
