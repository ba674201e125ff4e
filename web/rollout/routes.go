// Package rolloutweb serves rollouts and the approval policy.
package rolloutweb

import (
	"github.com/saltern/saltern/internal/changecheck"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/recurring"
	"github.com/saltern/saltern/internal/rollout"
	rolloutview "github.com/saltern/saltern/templ/rollout"
	"github.com/saltern/saltern/web/page"
)

// Handlers holds the services that the pages use.
type Handlers struct {
	Changes   *changecheck.Service
	Groups    *group.Service
	Fleet     *fleet.Service
	Rollouts  *rollout.Service
	Windows   *maintenance.Service
	Recurring *recurring.Service
	// Selection returns the minions that a form of the Patching or Packages pages selects.
	Selection func(*page.Request) ([]fleet.Name, error)
}

// Routes adds the pages.
func (h Handlers) Routes(r page.Router) {
	rollouts := h.Rollouts
	r.Get("/rollouts", h.listRollouts)
	r.Post("/rollouts", h.createRollout)
	r.Get("/rollouts/presets", h.listPresets)
	r.Get("/rollouts/presets/new", h.showPreset)
	r.Post("/rollouts/presets", h.savePreset)
	r.Get("/rollouts/presets/{id}", h.showPreset)
	r.Post("/rollouts/presets/{id}", h.savePreset)
	r.Post("/rollouts/presets/{id}/delete", h.deletePreset)
	r.Get("/rollouts/{id}", h.showRollout)
	r.Get("/rollouts/{id}/report.csv", h.exportRollout)
	r.Post("/rollouts/{id}/preview", h.previewRollout)
	r.Post("/rollouts/{id}/apply", h.confirmRollout)
	r.Post("/rollouts/{id}/approve", steerWith("digest", rollouts.Approve, "Approved."))
	r.Post("/rollouts/{id}/decline", steerWith("reason", rollouts.Decline, "Declined."))
	r.Post("/rollouts/{id}/override", h.overrideRollout)
	r.Post("/rollouts/{id}/pause", steer(rollouts.Pause, "Paused. Minions in flight will finish."))
	r.Post("/rollouts/{id}/resume", steer(rollouts.Resume, "Resumed."))
	r.Post("/rollouts/{id}/cancel", steer(rollouts.Cancel, "Cancelled."))
	r.Post("/rollouts/{id}/replan", h.replanRollout)
	r.Post("/rollouts/{id}/reboots", followUp(rollouts.PlanReboots))
	r.Post("/rollouts/{id}/promote", h.promoteRollout)
	r.Post("/rollouts/{id}/go-back", h.goBack)
	r.Post("/rollouts/{id}/exclude", h.excludeAbandoned)
	r.Get("/rollouts/{id}/minions/{minion}/log", h.showLog)
	r.Get(rolloutview.HoldsPath, h.listHolds)
	r.Get(rolloutview.HoldsPath+"/new", h.showHoldForm)
	r.Post(rolloutview.HoldsPath, h.planHold)
	r.Post("/rollouts/{id}/drop", h.dropFromRollout)
	r.Post("/rollouts/{id}/settle", h.settleRollout)
	r.Get("/settings/approvals", page.Needs(permit.EditSettings, h.showRolloutPolicy))
	r.Post("/settings/approvals", h.saveRolloutPolicy)
	r.Get(rolloutview.ChangeCheckPath, h.showChangeCheck)
	r.Post(rolloutview.ChangeCheckPath, h.saveChangeCheck)
	r.Post(rolloutview.ChangeCheckPath+"/test", h.tryChangeCheck)
	r.Get(rebootsPath, h.showRebootRules)
	r.Post(rebootsPath, h.saveRebootRules)
}
