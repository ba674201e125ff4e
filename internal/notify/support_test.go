package notify_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/pem"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/mail"
	"net/url"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/background"
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/notify"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/postgres/pgtest"
	"github.com/saltern/saltern/internal/report"
	"github.com/saltern/saltern/internal/schedule"
)

const (
	signingSecret = "signing-secret-0123456789"
	mailPassword  = "mail-password"
	mailToken     = "mail-token"
	urlToken      = "/services/url-token"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// inbox collects what arrives from other goroutines.
type inbox[T any] struct {
	mu    sync.Mutex
	items []T
}

func (i *inbox[T]) add(item T) int {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.items = append(i.items, item)
	return len(i.items)
}

func (i *inbox[T]) all() []T {
	i.mu.Lock()
	defer i.mu.Unlock()
	return slices.Clone(i.items)
}

type logLines struct{ inbox[string] }

func (l *logLines) Write(line []byte) (int, error) {
	l.add(string(line))
	return len(line), nil
}

type office struct {
	*notify.Service
	DB    *postgres.DB
	t     *testing.T
	admin permit.Actor
	log   *logLines
}

func openOffice(t *testing.T, firstRetry time.Duration) office {
	t.Helper()
	db, log := pgtest.New(t), &logLines{}
	logger := slog.New(slog.NewTextHandler(log, nil))
	signals := postgres.NewSignals(db, logger)
	tasks, key := schedule.New(db, signals, logger), apptest.SecretKey(t, "first")
	service := notify.NewService(db, audit.NewLog(db, time.Now, nil), tasks, logger, time.Now, key, report.MailedThrough, group.ForDestinations(),
		notify.Options{TestTimeout: time.Minute, FirstRetry: firstRetry, PublicURL: &url.URL{Scheme: "https", Host: "example.com", Path: "/patching/"}})
	signals.Mark = key.Mark()
	t.Cleanup(background.Keep(context.Background(), logger, signals.Run, tasks.Run))
	return office{service, db, t, holding(t, "edit:settings:*", "view:minion:*"), log}
}

func holding(t *testing.T, permissions ...string) permit.Actor {
	actor := permit.Actor{Username: "ada"}
	for _, text := range permissions {
		permission, err := permit.Parse(text)
		apptest.Must(t, err)
		actor.Permissions = append(actor.Permissions, permission)
	}
	return actor
}

func (o office) add(draft notify.Draft) notify.Destination {
	o.t.Helper()
	saved, err := o.Create(o.t.Context(), o.admin, draft)
	apptest.Must(o.t, err)
	return saved
}

func (o office) send(message notify.Message) {
	o.t.Helper()
	apptest.Must(o.t, notify.Send(o.t.Context(), o.DB, message))
}

func (o office) recent() []notify.Delivery {
	o.t.Helper()
	deliveries, err := o.Recent(o.t.Context(), o.admin)
	apptest.Must(o.t, err)
	return deliveries
}

// settled waits until no delivery waits, and returns them all.
func (o office) settled() (deliveries []notify.Delivery) {
	o.t.Helper()
	apptest.Eventually(o.t, "the deliveries", func() bool {
		deliveries = o.recent()
		return !slices.ContainsFunc(deliveries, func(d notify.Delivery) bool { return d.State() == notify.Waiting })
	})
	return deliveries
}

type post struct {
	header http.Header
	body   []byte
}

type receiver struct {
	*httptest.Server
	inbox[post]
}

// receive starts an HTTPS server that answers with each status in turn, and then always with the last.
func receive(t *testing.T, statuses ...int) *receiver {
	r := &receiver{}
	r.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(statuses[min(r.add(post{request.Header, body}), len(statuses))-1])
		_, _ = io.WriteString(w, "private reply")
	}))
	r.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, 0)
	r.StartTLS()
	t.Cleanup(r.Close)
	return r
}

func (r *receiver) ca() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: r.Certificate().Raw}))
}

