package web

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/templ/layout"
	"github.com/saltern/saltern/templ/pages"
	"github.com/saltern/saltern/templ/ui"
)

func (s *Server) listRollouts(w http.ResponseWriter, r *http.Request, actor permit.Actor) (err error) {
	list := listOf(r)
	if list.Total, err = s.console.Rollouts.Count(r.Context(), actor, rollout.Query{}); err != nil {
		return err
	}
	summaries, err := s.console.Rollouts.List(r.Context(), actor, rollout.Query{Page: list.Page()})
	if err != nil {
		return err
	}
	return s.render(w, r, page{title: "Rollouts", content: pages.Rollouts(list, summaries)})
}

func (s *Server) createRollout(r *http.Request, actor permit.Actor) (done, error) {
	names, err := s.selection(r, actor)
	if err != nil {
		return done{path: "/patching"}, err
	}
	id, err := s.console.Rollouts.Create(r.Context(), actor, names, scopeFrom(r.PostForm))
	if err != nil {
		return done{path: "/patching"}, err
	}
	return done{path: pages.RolloutPath(id), goThere: true}, nil
}

func scopeFrom(form url.Values) rollout.Scope {
	scope := rollout.Scope{SecurityOnly: form.Get("scope") == "security" || form.Get("security_only") == "yes", Full: form.Get("full") == "yes"}
	if form.Get("scope") == "packages" {
		scope.Packages = append([]string{}, strings.Fields(strings.ReplaceAll(form.Get("packages"), ",", " "))...)
	}
	return scope
}

func (s *Server) showRollout(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	p, err := s.rolloutPage(r.Context(), actor, pathNumber(r, "id"), rollout.Confirmation{})
	if err != nil {
		return err
	}
	return s.render(w, r, p)
}

func (s *Server) rolloutPage(ctx context.Context, actor permit.Actor, id int64, form rollout.Confirmation) (page, error) {
	found, err := s.console.Rollouts.Get(ctx, actor, id)
	if err != nil {
		return page{}, err
	}
	view := pages.RolloutDetail{Rollout: found, Form: form, Current: map[int64]fleet.Minion{}}
	patched := []int64{}
	for _, host := range found.Hosts {
		if host.Status == rollout.HostSucceeded || host.Status == rollout.HostFailed || host.Status == rollout.HostUpToDate {
			patched = append(patched, host.Ref)
		}
	}
	minions, err := s.console.Fleet.List(ctx, actor, fleet.Query{Refs: patched})
	for _, minion := range minions {
		view.Current[minion.Ref] = minion
	}
	return page{title: pages.RolloutTitle(id), content: pages.Rollout(view), url: pages.RolloutPath(id), follows: []postgres.Topic{fleet.TopicMinions}}, err
}

// confirmRollout answers a refusal with the form as it was filled in, and every guard's reason.
func (s *Server) confirmRollout(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	id := pathNumber(r, "id")
	form := rollout.Confirmation{
		ChangeReference: r.PostForm.Get("change_reference"),
		Confirmed:       r.PostForm.Get("confirm_real_apply") == "yes",
		AllowMany:       r.PostForm.Get("allow_more_than_eight_minions") == "yes",
	}
	confirmErr := s.console.Rollouts.Confirm(r.Context(), actor, id, form)
	refusals, refused := errors.AsType[salt.GuardError](confirmErr)
	if !refused {
		if confirmErr == nil {
			s.redirect(w, r, pages.RolloutPath(id))
		}
		return confirmErr
	}
	p, err := s.rolloutPage(r.Context(), actor, id, form)
	if err != nil {
		return err
	}
	p.status, p.message = int(fault.From(confirmErr).Kind), layout.Message{Tone: ui.Bad, Text: "This confirmation was refused, and sent nothing."}
	for _, refusal := range refusals {
		p.message.Details = append(p.message.Details, refusal.Message)
	}
	return s.render(w, r, p)
}

func (s *Server) cancelRollout(r *http.Request, actor permit.Actor) (done, error) {
	id := pathNumber(r, "id")
	return done{path: pages.RolloutPath(id), message: "Discarded the plan."}, s.console.Rollouts.Cancel(r.Context(), actor, id)
}

func (s *Server) dropFromRollout(r *http.Request, actor permit.Actor) (done, error) {
	id, name := pathNumber(r, "id"), ui.DecodeName(r.PostForm.Get("minion"))
	return done{path: pages.RolloutPath(id), message: "Left " + name.ID + " out of the plan."}, s.console.Rollouts.Drop(r.Context(), actor, id, name)
}

func (s *Server) settleRollout(r *http.Request, actor permit.Actor) (done, error) {
	id := pathNumber(r, "id")
	settlement := rollout.Settlement{Minion: ui.DecodeName(r.PostForm.Get("minion")), Succeeded: r.Form.Get("succeeded") == "yes", Reason: r.PostForm.Get("reason")}
	return done{path: pages.RolloutPath(id), message: "Settled " + settlement.Minion.ID + "."}, s.console.Rollouts.Settle(r.Context(), actor, id, settlement)
}
