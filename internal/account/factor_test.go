package account_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pquerna/otp/totp"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/account/accounttest"
	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/permit"
)

// app is a user's authenticator, with the recovery codes that came with it.
type app struct {
	secret   string
	recovery []string
}

// stopClock makes the time move only by f.ahead, so that no test crosses from one code's period to the next.
func (f *fixture) stopClock() { f.stopped.Store(new(time.Now())) }

func (f *fixture) code(a app, off time.Duration) string {
	f.t.Helper()
	code, err := totp.GenerateCode(a.secret, f.clock().Add(off))
	must(f.t, err)
	return code
}

// enrol leaves the clock far enough on for every code near the present to be unused.
func (f *fixture) enrol(actor permit.Actor) (a app) {
	f.t.Helper()
	f.stopClock()
	enrolment, err := f.Enrolment(f.t.Context(), actor)
	must(f.t, err)
	a.secret = enrolment.Secret
	a.recovery, err = f.EnableFactor(f.t.Context(), actor, password, f.code(a, 0))
	must(f.t, err)
	f.ahead.Add(int64(2 * time.Minute))
	return a
}

func (f *fixture) awaiting(name string) account.AwaitingCode {
	f.t.Helper()
	err := f.try(name, password, "")
	awaiting, is := errors.AsType[account.AwaitingCode](err)
	if !is {
		f.t.Fatalf("the password of %s alone gave %v", name, err)
	}
	return awaiting
}

func (f *fixture) finish(awaiting account.AwaitingCode, code string) error {
	return errOf(f.SignInWithCode(f.t.Context(), awaiting, code, account.Visitor{}))
}

func TestEnrolmentNeedsThePasswordAndACodeFromThatSessionsSecret(t *testing.T) {
	f, ctx := start(t, account.Options{Site: "patch.example.com"}), t.Context()
	f.stopClock()
	clerk := f.user("clerk", "viewer")
	other, token := f.signIn("clerk", password), f.token(clerk, "script", 1)
	f.want("no_enrolment", errOf(f.EnableFactor(ctx, clerk, password, "123456")))
	first, err := f.Enrolment(ctx, clerk)
	must(t, err)
	again, _ := f.Enrolment(ctx, clerk)
	if theirs, _ := f.Enrolment(ctx, other); again != first || theirs.Secret == first.Secret || !strings.HasPrefix(first.URI, "otpauth://totp/Saltern:clerk%20at%20patch.example.com?") {
		t.Errorf("the session got %v and %v, and another %v", first, again, theirs)
	}
	f.signIn("clerk", password)
	f.want("session_needed", errOf(f.Enrolment(ctx, token)))
	f.want("wrong_password", errOf(f.EnableFactor(ctx, clerk, "a guess", f.code(app{secret: first.Secret}, 0))))
	f.want("wrong_code", errOf(f.EnableFactor(ctx, clerk, password, "12345")))

	a := f.enrol(clerk)
	f.wantEnded(other)
	if !f.now(clerk).CanAll(permit.ViewMinion) || !f.now(token).CanAll(permit.ViewMinion) || len(a.recovery) != 10 {
		t.Errorf("the session or the token no longer works, or the recovery codes are %v", a.recovery)
	}
	f.wantNotStored(a.secret, a.recovery[0], strings.ReplaceAll(a.recovery[0], "-", ""))
	f.wantAudited("auth.enable_second_factor", "user:clerk", audit.Succeeded, 1)

	moved := f.enrol(clerk)
	f.want("wrong_code", f.finish(f.awaiting("clerk"), a.recovery[0]))
	f.want("wrong_password", errOf(f.RenewRecoveryCodes(ctx, clerk, "a guess")))
	renewed, err := f.RenewRecoveryCodes(ctx, clerk, password)
	must(t, err)
	f.want("wrong_code", f.finish(f.awaiting("clerk"), moved.recovery[0]))
	must(t, f.finish(f.awaiting("clerk"), renewed[0]))
	f.want("session_needed", f.DisableFactor(ctx, token, password))
	must(t, f.DisableFactor(ctx, clerk, password))
	f.signIn("clerk", password)
}

