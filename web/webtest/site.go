// Package webtest drives the console over HTTP and in Chromium.
package webtest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/app"
	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/web"
	accountapi "github.com/saltern/saltern/web/api/account"
	rolloutapi "github.com/saltern/saltern/web/api/rollout"
)

// Site is a console served on loopback.
type Site struct {
	URL       string
	Server    *web.Server
	console   *app.Console
	intercept atomic.Pointer[func(http.ResponseWriter, *http.Request) bool]
}

// Serve serves a console until the test ends.
func Serve(t testing.TB, c *app.Console, options web.Options) *Site {
	t.Helper()
	handler, err := web.NewServer(t.Context(), c, options)
	apptest.Must(t, err)
	site := &Site{Server: handler, console: c}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if intercept := site.intercept.Load(); intercept == nil || !(*intercept)(w, r) {
			handler.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	site.URL = server.URL
	return site
}

// Intercept shows every request to answer first. Those for which it returns true do not reach the console.
func (s *Site) Intercept(answer func(http.ResponseWriter, *http.Request) bool) {
	s.intercept.Store(&answer)
}

// Client is a script or browser with its own cookies. It does not follow redirects.
type Client struct {
	// Header is added to every request.
	Header http.Header
	t      testing.TB
	base   string
	http   *http.Client
}

// Anonymous returns a client that is not signed in.
func (s *Site) Anonymous(t testing.TB) *Client {
	t.Helper()
	return NewClient(t, s.URL)
}

// NewClient returns a client for the console at base.
func NewClient(t testing.TB, base string) *Client {
	t.Helper()
	jar, err := cookiejar.New(nil)
	apptest.Must(t, err)
	return &Client{Header: http.Header{}, t: t, base: base,
		http: &http.Client{Jar: jar, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}}
}

// As returns a client signed in as a user who is named after a role and holds it.
func (s *Site) As(t testing.TB, role string) *Client {
	t.Helper()
	s.provision(t, role)
	client := s.Anonymous(t)
	client.SignIn(role, apptest.Password)
	return client
}

func (s *Site) provision(t testing.TB, role string) {
	t.Helper()
	_, err := s.console.Accounts.Provision(t.Context(), account.LocalUser{Username: role, Password: apptest.Password, Roles: []string{role}})
	apptest.Must(t, err)
}

// SignIn signs in through the API, and ends the test if that fails.
func (c *Client) SignIn(username, password string) {
	c.t.Helper()
	c.JSON(http.MethodPost, "/api/auth/login", map[string]string{"username": username, "password": password}).Want(http.StatusOK)
}

// Reply is a whole response.
type Reply struct {
	Status int
	Header http.Header
	Body   string
	t      testing.TB
}

// Get fetches a path.
func (c *Client) Get(path string) Reply {
	c.t.Helper()
	return c.Do(http.MethodGet, path, "", nil)
}

// Form posts a form.
func (c *Client) Form(path string, values url.Values) Reply {
	c.t.Helper()
	return c.Do(http.MethodPost, path, "application/x-www-form-urlencoded", strings.NewReader(values.Encode()))
}

// JSON sends body as JSON, or nothing if it is nil.
func (c *Client) JSON(method, path string, body any) Reply {
	c.t.Helper()
	if body == nil {
		return c.Do(method, path, "", nil)
	}
	encoded, err := json.Marshal(body)
	apptest.Must(c.t, err)
	return c.Do(method, path, "application/json", bytes.NewReader(encoded))
}

// Do sends any request.
func (c *Client) Do(method, path, contentType string, body io.Reader) Reply {
	c.t.Helper()
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.base+path, body)
	apptest.Must(c.t, err)
	request.Header = c.Header.Clone()
	if contentType != "" {
		request.Header.Set("Content-Type", contentType)
	}
	response, err := c.http.Do(request)
	apptest.Must(c.t, err)
	defer func() { _ = response.Body.Close() }()
	content, err := io.ReadAll(response.Body)
	apptest.Must(c.t, err)
	return Reply{response.StatusCode, response.Header, string(content), c.t}
}

// Want ends the test unless the reply has the status and holds each of texts.
func (r Reply) Want(status int, texts ...string) Reply {
	r.t.Helper()
	if r.Status != status {
		r.t.Fatalf("status %d, want %d: %.2000s", r.Status, status, r.Body)
	}
	for _, text := range texts {
		if !strings.Contains(r.Body, text) {
			r.t.Fatalf("the reply lacks %q: %s", text, r.Body)
		}
	}
	return r
}

// Decode reads a reply's JSON.
func Decode[T any](r Reply) T {
	r.t.Helper()
	var value T
	apptest.Must(r.t, json.Unmarshal([]byte(r.Body), &value))
	return value
}

// NewToken makes an API token, which is limited to permissions if there are any.
func (c *Client) NewToken(permissions ...string) string {
	c.t.Helper()
	request := accountapi.NewToken{Name: fmt.Sprint("script ", len(permissions)), Days: 9, Permissions: permissions}
	return Decode[accountapi.CreatedToken](c.JSON(http.MethodPost, "/api/auth/tokens", request).Want(http.StatusCreated)).Secret
}

// AwaitRollout waits until the rollout whose page is at path has a status.
func (c *Client) AwaitRollout(path, status string) (found rolloutapi.Rollout) {
	c.t.Helper()
	apptest.Eventually(c.t, "the rollout to be "+status, func() bool {
		found = Decode[rolloutapi.Rollout](c.Get("/api" + path).Want(http.StatusOK))
		return found.Status == status
	})
	return found
}
