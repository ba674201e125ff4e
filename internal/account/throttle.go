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
)

// The failures allowed in a window. One address alone cannot lock an account for everyone.
const (
	throttleWindow     = 15 * time.Minute
	failuresPerPair    = 10
	failuresPerAccount = 30
	failuresPerNetwork = 100
)

// attempt is a guess at the password of an account, from a network.
type attempt struct {
	account, network string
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
	return attempt{account, address}
}

// tryPassword checks a password unless there have been too many failures. Of a
// run of throttled attempts only the first is audited, so a flood cannot fill the log.
func (s *Service) tryPassword(ctx context.Context, actor permit.Actor, action audit.Action, try attempt, password string, hash *string) (bool, error) {
	if err := s.checks.Acquire(ctx, 1); err != nil {
		return false, err
	}
	defer s.checks.Release(1)
	if err := s.countAttempt(ctx, actor, action, try, "Too many wrong passwords. Try again in %.0f min."); err != nil {
		return false, err
	}
	if matches, err := s.hasher.matches(ctx, password, hash); !matches {
		return false, err
	}
	return true, store.New(s.db).ForgiveAttempts(ctx, store.ForgiveAttemptsParams{Account: try.account, Network: try.network})
}

// refuseSSO audits a callback that proved no identity, and returns reason. Anyone can
// send one, so past the limits they are no longer recorded. No good sign-in is held up.
func (s *Service) refuseSSO(ctx context.Context, claimant permit.Actor, reason error) error {
	action := signInAction(unknownUser)
	// They count apart from passwords, so that a broken provider cannot lock local accounts out.
	try := attempt{ViaSSO, ViaSSO + " " + attemptOn(store.User{}, "", claimant.Address).network}
	switch err := s.countAttempt(ctx, claimant, action, try, "Too many single sign-ons failed. More are not recorded for %.0f min."); {
	case fault.Is(err, fault.Throttled):
		return reason
	case err != nil:
		return err
	}
	return s.audit.Refuse(ctx, claimant, action, reason)
}

// countAttempt stores an attempt, or is a Throttled fault whose message is tooMany with the minutes to wait.
func (s *Service) countAttempt(ctx context.Context, actor permit.Actor, action audit.Action, try attempt, tooMany string) error {
	var refusal error
	err := s.db.Tx(ctx, func(tx pgx.Tx) error {
		queries := store.New(tx)
		if err := queries.LockAttempts(ctx); err != nil {
			return err
		}
		if err := queries.PurgeAttempts(ctx, s.now().Add(-throttleWindow)); err != nil {
			return err
		}
		recent, err := queries.RecentAttempts(ctx, store.RecentAttemptsParams{Account: try.account, Network: try.network})
		if err != nil {
			return err
		}
		blocking := try.blockedBy(recent)
		if blocking == nil {
			// It counts as a failure until it succeeds, so that parallel guesses cannot outrun the limit.
			return queries.InsertAttempt(ctx, store.InsertAttemptParams{Account: try.account, Network: try.network, At: s.now()})
		}
		wait := blocking[len(blocking)-1].At.Add(throttleWindow).Sub(s.now())
		refusal = fault.New(fault.Throttled, "throttled", tooMany, max(math.Ceil(wait.Minutes()), 1))
		if blocking[0].Audited {
			return nil
		}
		if err := queries.MarkAttemptAudited(ctx, blocking[0].ID); err != nil {
			return err
		}
		return s.audit.Record(ctx, tx, actor, action, audit.Failure(refusal))
	})
	if err != nil {
		return fmt.Errorf("count sign-in attempts: %w", err)
	}
	return refusal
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
