package salt

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/callformat"
	"github.com/saltern/saltern/internal/prose"
	"github.com/saltern/saltern/internal/saltsim"
)

const acceptedJob = `{"jid":"` + testJID + `","minions":["web1"]}`

// refresh is a typical write.
func refresh(t *testing.T, m *Master) error {
	t.Helper()
	return errOf(must(m.Scan())(t).Refresh(t.Context(), testJID, web1()))
}

func TestRetriesByStatus(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		status, reads, writes int
		kind                  ErrorKind
		reached               bool
	}{
		{429, 5, 5, RateLimited, false},
		{502, 5, 1, HTTPStatus, true},
		{503, 5, 1, HTTPStatus, true},
		{504, 5, 1, HTTPStatus, true},
		{500, 1, 1, HTTPStatus, true},
		{400, 1, 1, HTTPStatus, true},
		{403, 1, 1, HTTPStatus, false},
		{413, 1, 1, HTTPStatus, false},
	} {
		t.Run(fmt.Sprint(c.status), func(t *testing.T) {
			api, m := serve(t, answer(c.status, "<html><style>b{}</style><p>It &lt;broke&gt;</p></html>"))
			failsAs(t, errOf(m.Read().Present(t.Context())), c.kind, c.reached, "(It <broke>)")
			equal(t, len(api.sent()), c.reads)
			failsAs(t, refresh(t, m), c.kind, c.reached, fmt.Sprint("HTTP ", c.status))
			equal(t, len(api.sent()), c.reads+c.writes)
		})
	}
}

func TestAWriteIsSentAgainOnlyAfterARefusal(t *testing.T) {
	t.Parallel()
	api, m := serve(t, inTurn(answer(429, ""), answer(401, "<p>No permission</p>"), returning(acceptedJob)))
	must(m.Login(t.Context()))(t)
	equal(t, refresh(t, m), nil)
	equal(t, api.traffic(), [2]int{2, 3})
}

func TestAReadUnderAChosenJobIDIsNotRepeated(t *testing.T) {
	t.Parallel()
	api, m := serve(t, answer(503, ""))
	failsAs(t, errOf(m.Read().Submit(t.Context(), testJID, local("test.ping"))), HTTPStatus, true, "503")
	equal(t, len(api.sent()), 1)
}

func TestATokenThatExpiresDuringAWriteDoesNotRepeatIt(t *testing.T) {
	t.Parallel()
	api, m := serve(t, answer(401, "<p>Authentication error occurred.</p>"))
	must(m.Login(t.Context()))(t)
	failsAs(t, errOf(must(m.Raw())(t).Execute(t.Context(), local("cmd.run", "true"))), Login, true, "not sent again")
	equal(t, len(api.sent()), 1)
}

func TestABrokenConnectionRepeatsReadsButNeverWrites(t *testing.T) {
	t.Parallel()
	api, m := serve(t, inTurn(returning(`[]`), hangUp, returning(`[]`), hangUp))
	must(m.Read().Present(t.Context()))(t)
	// This one is lost on a pooled connection, and so is tried on a new one.
	must(m.Read().Present(t.Context()))(t)
	failsAs(t, refresh(t, m), Unreachable, true, "broke")
	calls := api.sent()
	if len(calls) != 4 || calls[3].RemoteAddr == calls[2].RemoteAddr {
		t.Errorf("want 4 requests, the write on a connection of its own; got %d", len(calls))
	}
}

func TestAWriteToAStoppedAPICertainlyDidNotRun(t *testing.T) {
	t.Parallel()
	sim, m := simulate(t, saltsim.Options{})
	must(m.Read().Present(t.Context()))(t)
	sim.StopAPI()
	failsAs(t, refresh(t, m), Unreachable, false, "Cannot reach")
}

func TestAWriteWithoutAnAnswerMayHaveRun(t *testing.T) {
	t.Parallel()
	t.Run("cancelled", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		_, m := serve(t, func(_ http.ResponseWriter, r *http.Request) {
			cancel()
			<-r.Context().Done()
		})
		failsAs(t, errOf(must(m.Scan())(t).Refresh(ctx, testJID, web1())), Timeout, true, "cancelled")
		failsAs(t, errOf(must(m.Scan())(t).Refresh(ctx, testJID, web1())), Timeout, false, "cancelled")
	})
	t.Run("past the request timeout", func(t *testing.T) {
		api, m := serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
			func(c *Config) { c.RequestTimeout = time.Second })
		var err error
		// On a loaded machine the deadline may pass before the request is even sent.
		eventually(t, func() bool {
			before := len(api.sent())
			err = refresh(t, m)
			return len(api.sent()) > before
		})
		failsAs(t, err, Timeout, true, "did not answer in time")
	})
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	t.Parallel()
	for _, status := range []int{301, 302, 303, 307, 308} {
		api, m := serve(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/jobs", status) })
		failsAs(t, errOf(m.Read().KeyNames(t.Context())), HTTPStatus, true, "never followed")
		failsAs(t, refresh(t, m), HTTPStatus, true, "never followed")
		equal(t, len(api.sent()), 2)
	}
}

func TestCertificatesAreVerified(t *testing.T) {
	t.Parallel()
	api, m := serve(t, returning(`[]`), func(c *Config) { c.CAFile = "" })
	failsAs(t, errOf(m.Login(t.Context())), TLS, false, "--salt-ca-file")
	equal(t, api.traffic(), [2]int{})

	plain := httptest.NewServer(returning(`[]`))
	defer plain.Close()
	m = connect(t, strings.Replace(plain.URL, "http:", "https:", 1), api.ca)
	failsAs(t, errOf(m.Login(t.Context())), TLS, false, "ssl_crt")
}

