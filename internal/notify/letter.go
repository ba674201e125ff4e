package notify

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/wneessen/go-mail"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/prose"
)

const (
	// defaultMaxAttachment stays, once encoded, under Postfix's default limit of 10 MB.
	defaultMaxAttachment = 7 << 20
	letterTimeout        = 2 * time.Minute
)

// Letter is a mail to recipients of its own. Its Kind is not used.
type Letter struct {
	Message
	To         []string
	Attachment *Attachment
}

// Attachment is a file of at most Options.MaxAttachment bytes.
type Attachment struct {
	Name, MediaType string
	Content         []byte
}

// Undelivered says why a Letter did not go out, in words that are safe to store.
type Undelivered struct {
	Reason string
	// Repeatable says that the server cannot have taken it, and may do so later.
	Repeatable bool
}

// CheckRecipients refuses a list that a Letter cannot be sent to.
func CheckRecipients(addresses []string) error {
	if len(addresses) == 0 || len(addresses) > maxRecipients {
		return fault.New(fault.Invalid, "bad_recipients", "Give from 1 to %d recipients.", maxRecipients)
	}
	for _, address := range addresses {
		if !isMailAddress(address) {
			return fault.New(fault.Invalid, "bad_recipients", "%q is not a mail address.", postgres.Clip(address, 100))
		}
	}
	return nil
}

// Mail sends a letter once, through a mail destination's server, and returns nil if that took it.
// The caller checks permissions and audits.
func (s *Service) Mail(ctx context.Context, destination uuid.UUID, letter Letter) *Undelivered {
	to, err := load(ctx, s.DB, destination)
	switch {
	case err != nil:
		return &Undelivered{fault.From(err).Message, !fault.Is(err, fault.NotFound)}
	case to.Channel != Mail:
		return &Undelivered{Reason: to.Name + " is not a mail destination"}
	case letter.Attachment != nil && len(letter.Attachment.Content) > s.MaxAttachment:
		return &Undelivered{Reason: fmt.Sprintf("an attachment may have at most %d bytes", s.MaxAttachment)}
	}
	to.Settings.To, letter.Title = letter.To, prose.OneLine(letter.Title)
	message, err := s.compose(to, Delivery{ID: uuid.New(), Created: s.Now(), Message: letter.Message})
	if file := letter.Attachment; err == nil && file != nil {
		err = message.AttachReader(file.Name, bytes.NewReader(file.Content), mail.WithFileContentType(mail.ContentType(file.MediaType)))
	}
	if err != nil {
		return &Undelivered{Reason: to.describe(err)}
	}
	if err = hand(ctx, to, message, letterTimeout); err == nil {
		return nil
	}
	// Any other error comes from before the server was offered the message.
	refusal, offered := errors.AsType[*mail.SendError](err)
	return &Undelivered{to.describe(err), !offered || refusal.IsTemp()}
}

func (d Draft) describe(err error) string {
	return prose.OneLine(postgres.Clip(d.withoutSecrets(err.Error()), maxErrorBytes))
}
