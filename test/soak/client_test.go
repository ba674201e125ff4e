package soak_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/cookiejar"
	"sync"
	"sync/atomic"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
)

// client is a user behind a load balancer without stickiness: each request goes to the next replica.
type client struct {
	replicas []console
	http     *http.Client
	turn     atomic.Int64
	tally    *tally
}

func signIn(ctx context.Context, c *cluster, counts *tally, username, password string) *client {
	// A jar ignores ports, so one cookie serves both replicas.
	jar, err := cookiejar.New(nil)
	apptest.Must(c.t, err)
	user := &client{replicas: c.replicas, http: &http.Client{Jar: jar, Timeout: time.Minute}, tally: counts}
	if !user.insist(ctx, http.MethodPost, "/api/auth/login", map[string]string{"username": username, "password": password}, nil) {
		c.t.Fatal("could not sign in")
	}
	return user
}

// addApprover returns the second person. It is called before the faults begin.
func addApprover(ctx context.Context, c *cluster, admin *client) *client {
	const first = "the password to begin with"
	admin.insist(ctx, http.MethodPost, "/api/users", map[string]any{"username": "second", "password": first, "roles": []string{"approver"}}, nil)
	signIn(ctx, c, admin.tally, "second", first).insist(ctx, http.MethodPost, "/api/auth/change-password",
		map[string]string{"current_password": first, "new_password": apptest.Password}, nil)
	return signIn(ctx, c, admin.tally, "second", apptest.Password)
}

// try sends a request once, and reports whether it was answered with success.
func (c *client) try(ctx context.Context, method, path string, body, reply any) bool {
	for range c.replicas {
		if url := c.replicas[int(c.turn.Add(1))%len(c.replicas)].url(); url != "" {
			return c.send(ctx, method, url, path, body, reply)
		}
	}
	return false
}

func (c *client) insist(ctx context.Context, method, path string, body, reply any) bool {
	return until(ctx, 500*time.Millisecond, func() bool { return c.try(ctx, method, path, body, reply) })
}

// doubleClick sends a request to both replicas at once, and returns how many answered with success.
func (c *client) doubleClick(ctx context.Context, method, path string, body any) int {
	var successes atomic.Int32
	var clicks sync.WaitGroup
	for _, r := range c.replicas {
		clicks.Go(func() {
			if url := r.url(); url != "" && c.send(ctx, method, url, path, body, nil) {
				successes.Add(1)
			}
		})
	}
	clicks.Wait()
	return int(successes.Load())
}

func (c *client) send(ctx context.Context, method, url, path string, body, reply any) bool {
	var encoded []byte
	if body != nil {
		encoded, _ = json.Marshal(body) // the bodies are plain data
	}
	request, err := http.NewRequestWithContext(ctx, method, url+path, bytes.NewReader(encoded))
	if err != nil {
		return false
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := c.http.Do(request)
	if err != nil {
		return false
	}
	defer func() { _ = response.Body.Close() }()
	content, err := io.ReadAll(response.Body)
	c.tally.add("answers", response.Status)
	return err == nil && response.StatusCode < http.StatusMultipleChoices && (reply == nil || json.Unmarshal(content, reply) == nil)
}
