package notify

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/textproto"
	"strconv"
	"strings"
	"time"

	"github.com/wneessen/go-mail"
	"github.com/wneessen/go-mail/smtp"

	"github.com/saltern/saltern/internal/prose"
	"github.com/saltern/saltern/internal/slicex"
)

// Receipt says how far a mail got.
type Receipt struct {
	// Reached are the recipients for whom the server took it.
	Reached []string
	// Problem says why it did not reach the others, in words that are safe to store. It is empty if there are none.
	Problem string
	// Repeatable says that the server cannot have taken it for the others, and may do so later.
	Repeatable bool
}

// sendMail gives a message to the destination's server, for each of recipients that it accepts.
// The server has patience to let us in, as long again to accept the addresses, and until ctx ends to take the message.
func (s *Service) sendMail(ctx context.Context, to Draft, message *mail.Msg, recipients []string, patience time.Duration) Receipt {
	client, err := s.connect(ctx, &to, patience)
	if err != nil {
		return Receipt{Problem: to.describe(err), Repeatable: true}
	}
	// Once the server has taken the message, a bad goodbye must not cause a second one.
	defer func() { _, _, _ = client.UpdateDeadline(time.Second), client.Quit(), client.Close() }()
	defer context.AfterFunc(ctx, func() { _ = client.Text.Close() })()
	_ = client.UpdateDeadline(patience) // a connection that has gone fails the next command
	if err := client.Mail("<" + mailbox(to.Settings.From) + ">"); err != nil {
		return Receipt{Problem: to.describe(to.explain(ctx, "the sender "+mailbox(to.Settings.From), err)), Repeatable: !isFinal(err)}
	}
	var accepted []string
	var refusals []error
	for _, recipient := range recipients {
		err := client.Rcpt("<" + mailbox(recipient) + ">")
		switch {
		case err == nil:
			accepted = append(accepted, recipient)
		case replyOf(err) == nil:
			return Receipt{Problem: to.describe(to.explain(ctx, "", err)), Repeatable: true}
		default:
			refusals = append(refusals, to.explain(ctx, mailbox(recipient), err))
		}
	}
	receipt := Receipt{Reached: accepted, Problem: to.describeAll(refusals), Repeatable: len(slicex.Filter(refusals, isFinal)) < len(refusals)}
	if len(accepted) == 0 {
		return receipt
	}
	_ = client.UpdateDeadline(letterTimeout)
	switch ended, err := transfer(client, message); {
	case err == nil:
		return receipt
	case ended && replyOf(err) == nil:
		return Receipt{Problem: to.describe(fmt.Errorf("it may or may not have gone out, as %w", to.explain(ctx, "", err)))}
	default:
		return Receipt{Problem: to.describe(to.explain(ctx, "the message", err)), Repeatable: !isFinal(err)}
	}
}

// connect connects, secures the connection and signs in. It notes in to the token that it used.
func (s *Service) connect(ctx context.Context, to *Draft, patience time.Duration) (client *smtp.Client, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	settings := to.Settings
	if settings.Auth == XOAuth2 {
		if to.accessToken, err = to.fetchToken(ctx); err != nil {
			return nil, err
		}
	}
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", settings.server())
	if err != nil {
		return nil, to.explain(ctx, "", err)
	}
	// The library takes no context, and closing the socket ends its wait.
	keep := context.AfterFunc(ctx, func() { _ = socket.Close() })
	if client, err = s.greet(ctx, *to, socket); err == nil {
		keep()
	}
	return client, err
}

func (s *Service) greet(ctx context.Context, to Draft, conn net.Conn) (*smtp.Client, error) {
	settings := to.Settings
	config := settings.tlsConfig()
	config.ServerName = settings.Host
	if settings.Security == ImplicitTLS {
		conn = tls.Client(conn, config)
	}
	client, err := smtp.NewClient(conn, settings.Host)
	if err != nil && ctx.Err() != nil && settings.Security != ImplicitTLS {
		return nil, fmt.Errorf("%s took the connection but sent no greeting in time. If that port speaks TLS from the start, choose TLS as the security", settings.server())
	}
	if err != nil {
		return nil, to.explain(ctx, "the connection", err)
	}
	if name := s.greeting(settings); name != "" {
		if err := client.Hello(name); err != nil {
			return nil, to.explain(ctx, "the greeting name "+name, err)
		}
	}
	if settings.Security == StartTLS {
		if offered, _ := client.Extension("STARTTLS"); !offered {
			return nil, fmt.Errorf("%s does not offer STARTTLS, so nothing was sent. Check the port and the security", settings.server())
		}
		if err := client.StartTLS(config); err != nil {
			return nil, to.explain(ctx, "STARTTLS", err)
		}
	}
	if settings.Username == "" {
		return client, nil
	}
	_, offered := client.Extension("AUTH")
	auth, err := to.chooseAuth(strings.Fields(strings.ToLower(offered)))
	if err != nil {
		return nil, err
	}
	if err := client.Auth(auth); err != nil {
		return nil, to.explain(ctx, "the sign-in as "+settings.Username, err)
	}
	return client, nil
}

// transfer also reports whether it got as far as ending the message, after which the server may have it.
func transfer(client *smtp.Client, message *mail.Msg) (ended bool, err error) {
	body, err := client.Data()
	if err != nil {
		return false, err
	}
	if _, err := message.WriteTo(body); err != nil {
		// Any further command would end the part that was written, and so deliver it.
		return false, errors.Join(err, client.Text.Close())
	}
	return true, body.Close()
}

func replyOf(err error) *textproto.Error {
	reply, _ := errors.AsType[*textproto.Error](err)
	return reply
}

// isFinal reports whether the server said no, and that asking again is useless.
func isFinal(err error) bool {
	return replyOf(err) != nil && replyOf(err).Code >= 500
}

func (d Draft) describeAll(refusals []error) string {
	const shown = 3
	reasons := slicex.Map(refusals[:min(len(refusals), shown)], d.describe)
	if more := len(refusals) - shown; more > 0 {
		reasons = append(reasons, "and it refused "+prose.Count(more, "more recipient"))
	}
	return strings.Join(reasons, "; ")
}

// server is the host with its port. A webhook's Host already has any port.
func (s Settings) server() string {
	if s.Port == 0 {
		return s.Host
	}
	return net.JoinHostPort(s.Host, strconv.Itoa(s.Port))
}
