package fleetweb

import (
	"net/url"

	"github.com/a-h/templ"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/jobs"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/internal/vulnerability"
	complianceview "github.com/saltern/saltern/templ/compliance"
	fleetview "github.com/saltern/saltern/templ/fleet"
	jobsview "github.com/saltern/saltern/templ/jobs"
	patchview "github.com/saltern/saltern/templ/patch"
	rolloutview "github.com/saltern/saltern/templ/rollout"
	vulnerabilityview "github.com/saltern/saltern/templ/vulnerability"
	"github.com/saltern/saltern/web/download"
	"github.com/saltern/saltern/web/page"
)

const (
	grainsPerPage   = 150
	latestRollouts  = 5
	latestStateRuns = 8
	trendStateRuns  = 30
)

// Query reads the filters of a list of minions.
func Query(values url.Values) fleet.Query {
	return fleet.Query{Search: values.Get("q"), Status: fleet.Status(values.Get("status")), ByKeys: true,
		Need: fleet.Need(values.Get("need")), Sort: values.Get("sort")}
}

// LoadList loads the page of minions that the request asks for. A search
// that cannot be read is no error here: the view has its Mistake, and no minions.
func LoadList(r *page.Request, minions *fleet.Service, groups *group.Service, query fleet.Query) (view fleetview.MinionList, err error) {
	view.List = r.List()
	found, err := minions.Select(r.Context(), r.Actor, query)
	if err != nil {
		if fault.From(err).Code != fleet.BadSearch {
			return view, err
		}
		view.Mistake = fault.From(err).Message
	}
	if view.Groups, err = groups.Choices(r.Context(), r.Actor); err != nil || view.Mistake != "" {
		return view, err
	}
	view.Counts, view.List.Total = found.Counts, found.Counts.Matching
	view.Minions = found.Page(view.List.Page())
	return view, nil
}

func (h Handlers) listMinions(r *page.Request) error {
	view, err := LoadList(r, h.Fleet, h.Groups, Query(r.Form))
	if err != nil {
		return err
	}
	view.List.DefaultSort = "id"
	if view.Freshness, err = h.Fleet.Freshness(r.Context()); err != nil {
		return err
	}
	if view.FeedsOn, err = h.Vulnerabilities.IsOn(r.Context()); err != nil {
		return err
	}
	var open *fleetview.MinionDetail
	if id := r.Form.Get("open"); id != "" {
		// A minion whose key is deleted while its panel is open must not take the list with it.
		detail, err := h.loadMinion(r, fleet.Name{Master: r.Form.Get("open_master"), ID: id})
		if err == nil {
			open = &detail
		} else if !fault.Is(err, fault.NotFound) {
			return err
		}
	}
	return r.Render(page.Page{Title: "Minions", Content: fleetview.Minions(view, open), Follows: minionTopics()})
}

// minionTopics include the pollers, because a poll that changes nothing still makes a row fresh.
func minionTopics() []postgres.Topic {
	return []postgres.Topic{fleet.TopicMinions, fleet.TopicPollers, vulnerability.Topic}
}

// minionName reads the name in a path that ui.MinionPath made.
func minionName(r *page.Request) fleet.Name {
	name := fleet.Name{Master: r.Form.Get("master"), ID: r.Param("id")}
	if id := r.Form.Get("id"); name.ID == "-" && id != "" {
		name.ID = id
	}
	return name
}

func (h Handlers) showMinion(r *page.Request) error {
	view, err := h.loadMinion(r, minionName(r))
	if err != nil {
		return err
	}
	return r.Render(page.Page{Title: view.Minion.ID, Content: fleetview.Minion(view), Follows: minionTopics()})
}

