package web

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/templ/layout"
	"github.com/saltern/saltern/templ/pages"
	"github.com/saltern/saltern/templ/ui"
)

const policyPath = "/settings/approvals"

func (s *Server) showRolloutPolicy(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	if err := actor.Require(permit.EditSettings); err != nil {
		return err
	}
	policy, err := s.console.Rollouts.Policy(r.Context())
	if err != nil {
		return err
	}
	return s.renderRolloutPolicy(w, r, actor, policy, page{})
}

func (s *Server) saveRolloutPolicy(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	policy := rollout.Policy{Approval: rollout.ApprovalRule(r.PostForm.Get("approval")), ReferencePattern: strings.TrimSpace(r.PostForm.Get("pattern"))}
	for _, value := range r.PostForm["group"] {
		id, _ := strconv.ParseInt(value, 10, 64) // no group is 0, so the service refuses it
		policy.StrictGroups = append(policy.StrictGroups, id)
	}
	err := s.console.Rollouts.SetPolicy(r.Context(), actor, policy)
	if keepsForm(err) {
		return s.renderRolloutPolicy(w, r, actor, policy, page{status: int(fault.From(err).Kind), url: policyPath, message: layout.Message{Tone: ui.Bad, Text: fault.From(err).Message}})
	}
	if err == nil {
		s.flash(r, ui.Good, "Saved. It applies to plans that are confirmed from now on.")
		s.redirect(w, r, policyPath)
	}
	return err
}

func (s *Server) renderRolloutPolicy(w http.ResponseWriter, r *http.Request, actor permit.Actor, policy rollout.Policy, p page) error {
	groups, err := s.console.Groups.List(r.Context(), actor)
	if err != nil {
		return err
	}
	p.title, p.content = "Approvals", pages.RolloutPolicy(policy, groups)
	return s.render(w, r, p)
}