func TestEachCodeWorksOnce(t *testing.T) {
	f := start(t, account.Options{})
	a := f.enrol(f.user("clerk", "viewer"))
	awaiting := f.awaiting("clerk")
	f.want("code_used", func() error {
		defer f.ahead.Store(f.ahead.Swap(0))
		return f.finish(awaiting, f.code(a, 0))
	}())
	f.want("wrong_code", f.finish(awaiting, f.code(a, -time.Minute)))
	f.want("wrong_code", f.finish(awaiting, f.code(a, time.Minute)))
	must(t, f.finish(awaiting, f.code(a, -30*time.Second)))
	for _, code := range []string{" " + f.code(a, 30*time.Second)[:3] + " " + f.code(a, 30*time.Second)[3:], strings.ToLower(a.recovery[3])} {
		var racing sync.WaitGroup
		var admitted atomic.Int32
		for range 4 {
			racing.Go(func() {
				if _, err := f.replica(account.Options{}).SignInWithCode(t.Context(), awaiting, code, account.Visitor{}); err == nil {
					admitted.Add(1)
				}
			})
		}
		if racing.Wait(); admitted.Load() != 1 {
			t.Errorf("%q let %d in", code, admitted.Load())
		}
	}
	f.want("code_used", f.finish(awaiting, f.code(a, 0)))
	if user, err := f.User(t.Context(), f.CommandLine(), "clerk"); err != nil || user.RecoveryCodes != 9 {
		t.Errorf("got %+v, %v", user, err)
	}
}

func TestARightPasswordWaitsForItsCodeOnlyWhileItCounts(t *testing.T) {
	f, ctx := start(t, account.Options{}), t.Context()
	a := f.enrol(f.user("clerk", "viewer"))
	f.want("invalid_credentials", f.try("clerk", "a guess", ""))
	f.want("sign_in_expired", f.finish(account.AwaitingCode{}, f.code(a, 0)))
	awaiting := f.awaiting("clerk")
	f.ahead.Add(int64(5 * time.Minute))
	f.want("sign_in_expired", f.finish(awaiting, f.code(a, 0)))
	awaiting = f.awaiting("clerk")
	must(t, errOf(f.UpdateUser(ctx, f.CommandLine(), "clerk", disabled(true))))
	f.want("sign_in_expired", f.finish(awaiting, f.code(a, 0)))
	must(t, f.Recover(ctx, "clerk", password, false))
	f.want("sign_in_expired", f.finish(awaiting, f.code(a, 0)))
	// A new password leaves the second factor on.
	must(t, f.finish(f.awaiting("clerk"), f.code(a, 0)))
}

func TestGuessesAtCodesAreThrottledFromEverywhereForHours(t *testing.T) {
	f := start(t, account.Options{})
	a := f.enrol(f.user("clerk", "viewer"))
	guess := func() {
		t.Helper()
		awaiting := f.awaiting("clerk")
		for i := range 10 {
			_, err := f.SignInWithCode(t.Context(), awaiting, f.code(a, time.Hour), account.Visitor{Address: fmt.Sprint("192.0.2.", i)})
			f.want("wrong_code", err)
		}
	}
	guess()
	f.ahead.Add(int64(11 * time.Hour))
	f.want("throttled", f.finish(f.awaiting("clerk"), f.code(a, 0)))
	f.ahead.Add(int64(time.Hour))
	must(t, f.finish(f.awaiting("clerk"), f.code(a, 0)))

	f.ahead.Add(int64(time.Minute))
	guess()
	awaiting := f.awaiting("clerk")
	f.want("throttled", f.finish(awaiting, f.code(a, 0)))
	must(t, f.finish(awaiting, a.recovery[0]))
	must(t, f.finish(awaiting, f.code(a, 0)))
	for range 10 {
		f.want("wrong_code", f.finish(awaiting, "AAAA-AAAA-AAAA-AAAA"))
	}
	f.want("throttled", f.finish(awaiting, a.recovery[1]))
}

