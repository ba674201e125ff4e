package web

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/hostlist"
	accountweb "github.com/saltern/saltern/web/account"
	"github.com/saltern/saltern/web/page"
	"github.com/saltern/saltern/web/session"
)

// docs/limits.md states these.
const (
	// MaxHeaderBytes is for http.Server. It leaves room for the longest address.
	MaxHeaderBytes  = 2 * maxAddressBytes
	maxAddressBytes = 64 << 10

	maxSignInBytes = 32 << 10
	maxJSONBytes   = 4 << 20
	signInTime     = 10 * time.Second
	bodyTime       = 2 * time.Minute

	maxSearchLength = 1000
	maxSearchWords  = 100
)

// limitStrangers comes before anything that knows the user. It refuses a huge address, and
// gives a body a deadline, without which the server would wait for ever to discard one.
func (s *Server) limitStrangers(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength != 0 {
			setReadDeadline(w, time.Now().Add(signInTime))
		}
		if len(r.RequestURI) > maxAddressBytes {
			s.site.Fail(w, r, fault.New(fault.AddressTooLong, "address_too_long", "An address may hold at most %s.", sizeOf(maxAddressBytes)))
			return
		}
		next.ServeHTTP(w, r)
	})
}

// limitInput checks the search and reads the whole body, so that no handler meets one that is too large or too slow.
func (s *Server) limitInput(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := readBody(w, r); err != nil {
			w.Header().Set("Connection", "close")
			// A read that timed out has cancelled the request, but its sender is still there.
			s.site.Fail(w, r.WithContext(context.WithoutCancel(r.Context())), err)
		} else if err := checkSearch(r); err != nil {
			s.site.Fail(w, r, err)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

func readBody(w http.ResponseWriter, r *http.Request) error {
	limit, patience := int64(page.MaxFormBytes), bodyTime
	switch path := r.URL.Path; {
	case r.ContentLength == 0:
		return nil
	case path == "/login" || path == accountweb.CodePath || path == "/api/auth/login":
		limit, patience = maxSignInBytes, signInTime
	case !session.SignedIn(r.Context()):
		// All that a stranger gets elsewhere is a demand to sign in.
		r.Body = http.NoBody
		return nil
	case path == "/api/onboardings":
		limit = hostlist.MaxBytes
	case strings.HasPrefix(path, "/api/"):
		limit = maxJSONBytes
	}
	tooLarge := fault.New(fault.TooLarge, "too_large", "This request may hold at most %s.", sizeOf(limit))
	if r.ContentLength > limit {
		return tooLarge
	}
	setReadDeadline(w, time.Now().Add(patience))
	body, err := io.ReadAll(io.LimitReader(r.Body, limit+1))
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return fault.New(fault.TooSlow, "too_slow", "The request did not arrive in full within %.0f seconds.", patience.Seconds())
	case err != nil:
		return fault.New(fault.Invalid, "bad_body", "The request broke off before its end.")
	case int64(len(body)) > limit:
		return tooLarge
	}
	// The deadline would otherwise cancel a handler that waits for Salt.
	setReadDeadline(w, time.Time{})
	r.Body = io.NopCloser(bytes.NewReader(body))
	return nil
}

func checkSearch(r *http.Request) error {
	// These pages hold their search to the same length, and answer beside the box.
	if slices.Contains([]string{"/minions", "/patching"}, r.URL.Path) {
		return nil
	}
	if search := r.URL.Query().Get("q"); utf8.RuneCountInString(search) > maxSearchLength || len(strings.Fields(search)) > maxSearchWords {
		return fault.New(fault.Invalid, fleet.BadSearch, "A search has at most %d characters and %d words.", maxSearchLength, maxSearchWords)
	}
	return nil
}

func setReadDeadline(w http.ResponseWriter, deadline time.Time) {
	_ = http.NewResponseController(w).SetReadDeadline(deadline) // it fails only on a connection that has gone
}

func sizeOf(size int64) string {
	if size < 1<<20 {
		return fmt.Sprintf("%d KiB", size>>10)
	}
	return fmt.Sprintf("%d MiB", size>>20)
}
