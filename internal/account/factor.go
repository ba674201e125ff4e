package account

import (
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/account/store"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/seal"
)

// Factor is the state of a user's second factor.
type Factor string

// The states. An unreadable one was stored under another secret key: it is still asked for, and only recovery codes pass.
const (
	FactorOff        Factor = "off"
	FactorOn         Factor = "on"
	FactorUnreadable Factor = "unreadable"
)

func factorPlace(user uuid.UUID) string { return "factor:" + user.String() }

func factorUnder(key seal.Key, user store.User) Factor {
	if user.FactorSealed == nil {
		return FactorOff
	}
	if _, err := key.Open(factorPlace(user.ID), user.FactorSealed); err != nil {
		return FactorUnreadable
	}
	return FactorOn
}

func (s *Service) factorOf(user store.User) Factor { return factorUnder(s.options.Key, user) }

// UnreadableFactors names the enabled users whose second factor key does not open.
func UnreadableFactors(ctx context.Context, conn postgres.Conn, key seal.Key) (usernames []string, err error) {
	users, err := store.New(conn).UsersWithFactors(ctx)
	for _, user := range users {
		if factorUnder(key, user) == FactorUnreadable {
			usernames = append(usernames, user.Username)
		}
	}
	return usernames, err
}

func saveFactor(ctx context.Context, tx pgx.Tx, user store.User) error {
	if err := store.New(tx).SetFactor(ctx, store.SetFactorParams{ID: user.ID, FactorSealed: user.FactorSealed, FactorStep: user.FactorStep,
		RecoveryCodes: append([][]byte{}, user.RecoveryCodes...)}); err != nil {
		return fmt.Errorf("store the second factor: %w", err)
	}
	return nil
}

// FactorRoles returns those of the user's roles that require a second factor.
func (s *Service) FactorRoles(ctx context.Context, user User) ([]string, error) {
	return factorRolesAmong(ctx, s.db, user.Roles)
}

func factorRolesAmong(ctx context.Context, conn postgres.Conn, roles []string) ([]string, error) {
	requiring, err := store.New(conn).FactorRoles(ctx)
	if err != nil {
		return nil, fmt.Errorf("list the roles that require a second factor: %w", err)
	}
	return slices.DeleteFunc(slices.Clone(roles), func(role string) bool { return !slices.Contains(requiring, role) }), nil
}

// RequireFactor says whether the local users of a role, built-in or custom, need a second
// factor. From their next request, those without one can do nothing but set it up.
func (s *Service) RequireFactor(ctx context.Context, actor permit.Actor, role string, required bool) error {
	action := audit.Action{Name: "role.require_second_factor", Resource: "role:" + role, Args: map[string]any{"required": required}}
	return s.change(ctx, actor, &action, func(tx pgx.Tx, actor permit.Actor) error {
		if _, err := s.controlledRole(ctx, tx, actor, role); err != nil {
			return err
		}
		if !required {
			return store.New(tx).DeleteFactorRole(ctx, role)
		}
		// Its users would be shut out if they could not set one up.
		if err := s.options.Key.Check(ctx, tx); err != nil {
			return err
		}
		return store.New(tx).AddFactorRole(ctx, role)
	})
}

// ResetFactor takes away the second factor of another user, who has lost it, and ends their sessions.
func (s *Service) ResetFactor(ctx context.Context, actor permit.Actor, username string) error {
	action := audit.Action{Name: "user.reset_second_factor", Resource: "user:" + username}
	if err := actor.Require(permit.ManageUser); err != nil {
		return s.audit.Refuse(ctx, actor, action, err)
	}
	return s.changeUser(ctx, actor, username, &action, func(tx pgx.Tx, actor permit.Actor, user store.User) error {
		switch {
		case user.ID == actor.UserID:
			return fault.New(fault.Conflict, "own_second_factor", "Change your own second factor under Your account, which asks for your password.")
		case user.FactorSealed == nil:
			return noFactor(user)
		}
		if err := saveFactor(ctx, tx, store.User{ID: user.ID}); err != nil {
			return err
		}
		if err := forgiveCodes(ctx, tx, user.ID); err != nil {
			return err
		}
		return store.New(tx).DeleteSessions(ctx, store.DeleteSessionsParams{UserID: user.ID})
	})
}

func noFactor(user store.User) error {
	return fault.New(fault.Conflict, "no_second_factor", "%s has no second factor.", user.Username)
}

func enrolmentNeeded() *fault.Error {
	return fault.New(fault.Forbidden, "second_factor_setup_required", "Your role requires a second factor. Set one up first.")
}
