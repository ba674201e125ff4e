package web

import (
	"net/http"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/templ/pages"
	"github.com/saltern/saltern/web/session"
)

func (s *Server) showLogin(w http.ResponseWriter, r *http.Request, _ permit.Actor) error {
	next := localPath(r.Form.Get("next"), "/")
	if session.SignedIn(r.Context()) {
		s.redirect(w, r, next)
		return nil
	}
	return s.write(w, r, http.StatusOK, "/login", pages.Login(pages.LoginForm{Next: next}))
}

func (s *Server) signIn(w http.ResponseWriter, r *http.Request, _ permit.Actor) error {
	form := pages.LoginForm{Username: r.PostForm.Get("username"), Next: localPath(r.PostForm.Get("next"), "/")}
	_, err := s.sessions.SignIn(r.Context(), form.Username, r.PostForm.Get("password"))
	if fault.Is(err, fault.Unauthenticated) {
		form.Problem = "The username or password is wrong."
		return s.write(w, r, http.StatusUnauthorized, "/login", pages.Login(form))
	}
	if err == nil {
		s.redirect(w, r, form.Next)
	}
	return err
}

func (s *Server) signOut(w http.ResponseWriter, r *http.Request, _ permit.Actor) error {
	if err := s.sessions.SignOut(r.Context()); err != nil {
		return err
	}
	s.redirect(w, r, "/login")
	return nil
}
