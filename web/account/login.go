package accountweb

import (
	"net/http"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/fault"
	accountview "github.com/saltern/saltern/templ/account"
	"github.com/saltern/saltern/templ/ui"
	"github.com/saltern/saltern/web/page"
	"github.com/saltern/saltern/web/session"
)

func (h Handlers) showLogin(r *page.Request) error {
	form := accountview.LoginForm{Next: page.LocalPath(r.Form.Get("next"), "/"), Ended: r.Form.Get("ended")}
	if session.SignedIn(r.Context()) {
		return r.Redirect(form.Next)
	}
	return h.writeLogin(r, form, nil)
}

func (h Handlers) writeLogin(r *page.Request, form accountview.LoginForm, refusal error) error {
	options := h.Accounts.Options()
	if form.Passwords = !options.NoPasswords; options.Provider != nil {
		form.Provider = options.Provider.Name()
	}
	return r.Solo("/login", accountview.Login(form), refusal)
}

// refuseSignIn shows the sign-in page again, with the reason.
func (h Handlers) refuseSignIn(r *page.Request, form accountview.LoginForm, err error) error {
	reason := fault.From(err)
	if reason.Kind == fault.Internal {
		return err
	}
	if reason.Cause != nil {
		h.Logger.Warn("single sign-on failed", "error", reason.Cause)
	}
	if reason.Code == "invalid_credentials" {
		err = fault.New(reason.Kind, reason.Code, "The username or password is wrong.")
	}
	return h.writeLogin(r, form, err)
}

func (h Handlers) signIn(r *page.Request) error {
	form := accountview.LoginForm{Username: r.PostForm.Get("username"), Next: page.LocalPath(r.PostForm.Get("next"), "/"), Ended: r.PostForm.Get("ended")}
	switch _, err := h.Sessions.SignIn(r.Context(), form.Username, r.PostForm.Get("password")); {
	case err == nil:
		return r.Redirect(form.Next)
	case h.Sessions.AwaitsCode(r.Context()):
		// In place, because a page whose session has ended takes a redirect to mean that it is signed in again.
		return r.Solo(CodePath, accountview.AskCode(form), nil)
	default:
		return h.refuseSignIn(r, form, err)
	}
}

func (h Handlers) showCodeForm(r *page.Request) error {
	form := accountview.LoginForm{Next: page.LocalPath(r.Form.Get("next"), "/"), Ended: r.Form.Get("ended")}
	if !h.Sessions.AwaitsCode(r.Context()) {
		return r.Redirect(ui.Path("/login", "next", form.Next))
	}
	return r.Solo(CodePath, accountview.AskCode(form), nil)
}

func (h Handlers) signInWithCode(r *page.Request) error {
	form := accountview.LoginForm{Next: page.LocalPath(r.PostForm.Get("next"), "/"), Ended: r.PostForm.Get("ended")}
	actor, err := h.Sessions.SignInWithCode(r.Context(), r.PostForm.Get("code"))
	if err != nil {
		if fault.From(err).Code == "sign_in_expired" {
			return h.refuseSignIn(r, form, err)
		}
		return r.Solo(CodePath, accountview.AskCode(form), err)
	}
	user, err := h.Accounts.User(r.Context(), actor, actor.Username)
	switch {
	case err != nil:
		return err
	case user.Factor == account.FactorUnreadable:
		r.Flash(ui.Warn, "Your app's codes no longer work. Set up your second factor again under Settings → Your account.")
	case user.RecoveryCodes <= accountview.FewRecoveryCodes:
		r.Flash(ui.Warn, "You have "+ui.Count(user.RecoveryCodes, "recovery code")+" left. Make new ones under Settings → Your account.")
	}
	return r.Redirect(form.Next)
}

func (h Handlers) beginSSO(r *page.Request) error {
	if h.Accounts.Options().Provider == nil {
		return page.NotFound(r)
	}
	form := accountview.LoginForm{Next: page.LocalPath(r.Form.Get("next"), "/")}
	address, err := h.Sessions.BeginSSO(r.Writer, r.Request, form.Next)
	if err != nil {
		return h.refuseSignIn(r, form, err)
	}
	http.Redirect(r.Writer, r.Request, address, http.StatusSeeOther)
	return nil
}

func (h Handlers) completeSSO(r *page.Request) error {
	if h.Accounts.Options().Provider == nil {
		return page.NotFound(r)
	}
	next, err := h.Sessions.CompleteSSO(r.Writer, r.Request)
	next = page.LocalPath(next, "/")
	switch {
	case fault.Is(err, fault.Forbidden):
		return r.Solo("/login", accountview.NoAccess(), err)
	case err != nil:
		return h.refuseSignIn(r, accountview.LoginForm{Next: next}, err)
	}
	return r.Redirect(next)
}

func (h Handlers) signOut(r *page.Request) error {
	if err := h.Sessions.SignOut(r.Context()); err != nil {
		return err
	}
	return r.Redirect("/login")
}

// showChoosePassword is the only page that a user with a temporary password can open.
func (h Handlers) showChoosePassword(r *page.Request) error {
	if !r.Actor.MustChangePassword {
		return r.Redirect(accountPath)
	}
	return r.Solo(PasswordPath, accountview.ChoosePassword(page.LocalPath(r.Form.Get("next"), "/")), nil)
}

func (h Handlers) changePassword(r *page.Request) error {
	next, chosen := page.LocalPath(r.PostForm.Get("next"), accountPath), r.PostForm.Get("new_password")
	var err error = fault.New(fault.Invalid, "passwords_differ", "The two new passwords are not the same.")
	if chosen == r.PostForm.Get("repeated_password") {
		err = h.Sessions.ChangePassword(r.Context(), r.PostForm.Get("current_password"), chosen)
	}
	switch {
	case err == nil:
		return r.Done(next, "Changed your password and ended your other sessions.")
	case r.Actor.MustChangePassword:
		return r.Solo(PasswordPath, accountview.ChoosePassword(next), err)
	}
	return h.renderAccount(r, accountview.Account{}, err)
}
