package salt

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"
)

// connections are the two ways to salt-api. A write gets a connection of its
// own: net/http replays requests only on reused ones, and a pooled connection
// that has gone stale would turn "not sent" into "unknown".
type connections struct {
	pooled, single *http.Transport
}

func newConnections(caFile string) (*connections, error) {
	trust := &tls.Config{MinVersion: tls.VersionTLS12}
	if caFile != "" {
		certificates, err := os.ReadFile(caFile) //nolint:gosec // The operator names the file.
		if err != nil {
			return nil, fmt.Errorf("read the Salt CA file: %w", err)
		}
		trust.RootCAs = x509.NewCertPool()
		if !trust.RootCAs.AppendCertsFromPEM(certificates) {
			return nil, fmt.Errorf("the Salt CA file %s holds no PEM certificate", caFile)
		}
	}
	// HTTP/2 has replay rules of its own, and rest_cherrypy does not speak it.
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	pooled := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 15 * time.Second, KeepAlive: 15 * time.Second}).DialContext,
		TLSClientConfig:     trust,
		TLSHandshakeTimeout: 30 * time.Second,
		Protocols:           &protocols,
		MaxIdleConnsPerHost: 8,
		IdleConnTimeout:     5 * time.Second, // CherryPy drops an idle connection after 10 s.
	}
	single := pooled.Clone()
	single.DisableKeepAlives = true
	return &connections{pooled: pooled, single: single}, nil
}

func (c *connections) closeIdle() { c.pooled.CloseIdleConnections() }

// gate is a handle's only way out. It trusts nothing that the code above it
// decided: it reads the request's bytes, checks them, and sends those bytes.
type gate struct {
	policy      *policy
	base        *url.URL
	connections *connections
}

func (g *gate) RoundTrip(req *http.Request) (*http.Response, error) {
	var body []byte
	if req.Body != nil {
		var err error
		body, err = io.ReadAll(req.Body)
		_ = req.Body.Close()
		if err != nil {
			return nil, refused("The request body could not be read.")
		}
	}
	path, inside := strings.CutPrefix(req.URL.RequestURI(), g.base.EscapedPath())
	if !inside || req.URL.Scheme != "https" || req.URL.Host != g.base.Host {
		return nil, refused("Requests go only to the configured Salt URL.")
	}
	// Salt would parse a body of another type as a form or as YAML.
	if types := req.Header.Values("Content-Type"); len(body) > 0 && (len(types) != 1 || types[0] != jsonType) {
		return nil, refused("A request body must be JSON.")
	}
	permit, err := g.policy.check(req.Context(), request{method: req.Method, path: path, body: body})
	if err != nil {
		return nil, err
	}

	out := req.Clone(req.Context())
	out.Body, out.GetBody, out.TransferEncoding = nil, nil, nil
	// rest_cherrypy cannot read a chunked body.
	out.ContentLength = int64(len(body))
	if len(body) > 0 {
		out.Body = io.NopCloser(bytes.NewReader(body))
	}
	if permit.repeatable {
		return g.connections.pooled.RoundTrip(out)
	}
	return g.connections.single.RoundTrip(out)
}

type clearanceKey struct{}

// withClearance lets a real apply with exactly the cleared bytes through a policy.
func withClearance(ctx context.Context, clearance *Clearance) context.Context {
	return context.WithValue(ctx, clearanceKey{}, clearance)
}

func isCleared(ctx context.Context, body []byte) bool {
	clearance, ok := ctx.Value(clearanceKey{}).(*Clearance)
	return ok && bytes.Equal(clearance.body, body) && !clearance.expired()
}
