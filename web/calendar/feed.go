package calendarweb

import (
	"io"
	"net/http"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/postgres"
	calendarview "github.com/saltern/saltern/templ/calendar"
	"github.com/saltern/saltern/web/download"
	"github.com/saltern/saltern/web/page"
)

func (h Handlers) sendFeed(r *page.Request) error {
	feed, err := h.Calendar.Feed(r.Context(), r.Form.Get("token"))
	if fault.Is(err, fault.Unauthenticated) {
		// A 401 would make a calendar program ask for a password.
		return fault.New(fault.NotFound, fault.From(err).Code, "%s Make a new address under Rollouts → Calendar.", fault.From(err).Message)
	}
	if err != nil {
		return err
	}
	return r.Send(func(w http.ResponseWriter) error {
		download.Attach(w, "text/calendar; charset=utf-8", "saltern.ics")
		_, err := io.WriteString(w, feed)
		return err
	})
}

func (h Handlers) listSubscriptions(r *page.Request) error {
	return r.RenderLoaded(h.subscriptionsPage(r, calendarview.Subscriptions{}))
}

// subscribe answers in place, because a redirect would need the address to be stored.
func (h Handlers) subscribe(r *page.Request) error {
	typed := calendarview.Subscriptions{Name: r.PostForm.Get("name"), Days: r.PostForm.Get("days")}
	_, address, err := h.Calendar.Subscribe(r.Context(), r.Actor, typed.Name, page.Count(typed.Days))
	if err != nil {
		return r.Refuse(err, func() (page.Page, error) { return h.subscriptionsPage(r, typed) })
	}
	if h.Calendar.PublicURL == nil {
		address = map[bool]string{true: "http://", false: "https://"}[r.TLS == nil] + r.Host + address
	}
	return r.RenderLoaded(h.subscriptionsPage(r, calendarview.Subscriptions{Address: address}))
}

func (h Handlers) subscriptionsPage(r *page.Request, view calendarview.Subscriptions) (_ page.Page, err error) {
	view.Tokens, err = h.Calendar.Subscriptions(r.Context(), r.Actor)
	return page.Page{Title: "Subscribe to the calendar", Content: calendarview.Subscribe(view), URL: calendarview.SubscriptionsPath,
		Follows: []postgres.Topic{account.Topic}}, err
}
