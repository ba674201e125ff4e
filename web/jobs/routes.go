// Package jobsweb serves the job history and the Run page.
package jobsweb

import (
	"github.com/saltern/saltern/internal/jobs"
	"github.com/saltern/saltern/web/page"
)

// Handlers holds the services that the pages use.
type Handlers struct {
	Jobs *jobs.Service
}

// Routes adds the pages.
func (h Handlers) Routes(r page.Router) {
	r.Get("/jobs", h.listJobs)
	r.Get("/jobs/{jid}", h.showJob)
	r.Post("/jobs/{jid}/refresh", h.refreshJob)
	r.Get("/jobs/{jid}/kill", h.askToKillJob)
	r.Post("/jobs/{jid}/kill", h.killJob)

	r.Get("/run", h.showRun)
	r.Post("/run", h.runCall)
	r.Post("/run/review", h.reviewCall)
	r.Post("/run/saved", h.saveCommand)
	r.Post("/run/saved/{id}/delete", page.Act(h.Jobs.DeleteCommand, "/run", "Deleted the saved command."))

	r.Get("/settings/jobs", h.showJobSettings)
	r.Post("/settings/jobs", h.saveJobSettings)
}
