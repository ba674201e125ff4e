package api

import (
	"context"
	"net/http"
	"time"

	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/jobs"
	"github.com/saltern/saltern/internal/permit"
)

// MinionCounts are the figures on the cards of the Minions and Patching pages.
type MinionCounts struct {
	Total    int            `json:"total"`
	ByStatus map[string]int `json:"by_status" doc:"By the values of the status filter. One that is absent is 0."`
	ByNeed   map[string]int `json:"by_need" doc:"By the values of the need filter. One that is absent is 0, and a minion can have several."`
}

// MinionCountFilter selects the minions to count.
type MinionCountFilter struct {
	Search    string `query:"q" doc:"A search, as for the list of minions."`
	Patchable bool   `query:"patchable" doc:"Only the accepted minions whose updates you may view."`
}

// JobCounts are the figures on the cards of the Jobs page.
type JobCounts struct {
	Total     int            `json:"total"`
	ByOutcome map[string]int `json:"by_outcome" doc:"One that is absent is 0."`
}

// JobCountFilter selects the jobs to count.
type JobCountFilter struct {
	Master
	Search string    `query:"q" doc:"A search, as for the list of jobs."`
	Since  time.Time `query:"since"`
}

func (a *API) registerCounts() {
	add(a, route{method: http.MethodGet, path: "/api/minion-counts", id: "count-minions", summary: "Count minions by status and by need"},
		func(ctx context.Context, actor permit.Actor, in *MinionCountFilter) (*response[MinionCounts], error) {
			counts, err := a.console.Fleet.Count(ctx, actor, fleet.Query{Search: in.Search, Patchable: in.Patchable})
			return respond(MinionCounts{counts.Total, byName(counts.ByStatus), byName(counts.ByNeed)}, err)
		})
	add(a, route{method: http.MethodGet, path: "/api/job-counts", id: "count-jobs", summary: "Count jobs by outcome"},
		func(ctx context.Context, actor permit.Actor, in *JobCountFilter) (*response[JobCounts], error) {
			counts, err := a.console.Jobs.Count(ctx, actor, jobs.Query{Name: jobs.Name{Master: in.Master.Master}, Search: in.Search, Since: in.Since})
			return respond(JobCounts{counts.Total(), byName(counts)}, err)
		})
}

func byName[Name ~string](counts map[Name]int) map[string]int {
	named := map[string]int{}
	for name, count := range counts {
		named[string(name)] = count
	}
	return named
}
