package account

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/account/store"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/prose"
	"github.com/saltern/saltern/internal/revision"
)

const maxNameLength = 128

const maxUsername = 128

// Counting in the pattern would compile the Unicode classes once for each character, into megabytes.
var usernamePattern = regexp.MustCompile(`^[\pL\pN][\pL\pN._@+-]*$`)

func isUsername(name string) bool {
	return usernamePattern.MatchString(name) && utf8.RuneCountInString(name) <= maxUsername
}

// LocalUser describes an account that signs in with a password.
type LocalUser struct {
	Username, DisplayName, Password string
	Roles                           []string
}

// UserUpdate holds the fields to change.
type UserUpdate struct {
	DisplayName *string
	Roles       *[]string
	Disabled    *bool
}

// CreateUser creates a local account, whose password must be changed at the first sign-in.
func (s *Service) CreateUser(ctx context.Context, actor permit.Actor, user LocalUser) (created User, err error) {
	user.Username = strings.TrimSpace(user.Username)
	action := audit.Action{Name: "user.create", Resource: "user:" + user.Username, Args: map[string]any{}}
	if err := actor.Require(permit.ManageUser, user.Username); err != nil {
		return created, s.audit.Refuse(ctx, actor, action, err)
	}
	hash, hashErr := s.newHash(ctx, user.Password)
	err = s.change(ctx, actor, &action, func(tx pgx.Tx, actor permit.Actor) error {
		if s.options.NoPasswords {
			return passwordsOff()
		}
		names, err := s.grantable(ctx, tx, actor, user.Roles, action.Args)
		if err := cmp.Or(actor.Require(permit.ManageUser, user.Username), err, hashErr); err != nil {
			return err
		}
		row, err := s.insertUser(ctx, tx, store.InsertUserParams{Username: user.Username, DisplayName: user.DisplayName,
			PasswordHash: hash, MustChangePassword: true, Roles: names})
		created = s.userOf(row)
		return err
	})
	return created, err
}

// grantable checks that roles exist and that the actor may give them, and notes them in args.
func (s *Service) grantable(ctx context.Context, tx pgx.Tx, actor permit.Actor, names []string, args map[string]any) ([]string, error) {
	roles, err := s.existingRoles(ctx, tx, names)
	if err != nil {
		return nil, err
	}
	args["roles"] = namesOf(roles)
	return namesOf(roles), requireGrantable(actor, permissionsOf(roles))
}

func (s *Service) insertUser(ctx context.Context, tx pgx.Tx, user store.InsertUserParams) (store.User, error) {
	if !isUsername(user.Username) {
		return store.User{}, fault.New(fault.Invalid, "bad_username", "A username has up to %d letters, digits and . _ @ + -, and starts with a letter or digit.", maxUsername)
	}
	user.DisplayName, user.CreatedAt = cmp.Or(strings.TrimSpace(user.DisplayName), user.Username), s.now()
	if err := checkText("A name", user.DisplayName, 1, maxNameLength); err != nil {
		return store.User{}, err
	}
	taken, err := nameTaken(ctx, tx, user.Username)
	if err != nil {
		return store.User{}, err
	}
	if taken {
		return store.User{}, fault.New(fault.Conflict, "user_exists", "The username %s is taken.", user.Username)
	}
	return store.New(tx).InsertUser(ctx, user)
}

// nameTaken also keeps back the name that Saltern itself has in the audit log.
func nameTaken(ctx context.Context, tx pgx.Tx, username string) (bool, error) {
	_, err := store.New(tx).UserByName(ctx, username)
	if postgres.IsNoRows(err) {
		return strings.EqualFold(username, permit.System().Username), nil
	}
	return true, err
}

