package patchweb

import (
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/postgres"
	patchview "github.com/saltern/saltern/templ/patch"
	"github.com/saltern/saltern/web/page"
)

func (h Handlers) listRepositories(r *page.Request) error {
	list := r.List()
	var found patch.RepositoryList
	if err := page.Load(&list, func(rows postgres.Page) (total int, err error) {
		found, err = h.Patch.Repositories(r.Context(), r.Actor, patch.RepositoryQuery{Search: r.Form.Get("q"), Show: r.Form.Get("show"), Page: rows})
		return found.Matching, err
	}); err != nil {
		return err
	}
	return r.Show("Repositories", patchview.Repositories(list, found), fleet.TopicMinions)
}