func TestRequestsCarryTheHeadersSaltNeeds(t *testing.T) {
	t.Parallel()
	api, m := serve(t, returning(`{}`), func(c *Config) {
		c.URL += "/salt/"
		c.UserAgent, c.MinionTimeout = "Probe/1", 77*time.Second
	})
	must(m.Read().Execute(t.Context(), callformat.Call{Client: callformat.Local, Function: "pkg.list_upgrades", Kwargs: map[string]any{"refresh": false},
		Target: listTarget([]string{"lab box", "1001", "a,b", "1001"})}))(t)
	call := api.sent()[0]
	equal(t, call.body, `[{"client":"local","fun":"pkg.list_upgrades","kwarg":{"refresh":false},"tgt":["1001","a,b","lab box"],"tgt_type":"list","timeout":77}]`)
	equal(t, []string{call.URL.Path, call.Header.Get("Accept"), call.Header.Get("Content-Type"), call.UserAgent()}, []string{"/salt/", jsonType, jsonType, "Probe/1"})
	equal(t, call.ContentLength, int64(len(call.body)))
}

func TestBadRepliesAreErrors(t *testing.T) {
	t.Parallel()
	for _, body := range []string{``, `<html>`, `null`, `{}`, `{"return":[]}`, `{"return":[{},{}]}`, `{"return":[null]}`, `{"return":[[]]}`, `{"return":[{}]} x`} {
		_, m := serve(t, answer(200, body))
		failsAs(t, errOf(m.Read().Ping(t.Context(), web1())), BadReply, true, "not understood")
		failsAs(t, refresh(t, m), BadReply, true, "not understood")
	}
	failsAs(t, errOf(replay(t, "http-bodies/6").Read().Present(t.Context())), HTTPStatus, true, "An unexpected error occurred")
	failsAs(t, errOf(replay(t, "http-bodies/10").Read().CachedGrains(t.Context(), web1())), FunctionFailed, true, "Passed invalid arguments")
}

func TestAnEndlessReplyStopsAtTheLimit(t *testing.T) {
	t.Parallel()
	_, m := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		for err := error(nil); err == nil; {
			_, err = io.WriteString(w, strings.Repeat(" ", 4096))
		}
	}, func(c *Config) { c.MaxReplyBytes = 10000 })
	failsAs(t, errOf(m.Read().Present(t.Context())), BadReply, true, "limit of 10000 bytes")
	if !IsTooLarge(errOf(m.Read().Present(t.Context()))) || IsTooLarge(badReply("a minion is called %q", "larger than the limit")) {
		t.Error("IsTooLarge does not go by the cause")
	}
	if traffic := m.Traffic(); traffic[string(BadReply)].Requests < 2 || traffic[Answered].Requests != 1 {
		t.Errorf("traffic = %v, want a login and the replies that were too large", traffic)
	}
}

type lockedBuffer struct {
	mu sync.Mutex
	bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.Buffer.Write(p)
}

// Callers log the errors that they get, so those are searched as well.
func TestNoSecretReachesALogOrAnError(t *testing.T) {
	t.Parallel()
	var logs lockedBuffer
	logger := slog.New(slog.NewTextHandler(&logs, &slog.HandlerOptions{Level: slog.Level(-100)}))
	logging := func(c *Config) { c.Logger, c.MaxReplyBytes = logger, 2000 }
	call := with(local("cmd.run", "secret-argument"), "pillar", map[string]any{"key": "secret-pillar"})
	echo := func(status int) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			answer(status, fmt.Sprintf("<p>%s sent %s</p>", r.Header.Get("X-Auth-Token"), body))(w, r)
		}
	}
	notHTTP := func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		_, _ = io.WriteString(conn, "secret-reply\r\n\r\n")
		_ = conn.Close()
	}
	for _, handler := range []http.HandlerFunc{
		returning(`{"web1":"secret-reply"}`), returning(`"secret-reply"`), answer(200, "secret-reply"), hangUp, notHTTP,
		answer(200, strings.Repeat("secret-reply", 1000)), echo(200), echo(400), echo(401), echo(429), echo(500), echo(503),
	} {
		api, m := serve(t, handler, logging)
		logger.Error("call", "err", errOf(must(m.Raw())(t).Execute(t.Context(), call)))
		api.onLogin(handler)
		logger.Error("login", "err", errOf(m.Login(t.Context())), "config", fmt.Sprintf("%+v", m.Config()))
	}

	sim, m := simulate(t, saltsim.Options{}, logging)
	next := listen(t, m)
	next(EventConnected)
	logger.Error("denied", "err", errOf(must(m.Raw())(t).Execute(t.Context(), call)))
	sim.Emit("salt/key", map[string]any{"id": strings.Repeat("secret-event", 1000)})
	sim.Emit("salt/key", map[string]any{"id": "web1", "act": "accept"})
	next(EventKey)

	logs.mu.Lock()
	defer logs.mu.Unlock()
	for line := range strings.Lines(logs.String()) {
		if prose.ContainsAny(line, "secret-", testPassword, saltsim.RootKey) {
			t.Errorf("leaked: %s", line)
		}
	}
	for _, expected := range []string{`level=DEBUG msg="salt request" method=POST path=/login status=200 duration=`, "skipped as too large"} {
		if !strings.Contains(logs.String(), expected) {
			t.Errorf("the log lacks %s", expected)
		}
	}
}
