package web

import (
	"net/http"

	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/templ/pages"
	"github.com/saltern/saltern/templ/ui"
)

// showSearch goes straight to the only exact match, unless the search was typed on its own page.
func (s *Server) showSearch(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	results, err := s.console.Search.Find(r.Context(), actor, r.Form.Get("q"))
	if err != nil {
		return err
	}
	if results.Exact() == 1 && !r.Form.Has("stay") && !isLiveUpdate(r) {
		ctx := ui.WithViewer(r.Context(), ui.Viewer{SeveralMasters: len(s.console.Masters) > 1})
		s.redirect(w, r, pages.ExactPath(ctx, results))
		return nil
	}
	return s.render(w, r, page{title: "Search", content: pages.Search(listOf(r), results)})
}
