package complianceweb

import (
	"net/url"
	"strings"

	"github.com/a-h/templ"

	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/postgres"
	complianceview "github.com/saltern/saltern/templ/compliance"
	"github.com/saltern/saltern/web/page"
	rolloutweb "github.com/saltern/saltern/web/rollout"
	vulnerabilityweb "github.com/saltern/saltern/web/vulnerability"
)

// complianceHostQuery reads the Hosts page's filters, from its address or from a form that repeats them.
func complianceHostQuery(form url.Values) compliance.HostQuery {
	query := compliance.HostQuery{Filter: questionFilter(form), Search: form.Get("q"), By: form.Get("by"), Key: form.Get("key"),
		Package: form.Get("package"), Alone: form.Get("alone") != "", Sort: form.Get("sort")}
	for _, state := range strings.FieldsFunc(form.Get("state"), func(r rune) bool { return r == ',' }) {
		query.States = append(query.States, compliance.State(state))
	}
	age := compliance.AgeBucket{FromDays: max(page.Count(form.Get("age_from")), 0), UntilDays: max(page.Count(form.Get("age_until")), 0)}
	if age != (compliance.AgeBucket{}) {
		query.Age = &age
	}
	return query
}

func (h Handlers) listComplianceHosts(r *page.Request) error {
	query, paging := complianceHostQuery(r.Form), r.List()
	var found compliance.HostList
	err := page.Load(&paging, func(rows postgres.Page) (total int, err error) {
		query.Page = rows
		found, err = h.Compliance.Hosts(r.Context(), r.Actor, query)
		return found.Matching, err
	})
	return h.renderAnswer(r, "Hosts", answered{found.Subject, err}, func(q complianceview.Question) templ.Component {
		q.List.Total = found.Matching
		return complianceview.ComplianceHosts(complianceview.HostsView{Question: q, Query: query, Hosts: found.Hosts, Counts: found.Counts})
	})
}

// selectedHosts returns the ticked hosts, or all that match the Hosts page's filters now.
func (h Handlers) selectedHosts(r *page.Request) (names []fleet.Name, err error) {
	if vulnerabilityweb.Selects(r) {
		return vulnerabilityweb.Selection(r, h.Vulnerabilities)
	}
	if r.PostForm.Get("all") == "" {
		return page.TickedMinions(r.Form), nil
	}
	query := complianceHostQuery(r.PostForm)
	query.Day = ""
	err = h.Compliance.EachHost(r.Context(), r.Actor, query, func(host compliance.Host) error {
		names = append(names, host.Name)
		return nil
	})
	return names, err
}

func (h Handlers) patchComplianceHosts(r *page.Request) error {
	const back = "/compliance/hosts"
	names, err := h.selectedHosts(r)
	if err != nil {
		return r.Back(back, "", err)
	}
	return rolloutweb.Plan(r, h.Rollouts, names, back)
}

func (h Handlers) listFindings(r *page.Request) error {
	form := r.Form
	query := compliance.FindingQuery{Filter: questionFilter(form), OnlyFixed: form.Get("show") == "fixed", About: strings.TrimSpace(form.Get("about")),
		Minion: fleet.Name{Master: form.Get("master"), ID: form.Get("minion")}, Class: form.Get("class"), Page: r.List().Page()}
	if query.OnlyFixed || form.Get("show") == "all" {
		query.FixedDays = spanDays(form.Get("fixed_days"))
	}
	found, err := h.Compliance.Findings(r.Context(), r.Actor, query)
	view := complianceview.FindingsView{Query: query, Findings: found.Findings, More: found.More}
	if err == nil && query.Minion.ID != "" {
		view.Host, err = h.hostOnDay(r, query.Day, query.Minion)
	}
	return h.renderAnswer(r, "Findings", answered{found.Subject, err}, func(q complianceview.Question) templ.Component {
		view.Question = q
		return complianceview.Findings(view)
	})
}

// hostOnDay is nil unless the name is that of exactly one host in the fleet on that day.
func (h Handlers) hostOnDay(r *page.Request, day compliance.Day, name fleet.Name) (*compliance.Host, error) {
	found, err := h.Compliance.Hosts(r.Context(), r.Actor, compliance.HostQuery{Filter: compliance.Filter{Day: day}, ID: name.ID})
	var hosts []compliance.Host
	for _, host := range found.Hosts {
		if name.Master == "" || name.Master == host.Master {
			hosts = append(hosts, host)
		}
	}
	if len(hosts) != 1 {
		return nil, err
	}
	return &hosts[0], err
}
