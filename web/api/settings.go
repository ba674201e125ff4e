package api

import (
	"context"
	"net/http"
	"time"

	"github.com/saltern/saltern/internal/doctor"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/poller"
	"github.com/saltern/saltern/internal/slicex"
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

// MasterChoice narrows an action to one master.
type MasterChoice struct {
	Master string `query:"master" doc:"Without it, every master."`
}

// PollerPath names a poller.
type PollerPath struct {
	MasterChoice
	Name string `path:"name"`
}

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

func (a *API) registerSettings() {
	add(a, route{method: http.MethodGet, path: "/api/settings/pollers", id: "get-pollers", summary: "Show the pollers' cadences and last runs"}, a.getPollers)
	add(a, route{method: http.MethodPut, path: "/api/settings/pollers", id: "set-cadences", summary: "Change the pollers' cadences"}, a.setCadences)
	add(a, route{method: http.MethodPost, path: "/api/settings/pollers/{name}/run", id: "run-poller", summary: "Run a poller now", status: http.StatusAccepted}, a.runPoller)
	add(a, route{method: http.MethodGet, path: "/api/settings/salt", id: "get-salt", summary: "Show the masters and their latest checks"}, a.getSalt)
	add(a, route{method: http.MethodPost, path: "/api/settings/salt/check", id: "check-salt", summary: "Check the masters and wait for the result"}, a.checkSalt)
}

func (a *API) getPollers(ctx context.Context, actor permit.Actor, _ *none) (*revised[PollerSettings], error) {
	cadences, err := a.console.Pollers.Cadences(ctx, actor)
	if err != nil {
		return nil, err
	}
	health, err := a.console.Pollers.Health(ctx, actor)
	return respondRevised(PollerSettings{slicex.Map(cadences, pollerCadenceOf), slicex.Map(health, masterHealthOf)}, poller.CadenceFields(cadences), err)
}

func pollerCadenceOf(c poller.Cadence) PollerCadence {
	return PollerCadence{string(c.Poller), int(c.Interval.Seconds()), int(c.Default.Seconds()), int(c.Min.Seconds()), int(c.Max.Seconds())}
}

func masterHealthOf(h poller.Health) MasterHealth {
	return MasterHealth{h.Master, utc(h.EventsSince), optional(h.EventsError), slicex.Map(h.Pollers, func(p fleet.PollerStatus) PollerRun {
		return PollerRun{string(p.Name), utc(p.RunningSince), utc(p.LastRun), utc(p.LastSuccess), p.Duration.Milliseconds(), optional(p.Error)}
	})}
}

func (a *API) setCadences(ctx context.Context, actor permit.Actor, in *struct{ Body CadenceChange }) (*revised[PollerSettings], error) {
	if err := a.console.Pollers.SetCadences(ctx, actor, in.Body.IntervalSeconds); err != nil {
		return nil, err
	}
	return a.getPollers(ctx, actor, nil)
}

func (a *API) runPoller(ctx context.Context, actor permit.Actor, in *PollerPath) (*none, error) {
	return nil, a.console.Pollers.RequestPoll(ctx, actor, fleet.PollerName(in.Name), in.Master)
}

func (a *API) getSalt(ctx context.Context, actor permit.Actor, _ *none) (*response[SaltSettings], error) {
	reports, err := a.console.Doctor.Reports(ctx, actor)
	return respond(SaltSettings{slicex.Map(reports, func(r doctor.Report) SaltReport {
		return SaltReport{r.Master, r.URL, r.Username, r.Eauth, r.CheckedAt, r.CheckedAt != nil && r.Count(doctor.Failed) == 0,
			slicex.Map(r.Checks, func(check doctor.Check) SaltCheck { return SaltCheck(check) })}
	})}, err)
}

func (a *API) checkSalt(ctx context.Context, actor permit.Actor, in *MasterChoice) (*response[SaltSettings], error) {
	if err := a.console.Doctor.Check(ctx, actor, in.Master); err != nil {
		return nil, err
	}
	return a.getSalt(ctx, actor, nil)
}
