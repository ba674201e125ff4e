package web

import (
	"net/http"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/templ/pages"
	"github.com/saltern/saltern/templ/ui"
)

// showEnrolment is the only page that a user can open who lacks a second factor that is required.
func (s *Server) showEnrolment(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	return s.writeEnrolment(w, r, actor, nil)
}

func (s *Server) writeEnrolment(w http.ResponseWriter, r *http.Request, actor permit.Actor, refusal error) error {
	user, err := s.console.Accounts.User(r.Context(), actor, actor.Username)
	if err != nil {
		return err
	}
	view, status := pages.Enrolment{Next: localPath(r.Form.Get("next"), accountPath), Replaces: user.Factor != account.FactorOff}, http.StatusOK
	if view.Enrolment, err = s.console.Accounts.Enrolment(r.Context(), actor); err != nil {
		refusal = err
	}
	if fault.Is(refusal, fault.Internal) {
		return refusal
	}
	if refusal != nil {
		view.Problem, status = fault.From(refusal).Message, int(fault.From(refusal).Kind)
	}
	return s.write(w, r, status, factorPath, pages.Enrol(view))
}

// enableFactor answers in place, because a redirect would need the recovery codes to be stored.
func (s *Server) enableFactor(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	codes, err := s.sessions.EnableFactor(r.Context(), r.PostForm.Get("password"), r.PostForm.Get("code"))
	if err != nil {
		return s.writeEnrolment(w, r, actor, err)
	}
	return s.write(w, r, http.StatusOK, factorPath, pages.RecoveryCodes("Your second factor is on", codes, localPath(r.PostForm.Get("next"), accountPath)))
}

func (s *Server) renewRecoveryCodes(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	codes, err := s.console.Accounts.RenewRecoveryCodes(r.Context(), actor, r.PostForm.Get("password"))
	if err != nil {
		return s.renderAccount(w, r, actor, pages.Account{}, err)
	}
	return s.write(w, r, http.StatusOK, accountPath, pages.RecoveryCodes("Your new recovery codes", codes, accountPath))
}

func (s *Server) disableFactor(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	if err := s.console.Accounts.DisableFactor(r.Context(), actor, r.PostForm.Get("password")); err != nil {
		return s.renderAccount(w, r, actor, pages.Account{}, err)
	}
	s.flash(r, ui.Good, "Your second factor is off.")
	s.redirect(w, r, accountPath)
	return nil
}

func (s *Server) resetFactor(r *http.Request, actor permit.Actor) (done, error) {
	username := pathValue(r, "name")
	return done{path: pages.UserPath(username), message: "Reset the second factor of " + username + ", and ended their sessions."},
		s.console.Accounts.ResetFactor(r.Context(), actor, username)
}

func (s *Server) requireFactor(r *http.Request, actor permit.Actor) (done, error) {
	role, required := pathValue(r, "name"), r.PostForm.Get("required") != "no"
	result := done{path: rolesPath, message: "The role " + role + " now requires a second factor."}
	if !required {
		result.message = "The role " + role + " no longer requires a second factor."
	}
	return result, s.console.Accounts.RequireFactor(r.Context(), actor, role, required)
}
