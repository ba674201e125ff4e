package accountweb

import (
	"github.com/saltern/saltern/internal/account"
	accountview "github.com/saltern/saltern/templ/account"
	"github.com/saltern/saltern/web/page"
)

// showEnrolment is the only page that a user can open who lacks a second factor that is required.
func (h Handlers) showEnrolment(r *page.Request) error {
	return h.writeEnrolment(r, nil)
}

func (h Handlers) writeEnrolment(r *page.Request, refusal error) error {
	user, err := h.Accounts.User(r.Context(), r.Actor, r.Actor.Username)
	if err != nil {
		return err
	}
	view := accountview.Enrolment{Next: page.LocalPath(r.Form.Get("next"), accountPath), Replaces: user.Factor != account.FactorOff}
	if view.Enrolment, err = h.Accounts.Enrolment(r.Context(), r.Actor); err != nil {
		refusal = err
	}
	return r.Solo(FactorPath, accountview.Enrol(view), refusal)
}

// enableFactor answers in place, because a redirect would need the recovery codes to be stored.
func (h Handlers) enableFactor(r *page.Request) error {
	codes, err := h.Sessions.EnableFactor(r.Context(), r.PostForm.Get("password"), r.PostForm.Get("code"))
	if err != nil {
		return h.writeEnrolment(r, err)
	}
	return r.Solo(FactorPath, accountview.RecoveryCodes("Your second factor is on", codes, page.LocalPath(r.PostForm.Get("next"), accountPath)), nil)
}

func (h Handlers) renewRecoveryCodes(r *page.Request) error {
	codes, err := h.Accounts.RenewRecoveryCodes(r.Context(), r.Actor, r.PostForm.Get("password"))
	if err != nil {
		return h.renderAccount(r, accountview.Account{}, err)
	}
	return r.Solo(accountPath, accountview.RecoveryCodes("Your new recovery codes", codes, accountPath), nil)
}

func (h Handlers) disableFactor(r *page.Request) error {
	if err := h.Accounts.DisableFactor(r.Context(), r.Actor, r.PostForm.Get("password")); err != nil {
		return h.renderAccount(r, accountview.Account{}, err)
	}
	return r.Done(accountPath, "Your second factor is off.")
}

func (h Handlers) resetFactor(r *page.Request) error {
	username := r.Param("name")
	return r.Back(accountview.UserPath(username), "Reset the second factor of "+username+", and ended their sessions.", h.Accounts.ResetFactor(r.Context(), r.Actor, username))
}

func (h Handlers) requireFactor(r *page.Request) error {
	role, required := r.Param("name"), r.PostForm.Get("required") != "no"
	message := "The role " + role + " now requires a second factor."
	if !required {
		message = "The role " + role + " no longer requires a second factor."
	}
	return r.Back(rolesPath, message, h.Accounts.RequireFactor(r.Context(), r.Actor, role, required))
}
