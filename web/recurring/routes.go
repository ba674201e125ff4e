// Package recurringweb serves recurring rollouts.
package recurringweb

import (
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/recurring"
	"github.com/saltern/saltern/web/page"
)

// Handlers holds the services that the pages use.
type Handlers struct {
	Fleet     *fleet.Service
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
	r.Post("/rollouts/recurring/{id}/pause", page.Act(h.Recurring.Pause, recurrencesPath, "It is paused. Rollouts that it has planned are not touched."))
	r.Post("/rollouts/recurring/{id}/resume", page.Act(h.Recurring.Resume, recurrencesPath, "It is active, and plans in your name."))
	r.Post("/rollouts/recurring/{id}/delete", page.Act(h.Recurring.Delete, recurrencesPath, "The recurring rollout is deleted."))
}
