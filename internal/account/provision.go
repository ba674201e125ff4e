package account

// What follows checks no permission: it is for whoever controls the database.

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/account/store"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
)

// AdminUsername is the account that the first start creates.
const AdminUsername = "admin"

// CommandLine is the actor of `saltern user`. It holds every permission.
func (s *Service) CommandLine() permit.Actor {
	actor := permit.System()
	actor.Via, actor.Permissions = "command line", permissionsOf(s.builtIn)
	return actor
}

// CreateFirstAdmin creates the admin account if there are no users, and reports whether it did.
func (s *Service) CreateFirstAdmin(ctx context.Context, password string) (created bool, err error) {
	hash, hashErr := s.newHash(ctx, password)
	err = s.locked(ctx, func(tx pgx.Tx) error {
		if exists, err := store.New(tx).AnyUser(ctx); err != nil || exists {
			return err
		}
		if hashErr != nil {
			return hashErr
		}
		created = true
		_, err := s.provisionUser(ctx, tx, LocalUser{Username: AdminUsername, Roles: []string{permit.Admin}}, hash)
		return err
	})
	return created && err == nil, err
}

// Provision creates an account, or sets the password of an existing one and
// leaves its roles and sessions alone.
func (s *Service) Provision(ctx context.Context, user LocalUser) (permit.Actor, error) {
	hash, err := s.newHash(ctx, user.Password)
	if err != nil {
		return permit.Actor{}, err
	}
	var stored store.User
	err = s.locked(ctx, func(tx pgx.Tx) (err error) {
		stored, err = store.New(tx).UserByName(ctx, postgres.Text(user.Username))
		if postgres.IsNoRows(err) {
			stored, err = s.provisionUser(ctx, tx, user, hash)
			return err
		}
		if err != nil {
			return err
		}
		// A new hash of the same password would refuse a sign-in that is under way.
		if same, err := s.hasher.matches(ctx, user.Password, stored.PasswordHash); err != nil || same {
			return err
		}
		if err := store.New(tx).SetPassword(ctx, store.SetPasswordParams{ID: stored.ID, PasswordHash: hash}); err != nil {
			return fmt.Errorf("set the password: %w", err)
		}
		return s.audit.Record(ctx, tx, permit.System(), audit.Action{Name: "user.reset_password", Resource: "user:" + stored.Username}, audit.Success(""))
	})
	if err != nil {
		return permit.Actor{}, err
	}
	return s.actorOf(ctx, s.db, stored)
}

func (s *Service) provisionUser(ctx context.Context, tx pgx.Tx, user LocalUser, hash *string) (store.User, error) {
	roles, err := s.existingRoles(ctx, tx, user.Roles)
	if err != nil {
		return store.User{}, err
	}
	stored, err := s.insertUser(ctx, tx, store.InsertUserParams{Username: user.Username, DisplayName: user.DisplayName, PasswordHash: hash, Roles: namesOf(roles)})
	if err != nil {
		return store.User{}, err
	}
	action := audit.Action{Name: "user.create", Resource: "user:" + user.Username, Args: map[string]any{"roles": stored.Roles}}
	return stored, s.audit.Record(ctx, tx, permit.System(), action, audit.Success(""))
}

// Recover lets a local user back in: it resets their password as ResetPassword
// does, enables them and, if asked, makes them an admin.
func (s *Service) Recover(ctx context.Context, username, password string, makeAdmin bool) error {
	hash, err := s.newHash(ctx, password)
	if err != nil {
		return err
	}
	action := audit.Action{Name: "user.recover", Args: map[string]any{"make_admin": makeAdmin}}
	return s.changeUser(ctx, s.CommandLine(), username, &action, func(tx pgx.Tx, _ permit.Actor, user store.User) error {
		if err := resetPassword(ctx, tx, user, hash); err != nil {
			return err
		}
		if user.Disabled = false; makeAdmin && !slices.Contains(user.Roles, permit.Admin) {
			user.Roles = append(user.Roles, permit.Admin)
		}
		return saveUser(ctx, tx, user)
	})
}

// ProvisionRole creates or replaces a custom role.
func (s *Service) ProvisionRole(ctx context.Context, name string, permissions ...string) error {
	action := audit.Action{Name: "role.provision", Resource: "role:" + name, Args: map[string]any{}}
	return s.change(ctx, permit.System(), &action, func(tx pgx.Tx, _ permit.Actor) error {
		return s.saveRole(ctx, tx, s.CommandLine(), RoleDraft{Name: name, Permissions: permissions}, action.Args)
	})
}
