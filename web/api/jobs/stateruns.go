package jobsapi

import (
	"context"
	"slices"
	"time"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/jobs"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/web/api"
	complianceapi "github.com/saltern/saltern/web/api/compliance"
)

// StateRunBucket is one minion's result of one state run.
type StateRunBucket struct {
	JID         string    `json:"jid"`
	CompletedAt time.Time `json:"completed_at" doc:"When the job started."`
	PassCount   int       `json:"pass_count"`
	FailCount   int       `json:"fail_count"`
	ChangeCount int       `json:"change_count"`
	TotalCount  int       `json:"total_count"`
	Status      string    `json:"status" enum:"blocked,unhealthy,changed,healthy"`
	DryRun      bool      `json:"dry_run" doc:"Nothing was changed, whatever status and change_count say."`
}

// StateRun is a bucket with its details.
type StateRun struct {
	ID string `json:"id" format:"uuid"`
	StateRunBucket
	Function   string `json:"fun"`
	DurationMS int64  `json:"duration_ms"`
	Blocked    bool   `json:"blocked"`
}

// StateRunList is a minion's latest state runs, newest first.
type StateRunList struct {
	MinionID string     `json:"minion_id"`
	Total    int        `json:"total" doc:"The number returned."`
	Runs     []StateRun `json:"runs"`
}

// StateRunTrend is a minion's latest state runs, oldest first.
type StateRunTrend struct {
	MinionID string                          `json:"minion_id"`
	Buckets  []StateRunBucket                `json:"buckets"`
	Patch    *complianceapi.MinionCompliance `json:"patch,omitempty" doc:"Where it stands against its patch deadlines. Absent without view:compliance on it."`
}

// StateRunFilter selects among a minion's state runs.
type StateRunFilter struct {
	api.MinionPath
	RealOnly bool `query:"real_only" doc:"Leave dry runs out."`
}

type stateRunsInput struct {
	StateRunFilter
	Limit int `query:"limit" minimum:"1" maximum:"200" default:"20"`
}

type stateTrendInput struct {
	StateRunFilter
	Limit int `query:"limit" minimum:"1" maximum:"200" default:"30"`
}

func (h Handlers) stateRunsRoutes(r *api.Router) {
	api.Add(r, api.Get("/api/minions/{id}/runs", "list-minion-runs", "List a minion's state runs"), h.listStateRuns)
	api.Add(r, api.Get("/api/minions/{id}/compliance", "get-minion-compliance", "Get the trend of a minion's state runs, and its patch status"), h.getStateTrend)
}

func stateRunBucketOf(run jobs.StateRun) StateRunBucket {
	return StateRunBucket{run.JID, run.Started.UTC(), run.Passed, run.Failed, run.Changed, run.Total, string(run.Health), run.DryRun}
}

func (h Handlers) listStateRuns(ctx context.Context, actor permit.Actor, in *stateRunsInput) (*api.Response[StateRunList], error) {
	runs, err := h.Jobs.StateRuns(ctx, actor, in.Name(), jobs.RunQuery{Limit: in.Limit, RealOnly: in.RealOnly})
	return api.Respond(StateRunList{in.ID, len(runs), slicex.Map(runs, func(run jobs.StateRun) StateRun {
		return StateRun{run.ID.String(), stateRunBucketOf(run), run.Function, run.Took.Milliseconds(), run.Health == jobs.Blocked}
	})}, err)
}

func (h Handlers) getStateTrend(ctx context.Context, actor permit.Actor, in *stateTrendInput) (*api.Response[StateRunTrend], error) {
	runs, err := h.Jobs.StateRuns(ctx, actor, in.Name(), jobs.RunQuery{Limit: in.Limit, RealOnly: in.RealOnly})
	if err != nil {
		return nil, err
	}
	slices.Reverse(runs)
	patch, err := h.Compliance(ctx, actor, in.Name())
	// An unknown id has an empty trend, as it has an empty list of runs.
	if fault.Is(err, fault.NotFound) {
		err = nil
	}
	return api.Respond(StateRunTrend{in.ID, slicex.Map(runs, stateRunBucketOf), patch}, err)
}
