package account_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
)

func (f *fixture) try(name, password, address string) error {
	return errOf(f.SignIn(f.t.Context(), name, password, account.Visitor{Address: address}))
}

// repeatFailures stores the latest failure again, with the given account and network, to spare the hashing.
func (f *fixture) repeatFailures(times int, account, network string) {
	f.t.Helper()
	_, err := f.db.Exec(f.t.Context(), `INSERT INTO password_attempts (account, network, at) SELECT `+account+`, `+network+`, at
		FROM (SELECT * FROM password_attempts ORDER BY id DESC LIMIT 1) latest, generate_series(1, $1) n`, times)
	must(f.t, err)
}

func TestParallelGuessesOnSeveralReplicasShareOneLimit(t *testing.T) {
	f := start(t, account.Options{})
	f.user("clerk")
	var guessing sync.WaitGroup
	var checked atomic.Int32
	for i := range 25 {
		guessing.Go(func() {
			_, err := f.replica(account.Options{}).SignIn(t.Context(), []string{"clerk", "CLERK"}[i%2], "a guess", account.Visitor{Address: fmt.Sprint("2001:db8::", i+1)})
			if fault.Is(err, fault.Unauthenticated) {
				checked.Add(1)
			} else {
				f.want("throttled", err)
			}
		})
	}
	guessing.Wait()
	if checked.Load() != 10 {
		t.Errorf("%d guesses were checked, want 10", checked.Load())
	}
	f.wantAudited("auth.login", "user:clerk", audit.Refused, 11)

	must(t, f.try("clerk", password, "2001:db8:1::1"))
	f.want("throttled", f.try("clerk", password, "2001:db8::1"))
	f.ahead.Store(int64(15 * time.Minute))
	must(t, f.try("clerk", password, "2001:db8::1"))
}

func TestAnAccountAndAnAddressHaveLimitsOfTheirOwn(t *testing.T) {
	f := start(t, account.Options{})
	clerk := f.user("clerk")
	for _, name := range []string{"clerk", "nobody"} {
		f.want("invalid_credentials", f.try(name, "a guess", "192.0.2.7"))
		f.repeatFailures(28, "account", "'198.51.100.' || n")
		f.want("invalid_credentials", f.try(name, "a guess", "192.0.2.8"))
		f.want("throttled", f.try(name, password, "192.0.2.9"))
	}
	f.want("throttled", f.ChangePassword(t.Context(), clerk, password, "a new password"))
	must(t, f.Recover(t.Context(), "clerk", password, false))
	must(t, f.try("clerk", password, "192.0.2.9"))

	f.want("invalid_credentials", f.try("first", "a guess", "203.0.113.1"))
	f.repeatFailures(98, "n::text", "network")
	must(t, f.try("clerk", password, "203.0.113.1"))
	f.want("invalid_credentials", f.try("last", "a guess", "203.0.113.1"))
	f.want("throttled", f.try("clerk", password, "203.0.113.1"))
	must(t, f.try("clerk", password, "203.0.113.2"))
}
