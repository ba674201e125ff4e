package web

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/templ/pages"
)

func packageQuery(values url.Values) patch.PackageQuery {
	return patch.PackageQuery{Search: values.Get("q"), Name: values.Get("name"), Version: values.Get("version"),
		OlderThan: values.Get("older"), Show: patch.Show(values.Get("show")), Sort: values.Get("sort")}
}

// packageSearch loads what both package pages show around their results.
func (s *Server) packageSearch(r *http.Request, actor permit.Actor, query patch.PackageQuery) (view pages.PackageSearch, err error) {
	view.List, view.Query = listOf(r), query
	view.Query.Page = view.List.Page()
	if strings.TrimSpace(query.Search) != "" || query.Name != "" {
		if view.Targets, err = s.console.Patch.Targets(r.Context(), actor, query); err != nil {
			return view, err
		}
	}
	counts, err := s.console.Fleet.Count(r.Context(), actor, fleet.Query{Patchable: true})
	view.Unknown = counts.ByNeed[fleet.NeedUnknown]
	return view, err
}

// loadPage loads the page of a search that was asked for, or the last one if that lies past the end.
func loadPage(view *pages.PackageSearch, load func() (matching int, err error)) (err error) {
	if view.List.Total, err = load(); err != nil || view.List.Page() == view.Query.Page {
		return err
	}
	view.Query.Page = view.List.Page()
	_, err = load()
	return err
}

func (s *Server) listPackages(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	view, err := s.packageSearch(r, actor, packageQuery(r.Form))
	if err != nil {
		return err
	}
	var list patch.PackageList
	if err := loadPage(&view, func() (_ int, err error) {
		list, err = s.console.Patch.Packages(r.Context(), actor, view.Query)
		return list.Matching, err
	}); err != nil {
		return err
	}
	return s.render(w, r, page{title: "Packages", content: pages.Packages(view, list), follows: []postgres.Topic{fleet.TopicMinions}})
}

func (s *Server) showPackage(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	query := packageQuery(r.Form)
	query.Name = pathValue(r, "name")
	view, err := s.packageSearch(r, actor, query)
	if err != nil {
		return err
	}
	view.List.Path = pages.PackagePath(query.Name)
	var spread patch.Spread
	if err := loadPage(&view, func() (_ int, err error) {
		spread, err = s.console.Patch.Spread(r.Context(), actor, view.Query)
		return spread.Matching, err
	}); err != nil {
		return err
	}
	return s.render(w, r, page{title: query.Name, content: pages.Package(view, spread), follows: []postgres.Topic{fleet.TopicMinions, patch.TopicSettings}})
}

func (s *Server) showInventory(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	inventory, err := s.console.Patch.Inventory(r.Context(), actor, fleet.Name{Master: r.Form.Get("master"), ID: pathValue(r, "id")})
	if err != nil {
		return err
	}
	list, search := listOf(r), strings.ToLower(strings.TrimSpace(r.Form.Get("q")))
	matching := slices.DeleteFunc(inventory.Packages, func(p salt.InstalledPackage) bool {
		return !strings.Contains(strings.ToLower(p.Name+" "+p.Source), search)
	})
	list.Path, list.Total = r.URL.EscapedPath(), len(matching)
	window := list.Page()
	inventory.Packages = matching[min(window.Offset, list.Total):min(window.Offset+window.Limit, list.Total)]
	return s.render(w, r, page{title: "Packages on " + inventory.Minion.ID, content: pages.Inventory(list, inventory), follows: []postgres.Topic{fleet.TopicMinions}})
}
