// Package overviewweb serves the first page.
package overviewweb

import (
	"context"

	"github.com/saltern/saltern/internal/advisory"
	"github.com/saltern/saltern/internal/app"
	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/keys"
	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/report"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/vulnerability"
	"github.com/saltern/saltern/web/page"
)

// Handlers holds the services that the pages use.
type Handlers struct {
	Advisories *advisory.Service
	Compliance *compliance.Service
	Fleet      *fleet.Service
	Rollouts   *rollout.Service
	Windows    *maintenance.Service
	Reports    *report.Service
	Keys       *keys.Service
	// SecretTrouble says what is amiss with the stored secrets.
	SecretTrouble func(context.Context, permit.Actor) (app.SecretTrouble, error)

	Vulnerabilities *vulnerability.Service
}

// Routes adds the pages.
func (h Handlers) Routes(r page.Router) {
	r.Get("/", h.showHome)
}
