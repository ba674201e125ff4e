// Package complianceweb serves the Compliance pages and their settings.
package complianceweb

import (
	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/vulnerability"
	complianceview "github.com/saltern/saltern/templ/compliance"
	"github.com/saltern/saltern/web/page"
)

// Handlers holds the services that the pages use.
type Handlers struct {
	Compliance *compliance.Service
	Groups     *group.Service
	Rollouts   *rollout.Service

	Vulnerabilities *vulnerability.Service
}

// Routes adds the pages.
func (h Handlers) Routes(r page.Router) {
	r.Get("/compliance", h.showCompliance)
	r.Get("/compliance/burn-down", h.showBurnDown)
	r.Get("/compliance/evidence", h.showEvidence)
	r.Get("/compliance/hosts", h.listComplianceHosts)
	r.Post("/compliance/hosts/patch", h.patchComplianceHosts)
	r.Get("/compliance/findings", h.listFindings)
	r.Get("/compliance/policy", h.showCompliancePolicy)

	r.Get("/compliance/exemptions", h.listExemptions)
	r.Get("/compliance/exemptions/new", h.showNewExemption)
	r.Post("/compliance/exemptions/new", h.showNewExemption)
	r.Post("/compliance/exemptions", h.requestExemption)
	r.Get("/compliance/exemptions/{id}", h.showExemption)
	r.Post("/compliance/exemptions/preview", h.previewExemption)
	r.Post("/compliance/exemptions/{id}/approve", h.approveExemption)
	r.Post("/compliance/exemptions/{id}/end", h.endExemption)

	r.Get("/settings/compliance", h.showComplianceSettings)
	r.Post("/settings/compliance", h.saveComplianceSettings)
	r.Get("/settings/compliance/policies/new", h.showPolicyForm)
	r.Post("/settings/compliance/policies", h.savePolicyForm)
	r.Get("/settings/compliance/policies/{id}", h.showPolicyForm)
	r.Post("/settings/compliance/policies/{id}", h.savePolicyForm)
	r.Post("/settings/compliance/policies/{id}/delete", page.Act(h.Compliance.DeletePolicy, complianceview.ComplianceSettingsPath, "The policy is deleted. Past days keep it."))
}
