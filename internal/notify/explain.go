package notify

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/textproto"
	"net/url"
	"os"
	"strings"
	"syscall"

	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/prose"
)

// explained is a failure in plain words, with its remedy.
type explained struct {
	words string
	cause error
}

func (e explained) Error() string { return e.words }

func (e explained) Unwrap() error { return e.cause }

// explain words a failure to reach the destination. what names the thing that a mail server was being offered.
func (d Draft) explain(ctx context.Context, what string, err error) error {
	server := d.Settings.server()
	say := func(format string, args ...any) error { return explained{fmt.Sprintf(format, args...), err} }
	if reply := replyOf(err); reply != nil {
		return say("%s refused %s (%d %s)", d.Settings.Host, what, reply.Code, reply.Msg)
	}
	if lookup, failed := errors.AsType[*net.DNSError](err); failed {
		return say("the name %s could not be looked up (%s). Check its spelling", lookup.Name, lookup.Err)
	}
	if invalid, failed := errors.AsType[*tls.CertificateVerificationError](err); failed {
		if isA[x509.UnknownAuthorityError](err) {
			return say("the certificate of %s is signed by an unknown authority. Paste that authority's certificate into the destination", server)
		}
		return say("the certificate of %s was refused: %s", server, strings.TrimPrefix(invalid.Err.Error(), "x509: "))
	}
	switch {
	case ctx.Err() != nil || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded):
		return say("%s did not answer in time. Check the port, and any firewall on the way", server)
	case errors.Is(err, syscall.ECONNREFUSED):
		return say("%s refused the connection. Check the port, and that the server is running", server)
	case errors.Is(err, syscall.EHOSTUNREACH) || errors.Is(err, syscall.ENETUNREACH):
		return say("there is no route from the console to %s", server)
	case isA[tls.RecordHeaderError](err) && d.Channel == Mail:
		return say("%s does not speak TLS from the start. Choose STARTTLS as the security, or another port", server)
	case isA[tls.RecordHeaderError](err):
		return say("%s does not speak TLS. Check the URL's port", server)
	case isA[textproto.ProtocolError](err):
		return say("%s does not answer as a mail server does. Check the port", server)
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE):
		return say("%s closed the connection without an answer", server)
	}
	return say("the exchange with %s failed (%v)", server, err)
}

func isA[E error](err error) bool {
	_, is := errors.AsType[E](err)
	return is
}

// describe makes an error safe to store. In one, a server may quote what it was sent.
func (d Draft) describe(err error) string {
	secrets := []string{d.Secrets.URL, d.Secrets.SigningSecret, d.Secrets.ClientSecret, url.QueryEscape(d.Secrets.ClientSecret)}
	if address, err := url.Parse(d.Secrets.URL); err == nil && address.RequestURI() != "/" {
		secrets = append(secrets, address.RequestURI())
	}
	encode := base64.StdEncoding.EncodeToString
	if password := d.Secrets.Password; password != "" {
		secrets = append(secrets, encode([]byte("\x00"+d.Settings.Username+"\x00"+password)), encode([]byte(password)), password)
	}
	if token := d.accessToken; token != "" {
		secrets = append(secrets, encode([]byte("user="+d.Settings.Username+"\x01auth=Bearer "+token+"\x01\x01")), token)
	}
	text := err.Error()
	for _, secret := range secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "[secret]")
		}
	}
	return strings.TrimRight(prose.OneLine(postgres.Clip(text, maxErrorBytes)), ". ")
}
