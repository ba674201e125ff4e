package session

import (
	"net/http"
	"net/url"
	"time"

	"github.com/saltern/saltern/internal/account"
)

const (
	// CallbackPath is where the identity provider sends the browser back to, from the console's root.
	CallbackPath = "/login/sso/callback"

	challengeLifetime = 15 * time.Minute
	maxNextBytes      = 1500
)

// challengeCookie is named after its sign-in, so that several tabs can sign in at once.
func (m *Manager) challengeCookie(state string) *http.Cookie {
	return &http.Cookie{Name: "saltern_sso_" + state, Path: m.options.Path + CallbackPath,
		HttpOnly: true, Secure: m.options.Secure, SameSite: http.SameSiteLaxMode}
}

// BeginSSO returns the provider's address to redirect to. CompleteSSO gives next back.
func (m *Manager) BeginSSO(w http.ResponseWriter, r *http.Request, next string) (string, error) {
	address, challenge, err := m.accounts.Options().Provider.Begin(r.Context())
	if err != nil {
		return "", err
	}
	kept := url.Values{"nonce": {challenge.Nonce}, "verifier": {challenge.Verifier}}
	// Browsers drop a cookie that is too big, which would fail the whole sign-in.
	if len(url.QueryEscape(next)) <= maxNextBytes {
		kept.Set("next", next)
	}
	cookie := m.challengeCookie(challenge.State)
	cookie.Value, cookie.MaxAge = kept.Encode(), int(challengeLifetime.Seconds())
	http.SetCookie(w, cookie)
	return address, nil
}

// CompleteSSO answers the provider's callback, and starts a session under a new cookie.
func (m *Manager) CompleteSSO(w http.ResponseWriter, r *http.Request) (next string, err error) {
	reply := r.URL.Query()
	var challenge account.Challenge
	spent := m.challengeCookie(reply.Get("state"))
	if cookie, err := r.Cookie(spent.Name); err == nil {
		kept, _ := url.ParseQuery(cookie.Value) // a damaged cookie fails the checks that follow
		challenge, next = account.Challenge{State: reply.Get("state"), Nonce: kept.Get("nonce"), Verifier: kept.Get("verifier")}, kept.Get("next")
		spent.MaxAge = -1
		http.SetCookie(w, spent)
	}
	actor, err := m.accounts.CompleteSSO(r.Context(), challenge, reply, callerOf(r.Context()).visitor())
	if err != nil {
		return next, err
	}
	return next, m.adopt(r.Context(), actor)
}