func TestARoleThatRequiresItBindsLocalSessionsAlone(t *testing.T) {
	f, ctx := startSSO(t, nil), t.Context()
	admin, clerk, keeper := f.user("admin", "admin"), f.user("clerk", "viewer"), f.holder("keeper", "manage_role:role:*", "manage_user:user:*")
	token := f.token(clerk, "script", 1)
	f.want("forbidden", f.RequireFactor(ctx, clerk, "viewer", true))
	f.want("not_held", f.RequireFactor(ctx, keeper, "admin", false))
	f.want("role_not_found", f.RequireFactor(ctx, admin, "nothing", true))
	must(t, f.RequireFactor(ctx, admin, "viewer", true))
	for _, session := range []permit.Actor{f.now(clerk), f.signIn("clerk", password)} {
		if !session.MustEnrol || len(session.Permissions) > 0 {
			t.Errorf("without a second factor: %+v", session)
		}
	}
	f.want("second_factor_setup_required", func() error {
		_, _, err := f.CreateToken(ctx, clerk, account.TokenRequest{Name: "way round", Days: 1})
		return err
	}())
	guest := f.admit(accounttest.Member("guest", "viewers"), "viewer")
	f.want("sso_user", errOf(f.Enrolment(ctx, guest)))
	f.enrol(clerk)
	for _, actor := range []permit.Actor{token, guest, admin, clerk} {
		if !f.now(actor).CanAll(permit.ViewMinion) {
			t.Errorf("%s by %s is held back", actor.Username, actor.Via)
		}
	}
	f.want("second_factor_needed", f.DisableFactor(ctx, clerk, password))

	f.want("forbidden", f.ResetFactor(ctx, clerk, "clerk"))
	f.want("not_held", f.ResetFactor(ctx, keeper, "clerk"))
	f.want("own_second_factor", f.ResetFactor(ctx, admin, "admin"))
	must(t, f.ResetFactor(ctx, admin, "clerk"))
	f.wantEnded(clerk)
	f.wantAudited("user.reset_second_factor", "user:clerk", audit.Succeeded, 1)
	if clerk = f.signIn("clerk", password); !clerk.MustEnrol {
		t.Error("a reset lifted the requirement")
	}
	must(t, f.RequireFactor(ctx, admin, "viewer", false))
	if f.now(clerk).MustEnrol {
		t.Error("it is still required")
	}
}

func TestAnotherKeyDoesNotTurnTheFactorOff(t *testing.T) {
	f, ctx := start(t, account.Options{}), t.Context()
	a, original := f.enrol(f.user("clerk", "viewer")), f.Service
	f.Service = f.replica(account.Options{Key: apptest.SecretKey(t, "second")})
	f.want("second_factor_unreadable", f.finish(f.awaiting("clerk"), f.code(a, 0)))
	clerk, err := f.SignInWithCode(ctx, f.awaiting("clerk"), a.recovery[0], account.Visitor{})
	must(t, err)
	must(t, errOf(original.SignInWithCode(ctx, f.awaiting("clerk"), f.code(a, 0), account.Visitor{})))
	a = f.enrol(clerk)
	must(t, f.finish(f.awaiting("clerk"), f.code(a, 0)))
}

func TestSpacesAroundAUsernameAreDropped(t *testing.T) {
	f, ctx := start(t, account.Options{}), t.Context()
	created, err := f.CreateUser(ctx, f.holder("keeper", "manage_user:user:clerk"), account.LocalUser{Username: " clerk\u00a0", Password: password})
	if err != nil || created.Username != "clerk" {
		t.Fatalf("got %+v, %v", created, err)
	}
	f.signIn("Clerk ", password)
	must(t, f.Recover(ctx, "clerk\t", password, false))
	f.wantAudited("user.recover", "user:clerk", audit.Succeeded, 1)
}
