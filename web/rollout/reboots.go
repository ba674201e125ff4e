package rolloutweb

import (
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
	return h.renderRebootRules(r, rules, page.Page{})
}

func (h Handlers) saveRebootRules(r *page.Request) error {
	rules := rollout.RebootRules{NeverGroups: tickedGroups(r)}
	err := h.Rollouts.SetRebootRules(r.Context(), r.Actor, rules)
	if page.KeepsForm(err) {
		return h.renderRebootRules(r, rules, page.Page{Refusal: err, URL: rebootsPath, Toast: true})
	}
	if err != nil {
		return err
	}
	return r.Done(rebootsPath, "Saved. No rollout reboots the ticked groups, not even one that is running.")
}

func (h Handlers) renderRebootRules(r *page.Request, rules rollout.RebootRules, p page.Page) error {
	groups, err := h.Groups.Choices(r.Context(), r.Actor)
	if err != nil {
		return err
	}
	p.Title, p.Content = "Reboots", rolloutview.RebootRules(rules, groups)
	return r.Render(p)
}
