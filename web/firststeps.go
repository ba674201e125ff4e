package web

import (
	"net/http"
	"slices"

	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/templ/pages"
)

// firstStepsSample bounds the minions whose latest scan the checklist reads.
const firstStepsSample = 500

// showHome shows the first-start checklist while there is one, and the Overview from then on.
func (s *Server) showHome(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	steps, err := s.firstSteps(r, actor)
	if err != nil {
		return err
	}
	if steps == nil {
		return s.showOverview(w, r, actor)
	}
	trouble, err := s.console.SecretTrouble(r.Context(), actor)
	if err != nil {
		return err
	}
	return s.render(w, r, page{title: "Overview", content: pages.FirstStepsPage(*steps, pages.SecretTrouble(trouble)), follows: []postgres.Topic{fleet.TopicMinions, fleet.TopicPollers}})
}

// firstSteps returns the checklist that leads an admin to the first scan. It is
// nil once any minion has had one, and for users who could not follow it.
func (s *Server) firstSteps(r *http.Request, actor permit.Actor) (*pages.FirstSteps, error) {
	if !actor.CanSome(permit.EditSettings) || !actor.CanSome(permit.ViewMinion) || !actor.CanSome(permit.ViewInventory) {
		return nil, nil
	}
	ctx, snapshot := r.Context(), s.console.Fleet
	scanned, err := snapshot.List(ctx, actor, fleet.Query{Search: "scan:ok,stale", Page: postgres.Page{Limit: 1}})
	if err != nil || len(scanned) > 0 {
		return nil, err
	}
	steps := &pages.FirstSteps{}
	if steps.Pollers, err = snapshot.Pollers(ctx); err != nil {
		return nil, err
	}
	if steps.Counts, err = snapshot.Count(ctx, actor, fleet.Query{}); err != nil {
		return nil, err
	}
	steps.Sample, err = snapshot.List(ctx, actor, fleet.Query{Patchable: true, Sort: "-scanned", Page: postgres.Page{Limit: firstStepsSample}})
	// A fleet whose scans have all begun to fail is not a new one.
	if err != nil || slices.ContainsFunc(steps.Sample, func(minion fleet.Minion) bool { return minion.GoodAt != nil }) {
		return nil, err
	}
	return steps, nil
}
