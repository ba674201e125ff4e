// Package account keeps users, roles, sessions and API tokens, and signs people in.
package account

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/semaphore"

	"github.com/saltern/saltern/internal/account/store"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/seal"
)

// Topic is signalled when a user, role, session or token changes.
const Topic postgres.Topic = "accounts"

// The values of Actor.Via. ViaToken is followed by the token's name.
const (
	ViaPassword = "password"
	ViaSSO      = "sso"
	ViaToken    = "token:"
)

// Options say how people sign in. The zero value allows passwords alone.
type Options struct {
	// SessionIdle ends a session that nobody uses. The default is an hour.
	SessionIdle time.Duration
	// SessionLifetime ends any session. The default is 8 hours.
	SessionLifetime time.Duration
	// NoPasswords switches local passwords off.
	NoPasswords bool
	// Provider, if set, offers single sign-on.
	Provider *Provider
	// Key encrypts second factors.
	Key seal.Key
	// Site, if set, tells this console from others in an authenticator app.
	Site string
	// HashKiB is the memory that hashing a password takes. Only tests lower it.
	HashKiB uint32
	// AfterHash, if set, is called each time a password has been hashed, which leaves 19 MiB of garbage.
	AfterHash func()
}

// Service manages accounts.
type Service struct {
	db      *postgres.DB
	audit   *audit.Log
	now     func() time.Time
	findIDs FindIDs
	options Options
	hasher  hasher
	// checks bounds the password attempts that count as failures while they are still being checked.
	checks  *semaphore.Weighted
	builtIn []permit.Role
}

// NewService returns the service for the accounts in db. Only previews of permissions need findIDs.
func NewService(db *postgres.DB, log *audit.Log, now func() time.Time, findIDs FindIDs, options Options) *Service {
	options.SessionIdle, options.SessionLifetime = cmp.Or(options.SessionIdle, time.Hour), cmp.Or(options.SessionLifetime, 8*time.Hour)
	s := &Service{db: db, audit: log, now: now, findIDs: findIDs, options: options, builtIn: permit.BuiltInRoles(),
		hasher: hasher{semaphore.NewWeighted(concurrentHashes), cmp.Or(options.HashKiB, defaultHashKiB), options.AfterHash}, checks: semaphore.NewWeighted(concurrentHashes)}
	log.SpellUsersWith(s.spell)
	return s
}

// spell returns a username as its user has it, or "" if there is no such user.
func (s *Service) spell(ctx context.Context, typed string) (string, error) {
	user, err := store.New(s.db).UserByName(ctx, typed)
	if postgres.IsNoRows(err) {
		return "", nil
	}
	return user.Username, err
}

// Options returns the options in force, with their defaults filled in.
func (s *Service) Options() Options {
	return s.options
}

// Actor returns a user with the permissions they hold now. A user who is gone
// or disabled is an Unauthenticated fault.
func (s *Service) Actor(ctx context.Context, id uuid.UUID) (permit.Actor, error) {
	user, err := store.New(s.db).UserByID(ctx, id)
	if postgres.IsNoRows(err) || user.Disabled {
		return permit.Actor{}, accountDisabled()
	}
	if err != nil {
		return permit.Actor{}, fmt.Errorf("load the user: %w", err)
	}
	return s.actorOf(ctx, s.db, user)
}

// Refresh returns the actor of a request as they are now. It is an
// Unauthenticated fault if their session or token has ended.
func (s *Service) Refresh(ctx context.Context, actor permit.Actor) (permit.Actor, error) {
	return s.refresh(ctx, s.db, actor)
}

func (s *Service) refresh(ctx context.Context, conn postgres.Conn, actor permit.Actor) (fresh permit.Actor, err error) {
	switch {
	case actor.Session != uuid.Nil:
		fresh, _, err = s.loadSession(ctx, conn, actor.Session)
	case actor.Token != uuid.Nil:
		fresh, err = s.tokenActor(ctx, conn, actor.Token)
	default:
		return actor, nil
	}
	fresh.Address = actor.Address
	return fresh, err
}

func (s *Service) actorOf(ctx context.Context, conn postgres.Conn, user store.User) (permit.Actor, error) {
	roles, err := s.rolesNamed(ctx, conn, user.Roles)
	return permit.Actor{UserID: user.ID, Username: user.Username, DisplayName: user.DisplayName,
		Roles: user.Roles, Permissions: permissionsOf(roles)}, err
}

// locked runs work while no other process changes an account, and then tells open pages.
func (s *Service) locked(ctx context.Context, work func(tx pgx.Tx) error) error {
	return s.db.Tx(ctx, func(tx pgx.Tx) error {
		if err := store.New(tx).LockAccounts(ctx); err != nil {
			return fmt.Errorf("lock the accounts: %w", err)
		}
		if err := work(tx); err != nil {
			return err
		}
		return postgres.Signal(ctx, tx, Topic)
	})
}

// change makes one audited change. work gets the actor as they are once the lock
// is held, so that nothing slips in behind a revocation, and may add to action.
func (s *Service) change(ctx context.Context, actor permit.Actor, action *audit.Action, work func(tx pgx.Tx, actor permit.Actor) error) error {
	err := s.locked(ctx, func(tx pgx.Tx) error {
		fresh, err := s.refresh(ctx, tx, actor)
		if err != nil {
			return err
		}
		if err := work(tx, fresh); err != nil {
			return err
		}
		return s.audit.Record(ctx, tx, actor, *action, audit.Success(""))
	})
	if err == nil || fault.Is(err, fault.Internal) {
		return err
	}
	return s.audit.Refuse(ctx, actor, *action, err)
}

// requireHeld refuses an actor who lacks any of permissions. The message ends with what they lack.
func requireHeld(actor permit.Actor, permissions []permit.Permission, message string) error {
	if lacking := actor.Lacks(permissions); len(lacking) > 0 {
		return fault.New(fault.Forbidden, "not_held", "%s: %s.", message, fault.Names(permit.Texts(lacking)))
	}
	return nil
}

func requireGrantable(actor permit.Actor, permissions []permit.Permission) error {
	return requireHeld(actor, permissions, "You cannot grant what you do not hold")
}

func accountDisabled() error {
	return fault.New(fault.Unauthenticated, "account_disabled", "The account is disabled.")
}
