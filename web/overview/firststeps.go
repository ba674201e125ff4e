package overviewweb

import (
	"slices"

	"github.com/saltern/saltern/internal/advisory"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	overviewview "github.com/saltern/saltern/templ/overview"
	"github.com/saltern/saltern/web/page"
)

// firstStepsSample bounds the minions whose latest scan the checklist reads.
const firstStepsSample = 500

// showHome shows the first-start checklist while there is one, and the Overview from then on.
func (h Handlers) showHome(r *page.Request) error {
	steps, err := h.firstSteps(r)
	if err != nil {
		return err
	}
	if steps == nil {
		return h.showOverview(r)
	}
	trouble, err := h.SecretTrouble(r.Context(), r.Actor)
	if err != nil {
		return err
	}
	return r.Show("Overview", overviewview.FirstStepsPage(*steps, overviewview.SecretTrouble(trouble)), fleet.TopicMinions, fleet.TopicPollers, advisory.Topic)
}

// firstSteps returns the checklist that leads an admin to the first scan. It is
// nil once any minion has had one, and for users who could not follow it.
func (h Handlers) firstSteps(r *page.Request) (*overviewview.FirstSteps, error) {
	if !r.Actor.CanSome(permit.EditSettings) || !r.Actor.CanSome(permit.ViewMinion) || !r.Actor.CanSome(permit.ViewInventory) {
		return nil, nil
	}
	ctx, snapshot := r.Context(), h.Fleet
	scanned, err := snapshot.List(ctx, r.Actor, fleet.Query{Search: "scan:ok,stale", Page: postgres.Page{Limit: 1}})
	if err != nil || len(scanned) > 0 {
		return nil, err
	}
	steps := &overviewview.FirstSteps{}
	if steps.Pollers, err = snapshot.Pollers(ctx); err != nil {
		return nil, err
	}
	if steps.Feeds, err = h.Advisories.Status(ctx, r.Actor); err != nil {
		return nil, err
	}
	if steps.Counts, err = snapshot.Count(ctx, r.Actor, fleet.Query{}); err != nil {
		return nil, err
	}
	steps.Sample, err = snapshot.List(ctx, r.Actor, fleet.Query{Patchable: true, Sort: "-scanned", Page: postgres.Page{Limit: firstStepsSample}})
	// A fleet whose scans have all begun to fail is not a new one.
	if err != nil || slices.ContainsFunc(steps.Sample, func(minion fleet.Minion) bool { return minion.GoodAt != nil }) {
		return nil, err
	}
	return steps, nil
}
