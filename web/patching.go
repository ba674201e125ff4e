package web

import (
	"net/http"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/templ/pages"
	"github.com/saltern/saltern/templ/ui"
)

// patchingQuery reads the Patching page's filters, from its address or from a form that repeats them.
func (s *Server) patchingQuery(r *http.Request, actor permit.Actor) (query fleet.Query, err error) {
	query = minionQuery(r.Form)
	query.Patchable = true
	if r.Form.Get("refresh") != "" {
		query.Refs, err = s.console.Patch.FailedRefreshes(r.Context(), actor)
	}
	return query, err
}

func (s *Server) listPatching(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	ctx, patches := r.Context(), s.console.Patch
	query, err := s.patchingQuery(r, actor)
	if err != nil {
		return err
	}
	var view pages.PatchingList
	if view.MinionList, err = s.loadMinionList(r, actor, query); err != nil {
		return err
	}
	if view.Notes, err = patches.Notes(ctx, actor, view.Minions); err != nil {
		return err
	}
	if view.TakesScopes, err = patches.TakesScopes(ctx, actor); err != nil {
		return err
	}
	failed, err := patches.FailedRefreshes(ctx, actor)
	if err != nil {
		return err
	}
	view.FailedRefreshes = len(failed)
	return s.render(w, r, page{title: "Patching", content: pages.Patching(view), follows: []postgres.Topic{fleet.TopicMinions, patch.TopicSettings}})
}

// selection returns the ticked minions; or all that match the Patching page's
// filters, on every page; or all on which a package search finds an update pending.
func (s *Server) selection(r *http.Request, actor permit.Actor) ([]fleet.Name, error) {
	switch {
	case r.PostForm.Get("everywhere") != "":
		targets, err := s.console.Patch.Targets(r.Context(), actor, packageQuery(r.PostForm))
		return targets.Minions, err
	case r.PostForm.Get("all") == "":
		return tickedMinions(r.PostForm), nil
	}
	query, err := s.patchingQuery(r, actor)
	if err != nil {
		return nil, err
	}
	minions, err := s.console.Fleet.List(r.Context(), actor, query)
	var names []fleet.Name
	for _, minion := range minions {
		names = append(names, fleet.Name{Master: minion.Master, ID: minion.ID})
	}
	return names, err
}

func (s *Server) requestScan(r *http.Request, actor permit.Actor) (done, error) {
	names, err := s.selection(r, actor)
	if err == nil {
		err = s.console.Patch.RequestScan(r.Context(), actor, names)
	}
	return done{path: "/patching", message: "Scanning " + ui.Count(len(names), "minion") + "."}, err
}

func (s *Server) setUp(r *http.Request, actor permit.Actor) (done, error) {
	names, err := s.selection(r, actor)
	if err == nil {
		err = s.console.Patch.SetUp(r.Context(), actor, names)
	}
	return done{path: "/patching", message: "Setting up " + ui.Count(len(names), "minion") + ". A scan follows."}, err
}

func (s *Server) refreshLists(r *http.Request, actor permit.Actor) (done, error) {
	names, err := s.selection(r, actor)
	if err != nil {
		return done{path: "/patching"}, err
	}
	started, err := s.console.Patch.Refresh(r.Context(), actor, names)
	message := "Refreshing the package lists of " + ui.Count(started.Count, "minion") + ". A scan follows."
	if len(started.Busy) > 0 {
		message += " Left out, as a rollout is working on them: " + fault.Names(started.Busy) + "."
	}
	return done{path: "/patching", message: message}, err
}
