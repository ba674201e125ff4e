package report

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/notify"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/prose"
)

var errTooLarge = errors.New("the report is too large to mail")

func (s *Service) mail(ctx context.Context, owner permit.Actor, a attempt) result {
	r, day := a.Schedule, a.day
	subject := "The report on " + longDate(day)
	export, err := s.Start(ctx, owner, Request{Filter: compliance.Filter{Day: day, Group: r.GroupID}, Format: r.Format, FixedDays: r.Cadence.lengthUpTo(day)})
	file := &cappedBuffer{limit: s.notify.MaxAttachment}
	if err == nil {
		err = export.Write(ctx, file)
	}
	if err != nil && !errors.Is(err, errTooLarge) {
		if fault.Is(err, fault.Internal) && ctx.Err() == nil {
			s.Logger.Error("a scheduled report could not be made", "report", r.ID, "error", err)
		}
		return result{outcome: Failed, message: subject + " could not be made. " + fault.From(err).Message, repeatable: !fault.Is(err, fault.Invalid)}
	}
	ended := result{outcome: Sent, message: subject + " was sent to " + prose.Count(len(a.to), "recipient") + "."}
	paragraphs := append([]string{export.headline()}, export.caveats()...)
	letter := notify.Letter{To: a.to, Awaited: a.why != regular, Attachment: &notify.Attachment{Name: export.Filename(), MediaType: r.Format.MediaType(), Content: file.content.Bytes()}}
	if err != nil {
		tooLarge := fmt.Sprintf("larger than %.3g MiB", float64(file.limit)/(1<<20))
		ended = result{outcome: TooLarge, message: subject + " is " + tooLarge + ", so only its figures were mailed. Choose a smaller group, or the spreadsheet."}
		letter.Attachment, paragraphs = nil, append(paragraphs, "The file is "+tooLarge+", so it is not attached. Download it under Compliance → Evidence.")
	}
	letter.Title, letter.Path = r.Name+": "+export.Title(), "/compliance/evidence?day="+string(day)
	letter.Text = strings.Join(append(paragraphs, "Audit head: "+export.evidence.AuditHead, r.Owner+" scheduled this "+string(r.Cadence)+" report."), "\n\n")
	if r.GroupID != 0 {
		letter.Path += fmt.Sprint("&group=", r.GroupID)
	}
	receipt := s.notify.Mail(ctx, r.DestinationID, letter)
	ended.reached, ended.repeatable = receipt.Reached, receipt.Repeatable
	switch problem := strings.TrimSuffix(receipt.Problem, ".") + "."; {
	case receipt.Problem == "":
	case len(receipt.Reached) == 0:
		ended.outcome, ended.message = Failed, subject+" could not be mailed: "+problem
	default:
		ended.outcome, ended.message = Partial, fmt.Sprintf("%s went to %d of %d recipients, as %s", subject, len(receipt.Reached), len(a.to), problem)
	}
	return ended
}

// cappedBuffer ends an export as soon as it is too large to mail.
type cappedBuffer struct {
	content bytes.Buffer
	limit   int
}

func (b *cappedBuffer) Write(data []byte) (int, error) {
	if b.content.Len()+len(data) > b.limit {
		return 0, errTooLarge
	}
	return b.content.Write(data)
}
