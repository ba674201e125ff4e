// Package account keeps users and their roles, and signs them in.
package account

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/semaphore"

	"github.com/saltern/saltern/internal/account/store"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
)

// ViaPassword is Actor.Via for a local account.
const ViaPassword = "password"

// Service manages accounts.
type Service struct {
	db     *postgres.DB
	audit  *audit.Log
	now    func() time.Time
	hasher hasher
	roles  []permit.Role
}

// NewService returns the service for the accounts in db.
func NewService(db *postgres.DB, log *audit.Log, now func() time.Time) *Service {
	return &Service{db: db, audit: log, now: now, hasher: hasher{semaphore.NewWeighted(concurrentHashes)}, roles: permit.BuiltInRoles()}
}

// SignIn checks a username, in any letter case, and its password. Every attempt is audited.
func (s *Service) SignIn(ctx context.Context, username, password, address string) (permit.Actor, error) {
	user, err := store.New(s.db).UserByName(ctx, postgres.Text(username))
	if err != nil && !postgres.IsNoRows(err) {
		return permit.Actor{}, fmt.Errorf("find the user: %w", err)
	}
	if err != nil {
		// People type passwords into the name field, so an unknown name is not recorded.
		user.Username = "(unknown)"
	}
	matches, err := s.hasher.matches(ctx, password, user.PasswordHash)
	if err != nil {
		return permit.Actor{}, err
	}
	actor, err := s.actorOf(ctx, user)
	if err != nil {
		return permit.Actor{}, err
	}
	actor.Via, actor.Address = ViaPassword, address
	action := audit.Action{Name: "auth.login", Resource: "user:" + user.Username}
	if !matches || user.Disabled {
		return permit.Actor{}, s.audit.Refuse(ctx, actor, action, fault.New(fault.Unauthenticated, "invalid_credentials", "Invalid credentials"))
	}
	return actor, s.audit.Record(ctx, s.db, actor, action, audit.Success(""))
}

// SignOut records that the actor ended their session.
func (s *Service) SignOut(ctx context.Context, actor permit.Actor) error {
	return s.audit.Record(ctx, s.db, actor, audit.Action{Name: "auth.logout", Resource: "user:" + actor.Username}, audit.Success(""))
}

// Actor returns a user with the permissions they hold now. A user who is gone
// or disabled is an Unauthenticated fault.
func (s *Service) Actor(ctx context.Context, id uuid.UUID) (permit.Actor, error) {
	user, err := store.New(s.db).UserByID(ctx, id)
	if postgres.IsNoRows(err) || user.Disabled {
		return permit.Actor{}, fault.New(fault.Unauthenticated, "account_disabled", "The account is disabled.")
	}
	if err != nil {
		return permit.Actor{}, fmt.Errorf("load the user: %w", err)
	}
	return s.actorOf(ctx, user)
}

func (s *Service) actorOf(ctx context.Context, user store.User) (permit.Actor, error) {
	roles, err := s.allRoles(ctx, s.db)
	actor := permit.Actor{UserID: user.ID, Username: user.Username, DisplayName: user.DisplayName, Roles: user.Roles}
	for _, role := range roles {
		if slices.Contains(user.Roles, role.Name) {
			actor.Permissions = append(actor.Permissions, role.Permissions...)
		}
	}
	return actor, err
}
