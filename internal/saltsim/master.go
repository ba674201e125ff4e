// Package saltsim is a simulated Salt master behind a real HTTPS salt-api, for
// the demo, tests and benchmarks.
//
// It is a reading of Salt's wire format that shares no code with the client,
// traps included: key matches are globs, errors are HTML, unknown lowstate keys
// are ignored. It runs no command and opens no connection. It is no evidence of
// what a real master does; its tests hold it to recordings of one.
//
// Unless a minion is slow, held or given a RunTime, its part of a job is over
// by the time the submit is answered, so a test rarely has to wait.
package saltsim

import (
	"cmp"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"
)

// Options configure a Master. The zero value works.
type Options struct {
	// Username, Password and Eauth name the main account. They default to
	// "saltern", a random password and "file".
	Username, Password, Eauth string
	// Perms is the main account's external_auth entry. Nil allows everything;
	// an empty list is an account without rights.
	Perms []any
	// UnlistedPerms keeps the rights out of a login's reply, as an eauth_acl_module does.
	UnlistedPerms bool
	// Accounts are further logins.
	Accounts []Account
	// Clients is netapi_enable_clients. Nil enables local, local_async, runner
	// and wheel; an empty list enables none.
	Clients []string
	// MasterConfig is YAML for the master's configuration file. Its
	// external_auth and netapi_enable_clients, if present, replace every
	// account's Perms and Clients.
	MasterConfig string
	// Envs are the environments that hold the SLS files. Nil is base alone.
	Envs []string
	// SetupNeedsSync gives the master the first formula's patch.setup, which copies nothing itself.
	SetupNeedsSync bool
	// Listen is the address to serve on. The default is a free port on 127.0.0.1.
	Listen string
	// TokenLifetime defaults to 12 hours and JobLifetime to 24, both by Now.
	TokenLifetime, JobLifetime time.Duration
	// WaitScale multiplies the time that Salt spends waiting for a silent minion
	// or a stopped master: 1 is real time. The default is nearly instant.
	WaitScale float64
	// LedgerChangesOnly keeps reads out of the ledger, which otherwise grows
	// with every poll. Set it for long runs.
	LedgerChangesOnly bool
	// Now is the clock of the master and its minions. Delays use real time.
	Now func() time.Time
	// Logger receives the method, path and duration of each request at debug level.
	Logger *slog.Logger
}

// Master is a running simulated master. Its methods are safe for concurrent use.
// Those that take a minion id panic if no such minion was added.
type Master struct {
	options     Options
	address     string
	certificate tls.Certificate
	caPEM       []byte
	closed      chan struct{}
	closeOnce   sync.Once

	// mu guards everything below. Values put into a reply, a job or an event
	// are never written again, so that they can be encoded without it.
	mu          sync.Mutex
	server      *http.Server
	listener    net.Listener
	accounts    []Account
	sessions    map[string]*session
	hosts       map[string]*host
	commons     commons
	keys        map[KeyState]map[string]string
	salt3008    bool
	jobs        map[string]*job
	jobOrder    []*job
	lastJID     time.Time
	ledger      []*Entry
	stats       Stats
	faults      []*Fault
	outage      chan struct{}
	subscribers map[chan event]struct{}
}

// Start serves salt-api over HTTPS, with a certificate from a fresh private CA
// and no minions. The caller must Close it.
func Start(options Options) (*Master, error) {
	options.Username = cmp.Or(options.Username, "saltern")
	options.Password = cmp.Or(options.Password, rand.Text())
	options.Eauth = cmp.Or(options.Eauth, "file")
	options.TokenLifetime = cmp.Or(options.TokenLifetime, 12*time.Hour)
	options.JobLifetime = cmp.Or(options.JobLifetime, 24*time.Hour)
	options.WaitScale = cmp.Or(options.WaitScale, 0.0002)
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	if options.Now == nil {
		options.Now = time.Now
	}
	if options.Envs == nil {
		options.Envs = []string{"base"}
	}
	if options.Clients == nil {
		options.Clients = []string{"local", "local_async", "runner", "wheel"}
	}
	m := &Master{
		options:     options,
		address:     cmp.Or(options.Listen, "127.0.0.1:0"),
		closed:      make(chan struct{}),
		hosts:       map[string]*host{},
		commons:     commons{packages: map[[2]string][]*Package{}, words: map[string]any{}},
		keys:        map[KeyState]map[string]string{Accepted: {}, Pending: {}, Rejected: {}, Denied: {}},
		jobs:        map[string]*job{},
		subscribers: map[chan event]struct{}{},
	}
	if err := m.configureAccess(); err != nil {
		return nil, err
	}
	var err error
	if m.certificate, m.caPEM, err = newCertificate(m.address); err != nil {
		return nil, fmt.Errorf("create the simulator's certificate: %w", err)
	}
	listener, err := net.Listen("tcp", m.address)
	if err != nil {
		return nil, fmt.Errorf("start the simulated salt-api: %w", err)
	}
	m.address = listener.Addr().String()
	m.serve(listener)
	return m, nil
}

// URL is the address of the API, without a final slash.
func (m *Master) URL() string { return "https://" + m.address }

// CAPEM is the certificate that a client must trust.
func (m *Master) CAPEM() []byte { return m.caPEM }

// Username is the name of the main account.
func (m *Master) Username() string { return m.options.Username }

// Password is the password that the main account started with.
func (m *Master) Password() string { return m.options.Password }

// Close stops the API and every running job. The ledger stays readable.
func (m *Master) Close() {
	m.closeOnce.Do(func() { close(m.closed) })
	m.StopAPI()
}

func (m *Master) serve(listener net.Listener) {
	server := &http.Server{
		Handler:           http.HandlerFunc(m.serveHTTP),
		ReadHeaderTimeout: time.Minute,
		ErrorLog:          slog.NewLogLogger(m.options.Logger.Handler(), slog.LevelDebug),
	}
	m.server, m.listener, m.sessions = server, listener, map[string]*session{}
	// No ALPN: CherryPy speaks HTTP/1.1 only.
	config := &tls.Config{Certificates: []tls.Certificate{m.certificate}, MinVersion: tls.VersionTLS12}
	go func() { _ = server.Serve(tls.NewListener(listener, config)) }()
}

func (m *Master) now() time.Time { return m.options.Now().UTC() }

// after runs step with the lock held: now if there is no delay, else later.
// The caller holds the lock.
func (m *Master) after(delay time.Duration, step func()) {
	if delay <= 0 {
		step()
		return
	}
	time.AfterFunc(delay, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		if !m.isClosed() {
			step()
		}
	})
}

func (m *Master) isClosed() bool {
	select {
	case <-m.closed:
		return true
	default:
		return false
	}
}

// await gives up the lock until ready or cancelled fires or the master closes,
// and reports whether it was ready.
func await[T any](m *Master, cancelled <-chan struct{}, ready <-chan T) bool {
	m.mu.Unlock()
	defer m.mu.Lock()
	select {
	case <-ready:
		return true
	case <-cancelled:
	case <-m.closed:
	}
	return false
}

// scaled is the wait that stands for so many seconds on a real master.
func (m *Master) scaled(seconds float64) time.Duration {
	return time.Duration(seconds * m.options.WaitScale * float64(time.Second))
}
