package web

import "github.com/go-chi/chi/v5"

func (s *Server) complianceRoutes(r chi.Router) {
	r.Get("/compliance", s.handle(s.showCompliance))
	r.Get("/compliance/burn-down", s.handle(s.showBurnDown))
	r.Get("/compliance/evidence", s.handle(s.showEvidence))
	r.Get("/compliance/hosts", s.handle(s.listComplianceHosts))
	r.Post("/compliance/hosts/patch", s.action(s.patchComplianceHosts))
	r.Get("/compliance/findings", s.handle(s.listFindings))
	r.Get("/compliance/policy", s.handle(s.showCompliancePolicy))

	r.Get("/compliance/exemptions", s.handle(s.listExemptions))
	r.Get("/compliance/exemptions/new", s.handle(s.showNewExemption))
	r.Post("/compliance/exemptions/new", s.handle(s.showNewExemption))
	r.Post("/compliance/exemptions", s.handle(s.requestExemption))
	r.Get("/compliance/exemptions/{id}", s.handle(s.showExemption))
	r.Post("/compliance/exemptions/preview", s.handle(s.previewExemption))
	r.Post("/compliance/exemptions/{id}/approve", s.action(s.approveExemption))
	r.Post("/compliance/exemptions/{id}/end", s.action(s.endExemption))

	r.Get("/settings/compliance", s.handle(s.showComplianceSettings))
	r.Post("/settings/compliance", s.handle(s.saveComplianceSettings))
	r.Get("/settings/compliance/policies/new", s.handle(s.showPolicyForm))
	r.Post("/settings/compliance/policies", s.handle(s.savePolicyForm))
	r.Get("/settings/compliance/policies/{id}", s.handle(s.showPolicyForm))
	r.Post("/settings/compliance/policies/{id}", s.handle(s.savePolicyForm))
	r.Post("/settings/compliance/policies/{id}/delete", s.action(s.deletePolicy))
}
