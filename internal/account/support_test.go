package account_test

import (
	"cmp"
	"sync/atomic"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/postgres/pgtest"
)

const password = apptest.Password

var must = apptest.Must

func TestMain(m *testing.M) { pgtest.Main(m) }

// fixture is the account service on a database of its own.
type fixture struct {
	*account.Service
	t       *testing.T
	db      *postgres.DB
	ahead   atomic.Int64
	stopped atomic.Pointer[time.Time]
}

func start(t *testing.T, options account.Options) *fixture {
	t.Helper()
	t.Parallel()
	f := &fixture{t: t, db: pgtest.New(t)}
	f.Service = f.replica(options)
	return f
}

func (f *fixture) clock() time.Time {
	return cmp.Or(f.stopped.Load(), new(time.Now())).Add(time.Duration(f.ahead.Load()))
}

func (f *fixture) replica(options account.Options) *account.Service {
	if options.Key.Missing() {
		options.Key = apptest.SecretKey(f.t, "first")
	}
	return account.NewService(f.db, audit.NewLog(f.db, f.clock, nil), f.clock, nil, options)
}

// user creates a user and returns them signed in.
func (f *fixture) user(name string, roles ...string) permit.Actor {
	f.t.Helper()
	_, err := f.Provision(f.t.Context(), account.LocalUser{Username: name, Password: password, Roles: roles})
	must(f.t, err)
	return f.signIn(name, password)
}

// holder is user, with a role of the same name.
func (f *fixture) holder(name string, permissions ...string) permit.Actor {
	f.t.Helper()
	must(f.t, f.ProvisionRole(f.t.Context(), name, permissions...))
	return f.user(name, name)
}

func (f *fixture) signIn(name, password string) permit.Actor {
	f.t.Helper()
	actor, err := f.SignIn(f.t.Context(), name, password, account.Visitor{Address: "192.0.2.1"})
	must(f.t, err)
	return actor
}

// token makes a token and returns who it stands for.
func (f *fixture) token(owner permit.Actor, name string, days int, permissions ...string) permit.Actor {
	f.t.Helper()
	_, secret, err := f.CreateToken(f.t.Context(), owner, account.TokenRequest{Name: name, Days: days, Permissions: permissions})
	must(f.t, err)
	actor, err := f.Authenticate(f.t.Context(), secret)
	must(f.t, err)
	return actor
}

func (f *fixture) now(actor permit.Actor) permit.Actor {
	f.t.Helper()
	fresh, err := f.Refresh(f.t.Context(), actor)
	must(f.t, err)
	return fresh
}

func (f *fixture) wantEnded(actors ...permit.Actor) {
	f.t.Helper()
	for _, actor := range actors {
		if _, err := f.Refresh(f.t.Context(), actor); !fault.Is(err, fault.Unauthenticated) {
			f.t.Errorf("%s by %s has not ended: %v", actor.Username, actor.Via, err)
		}
	}
}

func (f *fixture) want(code string, err error) {
	f.t.Helper()
	if err == nil || fault.From(err).Code != code {
		f.t.Errorf("got %v, want the fault %s", err, code)
	}
}

func (f *fixture) wantAudited(action, resource string, outcome audit.Result, times int) {
	f.t.Helper()
	got := apptest.Scalar[int](f.t, f.db, "SELECT count(*) FROM audit_log WHERE action = $1 AND resource = $2 AND outcome = $3", action, resource, string(outcome))
	if got != times {
		f.t.Errorf("%s on %s is audited as %s %d times, want %d", action, resource, outcome, got, times)
	}
}

// wantNotStored looks for secrets in every table that could hold one.
func (f *fixture) wantNotStored(secrets ...string) {
	f.t.Helper()
	for _, table := range []string{"users", "sessions", "api_tokens", "password_attempts", "audit_log"} {
		for _, secret := range secrets {
			if apptest.Scalar[bool](f.t, f.db, "SELECT EXISTS (SELECT FROM "+table+" r WHERE strpos(r::text, $1) > 0 OR strpos(r::text, encode(convert_to($1, 'UTF8'), 'hex')) > 0)", secret) {
				f.t.Errorf("%s holds %q", table, secret)
			}
		}
	}
}

func errOf[T any](_ T, err error) error { return err }

func withRoles(names ...string) account.UserUpdate { return account.UserUpdate{Roles: &names} }

func disabled(state bool) account.UserUpdate { return account.UserUpdate{Disabled: &state} }