// UpdateUser changes a user whom the actor manages. Disabling ends their
// sessions and tokens. A change that leaves no admin who can sign in is a Conflict.
func (s *Service) UpdateUser(ctx context.Context, actor permit.Actor, username string, update UserUpdate) (updated User, err error) {
	action := audit.Action{Name: "user.update", Args: map[string]any{}}
	if update.Disabled != nil && update.DisplayName == nil && update.Roles == nil {
		action.Name = map[bool]string{true: "user.disable", false: "user.enable"}[*update.Disabled]
	}
	err = s.changeUser(ctx, actor, username, &action, func(tx pgx.Tx, actor permit.Actor, user store.User) (err error) {
		if err := actor.Require(permit.ManageUser, user.Username); err != nil {
			return err
		}
		if user.Issuer != "" && (update.DisplayName != nil || update.Roles != nil) {
			return fault.New(fault.Conflict, "sso_user", "The name and roles of %s come from the identity provider at each sign-in. Change them there.", user.Username)
		}
		if err := revision.Check(ctx, s.userOf(user).Fields()); err != nil {
			return err
		}
		wasAdmin := !user.Disabled && slices.Contains(user.Roles, permit.Admin) && slices.Contains(s.issuers(), user.Issuer)
		if update.DisplayName != nil {
			user.DisplayName = cmp.Or(strings.TrimSpace(*update.DisplayName), user.Username)
			if err := checkText("A name", user.DisplayName, 1, maxNameLength); err != nil {
				return err
			}
			action.Args["display_name"] = user.DisplayName
		}
		if update.Roles != nil {
			action.Args["previous_roles"] = user.Roles
			if user.Roles, err = s.grantable(ctx, tx, actor, *update.Roles, action.Args); err != nil {
				return err
			}
		}
		if update.Disabled != nil {
			user.Disabled, action.Args["disabled"] = *update.Disabled, *update.Disabled
		}
		updated = s.userOf(user)
		if err := saveUser(ctx, tx, user); err != nil || !wasAdmin {
			return err
		}
		if remains, err := store.New(tx).AnyAdmin(ctx, s.issuers()); err != nil || remains {
			return err
		}
		return fault.New(fault.Conflict, "last_admin", "%s is the last admin who can sign in. Make someone else an admin first.", user.Username)
	})
	return updated, err
}

func saveUser(ctx context.Context, tx pgx.Tx, user store.User) error {
	if err := store.New(tx).UpdateUser(ctx, store.UpdateUserParams{ID: user.ID, DisplayName: user.DisplayName,
		Roles: postgres.Texts(user.Roles), Disabled: user.Disabled}); err != nil {
		return fmt.Errorf("update the user: %w", err)
	}
	if user.Disabled {
		return revokeCredentials(ctx, tx, user.ID)
	}
	return nil
}

// ResetPassword gives another local user a temporary password, ends their
// sessions and tokens, and lifts their throttling.
func (s *Service) ResetPassword(ctx context.Context, actor permit.Actor, username, password string) error {
	action := audit.Action{Name: "user.reset_password", Resource: "user:" + username}
	if err := actor.Require(permit.ManageUser); err != nil {
		return s.audit.Refuse(ctx, actor, action, err)
	}
	hash, hashErr := s.newHash(ctx, password)
	return s.changeUser(ctx, actor, username, &action, func(tx pgx.Tx, actor permit.Actor, user store.User) error {
		switch {
		case user.ID == actor.UserID:
			return fault.New(fault.Conflict, "own_password", "Change your own password under Your account, which asks for the current one.")
		case hashErr != nil:
			return hashErr
		}
		return resetPassword(ctx, tx, user, hash)
	})
}

func resetPassword(ctx context.Context, tx pgx.Tx, user store.User, hash *string) error {
	if user.Issuer != "" {
		return noPassword(user)
	}
	if err := store.New(tx).SetPassword(ctx, store.SetPasswordParams{ID: user.ID, PasswordHash: hash, MustChangePassword: true}); err != nil {
		return fmt.Errorf("set the password: %w", err)
	}
	if err := store.New(tx).ForgiveAttempts(ctx, store.ForgiveAttemptsParams{Account: user.ID.String(), Everywhere: true}); err != nil {
		return fmt.Errorf("lift the throttling: %w", err)
	}
	if err := forgiveCodes(ctx, tx, user.ID); err != nil {
		return err
	}
	return revokeCredentials(ctx, tx, user.ID)
}

// checkText refuses text that is not one line of the given length.
func checkText(what, text string, least, most int) error {
	if utf8.RuneCountInString(text) < least || !prose.IsOneLine(text, most) {
		return fault.New(fault.Invalid, "bad_text", "%s is one line of %d to %d characters.", what, least, most)
	}
	return nil
}