func (r *receiver) draft(name string, channel notify.Channel, kinds ...notify.Kind) notify.Draft {
	return notify.Draft{Destination: notify.Destination{Name: name, Channel: channel, Kinds: kinds, Settings: notify.Settings{CA: r.ca()}},
		Secrets: notify.Secrets{URL: r.URL + urlToken, SigningSecret: signingSecret}}
}

type letter struct {
	*mail.Message
	to                  []string
	encrypted, signedIn bool
	greeting, mechanism string
}

// serveMail starts an SMTP server that offers mechanisms, or else PLAIN, and returns a destination that leads to it.
func serveMail(t *testing.T, security notify.Security, mechanisms ...string) (notify.Draft, *inbox[letter]) {
	letters, certified := &inbox[letter]{}, receive(t, http.StatusOK)
	server := smtp.NewServer(smtp.BackendFunc(func(conn *smtp.Conn) (smtp.Session, error) {
		return &mailSession{conn: conn, letters: letters, offers: mechanisms}, nil
	}))
	server.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, 0)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	apptest.Must(t, err)
	draft := notify.Draft{Destination: notify.Destination{Name: t.Name() + string(security), Channel: notify.Mail, Kinds: notify.Kinds(),
		Settings: notify.Settings{Host: "127.0.0.1", Port: listener.Addr().(*net.TCPAddr).Port, Security: security,
			From: "Saltern <saltern@example.com>", To: []string{"ops@example.com", "Zoë <zoe@example.com>"}}}}
	if security != notify.Plain {
		server.TLSConfig = &tls.Config{Certificates: certified.TLS.Certificates}
		draft.Settings.CA, draft.Settings.Username, draft.Secrets.Password = certified.ca(), "saltern", mailPassword
	}
	if security == notify.ImplicitTLS {
		listener = tls.NewListener(listener, server.TLSConfig)
	}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return draft, letters
}

type mailSession struct {
	conn    *smtp.Conn
	letters *inbox[letter]
	offers  []string
	letter
}

func (s *mailSession) AuthMechanisms() []string {
	if s.offers == nil {
		return []string{sasl.Plain}
	}
	return s.offers
}

// Auth offers more than it can check, as a server does whose passwords are hashed.
func (s *mailSession) Auth(mechanism string) (sasl.Server, error) {
	check := func(what, got, want string) error {
		if s.signedIn = got == want; !s.signedIn {
			return &smtp.SMTPError{Code: 535, Message: "wrong " + what + " " + got}
		}
		return nil
	}
	switch s.mechanism = mechanism; mechanism {
	case sasl.Plain:
		return sasl.NewPlainServer(func(_, _, password string) error { return check("password", password, mailPassword) }), nil
	case sasl.Login:
		prompts := []string{"Username:", "Password:"}
		return exchange(func(response []byte) (prompt []byte, done bool, err error) {
			if len(prompts) == 0 {
				return nil, true, check("password", string(response), mailPassword)
			}
			prompt, prompts = []byte(prompts[0]), prompts[1:]
			return prompt, false, nil
		}), nil
	case "XOAUTH2":
		return exchange(func(response []byte) ([]byte, bool, error) {
			token := regexp.MustCompile("^user=saltern\x01auth=Bearer (.+)\x01\x01$").ReplaceAllString(string(response), "$1")
			return nil, true, check("token", token, mailToken)
		}), nil
	}
	return nil, smtp.ErrAuthFailed
}

type exchange func(response []byte) (challenge []byte, done bool, err error)

func (e exchange) Next(response []byte) ([]byte, bool, error) { return e(response) }

func (s *mailSession) Mail(string, *smtp.MailOptions) error { return nil }

func (s *mailSession) Rcpt(to string, _ *smtp.RcptOptions) error {
	s.to = append(s.to, to)
	return nil
}

func (s *mailSession) Data(r io.Reader) error {
	raw, err := io.ReadAll(r)
	if err == nil {
		s.Message, err = mail.ReadMessage(bytes.NewReader(raw))
	}
	_, s.encrypted = s.conn.TLSConnectionState()
	s.greeting = s.conn.Hostname()
	s.letters.add(s.letter)
	return err
}

func (s *mailSession) Reset()        { s.to = nil }
func (s *mailSession) Logout() error { return nil }
