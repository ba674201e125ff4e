package salt

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/saltern/saltern/internal/background"
)

const (
	jsonType     = "application/json"
	maxErrorPage = 64 << 10
	// maxPreallocation is the most memory that is set aside on the word of a Content-Length.
	maxPreallocation = 32 << 20
)

// request is what a policy judges. Its path is escaped, and relative to the Salt URL.
type request struct {
	method, path string
	body         []byte
	// keep, if set, chooses the entries of the reply's listing.
	keep entryFilter
}

func get(path string) request { return request{method: http.MethodGet, path: path} }

func post(path string, body []byte) request {
	return request{method: http.MethodPost, path: path, body: body}
}

// response is a reply of any status.
type response struct {
	status int
	header http.Header
	body   []byte
	// stream is the open body of a successful GET /events.
	stream io.ReadCloser
}

func (r response) succeeded() bool {
	return r.status == http.StatusOK || r.status == http.StatusAccepted
}

// exchangeWithRetries repeats a request while that is safe: after 429, which
// means that it did not run, and for a repeatable one after 502, 503, 504 or
// the loss of a pooled connection.
func (h *handle) exchangeWithRetries(ctx context.Context, req request, token string, repeatable bool) (response, error) {
	config := h.master.config
	for attempt := 1; ; attempt++ {
		reply, reused, err := h.exchange(ctx, req, token)
		last := attempt >= config.MaxAttempts
		if err != nil {
			if last || !repeatable || !reused || KindOf(err) != Unreachable {
				return response{}, err
			}
			h.master.connections.closeIdle()
			continue
		}
		gateway := reply.status >= http.StatusBadGateway && reply.status <= http.StatusGatewayTimeout
		again := reply.status == http.StatusTooManyRequests || (repeatable && gateway)
		if last || !again {
			return reply, nil
		}
		if !background.Sleep(ctx, max(config.backOff(attempt), min(retryAfter(reply.header), config.MaxBackOff))) {
			return reply, nil
		}
	}
}

// exchange sends a request once. reused says that it went over a pooled connection.
func (h *handle) exchange(ctx context.Context, req request, token string) (reply response, reused bool, err error) {
	config := h.master.config
	started := time.Now()
	defer func() {
		h.master.traffic.count(reply, err, time.Since(started))
		config.Logger.LogAttrs(ctx, config.RequestLogLevel, "salt request",
			slog.String("method", req.method), slog.String("path", req.path),
			slog.Int("status", reply.status), slog.Duration("duration", time.Since(started)))
	}()

	// The deadline covers the whole reply, but only the opening of a stream.
	ctx, cancel := context.WithCancelCause(ctx)
	deadline := time.AfterFunc(config.timeoutFor(req), func() { cancel(context.DeadlineExceeded) })
	defer func() {
		deadline.Stop()
		if reply.stream == nil {
			cancel(nil)
		}
	}()

	var connected, pooled atomic.Bool
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
		connected.Store(true)
		pooled.Store(info.Reused)
	}})
	reply, err = h.roundTrip(traced, req, token)
	if err != nil {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		return response{}, pooled.Load(), networkError(err, config.URL, connected.Load())
	}
	return reply, pooled.Load(), nil
}

func (h *handle) roundTrip(ctx context.Context, req request, token string) (response, error) {
	config := h.master.config
	out, err := http.NewRequestWithContext(ctx, req.method, config.URL+req.path, bytes.NewReader(req.body))
	if err != nil {
		return response{}, refused("The request has no valid address.")
	}
	// Without Accept, a failed login can be a web page with status 200.
	out.Header.Set("Accept", jsonType)
	out.Header.Set("User-Agent", config.UserAgent)
	if req.body != nil {
		out.Header.Set("Content-Type", jsonType)
	}
	if token != "" {
		out.Header.Set("X-Auth-Token", token)
	}
	if req.path == eventsPath {
		// A compressed stream is held back until a block is full.
		out.Header.Set("Accept-Encoding", "identity")
	}
	in, err := h.client.Do(out)
	if err != nil {
		return response{}, err
	}
	reply := response{status: in.StatusCode, header: in.Header}
	if req.path == eventsPath && reply.succeeded() {
		reply.stream = in.Body
		return reply, nil
	}
	defer func() { _ = in.Body.Close() }()
	if !reply.succeeded() {
		// The status is the answer, even if its page is cut short.
		reply.body, _ = io.ReadAll(io.LimitReader(in.Body, maxErrorPage))
		return reply, nil
	}
	if req.keep != nil {
		if reply.body, err = readListing(in.Body, config.MaxReplyBytes, req.keep); errors.Is(err, errTooLarge) {
			err = replyTooLarge(in.StatusCode, config.MaxReplyBytes)
		}
		return reply, err
	}
	reply.body, err = readLimited(in, config.MaxReplyBytes)
	return reply, err
}

func readLimited(in *http.Response, limit int64) ([]byte, error) {
	if in.ContentLength <= limit {
		// A buffer that has to grow holds a large reply twice over.
		body := bytes.NewBuffer(make([]byte, 0, min(max(in.ContentLength, 0), maxPreallocation)+bytes.MinRead))
		size, err := body.ReadFrom(io.LimitReader(in.Body, min(limit, math.MaxInt64-1)+1))
		if err != nil || size <= limit {
			return body.Bytes(), err
		}
	}
	return nil, replyTooLarge(in.StatusCode, limit)
}

func replyTooLarge(status int, limit int64) error {
	return &Error{
		Kind: BadReply, Status: status, reached: true, cause: errTooLarge,
		Message: fmt.Sprintf("Salt's reply is larger than the limit of %d bytes. Ask about fewer minions at once, or raise --salt-max-reply-mb.", limit),
	}
}

// timeoutFor keeps logins short, since they hang while salt-master is down.
func (c Config) timeoutFor(req request) time.Duration {
	if req.path == loginPath || req.path == logoutPath {
		return min(c.RequestTimeout, 45*time.Second)
	}
	return c.RequestTimeout
}

// backOff is the pause after the given attempt, less a jitter of up to a quarter.
func (c Config) backOff(attempt int) time.Duration {
	full := min(float64(c.InitialBackOff)*math.Pow(c.BackOffFactor, float64(attempt-1)), float64(c.MaxBackOff))
	return time.Duration(full * (1 - rand.Float64()/4)) //nolint:gosec // Jitter is no secret.
}

func retryAfter(header http.Header) time.Duration {
	seconds, err := strconv.ParseUint(header.Get("Retry-After"), 10, 16)
	if err != nil {
		return 0
	}
	return time.Duration(seconds) * time.Second //nolint:gosec // It fits 16 bits.
}
