package web

import (
	"net/http"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/templ/pages"
	"github.com/saltern/saltern/templ/ui"
	"github.com/saltern/saltern/web/session"
)

func (s *Server) showLogin(w http.ResponseWriter, r *http.Request, _ permit.Actor) error {
	form := pages.LoginForm{Next: localPath(r.Form.Get("next"), "/"), Ended: r.Form.Get("ended")}
	if session.SignedIn(r.Context()) {
		s.redirect(w, r, form.Next)
		return nil
	}
	return s.writeLogin(w, r, http.StatusOK, form)
}

func (s *Server) writeLogin(w http.ResponseWriter, r *http.Request, status int, form pages.LoginForm) error {
	options := s.console.Accounts.Options()
	if form.Passwords = !options.NoPasswords; options.Provider != nil {
		form.Provider = options.Provider.Name()
	}
	return s.write(w, r, status, "/login", pages.Login(form))
}

// refuseSignIn shows the sign-in page again, with the reason.
func (s *Server) refuseSignIn(w http.ResponseWriter, r *http.Request, form pages.LoginForm, err error) error {
	reason := fault.From(err)
	if reason.Kind == fault.Internal {
		return err
	}
	if reason.Cause != nil {
		s.console.Logger.Warn("single sign-on failed", "error", reason.Cause)
	}
	if form.Problem = reason.Message; reason.Code == "invalid_credentials" {
		form.Problem = "The username or password is wrong."
	}
	return s.writeLogin(w, r, int(reason.Kind), form)
}

func (s *Server) signIn(w http.ResponseWriter, r *http.Request, _ permit.Actor) error {
	form := pages.LoginForm{Username: r.PostForm.Get("username"), Next: localPath(r.PostForm.Get("next"), "/"), Ended: r.PostForm.Get("ended")}
	switch _, err := s.sessions.SignIn(r.Context(), form.Username, r.PostForm.Get("password")); {
	case err == nil:
		s.redirect(w, r, form.Next)
	case s.sessions.AwaitsCode(r.Context()):
		// In place, because a page whose session has ended takes a redirect to mean that it is signed in again.
		return s.write(w, r, http.StatusOK, codePath, pages.AskCode(form))
	default:
		return s.refuseSignIn(w, r, form, err)
	}
	return nil
}

func (s *Server) showCodeForm(w http.ResponseWriter, r *http.Request, _ permit.Actor) error {
	form := pages.LoginForm{Next: localPath(r.Form.Get("next"), "/"), Ended: r.Form.Get("ended")}
	if !s.sessions.AwaitsCode(r.Context()) {
		s.redirect(w, r, ui.Path("/login", "next", form.Next))
		return nil
	}
	return s.write(w, r, http.StatusOK, codePath, pages.AskCode(form))
}

func (s *Server) signInWithCode(w http.ResponseWriter, r *http.Request, _ permit.Actor) error {
	form := pages.LoginForm{Next: localPath(r.PostForm.Get("next"), "/"), Ended: r.PostForm.Get("ended")}
	actor, err := s.sessions.SignInWithCode(r.Context(), r.PostForm.Get("code"))
	if err != nil {
		reason := fault.From(err)
		if reason.Kind == fault.Internal || reason.Code == "sign_in_expired" {
			return s.refuseSignIn(w, r, form, err)
		}
		form.Problem = reason.Message
		return s.write(w, r, int(reason.Kind), codePath, pages.AskCode(form))
	}
	user, err := s.console.Accounts.User(r.Context(), actor, actor.Username)
	switch {
	case err != nil:
		return err
	case user.Factor == account.FactorUnreadable:
		s.flash(r, ui.Warn, "Your app's codes no longer work. Set up your second factor again under Settings → Your account.")
	case user.RecoveryCodes <= pages.FewRecoveryCodes:
		s.flash(r, ui.Warn, "You have "+ui.Count(user.RecoveryCodes, "recovery code")+" left. Make new ones under Settings → Your account.")
	}
	s.redirect(w, r, form.Next)
	return nil
}

func (s *Server) beginSSO(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	if s.console.Accounts.Options().Provider == nil {
		return showNotFound(w, r, actor)
	}
	form := pages.LoginForm{Next: localPath(r.Form.Get("next"), "/")}
	address, err := s.sessions.BeginSSO(w, r, form.Next)
	if err != nil {
		return s.refuseSignIn(w, r, form, err)
	}
	http.Redirect(w, r, address, http.StatusSeeOther)
	return nil
}

func (s *Server) completeSSO(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	if s.console.Accounts.Options().Provider == nil {
		return showNotFound(w, r, actor)
	}
	next, err := s.sessions.CompleteSSO(w, r)
	next = localPath(next, "/")
	switch {
	case fault.Is(err, fault.Forbidden):
		return s.write(w, r, http.StatusForbidden, "/login", pages.NoAccess(fault.From(err).Message))
	case err != nil:
		return s.refuseSignIn(w, r, pages.LoginForm{Next: next}, err)
	}
	s.redirect(w, r, next)
	return nil
}

func (s *Server) signOut(w http.ResponseWriter, r *http.Request, _ permit.Actor) error {
	if err := s.sessions.SignOut(r.Context()); err != nil {
		return err
	}
	s.redirect(w, r, "/login")
	return nil
}

// showChoosePassword is the only page that a user with a temporary password can open.
func (s *Server) showChoosePassword(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	if !actor.MustChangePassword {
		s.redirect(w, r, accountPath)
		return nil
	}
	return s.write(w, r, http.StatusOK, passwordPath, pages.ChoosePassword(localPath(r.Form.Get("next"), "/"), ""))
}

func (s *Server) changePassword(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	next, chosen := localPath(r.PostForm.Get("next"), accountPath), r.PostForm.Get("new_password")
	var err error = fault.New(fault.Invalid, "passwords_differ", "The two new passwords are not the same.")
	if chosen == r.PostForm.Get("repeated_password") {
		err = s.sessions.ChangePassword(r.Context(), r.PostForm.Get("current_password"), chosen)
	}
	switch {
	case err == nil:
		s.flash(r, ui.Good, "Changed your password and ended your other sessions.")
		s.redirect(w, r, next)
		return nil
	case fault.Is(err, fault.Internal):
		return err
	case actor.MustChangePassword:
		return s.write(w, r, int(fault.From(err).Kind), passwordPath, pages.ChoosePassword(next, fault.From(err).Message))
	}
	return s.renderAccount(w, r, actor, pages.Account{}, err)
}
