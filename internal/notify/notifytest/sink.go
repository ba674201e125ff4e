// Package notifytest runs a mail server for a test.
package notifytest

import (
	"io"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/emersion/go-smtp"

	"github.com/saltern/saltern/internal/notify"
)

// Mail is a message that the server took.
type Mail struct {
	To  []string
	Raw []byte
}

// Sink is an SMTP server on the loopback interface, which ends with the test.
type Sink struct {
	// Settings are those of a destination that leads to it.
	Settings notify.Settings
	// Refusal, unless zero, is the code with which it answers the end of a message.
	Refusal atomic.Int32

	lock    sync.Mutex
	taken   []Mail
	stalled sync.RWMutex
	refused sync.Map
}

// NewSink starts a server.
func NewSink(t testing.TB) *Sink {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	sink := &Sink{Settings: notify.Settings{Host: "127.0.0.1", Port: listener.Addr().(*net.TCPAddr).Port, Security: notify.Plain,
		From: "saltern@example.com", To: []string{"ops@example.com"}}}
	server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return &session{sink: sink}, nil }))
	server.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, 0)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return sink
}

// Taken returns the messages so far.
func (s *Sink) Taken() []Mail {
	s.lock.Lock()
	defer s.lock.Unlock()
	return slices.Clone(s.taken)
}

// Recipients returns those of all the messages so far, in order.
func (s *Sink) Recipients() (recipients []string) {
	for _, mail := range s.Taken() {
		recipients = append(recipients, mail.To...)
	}
	return recipients
}

// Stall has the server take no mail until goOn is called.
func (s *Sink) Stall() (goOn func()) {
	s.stalled.Lock()
	return sync.OnceFunc(s.stalled.Unlock)
}

// Refuse sets the code with which it answers a recipient. Zero accepts them again.
func (s *Sink) Refuse(address string, code int) { s.refused.Store(address, code) }

type session struct {
	sink *Sink
	to   []string
}

func (s *session) Mail(string, *smtp.MailOptions) error { return nil }

func (s *session) Rcpt(to string, _ *smtp.RcptOptions) error {
	if code, set := s.sink.refused.Load(to); set && code != 0 {
		return &smtp.SMTPError{Code: code.(int), Message: "not this one"}
	}
	s.to = append(s.to, to)
	return nil
}

func (s *session) Data(r io.Reader) error {
	s.sink.stalled.RLock()
	defer s.sink.stalled.RUnlock()
	raw, err := io.ReadAll(r)
	if err != nil {
		return err
	}
	if code := s.sink.Refusal.Load(); code != 0 {
		return &smtp.SMTPError{Code: int(code), Message: "not now"}
	}
	s.sink.lock.Lock()
	defer s.sink.lock.Unlock()
	s.sink.taken = append(s.sink.taken, Mail{s.to, raw})
	return nil
}

func (s *session) Reset() { s.to = nil }

func (s *session) Logout() error { return nil }
