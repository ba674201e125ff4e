package complianceweb

import (
	"cmp"
	"net/url"
	"strconv"
	"strings"

	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	complianceview "github.com/saltern/saltern/templ/compliance"
	"github.com/saltern/saltern/web/page"
)

// loadRules needs right, which is that of the page: the service lets both readers and editors have them.
func (h Handlers) loadRules(r *page.Request, right permit.Right) (view complianceview.PolicyView, err error) {
	if err := r.Actor.Require(right); err != nil {
		return view, err
	}
	if view.Calendar, err = h.Compliance.Calendar(r.Context(), r.Actor); err != nil {
		return view, err
	}
	if view.Policies, err = h.Compliance.Policies(r.Context(), r.Actor); err != nil {
		return view, err
	}
	view.Settings, err = h.Compliance.Settings(r.Context(), r.Actor)
	view.Typed = url.Values{"retention_days": {strconv.Itoa(view.Settings.RetentionDays)}, "time_zone": {view.Settings.TimeZone}}
	return view, err
}

func (h Handlers) showCompliancePolicy(r *page.Request) error {
	view, err := h.loadRules(r, permit.ViewCompliance)
	if err != nil {
		return err
	}
	return r.Show("Policy", complianceview.Policy(view), compliance.Topic)
}

func (h Handlers) showComplianceSettings(r *page.Request) error {
	view, err := h.loadRules(r, permit.EditSettings)
	if err != nil {
		return err
	}
	return r.Show("Compliance settings", complianceview.ComplianceSettings(view), compliance.Topic)
}

func (h Handlers) saveComplianceSettings(r *page.Request) error {
	settings := compliance.Settings{RetentionDays: page.Count(r.PostForm.Get("retention_days")), TimeZone: r.PostForm.Get("time_zone")}
	view, err := h.loadRules(r, permit.EditSettings)
	if fault.Is(err, fault.Forbidden) {
		// The service refuses it too, and audits what was tried.
		return h.Compliance.SaveSettings(r.Context(), r.Actor, settings)
	}
	if err != nil {
		return err
	}
	view.Typed = r.PostForm
	firstKept := view.Calendar.Today.Add(-settings.RetentionDays)
	view.AskDeletion = settings.RetentionDays >= compliance.MinRetentionDays && settings.RetentionDays < view.Settings.RetentionDays && firstKept > view.Calendar.First
	if view.AskDeletion && view.Typed.Get("delete_history") != "yes" {
		err = fault.New(fault.Invalid, "deletes_history", "This would delete the evidence from %s to %s. Nothing is saved until you confirm that below.", view.Calendar.First, firstKept.Add(-1))
	} else if err = h.Compliance.SaveSettings(r.Context(), r.Actor, settings); err == nil {
		return r.Done(complianceview.ComplianceSettingsPath, "The settings are saved.")
	}
	return r.Render(page.Page{Title: "Compliance settings", Content: complianceview.ComplianceSettings(view), Refusal: err, URL: complianceview.ComplianceSettingsPath})
}

// policyForm is the form for the policy in the path. A new one starts from the limits that bind everyone.
func (h Handlers) policyForm(r *page.Request) (form complianceview.PolicyForm, err error) {
	if err := r.Actor.Require(permit.EditSettings); err != nil {
		return form, err
	}
	if form.Groups, err = h.Groups.Choices(r.Context(), r.Actor); err != nil {
		return form, err
	}
	if !r.IsNew() {
		form.Saved, err = h.Compliance.Policy(r.Context(), r.Actor, r.ID())
		form.Typed = complianceview.PolicyValues(form.Saved)
		return form, err
	}
	policies, err := h.Compliance.Policies(r.Context(), r.Actor)
	for _, policy := range policies {
		if policy.GroupID == 0 {
			form.Typed = complianceview.PolicyValues(compliance.Policy{Limits: policy.Limits})
			break
		}
	}
	return form, err
}

func (h Handlers) showPolicyForm(r *page.Request) error {
	form, err := h.policyForm(r)
	if err != nil {
		return err
	}
	return r.Show(cmp.Or(form.Saved.Name, "New policy"), complianceview.EditPolicy(form))
}

func (h Handlers) savePolicyForm(r *page.Request) error {
	typed := r.PostForm
	policy := compliance.Policy{ID: r.ID(), Name: typed.Get("name"), GroupID: int64(page.Count(typed.Get("group")))}
	if policy.ID == 0 && !r.IsNew() {
		// Saving would take that for a new policy.
		return page.NotFound(r)
	}
	for name, limit := range complianceview.LimitFields(&policy.Limits) {
		// A severity's zero would stand for the default, so a typed one is made a number that the service refuses.
		if *limit = page.Count(typed.Get(name)); *limit == 0 && limit != &policy.Limits.Warning && strings.TrimSpace(typed.Get(name)) != "" {
			*limit = -1
		}
	}
	_, err := h.Compliance.SavePolicy(r.Context(), r.Actor, policy)
	return r.Answer(complianceview.ComplianceSettingsPath, "The policy is saved, and applies from now on.", err, func() (page.Page, error) {
		form, err := h.policyForm(r)
		form.Typed = typed
		return page.Page{Title: "Policy", Content: complianceview.EditPolicy(form)}, err
	})
}
