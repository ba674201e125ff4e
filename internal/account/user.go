package account

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/account/store"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
)

// AdminUsername is the account that the first start creates.
const AdminUsername = "admin"

var usernamePattern = regexp.MustCompile(`^[\pL\pN][\pL\pN._@+-]{0,127}$`)

// LocalUser describes an account that signs in with a password.
type LocalUser struct {
	Username, DisplayName, Password string
	Roles                           []string
}

// CreateFirstAdmin creates the admin account if there are no users, and reports whether it did.
func (s *Service) CreateFirstAdmin(ctx context.Context, password string) (created bool, err error) {
	err = s.db.Tx(ctx, func(tx pgx.Tx) error {
		queries := store.New(tx)
		if err := queries.LockUsers(ctx); err != nil {
			return err
		}
		if exists, err := queries.AnyUser(ctx); err != nil || exists {
			return err
		}
		created = true
		_, err := s.insertUser(ctx, tx, permit.System(), LocalUser{Username: AdminUsername, Password: password, Roles: []string{permit.Admin}})
		return err
	})
	return created && err == nil, err
}

// Provision creates an account, or sets the password of an existing one and
// leaves its roles alone. It checks no permission: it is for commands run by
// whoever controls the database.
func (s *Service) Provision(ctx context.Context, user LocalUser) (permit.Actor, error) {
	var stored store.User
	err := s.db.Tx(ctx, func(tx pgx.Tx) (err error) {
		stored, err = store.New(tx).UserByName(ctx, postgres.Text(user.Username))
		if postgres.IsNoRows(err) {
			stored, err = s.insertUser(ctx, tx, permit.System(), user)
			return err
		}
		if err != nil {
			return err
		}
		return s.setPassword(ctx, tx, permit.System(), stored, user.Password)
	})
	if err != nil {
		return permit.Actor{}, err
	}
	return s.actorOf(ctx, stored)
}

func (s *Service) insertUser(ctx context.Context, tx pgx.Tx, actor permit.Actor, user LocalUser) (store.User, error) {
	roles, err := s.allRoles(ctx, tx)
	if err := cmp.Or(err, checkUser(user, roles), checkPassword(user.Password)); err != nil {
		return store.User{}, err
	}
	hash, err := s.hasher.hash(ctx, user.Password)
	if err != nil {
		return store.User{}, err
	}
	stored, err := store.New(tx).InsertUser(ctx, store.InsertUserParams{
		Username: user.Username, DisplayName: postgres.Text(cmp.Or(user.DisplayName, user.Username)),
		PasswordHash: &hash, Roles: postgres.Texts(user.Roles), CreatedAt: s.now()})
	if err != nil {
		return store.User{}, fmt.Errorf("create the user: %w", err)
	}
	action := audit.Action{Name: "user.create", Resource: "user:" + user.Username, Args: map[string]any{"roles": user.Roles}}
	return stored, s.audit.Record(ctx, tx, actor, action, audit.Success(""))
}

func (s *Service) setPassword(ctx context.Context, tx pgx.Tx, actor permit.Actor, user store.User, password string) error {
	if err := checkPassword(password); err != nil {
		return err
	}
	hash, err := s.hasher.hash(ctx, password)
	if err != nil {
		return err
	}
	if err := store.New(tx).SetPassword(ctx, store.SetPasswordParams{ID: user.ID, PasswordHash: &hash}); err != nil {
		return fmt.Errorf("set the password: %w", err)
	}
	return s.audit.Record(ctx, tx, actor, audit.Action{Name: "user.reset_password", Resource: "user:" + user.Username}, audit.Success(""))
}

func checkUser(user LocalUser, roles []permit.Role) error {
	if !usernamePattern.MatchString(user.Username) {
		return fault.New(fault.Invalid, "bad_username", "A username has up to 128 letters, digits and . _ @ + -, and starts with a letter or digit.")
	}
	for _, name := range user.Roles {
		if !slices.ContainsFunc(roles, func(role permit.Role) bool { return role.Name == name }) {
			return fault.New(fault.Invalid, "unknown_role", "There is no role %q.", name)
		}
	}
	return nil
}
