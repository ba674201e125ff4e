package rolloutweb

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/rollout"
	rolloutview "github.com/saltern/saltern/templ/rollout"
	"github.com/saltern/saltern/web/page"
)

func (h Handlers) listHolds(r *page.Request) error {
	list := r.List()
	var held []rollout.HeldPackage
	if err := page.Load(&list, func(rows postgres.Page) (total int, err error) {
		held, total, err = h.Rollouts.Holds(r.Context(), r.Actor, rollout.HoldQuery{Minion: list.Get("minion"), Search: list.Get("q"), Page: rows})
		return total, err
	}); err != nil {
		return err
	}
	return r.Show("Holds", rolloutview.Holds(list, held), fleet.TopicMinions)
}

// holdFormPath carries a list's selection in its address, as the list would: ticked minions, or a search.
func holdFormPath(form url.Values) string {
	return rolloutview.HoldsPath + "/new?" + form.Encode()
}

func (h Handlers) showHoldForm(r *page.Request) error {
	r.PostForm = r.URL.Query()
	return r.RenderLoaded(h.holdPage(r))
}

func (h Handlers) holdPage(r *page.Request) (page.Page, error) {
	if err := r.Actor.Require(permit.PlanPatch); err != nil {
		return page.Page{}, err
	}
	minions, err := h.Selection(r)
	r.PostForm.Set("zone", cmp.Or(r.PostForm.Get("zone"), r.Zone().String()))
	return page.Page{Title: "Hold or release packages", Content: rolloutview.HoldForm(minions, r.PostForm), URL: holdFormPath(r.PostForm)}, err
}

// planHold answers a refusal with the form as it was filled in.
func (h Handlers) planHold(r *page.Request) (err error) {
	draft := rollout.Draft{Matched: true}
	if draft.Minions, err = h.Selection(r); err != nil {
		return err
	}
	if r.Form.Get("release") == "yes" {
		draft.Scope.Release = packagesIn(r.PostForm)
	} else {
		draft.Scope.Hold, err = holdFrom(r.PostForm)
	}
	var id int64
	if err == nil {
		id, err = h.Rollouts.CreateFrom(r.Context(), r.Actor, draft, nil)
	}
	return r.Answer(rolloutview.Path(id), "", err, func() (page.Page, error) { return h.holdPage(r) })
}

func holdFrom(form url.Values) (*rollout.Hold, error) {
	hold := &rollout.Hold{Packages: packagesIn(form), Reason: form.Get("reason")}
	typed := strings.TrimSpace(form.Get("until"))
	if typed == "" {
		return hold, nil
	}
	until, err := maintenance.ReadTime(typed, form.Get("zone"))
	hold.Until = &until
	return hold, err
}
