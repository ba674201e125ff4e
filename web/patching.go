package web

import (
	"net/http"

	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/templ/pages"
	"github.com/saltern/saltern/templ/ui"
)

func patchingQuery(r *http.Request) fleet.Query {
	query := minionQuery(r.Form)
	query.Patchable = true
	return query
}

func (s *Server) listPatching(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	view, err := s.loadMinionList(r, actor, patchingQuery(r))
	if err != nil {
		return err
	}
	return s.render(w, r, page{title: "Patching", content: pages.Patching(view), follows: []postgres.Topic{fleet.TopicMinions}})
}

// selection returns the ticked minions, or all that match the form's filters, on every page.
func (s *Server) selection(r *http.Request, actor permit.Actor) ([]fleet.Name, error) {
	var names []fleet.Name
	if r.PostForm.Get("all") == "" {
		for _, value := range r.PostForm["minion"] {
			names = append(names, ui.DecodeName(value))
		}
		return names, nil
	}
	minions, err := s.console.Fleet.List(r.Context(), actor, patchingQuery(r))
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
