package account

import (
	"context"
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
	"github.com/saltern/saltern/internal/revision"
	"github.com/saltern/saltern/internal/slicex"
)

// User is an account.
type User struct {
	ID                    uuid.UUID
	Username, DisplayName string
	// Issuer and Subject identify a single sign-on user. A local one has neither.
	Issuer, Subject              string
	Roles                        []string
	Disabled, MustChangePassword bool
	CreatedAt                    time.Time
	SignedInAt                   *time.Time
	Factor                       Factor
	// RecoveryCodes counts those that are unused.
	RecoveryCodes int
}

// Local reports whether the user signs in with a password.
func (u User) Local() bool { return u.Issuer == "" }

// Fields are what an edit can change.
func (u User) Fields() revision.Fields {
	return revision.Fields{"Full name": u.DisplayName, "Roles": u.Roles, "Disabled": u.Disabled}
}

func (s *Service) userOf(row store.User) User {
	return User{row.ID, row.Username, row.DisplayName, row.Issuer, row.Subject, row.Roles, row.Disabled, row.MustChangePassword, row.CreatedAt, row.SignedInAt,
		s.factorOf(row), len(row.RecoveryCodes)}
}

// CountUsers counts the users that the actor manages and whose names or roles contain search.
func (s *Service) CountUsers(ctx context.Context, actor permit.Actor, search string) (int, error) {
	if err := actor.Require(permit.ManageUser); err != nil {
		return 0, err
	}
	count, err := store.New(s.db).CountUsers(ctx, store.CountUsersParams{Scope: actor.Scope(permit.ManageUser), Search: postgres.Contains(search)})
	return int(count), err
}

// Users lists what CountUsers counts, by name.
func (s *Service) Users(ctx context.Context, actor permit.Actor, search string, page postgres.Page) ([]User, error) {
	if err := actor.Require(permit.ManageUser); err != nil {
		return nil, err
	}
	rows, err := store.New(s.db).ListUsers(ctx, store.ListUsersParams{Scope: actor.Scope(permit.ManageUser), Search: postgres.Contains(search),
		RowLimit: int64(page.Limit), RowOffset: int64(page.Offset)})
	if err != nil {
		return nil, fmt.Errorf("list users: %w", err)
	}
	return slicex.Map(rows, s.userOf), nil
}

// User returns the actor's own account or one that they manage. Any other is not found.
func (s *Service) User(ctx context.Context, actor permit.Actor, username string) (User, error) {
	row, err := s.visibleUser(ctx, s.db, actor, username)
	return s.userOf(row), err
}

func (s *Service) visibleUser(ctx context.Context, conn postgres.Conn, actor permit.Actor, username string) (store.User, error) {
	user, err := store.New(conn).UserByName(ctx, postgres.Text(strings.TrimSpace(username)))
	switch {
	case err != nil && !postgres.IsNoRows(err):
		return store.User{}, fmt.Errorf("find the user: %w", err)
	case err == nil && (user.ID == actor.UserID || actor.Can(permit.ManageUser, user.Username)):
		return user, nil
	case !actor.CanSome(permit.ManageUser):
		return store.User{}, actor.Require(permit.ManageUser)
	}
	return store.User{}, fault.New(fault.NotFound, "user_not_found", "There is no user %q.", postgres.Clip(username, maxNameLength))
}

// changeUser is change for the actor's own account or one they manage. Whoever
// controls an account gains its permissions, so the actor must hold them already.
func (s *Service) changeUser(ctx context.Context, actor permit.Actor, username string, action *audit.Action, work func(tx pgx.Tx, actor permit.Actor, user store.User) error) error {
	action.Resource = "user:" + username
	return s.change(ctx, actor, action, func(tx pgx.Tx, actor permit.Actor) error {
		user, err := s.visibleUser(ctx, tx, actor, username)
		if err != nil {
			return err
		}
		action.Resource = "user:" + user.Username
		target, err := s.actorOf(ctx, tx, user)
		if err != nil {
			return err
		}
		if err := requireHeld(actor, target.Permissions, "You cannot change "+user.Username+", who holds permissions that you do not"); err != nil {
			return err
		}
		return work(tx, actor, user)
	})
}
