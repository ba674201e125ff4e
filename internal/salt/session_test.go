package salt

import (
	"context"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/callformat"
	"github.com/saltern/saltern/internal/saltsim"
)

func TestConcurrentCallsShareOneLogin(t *testing.T) {
	t.Parallel()
	sim, m := simulate(t, saltsim.Options{})
	burst := func() {
		var calls sync.WaitGroup
		for range 12 {
			calls.Go(func() { equal(t, errOf(m.Read().Ping(t.Context(), web1())), nil) })
		}
		calls.Wait()
	}
	burst()
	equal(t, sim.Stats().Logins, 1)
	equal(t, sim.RestartAPI(), nil)
	burst()
	equal(t, sim.Stats().Logins, 2)
}

func TestOneCallersCancellationDoesNotFailTheSharedLogin(t *testing.T) {
	t.Parallel()
	api, m := serve(t, returning(`[]`))
	ctx, cancel := context.WithCancel(t.Context())
	release := make(chan struct{})
	api.onLogin(func(w http.ResponseWriter, r *http.Request) {
		cancel()
		<-release
		returning(`{"token":"t","perms":[".*"]}`)(w, r)
	})
	failsAs(t, errOf(m.Read().Present(ctx)), Timeout, false, "salt-master")
	close(release)
	must(m.Read().Present(t.Context()))(t)
	equal(t, api.traffic(), [2]int{1, 1})
}

func TestTokenIsRenewedBeforeItExpiresWhateverTheSkew(t *testing.T) {
	t.Parallel()
	var c clock // The stub's tokens last an hour, by a clock that says 1970.
	api, m := serve(t, returning(`[]`), func(config *Config) { config.Now = c.now })
	for _, step := range []struct {
		wait  time.Duration
		token string
	}{{0, "secret-token-1"}, {58 * time.Minute, "secret-token-1"}, {time.Minute, "secret-token-2"}} {
		c.advance(step.wait)
		must(m.Read().Present(t.Context()))(t)
		equal(t, api.sent()[len(api.sent())-1].Header.Get("X-Auth-Token"), step.token)
	}
}

func TestThePasswordIsAskedForAtEachLogin(t *testing.T) {
	t.Parallel()
	path := writeFile(t, testPassword+"\r\n")
	sim, m := simulate(t, saltsim.Options{}, func(c *Config) { c.Password = passwordFile(path) })
	must(m.Login(t.Context()))(t)
	sim.SetPassword(" rotated ")
	failsAs(t, errOf(m.Login(t.Context())), Login, false, "password")
	equal(t, os.WriteFile(path, []byte(" rotated \n"), 0o600), nil)
	must(m.Login(t.Context()))(t)
	equal(t, os.Remove(path), nil)
	failsAs(t, errOf(m.Login(t.Context())), Login, false, "could not be read")
}

func TestLoginNeedsATokenAndRights(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		login http.HandlerFunc
		says  string
	}{
		"wrong password":       {recorded(t, "auth-login/1"), "Check the user name and password"},
		"a web page with 200":  {answer(200, "<html>SaltGUI</html>"), "Check the user name and password"},
		"no token":             {returning(`{"token":"","perms":[".*"]}`), "refused the login"},
		"a token with a break": {returning(`{"token":"a\r\nb","perms":[".*"]}`), "refused the login"},
	} {
		t.Run(name, func(t *testing.T) {
			api, m := serve(t, returning(`[]`))
			api.onLogin(c.login)
			failsAs(t, errOf(m.Read().Present(t.Context())), Login, false, c.says)
			equal(t, api.traffic(), [2]int{1, 0})
		})
	}
}

func TestLoginBacksOffAndDescribesTheAccount(t *testing.T) {
	t.Parallel()
	var c clock
	api, m := serve(t, returning(`[]`), func(config *Config) { config.Now = c.now })
	granted := recorded(t, "auth-login/0")
	api.onLogin(inTurn(answer(429, ""), answer(429, ""), func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Date", c.now().Add(90*time.Second).Format(http.TimeFormat))
		granted(w, r)
	}))
	account := must(m.Login(t.Context()))(t)
	equal(t, []any{account.User, account.Lifetime.Round(time.Second), account.ClockSkew, len(account.Perms)}, []any{"console", 12 * time.Hour, 90 * time.Second, 3})
	equal(t, api.traffic(), [2]int{3, 0})
}

func TestAFailedLoginMeansTheWriteWasNotSent(t *testing.T) {
	t.Parallel()
	api, m := serve(t, hangUp)
	api.onLogin(hangUp)
	failsAs(t, refresh(t, m), Unreachable, false, "")
}

func TestCloseLogsOutAndRefusesLaterCalls(t *testing.T) {
	t.Parallel()
	sim, m := simulate(t, saltsim.Options{})
	must(m.Read().Present(t.Context()))(t)
	equal(t, m.Close(t.Context()), nil)
	equal(t, m.Close(t.Context()), nil)
	failsAs(t, errOf(m.Read().Present(t.Context())), Refused, false, "closed")
	equal(t, []int{sim.Stats().Logins, sim.Stats().Logouts}, []int{1, 1})
}