// loadMinion reads the parts of a minion's page at the same time, as each mostly waits for the database.
func (h Handlers) loadMinion(r *page.Request, name fleet.Name) (fleetview.MinionDetail, error) {
	minion, err := h.Fleet.GetOrDeleted(r.Context(), r.Actor, name)
	if err != nil {
		return fleetview.MinionDetail{}, err
	}
	view := fleetview.MinionDetail{Minion: minion, Standing: templ.NopComponent, Actions: templ.NopComponent}
	var patches, vulnerabilities, timeline, runs, rollouts templ.Component
	err = page.Together(func() (err error) {
		view.Grains, err = h.Fleet.BrowseGrains(r.Context(), minion, nil, postgres.Page{Limit: grainsPerPage})
		return err
	}, func() error {
		if !minion.Status.Accepted() || !r.Actor.Can(permit.ViewInventory, minion.ID) {
			return nil
		}
		report, err := h.Patch.ReportOn(r.Context(), r.Actor, minion)
		if err != nil {
			return err
		}
		exposure, err := h.Vulnerabilities.Report(r.Context(), r.Actor, minion, vulnerability.Filter{Page: postgres.Page{Limit: vulnerabilityview.SectionRows}})
		exposure.Rate(report.Updates)
		view.Actions, patches, vulnerabilities = patchview.MinionActions(minion), patchview.Report(report), vulnerabilityview.Section(minion, exposure)
		return err
	}, func() error {
		if !r.Actor.Can(permit.ViewCompliance, minion.ID) {
			return nil
		}
		found, err := h.Compliance.Timeline(r.Context(), r.Actor, minion.Identity, complianceview.TimelineDays)
		view.Standing, timeline = complianceview.Sentence(found), complianceview.Timeline(minion.Identity, found)
		return err
	}, func() (err error) {
		if runs, err = h.runHistory(r, minion); err != nil || !r.Actor.Can(permit.ViewRollout, minion.ID) {
			return err
		}
		latest, err := h.Rollouts.List(r.Context(), r.Actor, rollout.Query{MinionRef: minion.Ref, Page: postgres.Page{Limit: latestRollouts}})
		rollouts = rolloutview.Latest(latest)
		return err
	})
	view.Sections = slicex.Filter([]templ.Component{patches, vulnerabilities, timeline, runs, rollouts}, func(section templ.Component) bool { return section != nil })
	return view, err
}

func (h Handlers) showGrains(r *page.Request) error {
	minion, err := h.Fleet.GetOrDeleted(r.Context(), r.Actor, minionName(r))
	if err != nil {
		return err
	}
	view := fleetview.GrainBrowser{Minion: minion, Path: r.Form["path"], List: r.List()}
	// The pager's links need the path as it was sent, or an id with a slash would be two segments.
	view.List.Path = r.URL.EscapedPath()
	if view.Grains, err = h.Fleet.BrowseGrains(r.Context(), minion, view.Path, view.List.Page()); err != nil {
		return err
	}
	view.List.Total = view.Grains.Total
	return r.Show("Grains of "+minion.ID, fleetview.Grains(view))
}

func (h Handlers) downloadGrains(r *page.Request) error {
	minion, err := h.Fleet.GetOrDeleted(r.Context(), r.Actor, minionName(r))
	if err != nil {
		return err
	}
	grains, err := h.Fleet.Grains(r.Context(), minion)
	if err != nil {
		return err
	}
	if grains == nil {
		return fault.New(fault.NotFound, "not_found", "No grains are known for this minion.")
	}
	download.Attach(r.Writer, "application/json", "grains.json")
	_, _ = r.Writer.Write(grains) // the browser has gone, and nobody is left to tell
	return nil
}

func (h Handlers) exportMinions(r *page.Request) error {
	found, err := h.Fleet.Export(r.Context(), r.Actor, Query(r.Form))
	if err != nil {
		return err
	}
	return r.Send(download.Sheet(fleetview.Sheet(found, r.Now().In(r.Zone()))))
}

func (h Handlers) runHistory(r *page.Request, minion fleet.Minion) (templ.Component, error) {
	latest, err := h.Jobs.StateRunsOn(r.Context(), r.Actor, minion.Identity, jobs.RunQuery{Limit: latestStateRuns})
	if err != nil || len(latest) == 0 && !minion.Status.Accepted() {
		return nil, err
	}
	if len(latest) == 0 {
		return jobsview.StateRuns(minion.ID, nil, nil), nil
	}
	trend, err := h.Jobs.StateRunsOn(r.Context(), r.Actor, minion.Identity, jobs.RunQuery{Limit: trendStateRuns, RealOnly: true})
	return jobsview.StateRuns(minion.ID, latest, trend), err
}
