package overviewweb

import (
	"slices"

	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/notify"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/report"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/vulnerability"
	overviewview "github.com/saltern/saltern/templ/overview"
	"github.com/saltern/saltern/web/page"
)

const (
	latestRollouts = 5
	openRollouts   = 20
)

func (h Handlers) showOverview(r *page.Request) error {
	var view overviewview.Overview
	// Each fills fields of its own.
	if err := page.Together(
		func() error { return h.overviewFleet(r, &view) },
		func() error { return h.overviewCompliance(r, &view) },
		func() error { return h.overviewRollouts(r, &view) },
		func() error { return h.overviewSettings(r, &view) },
	); err != nil {
		return err
	}
	return r.Show("Overview", overviewview.OverviewPage(view), fleet.TopicMinions, compliance.Topic, maintenance.Topic, notify.Topic, report.Topic, vulnerability.Topic)
}

func (h Handlers) overviewFleet(r *page.Request, view *overviewview.Overview) (err error) {
	if view.Failing, err = r.Failing(); err != nil {
		return err
	}
	if view.PendingKeys, err = page.PendingKeys(r.Context(), h.Keys, r.Actor); err != nil || !r.Actor.CanSome(permit.ViewMinion) {
		return err
	}
	view.Minions = new(fleet.Counts)
	if *view.Minions, err = h.Fleet.Count(r.Context(), r.Actor, fleet.Query{ByKeys: true}); err != nil || !r.Actor.CanSome(permit.ViewInventory) {
		return err
	}
	view.Patches = new(fleet.Counts)
	if *view.Patches, err = h.Fleet.Count(r.Context(), r.Actor, fleet.Query{Patchable: true}); err != nil {
		return err
	}
	view.Vulnerabilities, err = h.Vulnerabilities.List(r.Context(), r.Actor, vulnerability.Query{Filter: vulnerability.Filter{Page: postgres.Page{Limit: 1}}})
	return err
}

func (h Handlers) overviewCompliance(r *page.Request, view *overviewview.Overview) (err error) {
	if !r.Actor.CanSome(permit.ViewCompliance) {
		return nil
	}
	counts, subject, err := h.Compliance.Count(r.Context(), r.Actor, compliance.Filter{})
	if view.Compliance, view.CatchingUp = &counts, subject.CatchingUp; err != nil || !compliance.MayRequest(r.Actor) {
		return err
	}
	if view.Exemptions, err = h.Compliance.Exemptions(r.Context(), r.Actor, true); err != nil {
		return err
	}
	setbacks, err := h.Compliance.EndedByOthers(r.Context(), r.Actor)
	view.Exemptions = append(view.Exemptions, setbacks...)
	return err
}

func (h Handlers) overviewRollouts(r *page.Request, view *overviewview.Overview) (err error) {
	if !r.Actor.CanSome(permit.ViewRollout) {
		return nil
	}
	view.Calendar = new(maintenance.Calendar)
	if *view.Calendar, err = h.Windows.Calendar(r.Context(), r.Actor); err != nil {
		return err
	}
	open, err := h.Rollouts.List(r.Context(), r.Actor, rollout.Query{Open: true, Page: postgres.Page{Limit: openRollouts}})
	if err != nil {
		return err
	}
	if len(open) > 0 {
		// One more than is shown tells the page to link to the rest.
		if view.Waiting, err = h.Rollouts.List(r.Context(), r.Actor, rollout.Query{NeedsMe: true, Page: postgres.Page{Limit: overviewview.OverviewRows + 1}}); err != nil {
			return err
		}
	}
	latest, err := h.Rollouts.List(r.Context(), r.Actor, rollout.Query{Page: postgres.Page{Limit: latestRollouts}})
	view.Rollouts = slices.Concat(open, slices.DeleteFunc(latest, func(recent rollout.Summary) bool {
		return slices.ContainsFunc(open, func(listed rollout.Summary) bool { return listed.ID == recent.ID })
	}))
	return err
}

func (h Handlers) overviewSettings(r *page.Request, view *overviewview.Overview) error {
	trouble, err := h.SecretTrouble(r.Context(), r.Actor)
	if view.Secrets = overviewview.SecretTrouble(trouble); err != nil || !r.Actor.CanSome(permit.EditSettings) {
		return err
	}
	if view.Feeds, err = h.Advisories.ReadUse(r.Context()); err != nil {
		return err
	}
	view.Reports, err = h.Reports.Schedules(r.Context(), r.Actor)
	return err
}
