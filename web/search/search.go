package searchweb

import (
	searchview "github.com/saltern/saltern/templ/search"
	"github.com/saltern/saltern/web/page"
)

// showSearch goes straight to the only exact match, unless the search was typed on its own page.
func (h Handlers) showSearch(r *page.Request) error {
	results, err := h.Search.Find(r.Context(), r.Actor, r.Form.Get("q"))
	if err != nil {
		return err
	}
	if results.Exact() == 1 && !r.Form.Has("stay") && !page.IsLiveUpdate(r.Request) {
		return r.Redirect(searchview.ExactPath(r.Viewing(), results))
	}
	return r.Show("Search", searchview.Search(r.List(), results))
}
