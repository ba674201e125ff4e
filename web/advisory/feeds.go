// Package advisoryweb serves Settings → Feeds.
package advisoryweb

import (
	"github.com/saltern/saltern/internal/advisory"
	"github.com/saltern/saltern/internal/compliance"
	advisoryview "github.com/saltern/saltern/templ/advisory"
	"github.com/saltern/saltern/web/page"
)

// Handlers holds the services that the pages use.
type Handlers struct {
	Advisories *advisory.Service
	Compliance *compliance.Service
}

// Routes adds the pages.
func (h Handlers) Routes(r page.Router) {
	r.Get(advisoryview.Path, h.showFeeds)
	r.Post(advisoryview.Path+"/get", h.getFeeds)
	r.Post(advisoryview.Path+"/use", h.setUse)
	r.Post(advisoryview.Path+"/check", h.checkFeeds)
}

func (h Handlers) showFeeds(r *page.Request) (err error) {
	var view advisoryview.Feeds
	if view.Status, err = h.Advisories.Status(r.Context(), r.Actor); err != nil {
		return err
	}
	if view.Use == advisory.Trial && view.HasAdvisories() && !view.Busy() {
		if view.Effect, err = h.Compliance.RecentFeedEffect(r.Context(), r.Actor, view.Status); err != nil {
			return err
		}
	}
	return r.Show("Feeds", advisoryview.FeedsPage(view), advisory.Topic, advisory.ProgressTopic)
}

func (h Handlers) getFeeds(r *page.Request) error {
	return r.GoTo(advisoryview.Path, "", h.Advisories.Get(r.Context(), r.Actor))
}

func (h Handlers) setUse(r *page.Request) error {
	use := advisory.Use(r.PostForm.Get("use"))
	message := map[advisory.Use]string{advisory.On: "The feeds are on.", advisory.Off: "The feeds are off."}[use]
	return r.GoTo(advisoryview.Path, message, h.Advisories.SetUse(r.Context(), r.Actor, use))
}

func (h Handlers) checkFeeds(r *page.Request) error {
	return r.GoTo(advisoryview.Path, "Checking the feeds.", h.Advisories.Check(r.Context(), r.Actor, r.PostForm.Get("accept_smaller") == "yes"))
}
