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
	return r.RenderLoaded(h.policyPage(r, policy))
}

func (h Handlers) saveRolloutPolicy(r *page.Request) error {
	policy := rollout.Policy{Approval: rollout.ApprovalRule(r.PostForm.Get("approval")), ReferencePattern: strings.TrimSpace(r.PostForm.Get("pattern"))}
	policy.StrictGroups = tickedGroups(r)
	err := h.Rollouts.SetPolicy(r.Context(), r.Actor, policy)
	return r.Answer(policyPath, "Saved. It applies to plans that are confirmed from now on.", err, func() (page.Page, error) {
		return h.policyPage(r, policy)
	})
}

func tickedGroups(r *page.Request) (ids []int64) {
	for _, value := range r.PostForm["group"] {
		ids = append(ids, page.ParseID(value))
	}
	return ids
}

func (h Handlers) policyPage(r *page.Request, policy rollout.Policy) (page.Page, error) {
	// Reading the check needs the page's own permission.
	check, err := h.Changes.Get(r.Context(), r.Actor)
	if err != nil {
		return page.Page{}, err
	}
	groups, err := h.Groups.List(r.Context(), r.Actor)
	return page.Page{Title: "Approvals", Content: rolloutview.RolloutPolicy(policy, groups, check), URL: policyPath, Toast: true}, err
}
