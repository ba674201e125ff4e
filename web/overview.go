package web

import (
	"context"
	"net/http"
	"slices"

	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/notify"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/report"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/templ/pages"
)

const (
	latestRollouts = 5
	openRollouts   = 20
)

func (s *Server) showOverview(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	var view pages.Overview
	// Each fills fields of its own.
	if err := together(
		func() error { return s.overviewFleet(r.Context(), actor, &view) },
		func() error { return s.overviewCompliance(r.Context(), actor, &view) },
		func() error { return s.overviewRollouts(r.Context(), actor, &view) },
		func() error { return s.overviewSettings(r.Context(), actor, &view) },
	); err != nil {
		return err
	}
	return s.render(w, r, page{title: "Overview", content: pages.OverviewPage(view), follows: []postgres.Topic{fleet.TopicMinions, compliance.Topic, maintenance.Topic, notify.Topic, report.Topic}})
}

func (s *Server) overviewFleet(ctx context.Context, actor permit.Actor, view *pages.Overview) error {
	pollers, err := s.console.Fleet.Pollers(ctx)
	if err != nil {
		return err
	}
	view.Failing = firstFailing(pollers)
	if view.PendingKeys, err = s.pendingKeys(ctx, actor); err != nil || !actor.CanSome(permit.ViewMinion) {
		return err
	}
	view.Minions = new(fleet.Counts)
	if *view.Minions, err = s.console.Fleet.Count(ctx, actor, fleet.Query{ByKeys: true}); err != nil || !actor.CanSome(permit.ViewInventory) {
		return err
	}
	view.Patches = new(fleet.Counts)
	*view.Patches, err = s.console.Fleet.Count(ctx, actor, fleet.Query{Patchable: true})
	return err
}

func (s *Server) overviewCompliance(ctx context.Context, actor permit.Actor, view *pages.Overview) (err error) {
	if !actor.CanSome(permit.ViewCompliance) {
		return nil
	}
	counts, subject, err := s.console.Compliance.Count(ctx, actor, compliance.Filter{})
	if view.Compliance, view.CatchingUp = &counts, subject.CatchingUp; err != nil || !compliance.MayRequest(actor) {
		return err
	}
	if view.Exemptions, err = s.console.Compliance.Exemptions(ctx, actor, true); err != nil {
		return err
	}
	setbacks, err := s.console.Compliance.Setbacks(ctx, actor)
	view.Exemptions = append(view.Exemptions, setbacks...)
	return err
}

func (s *Server) overviewRollouts(ctx context.Context, actor permit.Actor, view *pages.Overview) (err error) {
	if !actor.CanSome(permit.ViewRollout) {
		return nil
	}
	view.Calendar = new(maintenance.Calendar)
	if *view.Calendar, err = s.console.Windows.Calendar(ctx, actor); err != nil {
		return err
	}
	open, err := s.console.Rollouts.List(ctx, actor, rollout.Query{Open: true, Page: postgres.Page{Limit: openRollouts}})
	if err != nil {
		return err
	}
	if len(open) > 0 {
		// One more than is shown tells the page to link to the rest.
		if view.Waiting, err = s.console.Rollouts.List(ctx, actor, rollout.Query{NeedsMe: true, Page: postgres.Page{Limit: pages.OverviewRows + 1}}); err != nil {
			return err
		}
	}
	latest, err := s.console.Rollouts.List(ctx, actor, rollout.Query{Page: postgres.Page{Limit: latestRollouts}})
	view.Rollouts = slices.Concat(open, slices.DeleteFunc(latest, func(recent rollout.Summary) bool {
		return slices.ContainsFunc(open, func(listed rollout.Summary) bool { return listed.ID == recent.ID })
	}))
	return err
}

func (s *Server) overviewSettings(ctx context.Context, actor permit.Actor, view *pages.Overview) error {
	trouble, err := s.console.SecretTrouble(ctx, actor)
	if view.Secrets = pages.SecretTrouble(trouble); err != nil || !actor.CanSome(permit.EditSettings) {
		return err
	}
	view.Reports, err = s.console.Reports.Schedules(ctx, actor)
	return err
}
