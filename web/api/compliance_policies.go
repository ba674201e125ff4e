package api

import (
	"context"
	"net/http"
	"time"

	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/slicex"
)

// ComplianceLimits are deadlines, in days of 24 hours.
type ComplianceLimits compliance.Limits

// ComplianceSettings say how the record is kept and read.
type ComplianceSettings compliance.Settings

// CompliancePolicyDraft defines a policy.
type CompliancePolicyDraft struct {
	Name    string           `json:"name" example:"Production"`
	GroupID *int64           `json:"group_id" required:"false" doc:"The group that it binds. Null binds everyone."`
	Limits  ComplianceLimits `json:"limits" doc:"Where several policies bind a minion, the strictest of each limit wins."`
}

// CompliancePolicy sets the deadlines for a group or for everyone.
type CompliancePolicy struct {
	ID int64 `json:"id"`
	CompliancePolicyDraft
	Group     *string    `json:"group" doc:"The group's name."`
	ChangedBy *string    `json:"changed_by" doc:"Null for the policy that Saltern ships with, until it is edited."`
	Since     *time.Time `json:"since" doc:"When it was last saved, or null likewise."`
}

// CompliancePolicyList is the policies in force.
type CompliancePolicyList struct {
	Total    int                `json:"total"`
	Policies []CompliancePolicy `json:"policies"`
}

// CompliancePolicyPath names one policy.
type CompliancePolicyPath struct {
	ID int64 `path:"id" doc:"The policy's id."`
}

func (a *API) registerPolicies() {
	const list, one, settings = "/api/compliance/policies", "/api/compliance/policies/{id}", "/api/compliance/settings"
	add(a, route{method: http.MethodGet, path: list, id: "list-policies", summary: "List the compliance policies in force"}, a.listPolicies)
	add(a, route{method: http.MethodPost, path: list, id: "create-policy", summary: "Add a compliance policy", status: http.StatusCreated}, a.createPolicy)
	add(a, route{method: http.MethodGet, path: one, id: "get-policy", summary: "Get a compliance policy"}, a.getPolicy)
	add(a, route{method: http.MethodPut, path: one, id: "update-policy", summary: "Replace a compliance policy from now on"}, a.updatePolicy)
	add(a, route{method: http.MethodDelete, path: one, id: "delete-policy", summary: "End a compliance policy, which past days keep"}, a.deletePolicy)
	add(a, route{method: http.MethodGet, path: settings, id: "get-compliance-settings", summary: "Get the record's retention and time zone"}, a.getComplianceSettings)
	add(a, route{method: http.MethodPut, path: settings, id: "set-compliance-settings", summary: "Set the record's retention and time zone"}, a.setComplianceSettings)
}

func compliancePolicyOf(p compliance.Policy) CompliancePolicy {
	policy := CompliancePolicy{p.ID, CompliancePolicyDraft{p.Name, optional(p.GroupID), ComplianceLimits(p.Limits)}, optional(p.Group), optional(p.ChangedBy), nil}
	if p.ChangedBy != "" {
		policy.Since = utc(&p.Since)
	}
	return policy
}

func (a *API) listPolicies(ctx context.Context, actor permit.Actor, _ *none) (*response[CompliancePolicyList], error) {
	policies, err := a.console.Compliance.Policies(ctx, actor)
	return respond(CompliancePolicyList{len(policies), slicex.Map(policies, compliancePolicyOf)}, err)
}

func (a *API) getPolicy(ctx context.Context, actor permit.Actor, in *CompliancePolicyPath) (*revised[CompliancePolicy], error) {
	policy, err := a.console.Compliance.Policy(ctx, actor, in.ID)
	return respondRevised(compliancePolicyOf(policy), policy.Fields(), err)
}

func (a *API) savePolicy(ctx context.Context, actor permit.Actor, id int64, draft CompliancePolicyDraft) (*revised[CompliancePolicy], error) {
	policy := compliance.Policy{ID: id, Name: draft.Name, GroupID: orZero(draft.GroupID), Limits: compliance.Limits(draft.Limits)}
	id, err := a.console.Compliance.SavePolicy(ctx, actor, policy)
	if err != nil {
		return nil, err
	}
	return a.getPolicy(ctx, actor, &CompliancePolicyPath{id})
}

func (a *API) createPolicy(ctx context.Context, actor permit.Actor, in *struct{ Body CompliancePolicyDraft }) (*revised[CompliancePolicy], error) {
	return a.savePolicy(ctx, actor, 0, in.Body)
}

func (a *API) updatePolicy(ctx context.Context, actor permit.Actor, in *struct {
	CompliancePolicyPath
	Body CompliancePolicyDraft
}) (*revised[CompliancePolicy], error) {
	if in.ID == 0 {
		// Saving would take that for a new policy.
		return a.getPolicy(ctx, actor, &in.CompliancePolicyPath)
	}
	return a.savePolicy(ctx, actor, in.ID, in.Body)
}

func (a *API) deletePolicy(ctx context.Context, actor permit.Actor, in *CompliancePolicyPath) (*none, error) {
	return nil, a.console.Compliance.DeletePolicy(ctx, actor, in.ID)
}

func (a *API) getComplianceSettings(ctx context.Context, actor permit.Actor, _ *none) (*revised[ComplianceSettings], error) {
	settings, err := a.console.Compliance.Settings(ctx, actor)
	return respondRevised(ComplianceSettings(settings), settings.Fields(), err)
}

func (a *API) setComplianceSettings(ctx context.Context, actor permit.Actor, in *struct{ Body ComplianceSettings }) (*revised[ComplianceSettings], error) {
	if err := a.console.Compliance.SaveSettings(ctx, actor, compliance.Settings(in.Body)); err != nil {
		return nil, err
	}
	return a.getComplianceSettings(ctx, actor, nil)
}
