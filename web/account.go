package web

import (
	"net/http"
	"strconv"

	"github.com/google/uuid"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/templ/layout"
	"github.com/saltern/saltern/templ/pages"
	"github.com/saltern/saltern/templ/ui"
)

// renderAccessPage renders a page about users or roles. If refusal is set, it says why a form was refused.
func (s *Server) renderAccessPage(w http.ResponseWriter, r *http.Request, p page, refusal error) error {
	if fault.Is(refusal, fault.Internal) {
		return refusal
	}
	if refusal != nil {
		reason := fault.From(refusal)
		p.status, p.message = int(reason.Kind), layout.Message{Tone: ui.Bad, Text: reason.Message}
	}
	p.follows = []postgres.Topic{account.Topic}
	return s.render(w, r, p)
}

func (s *Server) loadProfile(r *http.Request, actor permit.Actor, username string) (profile pages.Profile, err error) {
	accounts := s.console.Accounts
	if profile.User, err = accounts.User(r.Context(), actor, username); err != nil {
		return profile, err
	}
	if profile.Sessions, err = accounts.Sessions(r.Context(), actor, username); err != nil {
		return profile, err
	}
	if profile.Tokens, err = accounts.Tokens(r.Context(), actor, username); err != nil {
		return profile, err
	}
	profile.Options = accounts.Options()
	profile.Grants, err = accounts.Effective(r.Context(), actor, username)
	return profile, err
}

func (s *Server) showAccount(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	return s.renderAccount(w, r, actor, pages.Account{}, nil)
}

func (s *Server) renderAccount(w http.ResponseWriter, r *http.Request, actor permit.Actor, view pages.Account, refusal error) (err error) {
	if view.Profile, err = s.loadProfile(r, actor, actor.Username); err != nil {
		return err
	}
	if view.FactorRoles, err = s.console.Accounts.FactorRoles(r.Context(), view.User); err != nil {
		return err
	}
	return s.renderAccessPage(w, r, page{title: "Your account", url: accountPath, content: pages.YourAccount(view)}, refusal)
}

// createToken answers in place, because a redirect would need the secret to be stored.
func (s *Server) createToken(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	days, _ := strconv.Atoi(r.PostForm.Get("days")) // anything but a number is refused as 0
	request := account.TokenRequest{Name: r.PostForm.Get("name"), Days: days, Permissions: typedLines(r.PostForm.Get("permissions"))}
	token, secret, err := s.console.Accounts.CreateToken(r.Context(), actor, request)
	if err != nil {
		return s.renderAccount(w, r, actor, pages.Account{Draft: request}, err)
	}
	return s.renderAccount(w, r, actor, pages.Account{Secret: pages.Secret{Title: "The token " + token.Name, Value: secret,
		Advice: "Send it in the header “Authorization: Bearer …”."}}, nil)
}

func (s *Server) revokeSessions(r *http.Request, actor permit.Actor) (done, error) {
	return done{path: accountPath, message: "Ended the sessions."}, s.console.Accounts.RevokeSessions(r.Context(), actor, pathValue(r, "name"))
}

func (s *Server) revokeSession(r *http.Request, actor permit.Actor) (done, error) {
	return done{path: accountPath, message: "Ended the session."}, s.console.Accounts.RevokeSession(r.Context(), actor, pathValue(r, "name"), credentialID(r))
}

func (s *Server) revokeToken(r *http.Request, actor permit.Actor) (done, error) {
	return done{path: accountPath, message: "Revoked the token."}, s.console.Accounts.RevokeToken(r.Context(), actor, pathValue(r, "name"), credentialID(r))
}

// credentialID returns the session or token in the path, or the nil id, which none has.
func credentialID(r *http.Request) uuid.UUID {
	id, err := uuid.Parse(pathValue(r, "id"))
	if err != nil {
		return uuid.Nil
	}
	return id
}
