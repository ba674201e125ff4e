package account

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/account/store"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
)

// codeWait is how long a right password waits for its code.
const codeWait = 5 * time.Minute

// AwaitingCode is the error of a sign-in whose password was right, and that needs a code too.
// It stands for the password, so it must not leave the server.
type AwaitingCode struct {
	User uuid.UUID
	// Password is a digest of its hash, by which a change of password ends the sign-in.
	Password []byte
	Until    time.Time
}

func (h AwaitingCode) Error() string { return h.Unwrap().Error() }

func (h AwaitingCode) Unwrap() error {
	return fault.New(fault.Unauthenticated, "second_factor_required", "This account has a second factor. Give its code too, or use an API token.")
}

// SignInWithCode finishes a sign-in with a code from the user's app or a recovery code. Each works once.
func (s *Service) SignInWithCode(ctx context.Context, awaiting AwaitingCode, code string, visitor Visitor) (actor permit.Actor, err error) {
	user, err := s.userAwaitingCode(ctx, store.New(s.db), awaiting)
	if err != nil {
		return actor, err
	}
	claimant := permit.Actor{UserID: user.ID, Username: user.Username, Via: ViaPassword, Address: visitor.Address}
	action, code := signInAction(user.Username), tidyCode(code)
	spend, try := s.spendAppCode, codeAttempt(user.ID)
	action.Args = map[string]any{"second_factor": "app"}
	switch {
	case len(code) == recoveryCodeLength:
		spend, try, action.Args["second_factor"] = spendRecoveryCode, recoveryAttempt(user.ID), "recovery code"
	case len(code) != codeDigits:
		return actor, fault.New(fault.Unauthenticated, "wrong_code", "A code has %d digits, and a recovery code %d letters and digits.", codeDigits, recoveryCodeLength)
	case s.factorOf(user) == FactorUnreadable:
		return actor, s.audit.Refuse(ctx, claimant, action, fault.New(fault.Unauthenticated, "second_factor_unreadable",
			"Your app's codes cannot be checked, as the console lacks the secret key that your second factor was stored under. "+
				"Use a recovery code, or ask an admin to put that key back or to reset your second factor."))
	}
	if err := s.countAttempt(ctx, claimant, action, try); err != nil {
		return actor, err
	}
	err = s.change(ctx, claimant, &action, func(tx pgx.Tx, _ permit.Actor) error {
		// Under the lock, so that of two who send one code only the first gets in.
		user, err := s.userAwaitingCode(ctx, store.New(tx), awaiting)
		if err != nil {
			return err
		}
		if err := spend(&user, code, &action); err != nil {
			return err
		}
		if err := saveFactor(ctx, tx, user); err != nil {
			return err
		}
		if err := forgiveCodes(ctx, tx, user.ID); err != nil {
			return err
		}
		actor, err = s.startSession(ctx, tx, user.ID, visitor)
		return err
	})
	return actor, err
}

// userAwaitingCode returns the user for as long as their password still counts.
func (s *Service) userAwaitingCode(ctx context.Context, queries *store.Queries, awaiting AwaitingCode) (store.User, error) {
	expired := fault.New(fault.Unauthenticated, "sign_in_expired", "The sign-in has expired. Give your password again.")
	if !s.now().Before(awaiting.Until) || s.options.NoPasswords {
		return store.User{}, expired
	}
	user, err := queries.UserByID(ctx, awaiting.User)
	if err != nil {
		return user, fmt.Errorf("load the user: %w", err)
	}
	if user.Disabled || user.FactorSealed == nil || !bytes.Equal(hashSecret(*user.PasswordHash), awaiting.Password) {
		return user, expired
	}
	return user, nil
}

func (s *Service) spendAppCode(user *store.User, code string, _ *audit.Action) error {
	secret, err := s.options.Key.Open(factorPlace(user.ID), user.FactorSealed)
	if err != nil {
		return err
	}
	step := stepOf(code, string(secret), s.now())
	switch {
	case step == 0:
		return wrongCode(fault.Unauthenticated)
	case step <= user.FactorStep:
		return fault.New(fault.Unauthenticated, "code_used", "That code has been used. Wait for your app's next one.")
	}
	user.FactorStep = step
	return nil
}

func spendRecoveryCode(user *store.User, code string, action *audit.Action) error {
	at := slices.IndexFunc(user.RecoveryCodes, func(hash []byte) bool { return bytes.Equal(hash, hashRecoveryCode(user.ID, code)) })
	if at < 0 {
		return fault.New(fault.Unauthenticated, "wrong_code", "That recovery code is wrong, or has been used.")
	}
	user.RecoveryCodes = slices.Delete(user.RecoveryCodes, at, at+1)
	action.Args["recovery_codes_left"] = len(user.RecoveryCodes)
	return nil
}

func wrongCode(kind fault.Kind) error {
	return fault.New(kind, "wrong_code", "That code is wrong. If the next one is too, check the clock of the device that shows it.")
}
