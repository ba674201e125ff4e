// Package session works out who is making a request, from its cookie or API token, and from where.
package session

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"strings"

	"github.com/alexedwards/scs/v2"
	"github.com/google/uuid"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
)

const (
	sessionKey = "session"
	flashKey   = "flash"
)

// Options configure a Manager.
type Options struct {
	// Path is the console's path prefix, without a final slash.
	Path   string
	Secure bool
	// TrustedProxies are the only peers whose X-Forwarded-For is believed.
	TrustedProxies []netip.Prefix
	// Unattended reports whether a page made a request by itself. Those do not keep a session alive.
	Unattended func(*http.Request) bool
	// Fail answers a request whose session could not be read or stored, or whose token is bad.
	Fail func(http.ResponseWriter, *http.Request, error)
}

// Manager ties cookies to sessions.
type Manager struct {
	cookies  *scs.SessionManager
	accounts *account.Service
	options  Options
}

// NewManager returns the manager for accounts' sessions.
func NewManager(accounts *account.Service, options Options) *Manager {
	cookies := scs.New()
	cookies.Store = accounts.Cookies()
	cookies.HashTokenInStore = true
	cookies.Lifetime = accounts.Options().SessionLifetime
	cookies.ErrorFunc = options.Fail
	cookies.Cookie.Name, cookies.Cookie.Path, cookies.Cookie.Secure = "saltern_session", options.Path+"/", options.Secure
	return &Manager{cookies, accounts, options}
}

// caller is what Identify learns of a request.
type caller struct {
	actor     permit.Actor
	userAgent string
}

type callerKey struct{}

func callerOf(ctx context.Context) caller {
	found, _ := ctx.Value(callerKey{}).(caller)
	return found
}

func (c caller) visitor() account.Visitor {
	return account.Visitor{Address: c.actor.Address, UserAgent: c.userAgent, Session: c.actor.Session}
}

// Actor returns who is making the request. If nobody is signed in, only its Address is set.
func Actor(ctx context.Context) permit.Actor {
	return callerOf(ctx).actor
}

// SignedIn reports whether the request has a user.
func SignedIn(ctx context.Context) bool {
	return Actor(ctx).UserID != uuid.Nil
}

// Identify is middleware that loads the user and their permissions, afresh for every request.
func (m *Manager) Identify(next http.Handler) http.Handler {
	return m.cookies.LoadAndSave(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		actor, err := m.identify(r)
		if err != nil {
			m.options.Fail(w, r, err)
			return
		}
		actor.Address = clientAddress(r, m.options.TrustedProxies)
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), callerKey{}, caller{actor, r.UserAgent()})))
	}))
}

func (m *Manager) identify(r *http.Request) (permit.Actor, error) {
	// Other bearer tokens belong to the metrics scraper or to a proxy in front.
	// One of ours never falls back on the cookie, which could hold more.
	if fields := strings.Fields(r.Header.Get("Authorization")); len(fields) == 2 &&
		strings.EqualFold(fields[0], "Bearer") && strings.HasPrefix(fields[1], account.TokenPrefix) {
		return m.accounts.Authenticate(r.Context(), fields[1])
	}
	if id, err := uuid.Parse(m.cookies.GetString(r.Context(), sessionKey)); err == nil {
		if actor, err := m.accounts.Resume(r.Context(), id, !m.options.Unattended(r)); !fault.Is(err, fault.Unauthenticated) {
			return actor, err
		}
	}
	return permit.Actor{}, nil
}

// SignIn checks a password and starts a session under a new cookie, unless it AwaitsCode then.
func (m *Manager) SignIn(ctx context.Context, username, password string) (permit.Actor, error) {
	actor, err := m.accounts.SignIn(ctx, username, password, callerOf(ctx).visitor())
	if err != nil {
		return permit.Actor{}, m.awaitCode(ctx, err)
	}
	return actor, m.adopt(ctx, actor)
}

// adopt gives the browser a new cookie, which keeps nothing of the old one.
func (m *Manager) adopt(ctx context.Context, actor permit.Actor) error {
	m.cookies.Remove(ctx, flashKey)
	m.cookies.Remove(ctx, awaitingCodeKey)
	if err := m.cookies.RenewToken(ctx); err != nil {
		return fmt.Errorf("renew the cookie: %w", err)
	}
	m.cookies.Put(ctx, sessionKey, actor.Session.String())
	return nil
}

// ChangePassword changes the user's password and renews their cookie, so that a copy of it stops working.
func (m *Manager) ChangePassword(ctx context.Context, current, next string) error {
	if err := m.accounts.ChangePassword(ctx, Actor(ctx), current, next); err != nil {
		return err
	}
	// Renewing restarts only the cookie's life: the session keeps its own limits.
	return m.adopt(ctx, Actor(ctx))
}

// SignOut ends the session, if there is one.
func (m *Manager) SignOut(ctx context.Context) error {
	if err := m.cookies.Destroy(ctx); err != nil {
		return fmt.Errorf("forget the cookie: %w", err)
	}
	if Actor(ctx).Session == uuid.Nil {
		return nil
	}
	return m.accounts.SignOut(ctx, Actor(ctx))
}

// Flash keeps a message for the next page.
func (m *Manager) Flash(ctx context.Context, message string) {
	m.cookies.Put(ctx, flashKey, message)
}

// TakeFlash returns the kept message, once.
func (m *Manager) TakeFlash(ctx context.Context) string {
	return m.cookies.PopString(ctx, flashKey)
}
