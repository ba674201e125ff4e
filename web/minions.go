package web

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/url"

	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/templ/pages"
)

func minionQuery(values url.Values) fleet.Query {
	return fleet.Query{Search: values.Get("q"), Status: fleet.Status(values.Get("status")), Need: fleet.Need(values.Get("need")), Sort: values.Get("sort")}
}

func (s *Server) loadMinionList(r *http.Request, actor permit.Actor, query fleet.Query) (view pages.MinionList, err error) {
	view.List = listOf(r)
	if view.Counts, err = s.console.Fleet.Count(r.Context(), actor, query); err != nil {
		return view, err
	}
	view.List.Total = view.Counts.Matching
	query.Page = view.List.Page()
	view.Minions, err = s.console.Fleet.List(r.Context(), actor, query)
	return view, err
}

func (s *Server) listMinions(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	view, err := s.loadMinionList(r, actor, minionQuery(r.Form))
	if err != nil {
		return err
	}
	if view.Freshness, err = s.console.Fleet.Freshness(r.Context()); err != nil {
		return err
	}
	return s.render(w, r, page{title: "Minions", content: pages.Minions(view), follows: []postgres.Topic{fleet.TopicMinions}})
}

func (s *Server) showMinion(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	ctx, name := r.Context(), fleet.Name{Master: r.Form.Get("master"), ID: pathValue(r, "id")}
	minion, err := s.console.Fleet.Get(ctx, actor, name)
	if err != nil {
		return err
	}
	view := pages.MinionDetail{Minion: minion}
	grains, err := s.console.Fleet.Grains(ctx, minion)
	if err != nil {
		return err
	}
	var indented bytes.Buffer
	if json.Indent(&indented, grains, "", "  ") == nil {
		view.Grains = indented.String()
	}
	if minion.Status.Accepted() && actor.Can(permit.ViewInventory, minion.ID) {
		report, err := s.console.Patch.Report(ctx, actor, name)
		if err != nil {
			return err
		}
		view.Patches = &report
	}
	if view.Runs, err = s.runHistory(ctx, actor, minion); err != nil {
		return err
	}
	if actor.Can(permit.ViewRollout, minion.ID) {
		query := rollout.Query{MinionRef: minion.Ref, Page: postgres.Page{Limit: latestRollouts}}
		if view.Rollouts, err = s.console.Rollouts.List(ctx, actor, query); err != nil {
			return err
		}
	}
	return s.render(w, r, page{title: minion.ID, content: pages.Minion(view), follows: []postgres.Topic{fleet.TopicMinions}})
}
