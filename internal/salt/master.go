package salt

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"time"
)

// Master is one session with one salt-api, safe for concurrent use. Make one per master and keep it.
type Master struct {
	config      Config
	base        *url.URL
	connections *connections
	session     *session
	denials     *denials
	traffic     trafficMeter
	strain      strain
}

// NewMaster checks config and copies it. It does no network I/O.
func NewMaster(config Config) (*Master, error) {
	config = config.withDefaults()
	if err := config.validate(); err != nil {
		return nil, err
	}
	base, err := url.Parse(config.URL)
	if err != nil {
		return nil, fmt.Errorf("parse the Salt URL: %w", err)
	}
	connections, err := newConnections(config.CAFile)
	if err != nil {
		return nil, err
	}
	m := &Master{config: config, base: base, connections: connections, denials: newDenials(config)}
	m.session = newSession(m.handle(sessionPolicy()))
	return m, nil
}

// Config returns a copy of the configuration with its defaults filled in.
func (m *Master) Config() Config { return m.config }

// Close logs out. Every later call is refused, and event streams end.
func (m *Master) Close(ctx context.Context) error {
	defer m.connections.closeIdle()
	return m.session.close(ctx)
}

// Read returns the handle for calls that change nothing.
func (m *Master) Read() *Reader { return &Reader{handle: m.handle(readPolicy())} }

// Keys returns the handle that changes keys, or ErrReadOnly.
func (m *Master) Keys() (*KeyWriter, error) {
	if m.config.ReadOnly {
		return nil, ErrReadOnly
	}
	return &KeyWriter{m.handle(keysPolicy())}, nil
}

// Scan returns the handle that sets minions up and refreshes their package lists, or ErrReadOnly.
func (m *Master) Scan() (*Scanner, error) {
	if m.config.ReadOnly {
		return nil, ErrReadOnly
	}
	return &Scanner{m.handle(scanPolicy(m.config))}, nil
}

// Apply returns the handle for dry runs and applies, or ErrReadOnly.
func (m *Master) Apply() (*Applier, error) {
	if m.config.ReadOnly {
		return nil, ErrReadOnly
	}
	return &Applier{m.handle(applyPolicy(m.config))}, nil
}

// Kill returns the handle that kills jobs, or ErrReadOnly.
func (m *Master) Kill() (*Killer, error) {
	if m.config.ReadOnly {
		return nil, ErrReadOnly
	}
	return &Killer{m.handle(killPolicy())}, nil
}

// Raw returns the handle for calls outside the allow-list, or ErrReadOnly or ErrRawDisabled.
func (m *Master) Raw() (*Raw, error) {
	if m.config.ReadOnly {
		return nil, ErrReadOnly
	}
	if !m.config.AllowRaw {
		return nil, ErrRawDisabled
	}
	return &Raw{m.handle(rawPolicy(m.config))}, nil
}

// Account is what a login told us, without its token.
type Account struct {
	User, Eauth string
	// Perms is the account's external_auth entry. Right.GrantedBy reads it. It is empty
	// for an account that gets its rights from elsewhere, such as an eauth_acl_module, or has none.
	Perms []any
	// Lifetime is how long a token lasts, or 0 if Salt did not say.
	Lifetime time.Duration
	// ServerTime is the reply's Date header, or zero if there was none.
	ServerTime time.Time
	// ClockSkew is ServerTime less our clock, to within a second or so.
	ClockSkew time.Duration
}

// Login logs in afresh and describes the account. It also forgets remembered
// denials, so that the calls after it test today's ACL. Handles log in by
// themselves: this is for checking a connection.
func (m *Master) Login(ctx context.Context) (Account, error) {
	m.denials.forget()
	m.session.discard(m.session.held())
	ticket, _, err := m.session.acquire(ctx)
	if err != nil {
		return Account{}, err
	}
	return ticket.account, nil
}

func (m *Master) handle(p *policy) *handle {
	return &handle{master: m, policy: p, client: &http.Client{
		Transport: &gate{policy: p, base: m.base, connections: m.connections},
		// A redirect would carry the token elsewhere, or send a write twice.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}
