package rolloutweb

import (
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/rollout"
	rolloutview "github.com/saltern/saltern/templ/rollout"
	"github.com/saltern/saltern/web/page"
)

const rebootsPath = "/settings/reboots"

func (h Handlers) showRebootRules(r *page.Request) error {
	rules, err := h.Rollouts.RebootRules(r.Context(), r.Actor)
	if err != nil {
		return err
	}
	return r.RenderLoaded(h.rebootsPage(r, rules))
}

func (h Handlers) saveRebootRules(r *page.Request) error {
	rules := rollout.RebootRules{NeverGroups: tickedGroups(r)}
	err := h.Rollouts.SetRebootRules(r.Context(), r.Actor, rules)
	return r.Answer(rebootsPath, "Saved. No rollout reboots the ticked groups, not even one that is running.", err, func() (page.Page, error) {
		return h.rebootsPage(r, rules)
	})
}

func (h Handlers) rebootsPage(r *page.Request, rules rollout.RebootRules) (page.Page, error) {
	if err := r.Actor.Require(permit.EditSettings); err != nil {
		return page.Page{}, err
	}
	groups, err := h.Groups.Choices(r.Context(), r.Actor)
	return page.Page{Title: "Reboots", Content: rolloutview.RebootRules(rules, groups), URL: rebootsPath, Toast: true}, err
}
