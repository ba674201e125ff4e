package web

import (
	"net/http"
	"slices"

	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/templ/pages"
)

const latestRollouts = 5

func (s *Server) showOverview(w http.ResponseWriter, r *http.Request, actor permit.Actor) (err error) {
	ctx := r.Context()
	var view pages.Overview
	if view.PendingKeys, err = s.pendingKeys(ctx, actor); err != nil {
		return err
	}
	if actor.CanSome(permit.ViewMinion) {
		view.Minions = new(fleet.Counts)
		if *view.Minions, err = s.console.Fleet.Count(ctx, actor, fleet.Query{}); err != nil {
			return err
		}
	}
	if actor.CanSome(permit.ViewMinion) && actor.CanSome(permit.ViewInventory) {
		view.Patches = new(fleet.Counts)
		if *view.Patches, err = s.console.Fleet.Count(ctx, actor, fleet.Query{Patchable: true}); err != nil {
			return err
		}
	}
	if actor.CanSome(permit.ViewRollout) {
		if view.Open, err = s.console.Rollouts.List(ctx, actor, rollout.Query{Open: true}); err != nil {
			return err
		}
		if view.Recent, err = s.console.Rollouts.List(ctx, actor, rollout.Query{Page: postgres.Page{Limit: latestRollouts}}); err != nil {
			return err
		}
		view.Recent = slices.DeleteFunc(view.Recent, func(recent rollout.Summary) bool {
			return slices.ContainsFunc(view.Open, func(open rollout.Summary) bool { return open.ID == recent.ID })
		})
	}
	return s.render(w, r, page{title: "Overview", content: pages.OverviewPage(view), follows: []postgres.Topic{fleet.TopicMinions}})
}
