package patchweb

import (
	"context"
	"fmt"
	"slices"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/permit"
	patchview "github.com/saltern/saltern/templ/patch"
	"github.com/saltern/saltern/templ/ui"
	fleetweb "github.com/saltern/saltern/web/fleet"
	"github.com/saltern/saltern/web/page"
	vulnerabilityweb "github.com/saltern/saltern/web/vulnerability"
)

// patchingQuery reads the Patching page's filters, from its address or from a form that repeats them.
func (h Handlers) patchingQuery(r *page.Request) (query fleet.Query, err error) {
	query = fleetweb.Query(r.Form)
	query.Patchable = true
	query.Refs, err = h.Patch.Narrow(r.Context(), r.Actor, patch.Narrowing{RefreshFailed: r.Form.Get("refresh") != "",
		Repository: r.Form.Get("repository"), Failing: r.Form.Get("failing") != "", Release: r.Form.Get("release")})
	return query, err
}

func (h Handlers) listPatching(r *page.Request) error {
	ctx, patches := r.Context(), h.Patch
	query, err := h.patchingQuery(r)
	if err != nil {
		return err
	}
	var view patchview.PatchingList
	if view.MinionList, err = fleetweb.LoadList(r, h.Fleet, h.Groups, query); err != nil {
		return err
	}
	if view.Notes, err = patches.Notes(ctx, r.Actor, view.Minions); err != nil {
		return err
	}
	if view.TakesScopes, err = patches.TakesScopes(ctx, r.Actor); err != nil {
		return err
	}
	if r.Actor.CanSome(permit.ViewRollout) {
		if view.Presets, err = h.Rollouts.Presets(ctx, r.Actor); err != nil {
			return err
		}
	}
	failed, err := patches.FailedRefreshes(ctx, r.Actor)
	if err != nil {
		return err
	}
	view.FailedRefreshes = len(failed)
	if id := r.Form.Get("repository"); id != "" {
		found, err := patches.Repositories(ctx, r.Actor, patch.RepositoryQuery{Search: id, Show: patch.ShowFailing})
		if err != nil {
			return err
		}
		view.MayGoWithout = slices.ContainsFunc(found.Repositories, func(other patch.Repository) bool { return other.ID == id && !other.Vendor })
	}
	if err := h.countUrgent(r, query, &view); err != nil {
		return err
	}
	return r.Show("Patching", patchview.Patching(view), fleet.TopicMinions, patch.TopicSettings)
}

// countUrgent counts the minions that the search would find with each of the urgent terms added.
func (h Handlers) countUrgent(r *page.Request, query fleet.Query, view *patchview.PatchingList) error {
	if on, err := h.Vulnerabilities.IsOn(r.Context()); !on || view.Mistake != "" {
		return err
	}
	view.Urgent = map[string]int{}
	for _, term := range []string{patchview.ExploitedTerm, patchview.CriticalTerm} {
		counts, err := h.Fleet.Count(r.Context(), r.Actor, fleet.Query{Patchable: true, Refs: query.Refs, Search: term + " " + query.Search})
		// The search may have been at its limit already.
		if err != nil && fault.From(err).Code != fleet.BadSearch {
			return err
		}
		view.Urgent[term] = counts.Total
	}
	return nil
}

// Selection returns the ticked minions; or all that match the Patching page's
// filters, on every page; or all on which a package search finds an update pending;
// or what a vulnerability's page selected.
func (h Handlers) Selection(r *page.Request) ([]fleet.Name, error) {
	switch {
	case vulnerabilityweb.Selects(r):
		return vulnerabilityweb.Selection(r, h.Vulnerabilities)
	case r.PostForm.Get("everywhere") != "":
		targets, err := h.Patch.Targets(r.Context(), r.Actor, packageQuery(r.PostForm))
		return targets.Minions, err
	case r.PostForm.Get("all") == "":
		return page.TickedMinions(r.PostForm), nil
	}
	query, err := h.patchingQuery(r)
	if err != nil {
		return nil, err
	}
	minions, err := h.Fleet.List(r.Context(), r.Actor, query)
	var names []fleet.Name
	for _, minion := range minions {
		names = append(names, fleet.Name{Master: minion.Master, ID: minion.ID})
	}
	return names, err
}

// onSelection is the handler of a button that starts something on the selected minions. message has a gap for their number.
func (h Handlers) onSelection(start func(context.Context, permit.Actor, []fleet.Name) error, message string) page.Handler {
	return func(r *page.Request) error {
		names, err := h.Selection(r)
		if err == nil {
			err = start(r.Context(), r.Actor, names)
		}
		return r.Back("/patching", fmt.Sprintf(message, ui.Count(len(names), "minion")), err)
	}
}

func (h Handlers) refreshLists(r *page.Request) error {
	names, err := h.Selection(r)
	if err != nil {
		return r.Back("/patching", "", err)
	}
	started, err := h.Patch.Refresh(r.Context(), r.Actor, names)
	message := "Refreshing the package lists of " + ui.Count(started.Count, "minion") + ". A scan follows."
	if len(started.Busy) > 0 {
		message += " Left out, as a rollout is working on them: " + fault.Names(started.Busy) + "."
	}
	return r.Back("/patching", message, err)
}
