package api

import (
	"context"
	"net/http"

	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/rollout"
)

func (a *API) registerRolloutPolicy() {
	const path = "/api/settings/approvals"
	read := func(ctx context.Context, actor permit.Actor, _ *none) (*revised[rollout.Policy], error) {
		if err := actor.Require(permit.EditSettings); err != nil {
			return nil, err
		}
		policy, err := a.console.Rollouts.Policy(ctx)
		return respondRevised(policy, policy.Fields(), err)
	}
	add(a, route{method: http.MethodGet, path: path, id: "get-approval-policy", summary: "Get the approval policy"}, read)
	add(a, route{method: http.MethodPut, path: path, id: "set-approval-policy", summary: "Set the approval policy"},
		func(ctx context.Context, actor permit.Actor, in *struct{ Body rollout.Policy }) (*revised[rollout.Policy], error) {
			if err := a.console.Rollouts.SetPolicy(ctx, actor, in.Body); err != nil {
				return nil, err
			}
			return read(ctx, actor, nil)
		})
}
