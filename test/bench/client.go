package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"time"
)

const (
	scopedUser = "web-team"
	scope      = "web-*"
)

// client is a signed-in browser.
type client struct {
	base string
	http *http.Client
}

// reply is a response as it came over the wire.
type reply struct {
	header http.Header
	body   []byte
	took   time.Duration
}

// statusError is a response that was not a success.
type statusError struct {
	status int
	text   string
}

func (e statusError) Error() string { return e.text }

func hasStatus(err error, status int) bool {
	refusal, ok := errors.AsType[statusError](err)
	return ok && refusal.status == status
}

func newClient(ctx context.Context, base, username, secret string) (*client, error) {
	jar, err := cookiejar.New(nil)
	if err != nil {
		return nil, err
	}
	c := &client{base, &http.Client{Jar: jar, Transport: &http.Transport{MaxIdleConnsPerHost: 100},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}}
	return c, c.call(ctx, http.MethodPost, "/api/auth/login", map[string]any{"username": username, "password": secret}, nil)
}

// send times a request to the last byte of its reply.
func (c *client) send(ctx context.Context, method, path string, body []byte) (reply, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, bytes.NewReader(body))
	if err != nil {
		return reply{}, err
	}
	request.Header.Set("Accept-Encoding", "gzip")
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	started := time.Now()
	response, err := c.http.Do(request)
	if err != nil {
		return reply{}, err
	}
	defer func() { _ = response.Body.Close() }()
	content, err := io.ReadAll(response.Body)
	got := reply{response.Header, content, time.Since(started)}
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		text, _ := got.text()
		err = statusError{response.StatusCode, fmt.Sprintf("%s %s: %s: %.300s", method, path, response.Status, text)}
	}
	return got, err
}

func (c *client) get(ctx context.Context, path string) (reply, error) {
	return c.send(ctx, http.MethodGet, path, nil)
}

// call uses the JSON API. Either of in and out may be nil.
func (c *client) call(ctx context.Context, method, path string, in, out any) (err error) {
	var body []byte
	if in != nil {
		if body, err = json.Marshal(in); err != nil {
			return err
		}
	}
	got, err := c.send(ctx, method, path, body)
	if err != nil || out == nil {
		return err
	}
	if body, err = got.text(); err != nil {
		return err
	}
	return json.Unmarshal(body, out)
}

func (r reply) text() ([]byte, error) {
	if r.header.Get("Content-Encoding") != "gzip" {
		return r.body, nil
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(unzipped)
}

// signIn also furnishes a new console with a scoped user and groups.
func (b *bench) signIn(ctx context.Context) (err error) {
	if b.admin, err = newClient(ctx, b.server.url, "admin", password); err != nil {
		return err
	}
	if b.scoped, err = newClient(ctx, b.server.url, scopedUser, password); !hasStatus(err, http.StatusUnauthorized) {
		return err
	}
	permissions := []string{"view:audit:*"}
	for _, resource := range []string{"minion", "key", "job", "inventory", "rollout", "compliance"} {
		permissions = append(permissions, "view:"+resource+":"+scope)
	}
	post := func(c *client, path string, body map[string]any) error {
		return c.call(ctx, http.MethodPost, path, body, nil)
	}
	const temporary = "temporary-" + password
	err = errors.Join(
		post(b.admin, "/api/roles", map[string]any{"name": scopedUser, "permissions": permissions}),
		post(b.admin, "/api/users", map[string]any{"username": scopedUser, "roles": []string{scopedUser}, "password": temporary}))
	for _, group := range [][2]string{
		{"production", "env:prod"}, {"staging", "env:staging"}, {"databases", "role:db"}, {"frankfurt", "site:fra"}, {"web", "id:web-*"},
		{"ubuntu", "os:Ubuntu"}, {"red-hat", "family:RedHat"}, {"needs-reboot", "reboot:yes"}, {"exposed", "group:production security:>10"},
		{"unpatched", "upgraded:>60d"},
	} {
		err = errors.Join(err, post(b.admin, "/api/groups", map[string]any{"name": group[0], "search": group[1]}))
	}
	if err != nil {
		return err
	}
	if b.scoped, err = newClient(ctx, b.server.url, scopedUser, temporary); err != nil {
		return err
	}
	return post(b.scoped, "/api/auth/change-password", map[string]any{"current_password": temporary, "new_password": password})
}
