package web

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/templ/pages"
	"github.com/saltern/saltern/templ/ui"
)

// loadRules needs right, which is that of the page: the service lets both readers and editors have them.
func (s *Server) loadRules(ctx context.Context, actor permit.Actor, right permit.Right) (view pages.PolicyView, err error) {
	if err := actor.Require(right); err != nil {
		return view, err
	}
	if view.Calendar, err = s.console.Compliance.Calendar(ctx, actor); err != nil {
		return view, err
	}
	if view.Policies, err = s.console.Compliance.Policies(ctx, actor); err != nil {
		return view, err
	}
	view.Settings, err = s.console.Compliance.Settings(ctx, actor)
	view.Typed = url.Values{"retention_days": {strconv.Itoa(view.Settings.RetentionDays)}, "time_zone": {view.Settings.TimeZone}}
	return view, err
}

func (s *Server) showCompliancePolicy(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	view, err := s.loadRules(r.Context(), actor, permit.ViewCompliance)
	if err != nil {
		return err
	}
	return s.render(w, r, page{title: "Policy", content: pages.Policy(view), follows: []postgres.Topic{compliance.Topic}})
}

func (s *Server) showComplianceSettings(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	view, err := s.loadRules(r.Context(), actor, permit.EditSettings)
	if err != nil {
		return err
	}
	return s.render(w, r, page{title: "Compliance settings", content: pages.ComplianceSettings(view), follows: []postgres.Topic{compliance.Topic}})
}

func (s *Server) saveComplianceSettings(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	settings := compliance.Settings{RetentionDays: typedCount(r.PostForm.Get("retention_days")), TimeZone: r.PostForm.Get("time_zone")}
	view, err := s.loadRules(r.Context(), actor, permit.EditSettings)
	if fault.Is(err, fault.Forbidden) {
		// The service refuses it too, and audits what was tried.
		return s.console.Compliance.SaveSettings(r.Context(), actor, settings)
	}
	if err != nil {
		return err
	}
	view.Typed = r.PostForm
	firstKept := view.Calendar.Today.Add(-settings.RetentionDays)
	view.AskDeletion = settings.RetentionDays >= compliance.MinRetentionDays && settings.RetentionDays < view.Settings.RetentionDays && firstKept > view.Calendar.First
	status := int(fault.Invalid)
	if view.AskDeletion && view.Typed.Get("delete_history") != "yes" {
		view.Refusal = fmt.Sprintf("This would delete the evidence from %s to %s. Nothing is saved until you confirm that below.", view.Calendar.First, firstKept.Add(-1))
	} else {
		switch err := s.console.Compliance.SaveSettings(r.Context(), actor, settings); {
		case err == nil:
			s.flash(r, ui.Good, "The settings are saved.")
			s.redirect(w, r, pages.ComplianceSettingsPath)
			return nil
		case fault.Is(err, fault.Internal):
			return err
		default:
			view.Refusal, status = fault.From(err).Message, int(fault.From(err).Kind)
		}
	}
	return s.render(w, r, page{title: "Compliance settings", content: pages.ComplianceSettings(view), status: status, url: pages.ComplianceSettingsPath})
}

// policyForm is the form for the policy in the path. A new one starts from the limits that bind everyone.
func (s *Server) policyForm(r *http.Request, actor permit.Actor) (form pages.PolicyForm, err error) {
	if err := actor.Require(permit.EditSettings); err != nil {
		return form, err
	}
	if form.Groups, err = s.console.Groups.Choices(r.Context(), actor); err != nil {
		return form, err
	}
	if pathValue(r, "id") != "" {
		form.Saved, err = s.console.Compliance.Policy(r.Context(), actor, pathNumber(r, "id"))
		form.Typed = pages.PolicyValues(form.Saved)
		return form, err
	}
	policies, err := s.console.Compliance.Policies(r.Context(), actor)
	for _, policy := range policies {
		if policy.GroupID == 0 {
			form.Typed = pages.PolicyValues(compliance.Policy{Limits: policy.Limits})
			break
		}
	}
	return form, err
}

func (s *Server) showPolicyForm(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	form, err := s.policyForm(r, actor)
	if err != nil {
		return err
	}
	return s.render(w, r, page{title: cmp.Or(form.Saved.Name, "New policy"), content: pages.EditPolicy(form)})
}

func (s *Server) savePolicyForm(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	typed := r.PostForm
	policy := compliance.Policy{ID: pathNumber(r, "id"), Name: typed.Get("name"), GroupID: int64(typedCount(typed.Get("group")))}
	if policy.ID == 0 && pathValue(r, "id") != "" {
		// Saving would take that for a new policy.
		return showNotFound(w, r, actor)
	}
	for name, limit := range pages.LimitFields(&policy.Limits) {
		// A severity's zero would stand for the default, so a typed one is made a number that the service refuses.
		if *limit = typedCount(typed.Get(name)); *limit == 0 && limit != &policy.Limits.Warning && strings.TrimSpace(typed.Get(name)) != "" {
			*limit = -1
		}
	}
	_, err := s.console.Compliance.SavePolicy(r.Context(), actor, policy)
	if err == nil {
		s.flash(r, ui.Good, "The policy is saved, and applies from now on.")
		s.redirect(w, r, pages.ComplianceSettingsPath)
		return nil
	}
	form, formErr := s.policyForm(r, actor)
	if formErr != nil || fault.Is(err, fault.Internal) {
		return err
	}
	form.Typed, form.Refusal = typed, fault.From(err).Message
	return s.render(w, r, page{title: "Policy", content: pages.EditPolicy(form), status: int(fault.From(err).Kind)})
}

func (s *Server) deletePolicy(r *http.Request, actor permit.Actor) (done, error) {
	return done{path: pages.ComplianceSettingsPath, message: "The policy is deleted. Past days keep it."}, s.console.Compliance.DeletePolicy(r.Context(), actor, pathNumber(r, "id"))
}