func TestDenialIsNamedRememberedAndForgotten(t *testing.T) {
	t.Parallel()
	var c clock
	sim, m := simulate(t, saltsim.Options{Perms: []any{`test\.ping`}}, func(config *Config) { config.Now = c.now })
	must(m.Read().Ping(t.Context(), web1()))(t)
	for _, id := range []string{"web1", "web1", "web2"} {
		failsAs(t, errOf(m.Read().Grains(t.Context(), []string{id})), ACLDenied, false, `under '*' for that user, then restart salt-master: - 'grains\.items$'`)
	}
	equal(t, []int{sim.Stats().Logins, sim.Stats().Denials}, []int{2, 2})
	must(m.Read().Ping(t.Context(), web1()))(t)

	sim.SetPerms(saltsim.AllPerms())
	c.advance(5*time.Minute - time.Second)
	equal(t, KindOf(errOf(m.Read().Grains(t.Context(), web1()))), ACLDenied)
	c.advance(time.Second)
	must(m.Read().Grains(t.Context(), web1()))(t)
}

func TestDenialForSomeMinionsDoesNotBlockOthers(t *testing.T) {
	t.Parallel()
	sim, m := simulate(t, saltsim.Options{Perms: []any{map[string]any{"web1": []any{`test\.ping`}}}})
	for range 2 {
		equal(t, KindOf(errOf(m.Read().Ping(t.Context(), []string{"web2"}))), ACLDenied)
	}
	equal(t, sim.Stats().Denials, 1)
	must(m.Read().Ping(t.Context(), web1()))(t)

	sim.SetPerms(saltsim.AllPerms())
	must(m.Login(t.Context()))(t)
	must(m.Read().Ping(t.Context(), []string{"web2"}))(t)
}

func TestRecordedDenialsNameTheirRight(t *testing.T) {
	t.Parallel()
	failsAs(t, errOf(replay(t, "auth-acl-denied/0").Read().Grains(t.Context(), web1())), ACLDenied, false, `'grains\.items$'`)
	failsAs(t, errOf(replay(t, "auth-acl-denied/2").Read().Present(t.Context())), ACLDenied, false, `'@runner'`)
	failsAs(t, errOf(replay(t, "auth-acl-denied/6").Read().Job(t.Context(), testJID)), ACLDenied, false, `'jobs\.list_job$'`)
}

func TestASessionLostTwiceIsNoDenial(t *testing.T) {
	t.Parallel()
	_, m := serve(t, inTurn(answer(401, "<p>No permission -- see authorization schemes</p>"), returning(`[]`)))
	failsAs(t, errOf(m.Read().Present(t.Context())), Login, false, "restarting")
	must(m.Read().Present(t.Context()))(t)
}

func TestAccountThatCannotReadJobsNeverResubmits(t *testing.T) {
	t.Parallel()
	sim, m := simulate(t, saltsim.Options{Perms: []any{".*"}})
	submitted := must(must(m.Scan())(t).Refresh(t.Context(), testJID, web1()))(t)
	failsAs(t, errOf(m.Read().WaitForJob(t.Context(), submitted, patience)), ACLDenied, false, "jobs.list_job")
	equal(t, []int{sim.Stats().Logins, len(sim.StateRuns())}, []int{2, 1})
}

func TestDisabledClientsAreNotBlamedOnThePassword(t *testing.T) {
	t.Parallel()
	_, m := simulate(t, saltsim.Options{Clients: []string{}})
	failsAs(t, errOf(m.Read().Ping(t.Context(), web1())), ClientDisabled, false, EnableClientsLine)
	failsAs(t, errOf(replay(t, "http-bodies/5").Read().Execute(t.Context(), onMaster(callformat.Runner, "manage.present"))), ClientDisabled, false, EnableClientsLine)
}

func TestALoginThatListsNoRightsMayStillHaveThem(t *testing.T) {
	t.Parallel()
	sim, m := simulate(t, saltsim.Options{UnlistedPerms: true})
	equal(t, len(must(m.Login(t.Context()))(t).Perms), 0)
	keys := must(m.Read().ListKeys(t.Context()))(t)
	equal(t, must(m.Read().PublicKeys(t.Context(), keys, keys))(t)[0].Fingerprint(), sim.Fingerprint(saltsim.Accepted, "web1"))
	sim.SetPerms(nil)
	failsAs(t, errOf(m.Read().Ping(t.Context(), web1())), ACLDenied, false, `'test\.ping$'`)
}

func TestAPanicInALoginFailsThatLoginOnly(t *testing.T) {
	t.Parallel()
	asked := 0
	master := must(NewMaster(Config{URL: "https://salt.invalid", Username: "saltern", Password: func(context.Context) (string, error) {
		if asked++; asked == 1 {
			panic("a bug")
		}
		return "", nil
	}}))(t)
	for _, want := range []string{"met a bug", "password is empty"} {
		if _, err := master.Login(t.Context()); KindOf(err) != Login || MayHaveReached(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
