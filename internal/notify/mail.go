package notify

import (
	"cmp"
	"errors"
	"net/netip"
	"strings"

	"github.com/wneessen/go-mail"

	"github.com/saltern/saltern/internal/slicex"
)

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
	whole := func(d Delivery) string { return paragraphs(d.Title, d.Text, s.link(d.Message)) + "\n" }
	body := whole(d)
	if len(d.Folded) > 0 {
		body = strings.Join(append([]string{d.Title + "\n"}, slicex.Map(d.Folded, whole)...), "\n----\n\n")
	}
	message.SetBodyString(mail.TypeTextPlain, body)
	return message, nil
}

// greeting is what the console calls itself. Many relays refuse a name that is not a full one, as a host's own seldom is.
func (s *Service) greeting(settings Settings) string {
	var public string
	if s.PublicURL != nil && strings.Contains(s.PublicURL.Hostname(), ".") {
		if _, err := netip.ParseAddr(s.PublicURL.Hostname()); err != nil {
			public = s.PublicURL.Hostname()
		}
	}
	sender := mailbox(settings.From)
	return cmp.Or(settings.Greeting, public, sender[strings.LastIndex(sender, "@")+1:])
}

func paragraphs(texts ...string) string {
	return strings.Join(slicex.Filter(texts, func(text string) bool { return text != "" }), "\n\n")
}
