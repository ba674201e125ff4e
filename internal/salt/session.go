package salt

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/saltern/saltern/internal/background"
)

const (
	loginPath  = "/login"
	logoutPath = "/logout"
)

// ticket is the outcome of one successful login.
type ticket struct {
	token   string
	account Account
	// renewAt is zero if Salt named no expiry.
	renewAt time.Time
}

// loginAttempt lets every caller that needs a token wait for the same login.
type loginAttempt struct {
	done   chan struct{}
	ticket *ticket
	err    error
}

// session keeps one token for all of a master's handles.
type session struct {
	handle *handle
	// open ends at Close. Logins run under it, so one caller's cancellation fails no other.
	open context.Context //nolint:containedctx // It is the session's lifetime.
	end  context.CancelFunc

	mu      sync.Mutex
	current *ticket
	pending *loginAttempt
}

func newSession(h *handle) *session {
	open, end := context.WithCancel(context.Background()) //nolint:gosec // close calls end.
	return &session{handle: h, open: open, end: end}
}

// acquire returns a usable ticket. fresh says that its login ended during this call.
func (s *session) acquire(ctx context.Context) (t *ticket, fresh bool, err error) {
	config := s.handle.master.config
	if ctx.Err() != nil {
		return nil, false, networkError(ctx.Err(), config.URL, false)
	}
	t, attempt := s.currentOrAttempt(config.Now())
	switch {
	case t != nil:
		return t, false, nil
	case attempt == nil:
		return nil, false, errClosed()
	}
	select {
	case <-attempt.done:
		return attempt.ticket, true, attempt.err
	case <-ctx.Done():
		return nil, false, &Error{
			Kind: Timeout, cause: ctx.Err(),
			Message: fmt.Sprintf("The login at %s did not finish in time. Check that salt-master is running.", config.URL),
		}
	}
}

// currentOrAttempt returns neither once the session is closed.
func (s *session) currentOrAttempt(now time.Time) (*ticket, *loginAttempt) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open.Err() != nil {
		return nil, nil
	}
	if t := s.current; t != nil && (t.renewAt.IsZero() || now.Before(t.renewAt)) {
		return t, nil
	}
	if s.pending == nil {
		s.pending = &loginAttempt{done: make(chan struct{})}
		attempt := s.pending
		background.Go(s.handle.master.config.Logger, func() { s.run(attempt) })
	}
	return nil, s.pending
}

func (s *session) run(attempt *loginAttempt) {
	// This is what the callers get if login panics.
	failure := &Error{Kind: Login, Message: "The login met a bug in Saltern. Its log says where."}
	defer func() {
		if failure != nil {
			// Whatever became of the login, the call that needed it was not sent.
			failure.reached = false
			attempt.err = failure
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.current, s.pending = attempt.ticket, nil
		close(attempt.done)
	}()
	attempt.ticket, failure = s.login(s.open)
}

func (s *session) held() *ticket {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.current
}

// discard drops t, unless another caller has replaced it already.
func (s *session) discard(t *ticket) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current == t {
		s.current = nil
	}
}

func (s *session) login(ctx context.Context) (*ticket, *Error) {
	config := s.handle.master.config
	password, err := config.Password(ctx)
	if err != nil {
		return nil, &Error{Kind: Login, cause: err, Message: fmt.Sprintf("The Salt password could not be read: %v.", err)}
	}
	if password == "" {
		return nil, &Error{Kind: Login, Message: "The Salt password is empty."}
	}
	body, err := json.Marshal(map[string]string{"username": config.Username, "password": password, "eauth": config.Eauth})
	if err != nil {
		return nil, refused("The login could not be encoded.")
	}
	reply, err := s.handle.exchangeWithRetries(ctx, post(loginPath, body), "", true)
	if err != nil {
		return nil, networkError(err, config.URL, false)
	}
	if !reply.succeeded() && reply.status != http.StatusUnauthorized {
		// The page is left out: a proxy may echo the password in it.
		return nil, statusError(reply.status, "")
	}
	return decodeLogin(reply, config)
}

// decodeLogin accepts a login that has a token. It may list no rights and still have some.
func decodeLogin(reply response, config Config) (*ticket, *Error) {
	var decoded struct {
		Return []struct {
			Token, User, Eauth string
			Start, Expire      float64
			Perms              any
		}
	}
	err := json.Unmarshal(reply.body, &decoded)
	if !reply.succeeded() || err != nil || len(decoded.Return) == 0 || !isToken(decoded.Return[0].Token) {
		return nil, &Error{Kind: Login, Status: reply.status, Message: fmt.Sprintf(
			"Salt refused the login of %q. Check the user name and password, and that the master's external_auth has the backend %q.",
			config.Username, config.Eauth)}
	}
	login := decoded.Return[0]
	perms, _ := login.Perms.([]any)
	now := config.Now()
	t := &ticket{token: login.Token, account: Account{User: login.User, Eauth: login.Eauth, Perms: perms}}
	if date, err := http.ParseTime(reply.header.Get("Date")); err == nil {
		t.account.ServerTime, t.account.ClockSkew = date, date.Sub(now.Truncate(time.Second))
	}
	// Both ends of the lifetime come from the master's clock, so skew does not matter.
	if login.Start == 0 {
		login.Start = float64(now.Unix())
	}
	if seconds := min(login.Expire-login.Start, 1e9); seconds > 0 {
		lifetime := time.Duration(seconds * float64(time.Second))
		t.account.Lifetime = lifetime
		t.renewAt = now.Add(lifetime - min(config.TokenRefreshMargin, lifetime/2))
	}
	return t, nil
}

func isToken(token string) bool {
	return token != "" && !strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' })
}

func (s *session) close(ctx context.Context) error {
	s.mu.Lock()
	t := s.current
	s.current = nil
	s.end()
	s.mu.Unlock()
	if t == nil {
		return nil
	}
	reply, _, err := s.handle.exchange(ctx, post(logoutPath, []byte("{}")), t.token)
	if err != nil || reply.succeeded() || reply.status == http.StatusUnauthorized {
		return err
	}
	return statusError(reply.status, pageText(reply.body, t.token))
}

func errClosed() *Error { return refused("The connection to Salt has been closed.") }
