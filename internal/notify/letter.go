package notify

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/wneessen/go-mail"

	"github.com/saltern/saltern/internal/fault"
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
	// Awaited says that a person waits for the result, so the server gets no longer to answer than in a test.
	Awaited bool
}

// Attachment is a file of at most Options.MaxAttachment bytes.
type Attachment struct {
	Name, MediaType string
	Content         []byte
}

// Mail sends a letter once, through a mail destination's server. The caller checks permissions and audits.
func (s *Service) Mail(ctx context.Context, destination uuid.UUID, letter Letter) Receipt {
	to, err := s.load(ctx, s.db, destination)
	switch {
	case err != nil:
		return Receipt{Problem: fault.From(err).Message, Repeatable: !fault.Is(err, fault.NotFound)}
	case to.Channel != Mail:
		return Receipt{Problem: to.Name + " is not a mail destination"}
	case to.Unreadable:
		return Receipt{Problem: to.Name + " cannot be used, as " + unreadableSecrets, Repeatable: true}
	case letter.Attachment != nil && len(letter.Attachment.Content) > s.MaxAttachment:
		return Receipt{Problem: fmt.Sprintf("an attachment may have at most %d bytes", s.MaxAttachment)}
	}
	to.Settings.To, letter.Title = letter.To, prose.OneLine(letter.Title)
	message, err := s.compose(to, Delivery{ID: uuid.New(), Created: s.now(), Message: letter.Message})
	if file := letter.Attachment; err == nil && file != nil {
		err = message.AttachReader(file.Name, bytes.NewReader(file.Content), mail.WithFileContentType(mail.ContentType(file.MediaType)))
	}
	if err != nil {
		return Receipt{Problem: to.describe(err)}
	}
	patience := letterTimeout
	if letter.Awaited {
		patience = s.TestTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, letterTimeout)
	defer cancel()
	return s.sendMail(ctx, to, message, letter.To, patience)
}
