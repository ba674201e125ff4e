package rolloutweb

import (
	"strings"

	"github.com/saltern/saltern/internal/rollout"
	rolloutview "github.com/saltern/saltern/templ/rollout"
	"github.com/saltern/saltern/web/page"
)

const policyPath = "/settings/approvals"

func (h Handlers) showRolloutPolicy(r *page.Request) error {
	policy, err := h.Rollouts.Policy(r.Context())
	if err != nil {
		return err
	}
	return h.renderRolloutPolicy(r, policy, page.Page{})
}

func (h Handlers) saveRolloutPolicy(r *page.Request) error {
	policy := rollout.Policy{Approval: rollout.ApprovalRule(r.PostForm.Get("approval")), ReferencePattern: strings.TrimSpace(r.PostForm.Get("pattern"))}
	policy.StrictGroups = tickedGroups(r)
	err := h.Rollouts.SetPolicy(r.Context(), r.Actor, policy)
	if page.KeepsForm(err) {
		return h.renderRolloutPolicy(r, policy, page.Page{Refusal: err, URL: policyPath, Toast: true})
	}
	if err != nil {
		return err
	}
	return r.Done(policyPath, "Saved. It applies to plans that are confirmed from now on.")
}

func tickedGroups(r *page.Request) (ids []int64) {
	for _, value := range r.PostForm["group"] {
		ids = append(ids, page.ParseID(value))
	}
	return ids
}

func (h Handlers) renderRolloutPolicy(r *page.Request, policy rollout.Policy, p page.Page) error {
	groups, err := h.Groups.List(r.Context(), r.Actor)
	if err != nil {
		return err
	}
	check, err := h.Changes.Get(r.Context(), r.Actor)
	if err != nil {
		return err
	}
	p.Title, p.Content = "Approvals", rolloutview.RolloutPolicy(policy, groups, check)
	return r.Render(p)
}
