package notify_test

import (
	"fmt"
	"io"
	"mime/quotedprintable"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/notify"
	"github.com/saltern/saltern/internal/slicex"
)

// burst sends messages in one transaction, so that a slow machine cannot spread them out.
func (o office) burst(count int, text string) {
	o.t.Helper()
	apptest.Must(o.t, o.DB.Tx(o.t.Context(), func(tx pgx.Tx) error {
		for i := 1; i <= count; i++ {
			if err := notify.Send(o.t.Context(), tx, notify.Message{Kind: notify.Finished, Title: fmt.Sprintf("Rollout %d ended", i), Text: text, Path: fmt.Sprintf("/rollouts/%d", i)}); err != nil {
				return err
			}
		}
		return nil
	}))
}

// endWait saves a destination, which makes all that waits for it due.
func (o office) endWait(draft notify.Draft) {
	o.t.Helper()
	_, err := o.Update(o.t.Context(), o.admin, draft)
	apptest.Must(o.t, err)
	o.settled()
}

func TestABurstMakesOneDigestAndHoldsUpNoOtherKind(t *testing.T) {
	t.Parallel()
	o, hook, plain := openOffice(t, time.Millisecond), receive(t, http.StatusOK, http.StatusOK, http.StatusOK, http.StatusOK, http.StatusBadGateway, http.StatusOK), receive(t, http.StatusOK)
	draft := hook.draft("Digests", notify.Webhook, notify.Finished, notify.MasterUnreachable)
	draft.Digest = true
	draft.Destination = o.add(draft)
	o.add(plain.draft("Each", notify.Webhook, notify.Finished))
	o.burst(12, "Fine.")
	o.send(notify.Message{Kind: notify.MasterUnreachable, Title: "Down"})
	apptest.Eventually(t, "what goes at once", func() bool { return len(hook.all()) == 4 && len(plain.all()) == 12 })
	if got := hook.payloads(t)[3]; got.Title != "Down" || slicex.Count(o.recent(), func(d notify.Delivery) bool { return d.Held }) != 9 {
		t.Fatalf("the fourth was %+v, of %+v", got, o.recent())
	}

	o.endWait(draft)
	got := hook.payloads(t)
	if len(got) != 6 || hook.all()[4].header.Get("Saltern-Delivery") != hook.all()[5].header.Get("Saltern-Delivery") {
		t.Fatalf("want one digest, tried twice: %+v", got)
	}
	if digest := got[5]; digest.Kind != "finished" || digest.Title != "Digest of 9 messages: Rollout finished" || digest.URL != "https://example.com/patching/rollouts" ||
		!strings.HasPrefix(digest.Text, "Rollout 4 ended\nFine.\n\nRollout 5 ended") || len(digest.Messages) != 9 || digest.Messages[8].URL != "https://example.com/patching/rollouts/12" {
		t.Errorf("the digest is %+v", digest)
	}
	if folded := slicex.Count(o.recent(), func(d notify.Delivery) bool {
		return d.DigestID != nil && d.State() == notify.Delivered && d.Attempts == 2
	}); folded != 9 {
		t.Errorf("%d deliveries show the digest's state", folded)
	}
}

func TestAMessageThatWaitedAloneGoesAsItIs(t *testing.T) {
	t.Parallel()
	o, hook := openOffice(t, time.Hour), receive(t, http.StatusOK)
	draft := hook.draft("Digests", notify.Webhook, notify.Finished)
	draft.Digest = true
	draft.Destination = o.add(draft)
	o.burst(4, "")
	o.endWait(draft)
	if got := hook.payloads(t); len(got) != 4 || got[3].Title != "Rollout 4 ended" || got[3].Messages != nil {
		t.Errorf("got %+v", got)
	}
}

func TestAMailedDigestHoldsEveryMessageInFull(t *testing.T) {
	t.Parallel()
	o := openOffice(t, time.Hour)
	draft, letters := serveMail(t, notify.Plain)
	draft.Digest = true
	draft.Destination = o.add(draft)
	o.burst(3+200+2, "Nothing went wrong.")
	o.endWait(draft)
	apptest.Eventually(t, "two digests", func() bool { return len(letters.all()) == 5 })
	body, err := io.ReadAll(quotedprintable.NewReader(letters.all()[3].Body))
	apptest.Must(t, err)
	if text := string(body); strings.Count(text, "Nothing went wrong.") != 200 || !strings.Contains(text, "https://example.com/patching/rollouts/203") {
		t.Errorf("the first digest is %s", text)
	}
	if subject := letters.all()[4].Header.Get("Subject"); subject != "[Saltern] Digest of 2 messages: Rollout finished" {
		t.Errorf("the second is %s", subject)
	}
	short := apptest.Scalar[string](t, o.DB, "SELECT body FROM notify_deliveries WHERE title LIKE 'Digest of 200%'")
	if listed := strings.Count(short, " ended\n"); !strings.HasSuffix(short, fmt.Sprintf("And %d more.", 200-listed)) {
		t.Errorf("for a chat it is %s", short)
	}
}
