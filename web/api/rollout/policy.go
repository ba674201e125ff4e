package rolloutapi

import (
	"context"

	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/web/api"
)

func (h Handlers) rolloutPolicyRoutes(r *api.Router) {
	const path = "/api/settings/approvals"
	read := func(ctx context.Context, actor permit.Actor, _ *api.None) (*api.Revised[rollout.Policy], error) {
		if err := actor.Require(permit.EditSettings); err != nil {
			return nil, err
		}
		policy, err := h.Rollouts.Policy(ctx)
		return api.RespondRevised(policy, policy.Fields(), err)
	}
	api.Add(r, api.Get(path, "get-approval-policy", "Get the approval policy"), read)
	api.Add(r, api.Put(path, "set-approval-policy", "Set the approval policy"), api.Setting(h.Rollouts.SetPolicy, read))
}
