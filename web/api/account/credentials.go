package accountapi

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/web/api"
)

// Session is one browser's sign-in.
type Session struct {
	ID        uuid.UUID `json:"id"`
	Address   string    `json:"address"`
	UserAgent string    `json:"user_agent"`
	StartedAt time.Time `json:"started_at"`
	ActiveAt  time.Time `json:"active_at"`
	Current   bool      `json:"current"`
}

// SessionList is a user's live sessions.
type SessionList struct {
	Sessions []Session `json:"sessions"`
}

// Token is an API token, without its secret.
type Token struct {
	ID          uuid.UUID  `json:"id"`
	Name        string     `json:"name"`
	Permissions []string   `json:"permissions" doc:"Null if it holds whatever its owner does."`
	CreatedAt   time.Time  `json:"created_at"`
	ExpiresAt   time.Time  `json:"expires_at"`
	UsedAt      *time.Time `json:"used_at"`
	Calendar    bool       `json:"calendar" doc:"It opens only the iCalendar feed."`
}

// TokenList is a user's tokens.
type TokenList struct {
	Tokens []Token `json:"tokens"`
}

// NewToken is a token to make.
type NewToken struct {
	Name        string   `json:"name"`
	Days        int      `json:"expires_in_days" minimum:"1" maximum:"366"`
	Permissions []string `json:"permissions,omitempty" minItems:"1" doc:"verb:resource:glob. Without it, the token holds whatever the caller does."`
}

// CreatedToken is a token with its secret, which is shown only here.
type CreatedToken struct {
	Token
	Secret string `json:"token"`
}

// CredentialPath names a session or a token of a user.
type CredentialPath struct {
	AccountPath
	ID uuid.UUID `path:"id"`
}

func tokenOf(token account.Token) Token {
	return Token{token.ID, token.Name, token.Permissions, token.CreatedAt.UTC(), token.ExpiresAt.UTC(), api.UTC(token.UsedAt), token.Calendar}
}

func (h Handlers) credentialsRoutes(r *api.Router) {
	accounts := h.Accounts
	api.Add(r, api.Get("/api/users/{username}/sessions", "list-sessions", "List your sessions, or those of a user you manage"),
		func(ctx context.Context, actor permit.Actor, in *AccountPath) (*api.Response[SessionList], error) {
			sessions, err := accounts.Sessions(ctx, actor, in.Username)
			return api.Respond(SessionList{slicex.Map(sessions, func(s account.Session) Session {
				return Session{s.ID, s.Address, s.UserAgent, s.StartedAt.UTC(), s.ActiveAt.UTC(), s.Current}
			})}, err)
		})
	api.Add(r, api.Delete("/api/users/{username}/sessions", "revoke-sessions", "End all of a user's sessions but the caller's own"),
		func(ctx context.Context, actor permit.Actor, in *AccountPath) (*api.None, error) {
			return nil, accounts.RevokeSessions(ctx, actor, in.Username)
		})
	api.Add(r, api.Delete("/api/users/{username}/sessions/{id}", "revoke-session", "End a session"),
		func(ctx context.Context, actor permit.Actor, in *CredentialPath) (*api.None, error) {
			return nil, accounts.RevokeSession(ctx, actor, in.Username, in.ID)
		})
	api.Add(r, api.Post("/api/auth/tokens", "create-token", "Make an API token for yourself").Created(),
		func(ctx context.Context, actor permit.Actor, in *struct{ Body NewToken }) (*api.Response[CreatedToken], error) {
			token, secret, err := accounts.CreateToken(ctx, actor, account.TokenRequest(in.Body))
			return api.Respond(CreatedToken{tokenOf(token), secret}, err)
		})
	api.Add(r, api.Get("/api/users/{username}/tokens", "list-tokens", "List your API tokens, or those of a user you manage"),
		func(ctx context.Context, actor permit.Actor, in *AccountPath) (*api.Response[TokenList], error) {
			tokens, err := accounts.Tokens(ctx, actor, in.Username)
			return api.Respond(TokenList{slicex.Map(tokens, tokenOf)}, err)
		})
	api.Add(r, api.Delete("/api/users/{username}/tokens/{id}", "revoke-token", "Revoke an API token and those made with it"),
		func(ctx context.Context, actor permit.Actor, in *CredentialPath) (*api.None, error) {
			return nil, accounts.RevokeToken(ctx, actor, in.Username, in.ID)
		})
}
