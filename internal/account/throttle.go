package account

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/account/store"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
)

// The failures allowed in a window. One address alone cannot lock an account for everyone.
const (
	throttleWindow     = 15 * time.Minute
	failuresPerPair    = 10
	failuresPerAccount = 30
	failuresPerNetwork = 100
	// codeWindow is long because there are only a million codes.
	codeWindow = 12 * time.Hour
)

// attempt is a guess at the password or code of an account, from a network.
type attempt struct {
	account, network string
	window           time.Duration
	// tooMany is the refusal past a limit, given the time to wait.
	tooMany string
}

// codeAttempt counts all addresses as one: whoever guesses codes has the password already.
func codeAttempt(user uuid.UUID) attempt {
	name := "code " + user.String()
	return attempt{name, name, codeWindow, "Too many wrong codes. Use a recovery code, or try again in %s. If they were not yours, someone has your password."}
}

// recoveryAttempt counts apart, so that guesses at codes cannot shut the user out.
func recoveryAttempt(user uuid.UUID) attempt {
	name := "recovery " + user.String()
	return attempt{name, name, throttleWindow, "Too many wrong recovery codes. Try again in %s."}
}

// attemptOn treats a name that nobody has like any other, so that throttling does not tell which exist.
func attemptOn(user store.User, typedName, address string) attempt {
	account := user.ID.String()
	if user.ID == uuid.Nil {
		sum := sha256.Sum256([]byte(strings.ToLower(typedName)))
		account = hex.EncodeToString(sum[:8])
	}
	// One IPv6 host usually has a whole /64 to choose from.
	if ip, err := netip.ParseAddr(address); err == nil && ip.Is6() {
		address = netip.PrefixFrom(ip, 64).Masked().String()
	}
	return attempt{account, address, throttleWindow, "Too many wrong passwords. Try again in %s."}
}

// tryPassword checks a password unless there have been too many failures. Of a
// run of throttled attempts only the first is audited, so a flood cannot fill the log.
func (s *Service) tryPassword(ctx context.Context, actor permit.Actor, action audit.Action, try attempt, password string, hash *string) (bool, error) {
	if err := s.checks.Acquire(ctx, 1); err != nil {
		return false, err
	}
	defer s.checks.Release(1)
	if err := s.countAttempt(ctx, actor, action, try); err != nil {
		return false, err
	}
	if matches, err := s.hasher.matches(ctx, password, hash); !matches {
		return false, err
	}
	return true, store.New(s.db).ForgiveAttempts(ctx, store.ForgiveAttemptsParams{Account: try.account, Network: try.network})
}

// forgiveCodes lifts the throttling of a user's second factor.
func forgiveCodes(ctx context.Context, conn postgres.Conn, user uuid.UUID) error {
	for _, try := range []attempt{codeAttempt(user), recoveryAttempt(user)} {
		if err := store.New(conn).ForgiveAttempts(ctx, store.ForgiveAttemptsParams{Account: try.account, Everywhere: true}); err != nil {
			return fmt.Errorf("lift the throttling: %w", err)
		}
	}
	return nil
}

// countAttempt stores an attempt, or is a Throttled fault.
func (s *Service) countAttempt(ctx context.Context, actor permit.Actor, action audit.Action, try attempt) error {
	var refusal error
	err := s.db.Tx(ctx, func(tx pgx.Tx) error {
		queries := store.New(tx)
		if err := queries.LockAttempts(ctx); err != nil {
			return err
		}
		if err := queries.PurgeAttempts(ctx, s.now()); err != nil {
			return err
		}
		recent, err := queries.RecentAttempts(ctx, store.RecentAttemptsParams{Account: try.account, Network: try.network})
		if err != nil {
			return err
		}
		blocking := try.blockedBy(recent)
		if blocking == nil {
			// It counts as a failure until it succeeds, so that parallel guesses cannot outrun the limit.
			return queries.InsertAttempt(ctx, store.InsertAttemptParams{Account: try.account, Network: try.network, At: s.now(), Lasts: try.window})
		}
		wait := blocking[len(blocking)-1].At.Add(try.window).Sub(s.now())
		refusal = fault.New(fault.Throttled, "throttled", try.tooMany, waitInWords(wait))
		if blocking[0].Audited {
			return nil
		}
		if err := queries.MarkAttemptAudited(ctx, blocking[0].ID); err != nil {
			return err
		}
		return s.audit.RecordRefusal(ctx, tx, actor, action, refusal)
	})
	if err != nil {
		return fmt.Errorf("count sign-in attempts: %w", err)
	}
	return refusal
}

func waitInWords(wait time.Duration) string {
	if wait > time.Hour {
		return fmt.Sprintf("%.0f h", math.Ceil(wait.Hours()))
	}
	return fmt.Sprintf("%.0f min", max(math.Ceil(wait.Minutes()), 1))
}

// blockedBy returns the failures, newest first, that use up a limit, or nil if none is used up.
func (a attempt) blockedBy(recent []store.PasswordAttempt) []store.PasswordAttempt {
	for _, limit := range []struct {
		most             int
		account, network bool
	}{{failuresPerPair, true, true}, {failuresPerAccount, true, false}, {failuresPerNetwork, false, true}} {
		counted := slices.DeleteFunc(slices.Clone(recent), func(failure store.PasswordAttempt) bool {
			return limit.account && failure.Account != a.account || limit.network && failure.Network != a.network
		})
		if len(counted) >= limit.most {
			return counted[:limit.most]
		}
	}
	return nil
}
