package web

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/templ/pages"
	"github.com/saltern/saltern/templ/ui"
)

func (s *Server) listUsers(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	return s.renderUsers(w, r, actor, account.LocalUser{}, nil)
}

func (s *Server) renderUsers(w http.ResponseWriter, r *http.Request, actor permit.Actor, draft account.LocalUser, refusal error) (err error) {
	accounts := s.console.Accounts
	view := pages.UserList{List: listOf(r), Draft: draft, Refused: refusal != nil, Options: accounts.Options()}
	if view.List.Total, err = accounts.CountUsers(r.Context(), actor, view.List.Get("q")); err != nil {
		return cmp.Or(refusal, err)
	}
	if view.Users, err = accounts.Users(r.Context(), actor, view.List.Get("q"), view.List.Page()); err != nil {
		return err
	}
	if view.Roles, err = accounts.Roles(r.Context(), actor); err != nil {
		return err
	}
	return s.renderAccessPage(w, r, page{title: "Users", url: r.URL.RequestURI(), content: pages.Users(view)}, refusal)
}

func (s *Server) createUser(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	draft := account.LocalUser{Username: strings.TrimSpace(r.PostForm.Get("username")), DisplayName: r.PostForm.Get("display_name"),
		Roles: r.PostForm["role"], Password: account.GeneratePassword()}
	if _, err := s.console.Accounts.CreateUser(r.Context(), actor, draft); err != nil {
		return s.renderUsers(w, r, actor, draft, err)
	}
	return s.renderUser(w, r, actor, draft.Username, pages.UserDetail{Secret: temporaryPassword(draft.Username, draft.Password)}, nil)
}

func temporaryPassword(username, password string) pages.Secret {
	return pages.Secret{Title: "The temporary password of " + username, Value: password, Advice: "They must choose their own when they sign in."}
}

func (s *Server) showUser(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	return s.renderUser(w, r, actor, pathValue(r, "name"), pages.UserDetail{}, nil)
}

func (s *Server) renderUser(w http.ResponseWriter, r *http.Request, actor permit.Actor, username string, view pages.UserDetail, refusal error) (err error) {
	if err := actor.Require(permit.ManageUser); err != nil {
		return cmp.Or(refusal, err)
	}
	if view.Profile, err = s.loadProfile(r, actor, username); err != nil {
		return err
	}
	if view.Roles, err = s.console.Accounts.Roles(r.Context(), actor); err != nil {
		return err
	}
	return s.renderAccessPage(w, r, page{title: view.User.Username, url: pages.UserPath(view.User.Username), content: pages.User(view)}, refusal)
}

func (s *Server) updateUser(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	username := pathValue(r, "name")
	draft := account.LocalUser{DisplayName: r.PostForm.Get("display_name"), Roles: r.PostForm["role"]}
	user, err := s.console.Accounts.UpdateUser(r.Context(), actor, username, account.UserUpdate{DisplayName: &draft.DisplayName, Roles: &draft.Roles})
	if err != nil {
		return s.renderUser(w, r, actor, username, pages.UserDetail{Draft: &draft}, err)
	}
	s.flash(r, ui.Good, "Saved "+user.Username+".")
	s.redirect(w, r, pages.UserPath(user.Username))
	return nil
}

func (s *Server) setUserDisabled(disabled bool) func(*http.Request, permit.Actor) (done, error) {
	return func(r *http.Request, actor permit.Actor) (done, error) {
		username := pathValue(r, "name")
		result := done{path: pages.UserPath(username), message: "Enabled " + username + "."}
		if disabled {
			result.message = "Disabled " + username + ", and ended their sessions and tokens."
		}
		_, err := s.console.Accounts.UpdateUser(r.Context(), actor, username, account.UserUpdate{Disabled: &disabled})
		return result, err
	}
}

func (s *Server) resetPassword(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	username, password := pathValue(r, "name"), account.GeneratePassword()
	if err := s.console.Accounts.ResetPassword(r.Context(), actor, username, password); err != nil {
		return s.renderUser(w, r, actor, username, pages.UserDetail{}, err)
	}
	return s.renderUser(w, r, actor, username, pages.UserDetail{Secret: temporaryPassword(username, password)}, nil)
}
