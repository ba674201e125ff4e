package changecheck

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"time"

	"github.com/saltern/saltern/internal/seal"
)

const (
	patience     = 10 * time.Second
	maxBodyBytes = 1 << 20
)

// Answer is what came of a check.
type Answer string

// The answers.
const (
	Yes Answer = "yes"
	No  Answer = "no"
	// NoAnswer is a no that may pass, as when the system is down.
	NoAnswer Answer = "no_answer"
	// NotAsked means that the check is off.
	NotAsked Answer = "not_asked"
)

// Verdict is an answer with its reason, which holds no secret and is safe to show to anyone who may view rollouts.
type Verdict struct {
	Answer Answer `json:"answer" enum:"yes,no,no_answer" doc:"Only yes lets a rollout go ahead."`
	Words  string `json:"message"`
}

// Allows reports whether a rollout may go ahead.
func (v Verdict) Allows() bool { return v.Answer == Yes || v.Answer == NotAsked }

func (s stored) ask(ctx context.Context, key seal.Key, reference string) Verdict {
	verdict := func(answer Answer, why string) Verdict {
		return Verdict{answer, fmt.Sprintf("%s has no yes from %s: %s.", reference, s.Host(), why)}
	}
	secret, err := s.secret(key)
	if err != nil {
		return verdict(No, "the check's secret was stored under another secret key. Put that key back, or enter it again in Settings → Approvals")
	}
	// No escaping keeps a server from reading these as a way up its path.
	if strings.Contains(reference, "..") || strings.Trim(reference, ".") == "" {
		return verdict(No, "a reference that is a dot, or has two in a row, is not sent")
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	status, body, err := s.get(ctx, secret, reference)
	switch words := strings.TrimSpace(fmt.Sprint("it answered ", status, " ", http.StatusText(status))); {
	case err != nil:
		return verdict(NoAnswer, explain(ctx, err))
	case status >= http.StatusInternalServerError || status == http.StatusTooManyRequests:
		return verdict(NoAnswer, words)
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return verdict(No, words+". Check the account that Saltern signs in with")
	case status/100 == 3:
		return verdict(No, words+", and redirects are not followed")
	case status != http.StatusOK:
		return verdict(No, words)
	case len(body) > maxBodyBytes:
		return verdict(No, "its answer is longer than 1 MiB")
	}
	if objection := objectionTo(body, s.Conditions, reference, secret); objection != "" {
		return verdict(No, objection)
	}
	return Verdict{Yes, fmt.Sprintf("%s has a yes from %s.", reference, s.Host())}
}

func (s Settings) get(ctx context.Context, secret, reference string) (status int, body []byte, err error) {
	// Escaped so, it is one value in a path and in a query alike.
	escaped := strings.ReplaceAll(url.QueryEscape(reference), "+", "%20")
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.ReplaceAll(s.URL, Placeholder, escaped), nil)
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Accept", "application/json")
	request.Header.Set("Cache-Control", "no-cache")
	request.Header.Set("User-Agent", "Saltern")
	switch {
	case s.Username != "":
		request.SetBasicAuth(s.Username, secret)
	case s.Header != "":
		request.Header.Set(s.Header, secret)
	case secret != "":
		request.Header.Set("Authorization", "Bearer "+secret)
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if s.CA != "" {
		config.RootCAs = x509.NewCertPool()
		config.RootCAs.AppendCertsFromPEM([]byte(s.CA))
	}
	// Unlike a client, a transport follows no redirect.
	reply, err := (&http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return 0, nil, err
	}
	defer func() { _ = reply.Body.Close() }()
	body, err = io.ReadAll(io.LimitReader(reply.Body, maxBodyBytes+1))
	return reply.StatusCode, body, err
}

// explain never quotes an error that it does not know, as that may quote the request.
func explain(ctx context.Context, err error) string {
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown {
		return "its certificate is signed by an unknown authority. Paste that authority's certificate into the check's settings"
	}
	if refused, failed := errors.AsType[*tls.CertificateVerificationError](err); failed {
		return "its certificate was refused: " + strings.TrimPrefix(refused.Err.Error(), "x509: ")
	}
	if _, failed := errors.AsType[*net.DNSError](err); failed {
		return "its name could not be looked up"
	}
	if _, failed := errors.AsType[tls.RecordHeaderError](err); failed {
		return "it does not speak TLS on that port"
	}
	switch {
	case ctx.Err() != nil:
		return "it did not answer in time"
	case errors.Is(err, syscall.ECONNREFUSED):
		return "it refused the connection"
	case errors.Is(err, syscall.EHOSTUNREACH) || errors.Is(err, syscall.ENETUNREACH):
		return "there is no route to it from the console"
	}
	return "the connection broke off before a whole answer"
}
