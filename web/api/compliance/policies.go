package complianceapi

import (
	"context"
	"time"

	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/web/api"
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

func (h Handlers) policiesRoutes(r *api.Router) {
	const list, one, settings = "/api/compliance/policies", "/api/compliance/policies/{id}", "/api/compliance/settings"
	api.Add(r, api.Get(list, "list-policies", "List the compliance policies in force"), h.listPolicies)
	api.Add(r, api.Post(list, "create-policy", "Add a compliance policy").Created(), h.createPolicy)
	api.Add(r, api.Get(one, "get-policy", "Get a compliance policy"), h.getPolicy)
	api.Add(r, api.Put(one, "update-policy", "Replace a compliance policy from now on"), h.updatePolicy)
	api.Add(r, api.Delete(one, "delete-policy", "End a compliance policy, which past days keep"), api.OnID(h.Compliance.DeletePolicy))
	api.Add(r, api.Get(settings, "get-compliance-settings", "Get the record's retention and time zone"), h.getComplianceSettings)
	api.Add(r, api.Put(settings, "set-compliance-settings", "Set the record's retention and time zone"), api.Setting(h.setComplianceSettings, h.getComplianceSettings))
}

func compliancePolicyOf(p compliance.Policy) CompliancePolicy {
	policy := CompliancePolicy{p.ID, CompliancePolicyDraft{p.Name, api.Optional(p.GroupID), ComplianceLimits(p.Limits)}, api.Optional(p.Group), api.Optional(p.ChangedBy), nil}
	if p.ChangedBy != "" {
		policy.Since = api.UTC(&p.Since)
	}
	return policy
}

func (h Handlers) listPolicies(ctx context.Context, actor permit.Actor, _ *api.None) (*api.Response[CompliancePolicyList], error) {
	policies, err := h.Compliance.Policies(ctx, actor)
	return api.Respond(CompliancePolicyList{len(policies), slicex.Map(policies, compliancePolicyOf)}, err)
}

func (h Handlers) getPolicy(ctx context.Context, actor permit.Actor, in *api.ID) (*api.Revised[CompliancePolicy], error) {
	policy, err := h.Compliance.Policy(ctx, actor, in.ID)
	return api.RespondRevised(compliancePolicyOf(policy), policy.Fields(), err)
}

func (h Handlers) savePolicy(ctx context.Context, actor permit.Actor, id int64, draft CompliancePolicyDraft) (*api.Revised[CompliancePolicy], error) {
	policy := compliance.Policy{ID: id, Name: draft.Name, GroupID: api.OrZero(draft.GroupID), Limits: compliance.Limits(draft.Limits)}
	id, err := h.Compliance.SavePolicy(ctx, actor, policy)
	return api.After(ctx, actor, h.getPolicy, id, err)
}

func (h Handlers) createPolicy(ctx context.Context, actor permit.Actor, in *struct{ Body CompliancePolicyDraft }) (*api.Revised[CompliancePolicy], error) {
	return h.savePolicy(ctx, actor, 0, in.Body)
}

func (h Handlers) updatePolicy(ctx context.Context, actor permit.Actor, in *api.WithID[CompliancePolicyDraft]) (*api.Revised[CompliancePolicy], error) {
	if in.ID == 0 {
		// Saving would take that for a new policy.
		return h.getPolicy(ctx, actor, &api.ID{ID: in.ID})
	}
	return h.savePolicy(ctx, actor, in.ID, in.Body)
}

func (h Handlers) getComplianceSettings(ctx context.Context, actor permit.Actor, _ *api.None) (*api.Revised[ComplianceSettings], error) {
	settings, err := h.Compliance.Settings(ctx, actor)
	return api.RespondRevised(ComplianceSettings(settings), settings.Fields(), err)
}

func (h Handlers) setComplianceSettings(ctx context.Context, actor permit.Actor, settings ComplianceSettings) error {
	return h.Compliance.SaveSettings(ctx, actor, compliance.Settings(settings))
}
