package accountweb

import (
	"strconv"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/postgres"
	accountview "github.com/saltern/saltern/templ/account"
	"github.com/saltern/saltern/web/page"
)

// render renders a page about users or roles. If refusal is set, it says why a form was refused.
func render(r *page.Request, p page.Page, refusal error) error {
	p.Follows, p.Refusal, p.Toast = []postgres.Topic{account.Topic}, refusal, true
	return r.Render(p)
}

func (h Handlers) loadProfile(r *page.Request, username string) (profile accountview.Profile, err error) {
	accounts := h.Accounts
	if profile.User, err = accounts.User(r.Context(), r.Actor, username); err != nil {
		return profile, err
	}
	if profile.Sessions, err = accounts.Sessions(r.Context(), r.Actor, username); err != nil {
		return profile, err
	}
	if profile.Tokens, err = accounts.Tokens(r.Context(), r.Actor, username); err != nil {
		return profile, err
	}
	profile.Options = accounts.Options()
	profile.Grants, err = accounts.Effective(r.Context(), r.Actor, username)
	return profile, err
}

func (h Handlers) showAccount(r *page.Request) error {
	return h.renderAccount(r, accountview.Account{}, nil)
}

func (h Handlers) renderAccount(r *page.Request, view accountview.Account, refusal error) (err error) {
	if view.Profile, err = h.loadProfile(r, r.Actor.Username); err != nil {
		return err
	}
	if view.FactorRoles, err = h.Accounts.FactorRoles(r.Context(), view.User); err != nil {
		return err
	}
	return render(r, page.Page{Title: "Your account", URL: accountPath, Content: accountview.YourAccount(view)}, refusal)
}

// createToken answers in place, because a redirect would need the secret to be stored.
func (h Handlers) createToken(r *page.Request) error {
	days, _ := strconv.Atoi(r.PostForm.Get("days")) // anything but a number is refused as 0
	request := account.TokenRequest{Name: r.PostForm.Get("name"), Days: days, Permissions: page.Lines(r.PostForm.Get("permissions"))}
	token, secret, err := h.Accounts.CreateToken(r.Context(), r.Actor, request)
	if err != nil {
		return h.renderAccount(r, accountview.Account{Draft: request}, err)
	}
	return h.renderAccount(r, accountview.Account{Secret: accountview.Secret{Title: "The token " + token.Name, Value: secret,
		Advice: "Send it in the header “Authorization: Bearer …”."}}, nil)
}

func (h Handlers) revokeSessions(r *page.Request) error {
	return r.Back(accountPath, "Ended the sessions.", h.Accounts.RevokeSessions(r.Context(), r.Actor, r.Param("name")))
}

func (h Handlers) revokeSession(r *page.Request) error {
	return r.Back(accountPath, "Ended the session.", h.Accounts.RevokeSession(r.Context(), r.Actor, r.Param("name"), r.UUID()))
}

func (h Handlers) revokeToken(r *page.Request) error {
	return r.Back(accountPath, "Revoked the token.", h.Accounts.RevokeToken(r.Context(), r.Actor, r.Param("name"), r.UUID()))
}
