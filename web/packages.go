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
	"github.com/saltern/saltern/internal/slicex"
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
	counts, err := s.console.Fleet.Count(r.Context(), actor, fleet.Query{Patchable: true})
	view.Unknown = counts.ByNeed[fleet.NeedUnknown]
	return view, err
}

func (s *Server) listPackages(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	view, err := s.packageSearch(r, actor, packageQuery(r.Form))
	if err != nil {
		return err
	}
	if strings.TrimSpace(view.Query.Search) != "" || view.Query.Name != "" {
		if view.Reach, err = s.console.Patch.Reach(r.Context(), actor, view.Query); err != nil {
			return err
		}
	}
	var list patch.PackageList
	if err := loadPage(&view.List, func(rows postgres.Page) (total int, err error) {
		view.Query.Page = rows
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
	spread, err := s.console.Patch.Survey(r.Context(), actor, view.Query)
	if err != nil {
		return err
	}
	view.List.Total, view.Reach = spread.Matching, spread.Reach
	if err := s.console.Patch.EachHolder(r.Context(), spread, view.List.Page(), func(holder patch.Holder) error {
		spread.Holders = append(spread.Holders, holder)
		return nil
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
	inventory.Packages = slicex.Page(matching, window.Offset, window.Limit)
	return s.render(w, r, page{title: "Packages on " + inventory.Minion.ID, content: pages.Inventory(list, inventory), follows: []postgres.Topic{fleet.TopicMinions}})
}
