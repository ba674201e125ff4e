package web

import (
	"context"
	"net/http"
	"net/url"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/templ/pages"
)

const grainsPerPage = 150

func minionQuery(values url.Values) fleet.Query {
	return fleet.Query{Search: values.Get("q"), Status: fleet.Status(values.Get("status")), ByKeys: true,
		Need: fleet.Need(values.Get("need")), Sort: values.Get("sort")}
}

// loadMinionList loads the page of minions that the request asks for. A search
// that cannot be read is no error here: the view has its Mistake, and no minions.
func (s *Server) loadMinionList(r *http.Request, actor permit.Actor, query fleet.Query) (view pages.MinionList, err error) {
	view.List = listOf(r)
	found, err := s.console.Fleet.Select(r.Context(), actor, query)
	if err != nil {
		if fault.From(err).Code != fleet.BadSearch {
			return view, err
		}
		view.Mistake = fault.From(err).Message
	}
	if view.Groups, err = s.console.Groups.Choices(r.Context(), actor); err != nil || view.Mistake != "" {
		return view, err
	}
	view.Counts, view.List.Total = found.Counts, found.Counts.Matching
	view.Minions = found.Page(view.List.Page())
	return view, nil
}

func (s *Server) listMinions(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	view, err := s.loadMinionList(r, actor, minionQuery(r.Form))
	if err != nil {
		return err
	}
	view.List.DefaultSort = "id"
	if view.Freshness, err = s.console.Fleet.Freshness(r.Context()); err != nil {
		return err
	}
	var open *pages.MinionDetail
	if id := r.Form.Get("open"); id != "" {
		// A minion whose key is deleted while its panel is open must not take the list with it.
		detail, err := s.loadMinion(r.Context(), actor, fleet.Name{Master: r.Form.Get("open_master"), ID: id})
		if err == nil {
			open = &detail
		} else if !fault.Is(err, fault.NotFound) {
			return err
		}
	}
	return s.render(w, r, page{title: "Minions", content: pages.Minions(view, open), follows: minionTopics()})
}

// minionTopics include the pollers, because a poll that changes nothing still makes a row fresh.
func minionTopics() []postgres.Topic {
	return []postgres.Topic{fleet.TopicMinions, fleet.TopicPollers}
}

// minionName reads the name in a path that ui.MinionPath made.
func minionName(r *http.Request) fleet.Name {
	name := fleet.Name{Master: r.Form.Get("master"), ID: pathValue(r, "id")}
	if id := r.Form.Get("id"); name.ID == "-" && id != "" {
		name.ID = id
	}
	return name
}

func (s *Server) showMinion(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	view, err := s.loadMinion(r.Context(), actor, minionName(r))
	if err != nil {
		return err
	}
	return s.render(w, r, page{title: view.Minion.ID, content: pages.Minion(view), follows: minionTopics()})
}

// loadMinion reads the parts of a minion's page at the same time, as each mostly waits for the database.
func (s *Server) loadMinion(ctx context.Context, actor permit.Actor, name fleet.Name) (pages.MinionDetail, error) {
	minion, err := s.console.Fleet.Recall(ctx, actor, name)
	if err != nil {
		return pages.MinionDetail{}, err
	}
	view := pages.MinionDetail{Minion: minion}
	err = together(func() (err error) {
		view.Grains, err = s.console.Fleet.BrowseGrains(ctx, minion, nil, postgres.Page{Limit: grainsPerPage})
		return err
	}, func() error {
		if !minion.Status.Accepted() || !actor.Can(permit.ViewInventory, minion.ID) {
			return nil
		}
		report, err := s.console.Patch.ReportOn(ctx, actor, minion)
		view.Patches = &report
		return err
	}, func() (err error) {
		view.Timeline, err = s.patchTimeline(ctx, actor, minion.Identity)
		return err
	}, func() (err error) {
		if view.Runs, err = s.runHistory(ctx, actor, minion); err == nil && actor.Can(permit.ViewRollout, minion.ID) {
			view.Rollouts, err = s.console.Rollouts.List(ctx, actor, rollout.Query{MinionRef: minion.Ref, Page: postgres.Page{Limit: latestRollouts}})
		}
		return err
	})
	return view, err
}

func (s *Server) showGrains(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	minion, err := s.console.Fleet.Recall(r.Context(), actor, minionName(r))
	if err != nil {
		return err
	}
	view := pages.GrainBrowser{Minion: minion, Path: r.Form["path"], List: listOf(r)}
	// The pager's links need the path as it was sent, or an id with a slash would be two segments.
	view.List.Path = r.URL.EscapedPath()
	if view.Grains, err = s.console.Fleet.BrowseGrains(r.Context(), minion, view.Path, view.List.Page()); err != nil {
		return err
	}
	view.List.Total = view.Grains.Total
	return s.render(w, r, page{title: "Grains of " + minion.ID, content: pages.Grains(view)})
}

func (s *Server) downloadGrains(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	minion, err := s.console.Fleet.Recall(r.Context(), actor, minionName(r))
	if err != nil {
		return err
	}
	grains, err := s.console.Fleet.Grains(r.Context(), minion)
	if err != nil {
		return err
	}
	if grains == nil {
		return fault.New(fault.NotFound, "not_found", "No grains are known for this minion.")
	}
	download(w, "application/json", "grains.json")
	_, _ = w.Write(grains) // the browser has gone, and nobody is left to tell
	return nil
}
