// Package recurringweb serves recurring rollouts.
package recurringweb

import (
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/recurring"
	"github.com/saltern/saltern/web/page"
)

// Handlers holds the services that the pages use.
type Handlers struct {
	Fleet     *fleet.Service
	Groups    *group.Service
	Windows   *maintenance.Service
	Recurring *recurring.Service
}

// Routes adds the pages.
func (h Handlers) Routes(r page.Router) {
	r.Get("/rollouts/recurring", h.listRecurrences)
	r.Get("/rollouts/recurring/new", h.showRecurrence)
	r.Post("/rollouts/recurring", h.saveRecurrence)
	r.Get("/rollouts/recurring/{id}", h.showRecurrence)
	r.Post("/rollouts/recurring/{id}", h.saveRecurrence)
	r.Get("/rollouts/recurring/{id}/cycle", h.showCycle)
	r.Post("/rollouts/recurring/{id}/approve", h.approveRecurrence)
	r.Post("/rollouts/recurring/{id}/revoke", page.Act(h.Recurring.Revoke, recurrencesPath, "The approval is revoked. Its plans wait for a person."))
	r.Post("/rollouts/recurring/{id}/pause", page.Act(h.Recurring.Pause, recurrencesPath, "It is paused, and so is any plan that it has confirmed by itself."))
	r.Post("/rollouts/recurring/{id}/resume", page.Act(h.Recurring.Resume, recurrencesPath, "It is active, and plans in your name."))
	r.Post("/rollouts/recurring/{id}/delete", page.Act(h.Recurring.Delete, recurrencesPath, "The recurring rollout is deleted."))
}
