package notify

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/wneessen/go-mail"

	"github.com/saltern/saltern/internal/slicex"
)

func (s *Service) mail(ctx context.Context, to Draft, d Delivery) error {
	message, err := s.compose(to, d)
	if err != nil {
		return err
	}
	return hand(ctx, to, message, attemptTimeout)
}

func (s *Service) compose(to Draft, d Delivery) (*mail.Msg, error) {
	message := mail.NewMsg()
	if err := errors.Join(message.From(to.Settings.From), message.To(to.Settings.To...)); err != nil {
		return nil, err
	}
	message.Subject("[Saltern] " + d.Title)
	message.SetDateWithValue(d.Created)
	// The same on every attempt, so that a mailbox can drop a repeat.
	message.SetMessageIDWithValue(d.ID.String() + "@saltern")
	message.SetUserAgent("Saltern")
	message.SetGenHeader("Auto-Submitted", "auto-generated")
	message.SetBodyString(mail.TypeTextPlain, paragraphs(d.Title, d.Text, s.link(d.Message))+"\n")
	return message, nil
}

// hand gives a message to the destination's server.
func hand(ctx context.Context, to Draft, message *mail.Msg, timeout time.Duration) error {
	client, err := mailClient(to, timeout)
	if err != nil {
		return err
	}
	// Once the server has taken the message, a bad goodbye must not cause a second one.
	if err := client.DialAndSendWithContext(ctx, message); err != nil && !message.IsDelivered() {
		return err
	}
	return nil
}

func mailClient(to Draft, timeout time.Duration) (*mail.Client, error) {
	settings := to.Settings
	config := settings.tlsConfig()
	config.ServerName = settings.Host
	options := []mail.Option{mail.WithPort(settings.Port), mail.WithTimeout(timeout), mail.WithTLSConfig(config)}
	switch settings.Security {
	case ImplicitTLS:
		options = append(options, mail.WithSSL())
	case Plain:
		options = append(options, mail.WithTLSPolicy(mail.NoTLS))
	default:
		options = append(options, mail.WithTLSPolicy(mail.TLSMandatory))
	}
	if settings.Username != "" {
		options = append(options, mail.WithSMTPAuth(mail.SMTPAuthAutoDiscover), mail.WithUsername(settings.Username), mail.WithPassword(to.Secrets.Password))
	}
	return mail.NewClient(settings.Host, options...)
}

func paragraphs(texts ...string) string {
	return strings.Join(slicex.Filter(texts, func(text string) bool { return text != "" }), "\n\n")
}
