package pollerweb

import (
	"strconv"
	"strings"

	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/postgres"
	pollerview "github.com/saltern/saltern/templ/poller"
	"github.com/saltern/saltern/web/page"
)

const pollersPath = "/settings/pollers"

func (h Handlers) showPollers(r *page.Request) error {
	return h.renderPollers(r, page.Page{})
}

func (h Handlers) renderPollers(r *page.Request, p page.Page) (err error) {
	view := pollerview.PollerSettings{Typed: r.PostForm}
	if view.Cadences, err = h.Pollers.Cadences(r.Context(), r.Actor); err != nil {
		return err
	}
	if view.Health, err = h.Pollers.Health(r.Context(), r.Actor); err != nil {
		return err
	}
	p.Title, p.Content, p.Follows = "Pollers", pollerview.PollerSettingsPage(view), []postgres.Topic{fleet.TopicPollers}
	return r.Render(p)
}

func (h Handlers) saveCadences(r *page.Request) error {
	seconds := map[fleet.PollerName]int{}
	for field := range r.PostForm {
		if name, isCadence := strings.CutPrefix(field, pollerview.CadenceField); isCadence {
			// Text that is no number becomes a number out of range, which is refused with the range.
			seconds[fleet.PollerName(name)], _ = strconv.Atoi(strings.TrimSpace(r.PostForm.Get(field)))
		}
	}
	err := h.Pollers.SetCadences(r.Context(), r.Actor, seconds)
	if page.KeepsForm(err) {
		return h.renderPollers(r, page.Page{Refusal: err, URL: pollersPath,
			Toast: true})
	}
	if err != nil {
		return err
	}
	return r.Done(pollersPath, "Saved. The intervals are in force now.")
}

func (h Handlers) runPoller(r *page.Request) error {
	name := r.PostForm.Get("poller")
	return r.Back(pollersPath, "Started the "+name+" poller.", h.Pollers.RequestPoll(r.Context(), r.Actor, fleet.PollerName(name), r.PostForm.Get("master")))
}
