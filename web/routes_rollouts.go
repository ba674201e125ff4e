package web

import "github.com/go-chi/chi/v5"

func (s *Server) rolloutRoutes(r chi.Router) {
	rollouts := s.console.Rollouts
	r.Get("/rollouts", s.handle(s.listRollouts))
	r.Post("/rollouts", s.action(s.createRollout))
	r.Get("/rollouts/{id}", s.handle(s.showRollout))
	r.Get("/rollouts/{id}/report.csv", s.handle(s.exportRollout))
	r.Post("/rollouts/{id}/preview", s.handle(s.previewRollout))
	r.Post("/rollouts/{id}/apply", s.handle(s.confirmRollout))
	r.Post("/rollouts/{id}/approve", s.action(steerWith("digest", rollouts.Approve, "Approved.")))
	r.Post("/rollouts/{id}/decline", s.action(steerWith("reason", rollouts.Decline, "Declined.")))
	r.Post("/rollouts/{id}/override", s.action(s.overrideRollout))
	r.Post("/rollouts/{id}/pause", s.action(steer(rollouts.Pause, "Paused. Minions in flight will finish.")))
	r.Post("/rollouts/{id}/resume", s.action(steer(rollouts.Resume, "Resumed.")))
	r.Post("/rollouts/{id}/cancel", s.action(steer(rollouts.Cancel, "Cancelled.")))
	r.Post("/rollouts/{id}/replan", s.action(followUp(rollouts.Replan)))
	r.Post("/rollouts/{id}/reboots", s.action(followUp(rollouts.PlanReboots)))
	r.Post("/rollouts/{id}/drop", s.action(s.dropFromRollout))
	r.Post("/rollouts/{id}/settle", s.action(s.settleRollout))
	r.Get("/settings/approvals", s.handle(s.showRolloutPolicy))
	r.Post("/settings/approvals", s.handle(s.saveRolloutPolicy))
}
