// Package session ties a browser's cookie to the user who signed in with it.
package session

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/alexedwards/scs/v2"
	"github.com/google/uuid"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
)

const (
	lifetime = 8 * time.Hour
	userKey  = "user"
	viaKey   = "via"
	flashKey = "flash"
)

// Options configure the cookie.
type Options struct {
	// Path is the console's path prefix, without a final slash.
	Path   string
	Secure bool
	// Fail answers a request whose session could not be read or stored.
	Fail func(http.ResponseWriter, *http.Request, error)
}

// Manager keeps sessions in PostgreSQL.
type Manager struct {
	sessions *scs.SessionManager
	accounts *account.Service
}

// NewManager returns the manager for accounts' sessions.
func NewManager(accounts *account.Service, options Options) *Manager {
	sessions := scs.New()
	sessions.Store = accounts.Sessions()
	sessions.HashTokenInStore = true
	sessions.Lifetime = lifetime
	sessions.ErrorFunc = options.Fail
	sessions.Cookie.Name, sessions.Cookie.Path, sessions.Cookie.Secure = "saltern_session", options.Path+"/", options.Secure
	return &Manager{sessions, accounts}
}

type actorKey struct{}

// Actor returns who is making the request. If nobody is signed in, only its Address is set.
func Actor(ctx context.Context) permit.Actor {
	actor, _ := ctx.Value(actorKey{}).(permit.Actor)
	return actor
}

// SignedIn reports whether the request has a user.
func SignedIn(ctx context.Context) bool {
	return Actor(ctx).UserID != uuid.Nil
}

// Identify is middleware that loads the session and its user, afresh for every request.
func (m *Manager) Identify(next http.Handler) http.Handler {
	return m.sessions.LoadAndSave(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var actor permit.Actor
		if id, err := uuid.Parse(m.sessions.GetString(r.Context(), userKey)); err == nil {
			if actor, err = m.accounts.Actor(r.Context(), id); fault.Is(err, fault.Internal) {
				m.sessions.ErrorFunc(w, r, err)
				return
			}
			actor.Via = m.sessions.GetString(r.Context(), viaKey)
		}
		actor.Address, _, _ = net.SplitHostPort(r.RemoteAddr)
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), actorKey{}, actor)))
	}))
}

// SignIn checks a password and starts a session under a new token.
func (m *Manager) SignIn(ctx context.Context, username, password string) (permit.Actor, error) {
	actor, err := m.accounts.SignIn(ctx, username, password, Actor(ctx).Address)
	if err != nil {
		return permit.Actor{}, err
	}
	if err := m.sessions.RenewToken(ctx); err != nil {
		return permit.Actor{}, fmt.Errorf("start a session: %w", err)
	}
	m.sessions.Put(ctx, userKey, actor.UserID.String())
	m.sessions.Put(ctx, viaKey, actor.Via)
	return actor, nil
}

// SignOut ends the session, if there is one.
func (m *Manager) SignOut(ctx context.Context) error {
	if err := m.sessions.Destroy(ctx); err != nil {
		return fmt.Errorf("end the session: %w", err)
	}
	if !SignedIn(ctx) {
		return nil
	}
	return m.accounts.SignOut(ctx, Actor(ctx))
}

// Flash keeps a message for the next page.
func (m *Manager) Flash(ctx context.Context, message string) {
	m.sessions.Put(ctx, flashKey, message)
}

// TakeFlash returns the kept message, once.
func (m *Manager) TakeFlash(ctx context.Context) string {
	return m.sessions.PopString(ctx, flashKey)
}
