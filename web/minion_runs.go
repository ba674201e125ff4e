package web

import (
	"context"

	"github.com/a-h/templ"

	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/jobs"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/templ/pages"
)

const (
	latestStateRuns = 8
	trendStateRuns  = 30
)

func (s *Server) runHistory(ctx context.Context, actor permit.Actor, minion fleet.Minion) (templ.Component, error) {
	latest, err := s.console.Jobs.StateRunsOn(ctx, actor, minion.Identity, jobs.RunQuery{Limit: latestStateRuns})
	if err != nil || len(latest) == 0 && !minion.Status.Accepted() {
		return templ.NopComponent, err
	}
	if len(latest) == 0 {
		return pages.StateRuns(minion.ID, nil, nil), nil
	}
	trend, err := s.console.Jobs.StateRunsOn(ctx, actor, minion.Identity, jobs.RunQuery{Limit: trendStateRuns, RealOnly: true})
	return pages.StateRuns(minion.ID, latest, trend), err
}
