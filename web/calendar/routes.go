// Package calendarweb serves the calendar and its feed.
package calendarweb

import (
	"github.com/saltern/saltern/internal/calendar"
	calendarview "github.com/saltern/saltern/templ/calendar"
	"github.com/saltern/saltern/web/page"
)

// Handlers holds the services that the pages use.
type Handlers struct {
	Calendar calendar.Service
}

// Routes adds the pages.
func (h Handlers) Routes(r page.Router) {
	r.Get(calendarview.Path, h.showMonth)
	r.Get(calendarview.SubscriptionsPath, h.listSubscriptions)
	r.Post(calendarview.SubscriptionsPath, h.subscribe)
}

// OpenRoutes adds the feed, which goes by the token in its address and by no session.
func (h Handlers) OpenRoutes(r page.Router) {
	r.Get(calendar.FeedPath, h.sendFeed)
}
