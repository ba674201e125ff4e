package patchweb

import (
	"net/url"
	"slices"
	"strings"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	patchview "github.com/saltern/saltern/templ/patch"
	"github.com/saltern/saltern/templ/ui"
	"github.com/saltern/saltern/web/page"
)

func packageQuery(values url.Values) patch.PackageQuery {
	return patch.PackageQuery{Search: values.Get("q"), Name: values.Get("name"), Version: values.Get("version"),
		OlderThan: values.Get("older"), Show: patch.Show(values.Get("show")), Sort: values.Get("sort")}
}

// packageSearch loads what both package pages show around their results.
func (h Handlers) packageSearch(r *page.Request, query patch.PackageQuery) (view patchview.PackageSearch, err error) {
	view.List, view.Query = r.List(), query
	view.Query.Page = view.List.Page()
	counts, err := h.Fleet.Count(r.Context(), r.Actor, fleet.Query{Patchable: true})
	if err != nil {
		return view, err
	}
	view.Unknown = counts.ByNeed[fleet.NeedUnknown]
	if view.FeedsOn, err = h.Vulnerabilities.IsOn(r.Context()); !view.FeedsOn || query.Search == "" {
		return view, err
	}
	found, err := h.Vulnerabilities.Get(r.Context(), r.Actor, query.Search, "")
	if view.Vulnerability = found.Vulnerability; fault.Is(err, fault.NotFound) {
		return view, nil
	}
	return view, err
}

func (h Handlers) listPackages(r *page.Request) error {
	view, err := h.packageSearch(r, packageQuery(r.Form))
	if err != nil {
		return err
	}
	if strings.TrimSpace(view.Query.Search) != "" || view.Query.Name != "" {
		if view.Affected, err = h.Patch.Affected(r.Context(), r.Actor, view.Query); err != nil {
			return err
		}
	}
	var list patch.PackageList
	if err := page.Load(&view.List, func(rows postgres.Page) (total int, err error) {
		view.Query.Page = rows
		list, err = h.Patch.Packages(r.Context(), r.Actor, view.Query)
		return list.Matching, err
	}); err != nil {
		return err
	}
	return r.Show("Packages", patchview.Packages(view, list), fleet.TopicMinions)
}

func (h Handlers) showPackage(r *page.Request) error {
	query := packageQuery(r.Form)
	query.Name = r.Param("name")
	view, err := h.packageSearch(r, query)
	if err != nil {
		return err
	}
	view.List.Path = patchview.PackagePath(query.Name)
	spread, err := h.Patch.SpreadFigures(r.Context(), r.Actor, view.Query)
	if err != nil {
		return err
	}
	view.List.Total, view.Affected = spread.Matching, spread.Affected
	if err := h.Patch.EachHolder(r.Context(), spread, view.List.Page(), func(holder patch.Holder) error {
		spread.Holders = append(spread.Holders, holder)
		return nil
	}); err != nil {
		return err
	}
	return r.Show(query.Name, patchview.Package(view, spread), fleet.TopicMinions, patch.TopicSettings)
}

func (h Handlers) showInventory(r *page.Request) error {
	inventory, err := h.Patch.Inventory(r.Context(), r.Actor, fleet.Name{Master: r.Form.Get("master"), ID: r.Param("id")})
	if err != nil {
		return err
	}
	list, search := r.List(), strings.ToLower(strings.TrimSpace(r.Form.Get("q")))
	matching := slices.DeleteFunc(inventory.Packages, func(p salt.InstalledPackage) bool {
		return !strings.Contains(strings.ToLower(p.Name+" "+p.Source), search)
	})
	list.Path, list.Total = r.URL.EscapedPath(), len(matching)
	inventory.Packages = ui.Rows(list, matching)
	return r.Show("Packages on "+inventory.Minion.ID, patchview.Inventory(list, inventory), fleet.TopicMinions)
}
