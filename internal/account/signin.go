package account

import (
	"context"
	"fmt"
	"strings"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/account/store"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
)

// unknownUser stands in for a name that nobody has, which is often a password typed into the wrong field.
const unknownUser = "(unknown)"

// Visitor is the browser or script that is signing in.
type Visitor struct {
	Address, UserAgent string
	// Session is the one it had before, if any. Signing in ends it.
	Session uuid.UUID
}

func signInAction(username string) audit.Action {
	return audit.Action{Name: "auth.login", Resource: "user:" + username}
}

// SignIn checks a username, in any letter case, and its password, and starts a
// session. It is an Unauthenticated, Throttled or Forbidden fault if it does not. For a user
// with a second factor it is an AwaitingCode, with which SignInWithCode goes on.
func (s *Service) SignIn(ctx context.Context, username, password string, visitor Visitor) (actor permit.Actor, err error) {
	username = strings.TrimSpace(username)
	user, err := store.New(s.db).UserByName(ctx, postgres.Text(username))
	if postgres.IsNoRows(err) {
		user.Username = unknownUser
	} else if err != nil {
		return actor, fmt.Errorf("find the user: %w", err)
	}
	claimant := permit.Actor{UserID: user.ID, Username: user.Username, Via: ViaPassword, Address: visitor.Address}
	action := signInAction(user.Username)
	hash := user.PasswordHash
	if user.Disabled || s.options.NoPasswords {
		hash = nil
	}
	matches, err := s.tryPassword(ctx, claimant, action, attemptOn(user, username, visitor.Address), password, hash)
	wrong := fault.New(fault.Unauthenticated, "invalid_credentials", "Invalid credentials")
	switch {
	case err != nil:
		return actor, err
	case s.options.NoPasswords:
		return actor, s.audit.Refuse(ctx, claimant, action, passwordsOff())
	case !matches:
		return actor, s.audit.Refuse(ctx, claimant, action, wrong)
	case user.FactorSealed != nil:
		return actor, AwaitingCode{user.ID, hashSecret(*hash), s.now().Add(codeWait)}
	}
	err = s.change(ctx, claimant, &action, func(tx pgx.Tx, _ permit.Actor) error {
		latest, err := store.New(tx).UserByID(ctx, user.ID)
		if err != nil {
			return fmt.Errorf("load the user: %w", err)
		}
		// A reset, a disabling or a second factor may have landed while the password was being checked.
		if latest.Disabled || *latest.PasswordHash != *hash || latest.FactorSealed != nil {
			return wrong
		}
		actor, err = s.startSession(ctx, tx, user.ID, visitor)
		return err
	})
	return actor, err
}

// SignOut ends the actor's session.
func (s *Service) SignOut(ctx context.Context, actor permit.Actor) error {
	return s.locked(ctx, func(tx pgx.Tx) error {
		if _, err := store.New(tx).DeleteSession(ctx, store.DeleteSessionParams{ID: actor.Session, UserID: actor.UserID}); err != nil {
			return fmt.Errorf("end the session: %w", err)
		}
		return s.audit.Record(ctx, tx, actor, audit.Action{Name: "auth.logout", Resource: "user:" + actor.Username}, audit.Success(""))
	})
}

// ChangePassword sets the actor's own password and ends their other sessions.
// A wrong current password is a Forbidden fault, and is throttled like a sign-in.
func (s *Service) ChangePassword(ctx context.Context, actor permit.Actor, current, next string) error {
	action := audit.Action{Name: "auth.change_password", Resource: "user:" + actor.Username}
	user, err := store.New(s.db).UserByID(ctx, actor.UserID)
	if err != nil {
		return fmt.Errorf("load the user: %w", err)
	}
	if err := s.mayChangePassword(actor, user, current, next); err != nil {
		return s.audit.Refuse(ctx, actor, action, err)
	}
	if err := s.confirmPassword(ctx, actor, action, user, current); err != nil {
		return err
	}
	hash, err := s.hasher.hash(ctx, next)
	if err != nil {
		return err
	}
	return s.change(ctx, actor, &action, func(tx pgx.Tx, actor permit.Actor) error {
		if err := store.New(tx).SetPassword(ctx, store.SetPasswordParams{ID: user.ID, PasswordHash: &hash}); err != nil {
			return fmt.Errorf("set the password: %w", err)
		}
		if err := forgiveCodes(ctx, tx, user.ID); err != nil {
			return err
		}
		return store.New(tx).DeleteSessions(ctx, store.DeleteSessionsParams{UserID: user.ID, Keep: actor.Session})
	})
}

// confirmPassword asks a user who is signed in for their password again, and audits a refusal.
func (s *Service) confirmPassword(ctx context.Context, actor permit.Actor, action audit.Action, user store.User, password string) error {
	matches, err := s.tryPassword(ctx, actor, action, attemptOn(user, user.Username, actor.Address), password, user.PasswordHash)
	if err != nil || matches {
		return err
	}
	return s.audit.Refuse(ctx, actor, action, fault.New(fault.Forbidden, "wrong_password", "The current password is wrong."))
}

func (s *Service) mayChangePassword(actor permit.Actor, user store.User, current, next string) error {
	switch {
	case actor.Token != uuid.Nil:
		return fault.New(fault.Forbidden, "session_needed", "A token cannot change its owner's password.")
	case user.Issuer != "":
		return noPassword(user)
	case next == current:
		return fault.New(fault.Invalid, "same_password", "The new password must differ from the current one.")
	}
	return checkPassword(next)
}

func passwordsOff() error {
	return fault.New(fault.Forbidden, "passwords_off", "Local passwords are switched off. Use single sign-on.")
}

func noPassword(user store.User) error {
	return fault.New(fault.Conflict, "sso_user", "%s uses single sign-on, and has no password here.", user.Username)
}
