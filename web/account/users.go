package accountweb

import (
	"cmp"
	"strings"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/permit"
	accountview "github.com/saltern/saltern/templ/account"
	"github.com/saltern/saltern/web/page"
)

func (h Handlers) listUsers(r *page.Request) error {
	return h.renderUsers(r, account.LocalUser{}, nil)
}

func (h Handlers) renderUsers(r *page.Request, draft account.LocalUser, refusal error) (err error) {
	accounts := h.Accounts
	view := accountview.UserList{List: r.List(), Draft: draft, Refused: refusal != nil, Options: accounts.Options()}
	if view.List.Total, err = accounts.CountUsers(r.Context(), r.Actor, view.List.Get("q")); err != nil {
		return cmp.Or(refusal, err)
	}
	if view.Users, err = accounts.Users(r.Context(), r.Actor, view.List.Get("q"), view.List.Page()); err != nil {
		return err
	}
	if view.Roles, err = accounts.Roles(r.Context(), r.Actor); err != nil {
		return err
	}
	return render(r, page.Page{Title: "Users", URL: r.URL.RequestURI(), Content: accountview.Users(view)}, refusal)
}

func (h Handlers) createUser(r *page.Request) error {
	draft := account.LocalUser{Username: strings.TrimSpace(r.PostForm.Get("username")), DisplayName: r.PostForm.Get("display_name"),
		Roles: r.PostForm["role"], Password: account.GeneratePassword()}
	if _, err := h.Accounts.CreateUser(r.Context(), r.Actor, draft); err != nil {
		return h.renderUsers(r, draft, err)
	}
	return h.renderUser(r, draft.Username, accountview.UserDetail{Secret: temporaryPassword(draft.Username, draft.Password)}, nil)
}

func temporaryPassword(username, password string) accountview.Secret {
	return accountview.Secret{Title: "The temporary password of " + username, Value: password, Advice: "They must choose their own when they sign in."}
}

func (h Handlers) showUser(r *page.Request) error {
	return h.renderUser(r, r.Param("name"), accountview.UserDetail{}, nil)
}

func (h Handlers) renderUser(r *page.Request, username string, view accountview.UserDetail, refusal error) (err error) {
	if err := r.Actor.Require(permit.ManageUser); err != nil {
		return cmp.Or(refusal, err)
	}
	if view.Profile, err = h.loadProfile(r, username); err != nil {
		return err
	}
	if view.Roles, err = h.Accounts.Roles(r.Context(), r.Actor); err != nil {
		return err
	}
	return render(r, page.Page{Title: view.User.Username, URL: accountview.UserPath(view.User.Username), Content: accountview.User(view)}, refusal)
}

func (h Handlers) updateUser(r *page.Request) error {
	username := r.Param("name")
	draft := account.LocalUser{DisplayName: r.PostForm.Get("display_name"), Roles: r.PostForm["role"]}
	user, err := h.Accounts.UpdateUser(r.Context(), r.Actor, username, account.UserUpdate{DisplayName: &draft.DisplayName, Roles: &draft.Roles})
	if err != nil {
		return h.renderUser(r, username, accountview.UserDetail{Draft: &draft}, err)
	}
	return r.Done(accountview.UserPath(user.Username), "Saved "+user.Username+".")
}

func (h Handlers) setUserDisabled(disabled bool) page.Handler {
	return func(r *page.Request) error {
		username := r.Param("name")
		message := "Enabled " + username + "."
		if disabled {
			message = "Disabled " + username + ", and ended their sessions and tokens."
		}
		_, err := h.Accounts.UpdateUser(r.Context(), r.Actor, username, account.UserUpdate{Disabled: &disabled})
		return r.Back(accountview.UserPath(username), message, err)
	}
}

func (h Handlers) resetPassword(r *page.Request) error {
	username, password := r.Param("name"), account.GeneratePassword()
	if err := h.Accounts.ResetPassword(r.Context(), r.Actor, username, password); err != nil {
		return h.renderUser(r, username, accountview.UserDetail{}, err)
	}
	return h.renderUser(r, username, accountview.UserDetail{Secret: temporaryPassword(username, password)}, nil)
}
