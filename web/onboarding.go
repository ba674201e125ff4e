package web

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/keys"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/templ/pages"
	"github.com/saltern/saltern/templ/ui"
)

func (s *Server) listOnboardings(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	return s.renderOnboardings(w, r, actor, pages.OnboardingForm{}, http.StatusOK)
}

func (s *Server) renderOnboardings(w http.ResponseWriter, r *http.Request, actor permit.Actor, form pages.OnboardingForm, status int) error {
	lists, err := s.console.Keys.Onboardings(r.Context(), actor)
	if err != nil {
		return err
	}
	form.Masters = s.console.Masters.Names()
	return s.render(w, r, page{title: "Onboard hosts", status: status, url: "/keys/onboarding", content: pages.Onboardings(form, lists)})
}

func (s *Server) createOnboarding(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	upload, err := uploadedHostList(r)
	var id int64
	if err == nil {
		id, err = s.console.Keys.Onboard(r.Context(), actor, upload)
	}
	switch {
	case err == nil:
		s.redirect(w, r, pages.OnboardingPath(id))
		return nil
	case fault.Is(err, fault.Internal) || !actor.CanSome(permit.AcceptKey):
		return err
	}
	refusal := fault.From(err)
	form := pages.OnboardingForm{Master: r.Form.Get("master"), Hosts: r.Form.Get("hosts"), Problem: refusal.Message}
	return s.renderOnboardings(w, r, actor, form, int(refusal.Kind))
}

func uploadedHostList(r *http.Request) (keys.HostList, error) {
	upload := keys.HostList{Master: r.Form.Get("master"), Content: []byte(r.Form.Get("hosts"))}
	file, header, err := r.FormFile("file")
	if errors.Is(err, http.ErrMissingFile) || errors.Is(err, http.ErrNotMultipart) {
		return upload, nil
	}
	if err != nil {
		return upload, fmt.Errorf("open the upload: %w", err)
	}
	defer func() { _ = file.Close() }()
	if strings.TrimSpace(r.Form.Get("hosts")) != "" {
		return upload, fault.New(fault.Invalid, "two_lists", "Paste a list or choose a file, but not both.")
	}
	upload.Name = header.Filename
	if upload.Content, err = io.ReadAll(file); err != nil {
		return upload, fmt.Errorf("read the upload: %w", err)
	}
	return upload, nil
}

func (s *Server) showOnboarding(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	review, err := s.console.Keys.Review(r.Context(), actor, pathNumber(r, "id"))
	if err != nil {
		return err
	}
	hosts := review.Select(keys.Verdict(r.Form.Get("verdict")), keys.Stage(r.Form.Get("stage")), r.Form.Get("q"))
	view := pages.OnboardingView{Review: review, List: listOf(r)}
	view.List.Total = len(hosts)
	view.Shown = keyWindow(hosts, view.List)
	return s.render(w, r, page{title: review.Name, content: pages.Onboarding(view), follows: []postgres.Topic{keys.Topic, fleet.TopicMinions}})
}

func (s *Server) acceptMatches(r *http.Request, actor permit.Actor) (done, error) {
	id := pathNumber(r, "id")
	next := done{path: pages.OnboardingPath(id)}
	results, err := s.console.Keys.AcceptMatches(r.Context(), actor, id, r.Form.Get("token"))
	if err != nil {
		return next, err
	}
	var missed []string
	for _, result := range results {
		if result.Problem != nil {
			missed = append(missed, result.ID)
		}
	}
	if len(missed) > 0 {
		return next, fault.New(fault.Conflict, "partly_accepted", "Accepted %s of %s. See the rows of %s.",
			ui.Number(len(results)-len(missed)), ui.Count(len(results), "key"), fault.Names(missed))
	}
	next.message = "Accepted " + ui.Count(len(results), "key") + "."
	return next, nil
}

func (s *Server) setUpOnboarded(r *http.Request, actor permit.Actor) (done, error) {
	next := done{path: pages.OnboardingPath(pathNumber(r, "id"))}
	review, err := s.console.Keys.Review(r.Context(), actor, pathNumber(r, "id"))
	if err != nil {
		return next, err
	}
	names := review.ToSetUp()
	next.message = "Setting up " + ui.Count(len(names), "host") + ". A scan follows."
	return next, s.console.Patch.SetUp(r.Context(), actor, names)
}

func (s *Server) discardOnboarding(r *http.Request, actor permit.Actor) (done, error) {
	return done{path: "/keys/onboarding", goThere: true, message: "The list is discarded. No key has changed."},
		s.console.Keys.Discard(r.Context(), actor, pathNumber(r, "id"))
}
