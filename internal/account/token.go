package account

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/account/store"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/slicex"
)

const (
	// TokenPrefix starts every API token, so that secret scanners can find one.
	TokenPrefix = "saltern_pat_"
	// MaxTokenDays is the longest life of a token.
	MaxTokenDays = 366

	maxTokenNameLength = 64
	maxTokensPerUser   = 100
)

// Token is an API token, without its secret.
type Token struct {
	ID   uuid.UUID
	Name string
	// Permissions narrow the token. If nil, it holds whatever its owner does.
	Permissions          []string
	CreatedAt, ExpiresAt time.Time
	UsedAt               *time.Time
	// Calendar means that it opens only the calendar's feed.
	Calendar bool
}

// TokenRequest describes a token to make.
type TokenRequest struct {
	Name string
	Days int
	// Permissions, if any are given, narrow the token.
	Permissions []string
}

func tokenOf(row store.ApiToken) Token {
	return Token{row.ID, row.Name, row.Permissions, row.CreatedAt, row.ExpiresAt, row.UsedAt, row.Calendar}
}

// hashSecret needs no salt or stretching, because the secret is 130 random bits.
func hashSecret(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}

// CreateToken makes a token for the actor, and returns its secret for the only time.
// A token made with another is no wider, lasts no longer, and is revoked with it.
func (s *Service) CreateToken(ctx context.Context, actor permit.Actor, request TokenRequest) (token Token, secret string, err error) {
	return s.createToken(ctx, actor, request, false)
}

func tokenCreation(actor permit.Actor, name string, days int, calendar bool) audit.Action {
	action := audit.Action{Name: "token.create", Resource: "user:" + actor.Username, Args: map[string]any{"name": postgres.Clip(name, 4*maxTokenNameLength), "days": days}}
	if calendar {
		action.Args["calendar"] = true
	}
	return action
}

func (s *Service) createToken(ctx context.Context, actor permit.Actor, request TokenRequest, calendar bool) (token Token, secret string, err error) {
	secret, request.Name = TokenPrefix+rand.Text(), strings.TrimSpace(request.Name)
	if calendar {
		secret = CalendarTokenPrefix + rand.Text()
	}
	action := tokenCreation(actor, request.Name, request.Days, calendar)
	err = s.change(ctx, actor, &action, func(tx pgx.Tx, actor permit.Actor) error {
		row, err := s.draftToken(ctx, tx, actor, request, action.Args)
		if err != nil {
			return err
		}
		row.SecretHash, row.Calendar = hashSecret(secret), calendar
		stored, err := store.New(tx).InsertToken(ctx, row)
		if postgres.IsDuplicate(err) {
			return fault.New(fault.Conflict, "token_exists", "You already have a token called %q.", request.Name)
		}
		token, action.Args["id"], action.Args["expires_at"] = tokenOf(stored), stored.ID, stored.ExpiresAt.UTC()
		return err
	})
	if err != nil {
		return Token{}, "", err
	}
	return token, secret, nil
}

// draftToken checks a request, and notes in args the permissions that it asks for.
func (s *Service) draftToken(ctx context.Context, tx pgx.Tx, actor permit.Actor, request TokenRequest, args map[string]any) (store.InsertTokenParams, error) {
	now := s.now()
	row := store.InsertTokenParams{UserID: actor.UserID, Name: request.Name, CreatedAt: now, ExpiresAt: now.AddDate(0, 0, request.Days)}
	permissions, err := parsePermissions(request.Permissions)
	if len(request.Permissions) > 0 {
		row.Permissions = permit.Texts(permissions)
		args["permissions"] = row.Permissions
	}
	if err := cmp.Or(err, checkText("A token's name", request.Name, 1, maxTokenNameLength), requireGrantable(actor, permissions)); err != nil {
		return row, err
	}
	existing, err := store.New(tx).ListTokens(ctx, actor.UserID)
	switch {
	case err != nil:
		return row, fmt.Errorf("list tokens: %w", err)
	case Unready(actor) != nil:
		return row, Unready(actor)
	case request.Days < 1 || request.Days > MaxTokenDays:
		return row, fault.New(fault.Invalid, "bad_expiry", "A token lasts 1 to %d days.", MaxTokenDays)
	case len(existing) >= maxTokensPerUser:
		return row, fault.New(fault.Conflict, "too_many_tokens", "A user has at most %d tokens. Revoke one first.", maxTokensPerUser)
	}
	for _, parent := range existing {
		if parent.ID != actor.Token {
			continue
		}
		row.ParentID = &parent.ID
		if row.ExpiresAt.After(parent.ExpiresAt) {
			row.ExpiresAt = parent.ExpiresAt
		}
		if row.Permissions == nil {
			row.Permissions, args["permissions"] = parent.Permissions, parent.Permissions
		}
	}
	return row, nil
}

