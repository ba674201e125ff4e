package rolloutapi

import (
	"context"

	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/web/api"
)

func (h Handlers) rebootRuleRoutes(r *api.Router) {
	const path = "/api/settings/reboots"
	read := func(ctx context.Context, actor permit.Actor, _ *api.None) (*api.Revised[rollout.RebootRules], error) {
		rules, err := h.Rollouts.RebootRules(ctx, actor)
		return api.RespondRevised(rules, rules.Fields(), err)
	}
	api.Add(r, api.Get(path, "get-reboot-rules", "Get the groups that are never rebooted"), read)
	api.Add(r, api.Put(path, "set-reboot-rules", "Set the groups that are never rebooted"), api.Setting(h.Rollouts.SetRebootRules, read))
}
