// Package pollerapi serves the pollers' cadences and runs as JSON.
package pollerapi

import (
	"context"
	"time"

	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/poller"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/web/api"
)

// PollerCadence is the pause between a poller's runs, on every master.
type PollerCadence struct {
	Name            string `json:"name"`
	IntervalSeconds int    `json:"interval_seconds"`
	DefaultSeconds  int    `json:"default_seconds"`
	MinSeconds      int    `json:"min_seconds"`
	MaxSeconds      int    `json:"max_seconds"`
}

// PollerRun is how a poller last fared on a master.
type PollerRun struct {
	Name          string     `json:"name"`
	RunningSince  *time.Time `json:"running_since"`
	LastRunAt     *time.Time `json:"last_run_at"`
	LastSuccessAt *time.Time `json:"last_success_at"`
	DurationMs    int64      `json:"duration_ms"`
	Error         *string    `json:"error"`
}

// MasterHealth is how the background work on a master is faring.
type MasterHealth struct {
	Name        string      `json:"name"`
	EventsSince *time.Time  `json:"events_connected_since"`
	EventsError *string     `json:"events_error"`
	Pollers     []PollerRun `json:"pollers"`
}

// PollerSettings are the cadences, and the last runs on each master.
type PollerSettings struct {
	Pollers []PollerCadence `json:"pollers"`
	Masters []MasterHealth  `json:"masters"`
}

// CadenceChange sets some pollers' intervals.
type CadenceChange struct {
	IntervalSeconds map[fleet.PollerName]int `json:"interval_seconds" doc:"By poller name. Pollers that are left out keep theirs."`
}

// PollerPath names a poller.
type PollerPath struct {
	api.MasterChoice
	Name string `path:"name"`
}

// Handlers holds the services that the routes use.
type Handlers struct {
	Pollers *poller.Service
}

// Routes adds the operations.
func (h Handlers) Routes(r *api.Router) {
	api.Add(r, api.Get("/api/settings/pollers", "get-pollers", "Show the pollers' cadences and last runs"), h.getPollers)
	api.Add(r, api.Put("/api/settings/pollers", "set-cadences", "Change the pollers' cadences"), api.Setting(h.setCadences, h.getPollers))
	api.Add(r, api.Post("/api/settings/pollers/{name}/run", "run-poller", "Run a poller now").Accepted(), h.runPoller)
}

func (h Handlers) getPollers(ctx context.Context, actor permit.Actor, _ *api.None) (*api.Revised[PollerSettings], error) {
	cadences, err := h.Pollers.Cadences(ctx, actor)
	if err != nil {
		return nil, err
	}
	health, err := h.Pollers.Health(ctx, actor)
	return api.RespondRevised(PollerSettings{slicex.Map(cadences, pollerCadenceOf), slicex.Map(health, masterHealthOf)}, poller.CadenceFields(cadences), err)
}

func pollerCadenceOf(c poller.Cadence) PollerCadence {
	return PollerCadence{string(c.Poller), int(c.Interval.Seconds()), int(c.Default.Seconds()), int(c.Min.Seconds()), int(c.Max.Seconds())}
}

func masterHealthOf(h poller.Health) MasterHealth {
	return MasterHealth{h.Master, api.UTC(h.EventsSince), api.Optional(h.EventsError), slicex.Map(h.Pollers, func(p fleet.PollerStatus) PollerRun {
		return PollerRun{string(p.Name), api.UTC(p.RunningSince), api.UTC(p.LastRun), api.UTC(p.LastSuccess), p.Duration.Milliseconds(), api.Optional(p.Error)}
	})}
}

func (h Handlers) setCadences(ctx context.Context, actor permit.Actor, change CadenceChange) error {
	return h.Pollers.SetCadences(ctx, actor, change.IntervalSeconds)
}

func (h Handlers) runPoller(ctx context.Context, actor permit.Actor, in *PollerPath) (*api.None, error) {
	return nil, h.Pollers.RequestPoll(ctx, actor, fleet.PollerName(in.Name), in.Master)
}