// Authenticate returns the owner of a token, with what both they and the token
// hold now. A token that is unknown, revoked or expired is an Unauthenticated fault.
func (s *Service) Authenticate(ctx context.Context, secret string) (permit.Actor, error) {
	return s.authenticate(ctx, secret, false)
}

func (s *Service) authenticate(ctx context.Context, secret string, calendar bool) (permit.Actor, error) {
	id, err := store.New(s.db).TokenBySecret(ctx, store.TokenBySecretParams{SecretHash: hashSecret(secret), Calendar: calendar})
	if err != nil && !postgres.IsNoRows(err) {
		return permit.Actor{}, fmt.Errorf("find the token: %w", err)
	}
	actor, err := s.tokenActor(ctx, s.db, id)
	if err != nil {
		return permit.Actor{}, err
	}
	return actor, postgres.UnlessFull(store.New(s.db).TouchToken(ctx, store.TouchTokenParams{ID: id, Now: s.now(), Stale: s.now().Add(-time.Minute)}))
}

func (s *Service) tokenActor(ctx context.Context, conn postgres.Conn, id uuid.UUID) (permit.Actor, error) {
	row, err := store.New(conn).TokenByID(ctx, id)
	switch {
	case postgres.IsNoRows(err) || row.User.Disabled:
		return permit.Actor{}, fault.New(fault.Unauthenticated, "invalid_token", "The token is unknown or was revoked.")
	case err != nil:
		return permit.Actor{}, fmt.Errorf("load the token: %w", err)
	case !s.now().Before(row.ApiToken.ExpiresAt):
		return permit.Actor{}, fault.New(fault.Unauthenticated, "token_expired", "The token expired at %s.", row.ApiToken.ExpiresAt.UTC().Format(time.RFC3339))
	}
	actor, err := s.actorOf(ctx, conn, row.User)
	actor.Token, actor.Via = id, ViaToken+row.ApiToken.Name
	if err != nil || row.ApiToken.Permissions == nil {
		return actor, err
	}
	limit, err := parseStored(row.ApiToken.Permissions)
	actor.Permissions = permit.Intersect(actor.Permissions, limit)
	return actor, err
}

// Tokens lists the tokens of the actor or of a user they manage, newest first.
func (s *Service) Tokens(ctx context.Context, actor permit.Actor, username string) ([]Token, error) {
	user, err := s.visibleUser(ctx, s.db, actor, username)
	if err != nil {
		return nil, err
	}
	rows, err := store.New(s.db).ListTokens(ctx, user.ID)
	if err != nil {
		return nil, fmt.Errorf("list tokens: %w", err)
	}
	return slicex.Map(rows, tokenOf), nil
}

// RevokeToken ends a token of the actor or of a user they manage, and those made
// with it. Any token may revoke itself.
func (s *Service) RevokeToken(ctx context.Context, actor permit.Actor, username string, id uuid.UUID) error {
	action := audit.Action{Name: "token.revoke", Resource: "user:" + actor.Username, Args: map[string]any{"id": id}}
	revoke := func(tx pgx.Tx, owner uuid.UUID) error {
		name, err := store.New(tx).DeleteToken(ctx, store.DeleteTokenParams{ID: id, UserID: owner})
		if postgres.IsNoRows(err) {
			return fault.New(fault.NotFound, "token_not_found", "There is no such token. It may have been revoked already.")
		}
		action.Args["name"] = name
		return err
	}
	if actor.Token != uuid.Nil && id == actor.Token && username == actor.Username {
		return s.change(ctx, actor, &action, func(tx pgx.Tx, actor permit.Actor) error { return revoke(tx, actor.UserID) })
	}
	return s.changeUser(ctx, actor, username, &action, func(tx pgx.Tx, _ permit.Actor, user store.User) error { return revoke(tx, user.ID) })
}
