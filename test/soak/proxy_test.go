package soak_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
)

// proxy stands between the consoles and the masters, where it sees a write after its commit and before Salt does.
type proxy struct {
	// lifetime ends with the test.
	lifetime context.Context

	mu    sync.Mutex
	traps []*trap
	// accepted and askedAbout say when the master took each job, and when it was last looked up.
	accepted, askedAbout map[string]time.Time
}

// master is a simulated one, and the address at which the proxy stands in for it.
type master struct {
	*proxy
	sim    *saltsim.Master
	server *httptest.Server
	client *http.Client
	// outages counts the reasons to refuse connections.
	outages atomic.Int32
}

// trap spoils the next few requests that it matches.
type trap struct {
	matches func(*exchange) bool
	times   int
	// spring reports false if the request turned out not to suit, and the trap should wait for another.
	spring func(*exchange) bool
	// sprung is called for the first request that suits.
	sprung func()
}

// exchange is one request on its way to the master.
type exchange struct {
	*master
	w    http.ResponseWriter
	r    *http.Request
	body []byte
	call struct {
		Client, Fun, JID string
		Kwarg            struct{ Test bool }
	}
	reply *http.Response
	// spoilt means that the console gets nothing more.
	spoilt bool
}

func newProxy(lifetime context.Context) *proxy {
	return &proxy{lifetime: lifetime, accepted: map[string]time.Time{}, askedAbout: map[string]time.Time{}}
}

func startMaster(t *testing.T, behind *proxy, now func() time.Time) *master {
	sim, err := saltsim.Start(saltsim.Options{Now: now, MasterConfig: salt.ExternalAuth("file", "saltern", salt.Config{})})
	apptest.Must(t, err)
	t.Cleanup(sim.Close)
	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM(sim.CAPEM())
	p := &master{proxy: behind, sim: sim,
		client: &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}, MaxIdleConnsPerHost: 16, DisableCompression: true}}}
	p.server = httptest.NewUnstartedServer(p)
	p.server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelDebug)
	// Failing the handshake keeps the port ours, and like a closed port lets no request out.
	p.server.TLS = &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if p.outages.Load() > 0 {
			return nil, errors.Join(errors.New("salt-api is restarting"), hello.Conn.Close())
		}
		return nil, nil
	}}
	p.server.StartTLS()
	t.Cleanup(p.server.Close)
	return p
}

// caFile writes the certificate that consoles are to trust into a folder.
func (p *master) caFile(t *testing.T, dir string) string {
	file := filepath.Join(dir, "ca.pem")
	apptest.Must(t, os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.server.Certificate().Raw}), 0o600))
	return file
}

func (p *master) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	x := &exchange{master: p, w: w, r: r, body: body}
	// A lowstate may come alone or in a list, and other requests have none.
	_ = json.Unmarshal(bytes.Trim(body, "[]\n"), &x.call)
	if caught := p.take(x); caught != nil {
		if caught.spring(x) {
			caught.sprung()
		} else {
			p.set(&trap{caught.matches, 1, caught.spring, caught.sprung})
		}
	}
	if x.spoilt && x.reply == nil && w.Header().Get("Content-Type") != "" {
		return
	}
	if !x.spoilt {
		x.deliver()
	}
	if x.reply == nil {
		panic(http.ErrAbortHandler)
	}
	defer func() { _ = x.reply.Body.Close() }()
	if x.spoilt || x.answer(x.reply.Body) != nil {
		panic(http.ErrAbortHandler)
	}
}

func (p *proxy) set(t *trap) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.traps = append(p.traps, t)
}

func (p *proxy) take(x *exchange) *trap {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, t := range p.traps {
		if t.matches(x) {
			if t.times--; t.times == 0 {
				p.traps = slices.Delete(p.traps, i, i+1)
			}
			return t
		}
	}
	return nil
}

func (p *proxy) clearTraps() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.traps = nil
}

// job returns when the master accepted a job or, if it has not, when a console last asked about it.
func (p *proxy) job(jid string) (at time.Time, accepted bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if at, accepted = p.accepted[jid]; accepted {
		return at, true
	}
	return p.askedAbout[jid], false
}

// deliver passes the request on, once, even if its sender has gone, and reports whether the master took it.
func (x *exchange) deliver() bool {
	if x.reply != nil {
		return x.reply.StatusCode == http.StatusOK
	}
	ctx := x.lifetime
	if x.r.URL.Path == "/events" {
		ctx = x.r.Context()
	}
	request, err := http.NewRequestWithContext(ctx, x.r.Method, x.sim.URL()+x.r.URL.RequestURI(), bytes.NewReader(x.body))
	if err != nil {
		return false
	}
	// Without GetBody, Go's client cannot repeat the request by itself.
	request.Header, request.GetBody = x.r.Header, nil
	if x.reply, err = x.client.Do(request); err != nil { //nolint:bodyclose // ServeHTTP closes it.
		x.spoilt = true
		return false
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if jid, lookup := strings.CutPrefix(x.r.URL.Path, "/jobs/"); lookup {
		x.askedAbout[jid] = time.Now()
	} else if x.reply.StatusCode == http.StatusOK && x.call.JID != "" {
		x.accepted[x.call.JID] = time.Now()
	}
	return x.reply.StatusCode == http.StatusOK
}

// answer sends the reply's status and headers with body, as it arrives.
func (x *exchange) answer(body io.Reader) error {
	maps.Copy(x.w.Header(), x.reply.Header)
	x.w.WriteHeader(x.reply.StatusCode)
	_, err := io.Copy(x, body)
	return err
}

func (x *exchange) Write(data []byte) (int, error) {
	n, err := x.w.Write(data)
	return n, errors.Join(err, http.NewResponseController(x.w).Flush())
}

// refuse answers as a gateway would, in place of any reply.
func (x *exchange) refuse(status int) {
	if x.reply != nil {
		_ = x.reply.Body.Close()
	}
	x.reply, x.spoilt = nil, true
	http.Error(x.w, http.StatusText(status), status)
}

// rewrite delivers the request, and has the console get the reply as change leaves it. It reports whether that changed anything.
func (x *exchange) rewrite(change func(reply map[string]any) bool) bool {
	if x.r.Header.Del("Accept-Encoding"); !x.deliver() {
		return false
	}
	body, err := io.ReadAll(x.reply.Body)
	var reply map[string]any
	changed := errors.Join(err, x.reply.Body.Close(), json.Unmarshal(body, &reply)) == nil && change(reply)
	if changed {
		body, _ = json.Marshal(reply) // it was just decoded
	}
	x.reply.Header.Del("Content-Length")
	x.reply.Body = io.NopCloser(bytes.NewReader(body))
	return changed
}

// isAboutMinions is true of a call on minions, and of a look at a job.
func (x *exchange) isAboutMinions() bool {
	return strings.HasPrefix(x.call.Client, "local") || strings.HasPrefix(x.r.URL.Path, "/jobs/")
}

func (x *exchange) isRealRun() bool { return x.call.Fun == "state.apply" && !x.call.Kwarg.Test }

func (x *exchange) isKeyChange() bool { return strings.HasSuffix(x.call.Fun, "_dict") }

func (x *exchange) isNotStream() bool { return x.r.URL.Path != "/events" }
