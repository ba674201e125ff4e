// Package doctorapi serves the checks of the masters' set-up as JSON.
package doctorapi

import (
	"context"
	"time"

	"github.com/saltern/saltern/internal/doctor"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/web/api"
)

// SaltCheck is one finding about a master's set-up.
type SaltCheck doctor.Check

// SaltReport is the latest check of a master.
type SaltReport struct {
	Name      string      `json:"name"`
	URL       string      `json:"url"`
	Username  string      `json:"username"`
	Eauth     string      `json:"eauth"`
	CheckedAt *time.Time  `json:"checked_at"`
	OK        bool        `json:"ok" doc:"True if it has been checked and nothing failed."`
	Checks    []SaltCheck `json:"checks"`
}

// SaltSettings are the masters with their latest checks.
type SaltSettings struct {
	Masters []SaltReport `json:"masters"`
}

func (h Handlers) getSalt(ctx context.Context, actor permit.Actor, _ *api.None) (*api.Response[SaltSettings], error) {
	reports, err := h.Doctor.Reports(ctx, actor)
	return api.Respond(SaltSettings{slicex.Map(reports, func(r doctor.Report) SaltReport {
		return SaltReport{r.Master, r.URL, r.Username, r.Eauth, r.CheckedAt, r.CheckedAt != nil && r.Count(doctor.Failed) == 0,
			slicex.Map(r.Checks, func(check doctor.Check) SaltCheck { return SaltCheck(check) })}
	})}, err)
}

func (h Handlers) checkSalt(ctx context.Context, actor permit.Actor, in *api.MasterChoice) (*api.Response[SaltSettings], error) {
	if err := h.Doctor.Check(ctx, actor, in.Master); err != nil {
		return nil, err
	}
	return h.getSalt(ctx, actor, nil)
}

// Handlers holds the services that the routes use.
type Handlers struct {
	Doctor *doctor.Service
}

// Routes adds the operations.
func (h Handlers) Routes(r *api.Router) {
	api.Add(r, api.Get("/api/settings/salt", "get-salt", "Show the masters and their latest checks"), h.getSalt)
	api.Add(r, api.Post("/api/settings/salt/check", "check-salt", "Check the masters and wait for the result"), h.checkSalt)
}
