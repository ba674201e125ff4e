package complianceweb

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
	"github.com/saltern/saltern/internal/slicex"
	complianceview "github.com/saltern/saltern/templ/compliance"
	"github.com/saltern/saltern/templ/ui"
	"github.com/saltern/saltern/web/page"
	patchweb "github.com/saltern/saltern/web/patch"
)

const (
	newExemptionPath = "/compliance/exemptions/new"
	// exemptionDays is how long the form suggests that an exemption last.
	exemptionDays = 30
)

func (h Handlers) listExemptions(r *page.Request) error {
	exemptions, err := h.Compliance.Exemptions(r.Context(), r.Actor, r.Form.Get("show") != "over")
	if err != nil {
		return err
	}
	calendar, err := h.Compliance.Calendar(r.Context(), r.Actor)
	if err != nil {
		return err
	}
	list := r.List()
	list.Total = len(exemptions)
	return r.Show("Exemptions", complianceview.Exemptions(list, calendar, ui.Rows(list, exemptions)), compliance.Topic)
}

func (h Handlers) showExemption(r *page.Request) error {
	exemption, err := h.Compliance.Exemption(r.Context(), r.Actor, r.ID())
	if err != nil {
		return err
	}
	calendar, err := h.Compliance.Calendar(r.Context(), r.Actor)
	if err != nil {
		return err
	}
	list := r.List()
	list.Total = len(exemption.Minions)
	return r.Show(complianceview.ExemptionTitle(exemption.ID), complianceview.Exemption(list, calendar, exemption), compliance.Topic)
}

// showNewExemption fills the form in from an exemption to renew, from a link, or from what was selected on the Hosts page.
func (h Handlers) showNewExemption(r *page.Request) (err error) {
	if !compliance.MayRequest(r.Actor) {
		if r.Method == http.MethodPost {
			// The service refuses it too, and audits what was tried.
			_, err = h.Compliance.RequestExemption(r.Context(), r.Actor, compliance.Request{})
			return err
		}
		return mayNotRequest()
	}
	var form complianceview.ExemptionForm
	if form.Calendar, err = h.Compliance.Calendar(r.Context(), r.Actor); err != nil {
		return err
	}
	form.Request = compliance.Request{Package: r.Form.Get("package"), Vulnerability: r.Form.Get("vulnerability"), LastDay: form.Calendar.Today.Add(exemptionDays)}
	if renew := r.Form.Get("renew"); renew != "" {
		old, err := h.Compliance.Exemption(r.Context(), r.Actor, int64(page.Count(renew)))
		if err != nil {
			return err
		}
		form.Request.Minions, form.Request.Package, form.Request.Reason, form.Request.Owner = old.Minions, old.Package, strings.TrimPrefix(old.Reason, compliance.WithheldReason), old.Owner
		form.Request.Vulnerability = old.Vulnerability
		if old.Status == compliance.Active {
			form.Request.LastDay = min(form.Calendar.LastDay(old).Add(exemptionDays), form.Calendar.Today.Add(compliance.MaxExemptionDays))
		}
	} else if form.Request.Minions, err = h.selectedHosts(r); err != nil {
		return err
	}
	if count := len(form.Request.Minions); count > compliance.MaxExemptionMinions {
		return fault.New(fault.Invalid, "bad_minions", "An exemption covers at most %s, and you selected %s.", ui.Count(compliance.MaxExemptionMinions, "host"), ui.Number(count))
	}
	return h.renderExemptionForm(r, form, nil)
}

func typedExemption(typed url.Values) complianceview.ExemptionForm {
	return complianceview.ExemptionForm{Pasted: typed.Get("list"), Request: compliance.Request{Minions: page.TickedMinions(typed), Package: typed.Get("package"), Vulnerability: typed.Get("vulnerability"),
		Reason: strings.ReplaceAll(typed.Get("reason"), "\r\n", "\n"), Owner: typed.Get("owner"), LastDay: compliance.Day(typed.Get("last_day")),
		AllowNoMatch: typed.Get("vulnerability") == "" && patchweb.AllowsNoMatch(typed, "package")}}
}

func (h Handlers) previewExemption(r *page.Request) error {
	if !compliance.MayRequest(r.Actor) {
		return mayNotRequest()
	}
	return h.renderExemptionForm(r, typedExemption(r.PostForm), nil)
}

func mayNotRequest() error {
	return fault.New(fault.Forbidden, "forbidden", "You need the permission %s, and %s or %s.", permit.ViewCompliance, permit.PlanPatch, permit.ExemptCompliance)
}

// renderExemptionForm shows the form with what its pattern matches, and any refusal.
func (h Handlers) renderExemptionForm(r *page.Request, form complianceview.ExemptionForm, refusal error) (err error) {
	if form.Calendar, err = h.Compliance.Calendar(r.Context(), r.Actor); err != nil {
		return err
	}
	if strings.TrimSpace(form.Request.Package) != "" {
		var coverage patch.Coverage
		request, err := h.withPastedHosts(r, form)
		if err == nil {
			coverage, err = h.Compliance.CoverageOf(r.Context(), r.Actor, request)
		}
		if form.Matches, err = patchweb.Matches(coverage, err); err != nil {
			return err
		}
	}
	p := page.Page{Title: "Ask for an exemption", Content: complianceview.NewExemption(form), Refusal: refusal}
	if r.Method == http.MethodPost {
		p.URL = newExemptionPath
	}
	return r.Render(p)
}

func (h Handlers) requestExemption(r *page.Request) error {
	form := typedExemption(r.PostForm)
	var id int64
	request, refusal := h.withPastedHosts(r, form)
	if refusal == nil {
		id, refusal = h.Compliance.RequestExemption(r.Context(), r.Actor, request)
	}
	if refusal == nil {
		return r.Done(complianceview.ExemptionPath(id), "You have asked for this exemption. It counts once someone else approves it.")
	}
	if fault.Is(refusal, fault.Internal) || !compliance.MayRequest(r.Actor) {
		return refusal
	}
	return h.renderExemptionForm(r, form, refusal)
}

func (h Handlers) withPastedHosts(r *page.Request, form complianceview.ExemptionForm) (compliance.Request, error) {
	request := form.Request
	if strings.TrimSpace(form.Pasted) == "" {
		return request, nil
	}
	ids, err := h.Groups.ReadPasted(r.Context(), r.Actor, form.Pasted)
	request.Minions = slices.Concat(request.Minions, slicex.Map(ids, func(id string) fleet.Name { return fleet.Name{ID: id} }))
	return request, err
}

func (h Handlers) approveExemption(r *page.Request) error {
	id := r.ID()
	return r.Back(complianceview.ExemptionPath(id), "The exemption is in force.", h.Compliance.ApproveExemption(r.Context(), r.Actor, id))
}

func (h Handlers) endExemption(r *page.Request) error {
	id := r.ID()
	return r.Back(complianceview.ExemptionPath(id), "The exemption has ended.", h.Compliance.EndExemption(r.Context(), r.Actor, id, r.PostForm.Get("reason")))
}
