package web

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/templ/pages"
	"github.com/saltern/saltern/templ/ui"
)

const (
	newExemptionPath = "/compliance/exemptions/new"
	// exemptionDays is how long the form suggests that an exemption last.
	exemptionDays = 30
)

func (s *Server) listExemptions(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	exemptions, err := s.console.Compliance.Exemptions(r.Context(), actor, r.Form.Get("show") != "over")
	if err != nil {
		return err
	}
	calendar, err := s.console.Compliance.Calendar(r.Context(), actor)
	if err != nil {
		return err
	}
	list := listOf(r)
	list.Total = len(exemptions)
	shown := slicex.Page(exemptions, list.Page().Offset, list.Page().Limit)
	return s.render(w, r, page{title: "Exemptions", content: pages.Exemptions(list, calendar, shown), follows: []postgres.Topic{compliance.Topic}})
}

func (s *Server) showExemption(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	exemption, err := s.console.Compliance.Exemption(r.Context(), actor, pathNumber(r, "id"))
	if err != nil {
		return err
	}
	calendar, err := s.console.Compliance.Calendar(r.Context(), actor)
	if err != nil {
		return err
	}
	list := listOf(r)
	list.Total = len(exemption.Minions)
	return s.render(w, r, page{title: pages.ExemptionTitle(exemption.ID), content: pages.Exemption(list, calendar, exemption), follows: []postgres.Topic{compliance.Topic}})
}

// showNewExemption fills the form in from an exemption to renew, from a link, or from what was selected on the Hosts page.
func (s *Server) showNewExemption(w http.ResponseWriter, r *http.Request, actor permit.Actor) (err error) {
	if !compliance.MayRequest(actor) {
		if r.Method == http.MethodPost {
			// The service refuses it too, and audits what was tried.
			_, err = s.console.Compliance.RequestExemption(r.Context(), actor, compliance.Request{})
			return err
		}
		return mayNotRequest()
	}
	var form pages.ExemptionForm
	if form.Calendar, err = s.console.Compliance.Calendar(r.Context(), actor); err != nil {
		return err
	}
	form.Request = compliance.Request{Package: r.Form.Get("package"), LastDay: form.Calendar.Today.Add(exemptionDays)}
	if renew := r.Form.Get("renew"); renew != "" {
		old, err := s.console.Compliance.Exemption(r.Context(), actor, int64(typedCount(renew)))
		if err != nil {
			return err
		}
		form.Request.Minions, form.Request.Package, form.Request.Reason, form.Request.Owner = old.Minions, old.Package, strings.TrimPrefix(old.Reason, compliance.WithheldReason), old.Owner
		if old.Status == compliance.Active {
			form.Request.LastDay = min(form.Calendar.LastDay(old).Add(exemptionDays), form.Calendar.Today.Add(compliance.MaxExemptionDays))
		}
	} else if form.Request.Minions, err = s.selectedHosts(r, actor); err != nil {
		return err
	}
	if count := len(form.Request.Minions); count > compliance.MaxExemptionMinions {
		return fault.New(fault.Invalid, "bad_minions", "An exemption covers at most %s, and you selected %s.", ui.Count(compliance.MaxExemptionMinions, "host"), ui.Number(count))
	}
	return s.renderExemptionForm(w, r, actor, form, nil)
}

func typedExemption(typed url.Values) pages.ExemptionForm {
	return pages.ExemptionForm{Pasted: typed.Get("list"), Request: compliance.Request{Minions: tickedMinions(typed), Package: typed.Get("package"),
		Reason: strings.ReplaceAll(typed.Get("reason"), "\r\n", "\n"), Owner: typed.Get("owner"), LastDay: compliance.Day(typed.Get("last_day")),
		AllowNoMatch: allowsNoMatch(typed, "package")}}
}

func (s *Server) previewExemption(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	if !compliance.MayRequest(actor) {
		return mayNotRequest()
	}
	return s.renderExemptionForm(w, r, actor, typedExemption(r.PostForm), nil)
}

func mayNotRequest() error {
	return fault.New(fault.Forbidden, "forbidden", "You need the permission %s, and %s or %s.", permit.ViewCompliance, permit.PlanPatch, permit.ExemptCompliance)
}

// renderExemptionForm shows the form with what its pattern matches, and any refusal.
func (s *Server) renderExemptionForm(w http.ResponseWriter, r *http.Request, actor permit.Actor, form pages.ExemptionForm, refusal error) (err error) {
	if form.Calendar, err = s.console.Compliance.Calendar(r.Context(), actor); err != nil {
		return err
	}
	if strings.TrimSpace(form.Request.Package) != "" {
		var coverage patch.Coverage
		request, err := s.withPastedHosts(r, actor, form)
		if err == nil {
			coverage, err = s.console.Compliance.CoverageOf(r.Context(), actor, request)
		}
		if form.Trial, err = patternTrial(coverage, err); err != nil {
			return err
		}
	}
	p := page{title: "Ask for an exemption"}
	if r.Method == http.MethodPost {
		p.url = newExemptionPath
	}
	if refusal != nil {
		form.Refusal, p.status = fault.From(refusal).Message, int(fault.From(refusal).Kind)
	}
	p.content = pages.NewExemption(form)
	return s.render(w, r, p)
}

func (s *Server) requestExemption(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	form := typedExemption(r.PostForm)
	var id int64
	request, refusal := s.withPastedHosts(r, actor, form)
	if refusal == nil {
		id, refusal = s.console.Compliance.RequestExemption(r.Context(), actor, request)
	}
	if refusal == nil {
		s.flash(r, ui.Good, "You have asked for this exemption. It counts once someone else approves it.")
		s.redirect(w, r, pages.ExemptionPath(id))
		return nil
	}
	if fault.Is(refusal, fault.Internal) || !compliance.MayRequest(actor) {
		return refusal
	}
	return s.renderExemptionForm(w, r, actor, form, refusal)
}

func (s *Server) withPastedHosts(r *http.Request, actor permit.Actor, form pages.ExemptionForm) (compliance.Request, error) {
	request := form.Request
	if strings.TrimSpace(form.Pasted) == "" {
		return request, nil
	}
	ids, err := s.console.Groups.ReadPasted(r.Context(), actor, form.Pasted)
	request.Minions = slices.Concat(request.Minions, slicex.Map(ids, func(id string) fleet.Name { return fleet.Name{ID: id} }))
	return request, err
}

func (s *Server) approveExemption(r *http.Request, actor permit.Actor) (done, error) {
	id := pathNumber(r, "id")
	return done{path: pages.ExemptionPath(id), message: "The exemption is in force."}, s.console.Compliance.ApproveExemption(r.Context(), actor, id)
}

func (s *Server) endExemption(r *http.Request, actor permit.Actor) (done, error) {
	id := pathNumber(r, "id")
	return done{path: pages.ExemptionPath(id), message: "The exemption has ended."}, s.console.Compliance.EndExemption(r.Context(), actor, id, r.PostForm.Get("reason"))
}
