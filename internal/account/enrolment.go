package account

import (
	"context"
	"fmt"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/pquerna/otp"
	"github.com/pquerna/otp/totp"

	"github.com/saltern/saltern/internal/account/store"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
)

// Enrolment is what an authenticator app is given: the Secret to type, or the URI to scan.
type Enrolment struct {
	Secret, URI string
}

func enrolmentPlace(session uuid.UUID) string { return "enrolment:" + session.String() }

// Enrolment returns a secret for the actor's app. It stays the same for their
// session, so that a page can be loaded again, and has no effect until EnableFactor.
func (s *Service) Enrolment(ctx context.Context, actor permit.Actor) (enrolment Enrolment, err error) {
	if _, err := s.ownAccount(ctx, actor); err != nil {
		return enrolment, err
	}
	err = s.db.Tx(ctx, func(tx pgx.Tx) error {
		key, err := s.pendingKey(ctx, tx, actor)
		if err == nil && key == nil {
			key, err = s.draftKey(ctx, tx, actor)
		}
		if err == nil {
			enrolment = Enrolment{key.Secret(), key.URL()}
		}
		return err
	})
	return enrolment, err
}

// pendingKey returns nil if the session has been shown none that can still be read.
func (s *Service) pendingKey(ctx context.Context, tx pgx.Tx, actor permit.Actor) (*otp.Key, error) {
	sealed, err := store.New(tx).LockEnrolment(ctx, actor.Session)
	if err != nil {
		return nil, fmt.Errorf("load the session: %w", err)
	}
	if uri, err := s.options.Key.Open(enrolmentPlace(actor.Session), sealed); err == nil {
		return otp.NewKeyFromURL(string(uri))
	}
	return nil, nil
}

func (s *Service) draftKey(ctx context.Context, tx pgx.Tx, actor permit.Actor) (*otp.Key, error) {
	name := actor.Username
	// An app replaces an entry of the same name, which would be that of another console.
	if s.options.Site != "" {
		name += " at " + s.options.Site
	}
	key, err := totp.Generate(totp.GenerateOpts{Issuer: "Saltern", AccountName: name, Period: codePeriod, Digits: codeDigits})
	if err != nil {
		return nil, err
	}
	sealed, err := s.options.Key.Seal(ctx, tx, enrolmentPlace(actor.Session), []byte(key.URL()))
	if err != nil {
		return nil, err
	}
	return key, store.New(tx).SetEnrolment(ctx, store.SetEnrolmentParams{ID: actor.Session, Enrolment: sealed})
}

// EnableFactor makes the session's Enrolment the actor's second factor, in place of any other, given a code
// from it. It ends their other sessions, and returns new recovery codes for the only time.
func (s *Service) EnableFactor(ctx context.Context, actor permit.Actor, password, code string) (recoveryCodes []string, err error) {
	err = s.changeFactor(ctx, actor, password, "auth.enable_second_factor", func(tx pgx.Tx, user *store.User) error {
		key, err := s.pendingKey(ctx, tx, actor)
		if err != nil {
			return err
		}
		if key == nil {
			return fault.New(fault.Conflict, "no_enrolment", "This session has no secret to confirm. Give your app a new one first.")
		}
		if user.FactorStep = stepOf(tidyCode(code), key.Secret(), s.now()); user.FactorStep == 0 {
			return wrongCode(fault.Invalid)
		}
		if user.FactorSealed, err = s.options.Key.Seal(ctx, tx, factorPlace(user.ID), []byte(key.Secret())); err != nil {
			return err
		}
		recoveryCodes, user.RecoveryCodes = newRecoveryCodes(user.ID)
		if err := store.New(tx).SetEnrolment(ctx, store.SetEnrolmentParams{ID: actor.Session}); err != nil {
			return err
		}
		return store.New(tx).DeleteSessions(ctx, store.DeleteSessionsParams{UserID: user.ID, Keep: actor.Session})
	})
	return recoveryCodes, err
}

// RenewRecoveryCodes replaces the actor's recovery codes, and returns the new ones for the only time.
func (s *Service) RenewRecoveryCodes(ctx context.Context, actor permit.Actor, password string) (recoveryCodes []string, err error) {
	err = s.changeFactor(ctx, actor, password, "auth.renew_recovery_codes", func(_ pgx.Tx, user *store.User) error {
		if user.FactorSealed == nil {
			return noFactor(*user)
		}
		recoveryCodes, user.RecoveryCodes = newRecoveryCodes(user.ID)
		return nil
	})
	return recoveryCodes, err
}

// DisableFactor turns the actor's second factor off, unless one of their roles requires it.
func (s *Service) DisableFactor(ctx context.Context, actor permit.Actor, password string) error {
	return s.changeFactor(ctx, actor, password, "auth.disable_second_factor", func(tx pgx.Tx, user *store.User) error {
		requiring, err := factorRolesAmong(ctx, tx, user.Roles)
		switch {
		case err != nil:
			return err
		case user.FactorSealed == nil:
			return noFactor(*user)
		case len(requiring) > 0:
			return fault.New(fault.Conflict, "second_factor_needed", "The role %s requires a second factor.", requiring[0])
		}
		*user = store.User{ID: user.ID}
		return nil
	})
}

// changeFactor stores what work makes of the actor's own second factor. It asks for their password, so that an open browser is not enough.
func (s *Service) changeFactor(ctx context.Context, actor permit.Actor, password, name string, work func(pgx.Tx, *store.User) error) error {
	action := audit.Action{Name: name, Resource: "user:" + actor.Username}
	user, err := s.ownAccount(ctx, actor)
	if err != nil {
		return s.audit.Refuse(ctx, actor, action, err)
	}
	if err := s.confirmPassword(ctx, actor, action, user, password); err != nil {
		return err
	}
	return s.change(ctx, actor, &action, func(tx pgx.Tx, _ permit.Actor) error {
		user, err := store.New(tx).UserByID(ctx, actor.UserID)
		if err != nil {
			return fmt.Errorf("load the user: %w", err)
		}
		if err := work(tx, &user); err != nil {
			return err
		}
		return saveFactor(ctx, tx, user)
	})
}

// ownAccount returns the actor's account, if they may set up its second factor.
func (s *Service) ownAccount(ctx context.Context, actor permit.Actor) (store.User, error) {
	user, err := store.New(s.db).UserByID(ctx, actor.UserID)
	switch {
	case err != nil:
		return user, fmt.Errorf("load the user: %w", err)
	case actor.Session == uuid.Nil:
		return user, fault.New(fault.Forbidden, "session_needed", "A token cannot change its owner's second factor.")
	case user.Issuer != "":
		return user, fault.New(fault.Conflict, "sso_user", "%s uses single sign-on, so the identity provider asks for any second factor.", user.Username)
	case user.MustChangePassword:
		return user, passwordChangeNeeded()
	}
	return user, nil
}
