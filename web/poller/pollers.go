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
	return r.RenderLoaded(h.pollersPage(r))
}

func (h Handlers) pollersPage(r *page.Request) (p page.Page, err error) {
	view := pollerview.PollerSettings{Typed: r.PostForm}
	if view.Cadences, err = h.Pollers.Cadences(r.Context(), r.Actor); err != nil {
		return p, err
	}
	view.Health, err = h.Pollers.Health(r.Context(), r.Actor)
	return page.Page{Title: "Pollers", Content: pollerview.PollerSettingsPage(view), Follows: []postgres.Topic{fleet.TopicPollers}, URL: pollersPath, Toast: true}, err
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
	return r.Answer(pollersPath, "Saved. The intervals are in force now.", err, func() (page.Page, error) { return h.pollersPage(r) })
}

func (h Handlers) runPoller(r *page.Request) error {
	name := r.PostForm.Get("poller")
	return r.Back(pollersPath, "Started the "+name+" poller.", h.Pollers.RequestPoll(r.Context(), r.Actor, fleet.PollerName(name), r.PostForm.Get("master")))
}
