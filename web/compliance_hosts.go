package web

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/a-h/templ"

	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/templ/pages"
)

// complianceHostQuery reads the Hosts page's filters, from its address or from a form that repeats them.
func complianceHostQuery(form url.Values) compliance.HostQuery {
	query := compliance.HostQuery{Filter: questionFilter(form), Search: form.Get("q"), By: form.Get("by"), Key: form.Get("key"),
		Package: form.Get("package"), Alone: form.Get("alone") != "", Sort: form.Get("sort")}
	for _, state := range strings.FieldsFunc(form.Get("state"), func(r rune) bool { return r == ',' }) {
		query.States = append(query.States, compliance.State(state))
	}
	age := compliance.AgeBucket{FromDays: max(typedCount(form.Get("age_from")), 0), UntilDays: max(typedCount(form.Get("age_until")), 0)}
	if age != (compliance.AgeBucket{}) {
		query.Age = &age
	}
	return query
}

func (s *Server) listComplianceHosts(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	query, paging := complianceHostQuery(r.Form), listOf(r)
	var found compliance.HostList
	err := loadPage(&paging, func(rows postgres.Page) (total int, err error) {
		query.Page = rows
		found, err = s.console.Compliance.Hosts(r.Context(), actor, query)
		return found.Matching, err
	})
	return s.renderAnswer(w, r, actor, "Hosts", answered{found.Subject, err}, func(q pages.Question) templ.Component {
		q.List.Total = found.Matching
		return pages.ComplianceHosts(pages.HostsView{Question: q, Query: query, Hosts: found.Hosts, Counts: found.Counts})
	})
}

// selectedHosts returns the ticked hosts, or all that match the Hosts page's filters now.
func (s *Server) selectedHosts(r *http.Request, actor permit.Actor) (names []fleet.Name, err error) {
	if r.PostForm.Get("all") == "" {
		return tickedMinions(r.Form), nil
	}
	query := complianceHostQuery(r.PostForm)
	query.Day = ""
	err = s.console.Compliance.EachHost(r.Context(), actor, query, func(host compliance.Host) error {
		names = append(names, host.Name)
		return nil
	})
	return names, err
}

func (s *Server) patchComplianceHosts(r *http.Request, actor permit.Actor) (done, error) {
	const back = "/compliance/hosts"
	names, err := s.selectedHosts(r, actor)
	if err != nil {
		return done{path: back}, err
	}
	return s.planRollout(r, actor, names, back)
}

func (s *Server) listFindings(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	form := r.Form
	query := compliance.FindingQuery{Filter: questionFilter(form), OnlyFixed: form.Get("show") == "fixed", About: strings.TrimSpace(form.Get("about")),
		Minion: fleet.Name{Master: form.Get("master"), ID: form.Get("minion")}, Class: form.Get("class"), Page: listOf(r).Page()}
	if query.OnlyFixed || form.Get("show") == "all" {
		query.FixedDays = spanDays(form.Get("fixed_days"))
	}
	found, err := s.console.Compliance.Findings(r.Context(), actor, query)
	view := pages.FindingsView{Query: query, Findings: found.Findings, More: found.More}
	if err == nil && query.Minion.ID != "" {
		view.Host, err = s.hostOnDay(r.Context(), actor, query.Day, query.Minion)
	}
	return s.renderAnswer(w, r, actor, "Findings", answered{found.Subject, err}, func(q pages.Question) templ.Component {
		view.Question = q
		return pages.Findings(view)
	})
}

// hostOnDay is nil unless the name is that of exactly one host in the fleet on that day.
func (s *Server) hostOnDay(ctx context.Context, actor permit.Actor, day compliance.Day, name fleet.Name) (*compliance.Host, error) {
	found, err := s.console.Compliance.Hosts(ctx, actor, compliance.HostQuery{Filter: compliance.Filter{Day: day}, ID: name.ID})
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
