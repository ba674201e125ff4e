package rolloutweb

import (
	"strconv"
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
	for _, value := range r.PostForm["group"] {
		id, _ := strconv.ParseInt(value, 10, 64) // no group is 0, so the service refuses it
		policy.StrictGroups = append(policy.StrictGroups, id)
	}
	err := h.Rollouts.SetPolicy(r.Context(), r.Actor, policy)
	if page.KeepsForm(err) {
		return h.renderRolloutPolicy(r, policy, page.Page{Refusal: err, URL: policyPath, Toast: true})
	}
	if err != nil {
		return err
	}
	return r.Done(policyPath, "Saved. It applies to plans that are confirmed from now on.")
}

func (h Handlers) renderRolloutPolicy(r *page.Request, policy rollout.Policy, p page.Page) error {
	groups, err := h.Groups.List(r.Context(), r.Actor)
	if err != nil {
		return err
	}
	p.Title, p.Content = "Approvals", rolloutview.RolloutPolicy(policy, groups)
	return r.Render(p)
}
