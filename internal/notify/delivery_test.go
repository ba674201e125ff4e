package notify_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/quotedprintable"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/notify"
)

func TestMailArrivesAndItsTextStaysText(t *testing.T) {
	t.Parallel()
	o := openOffice(t, time.Hour)
	inboxes := map[notify.Security]*inbox[letter]{}
	for _, security := range []notify.Security{notify.StartTLS, notify.ImplicitTLS, notify.Plain} {
		var draft notify.Draft
		draft, inboxes[security] = serveMail(t, security)
		o.add(draft)
	}
	o.send(notify.Message{Kind: notify.Paused, Title: "Köln paused\r\nBcc: else@example.com", Text: "one\n.\nQUIT\x00", Path: "/rollouts/7"})
	o.settled()
	for security, letters := range inboxes {
		if len(letters.all()) != 1 {
			t.Fatalf("%s: %d letters", security, len(letters.all()))
		}
		got := letters.all()[0]
		subject, _ := new(mime.WordDecoder).DecodeHeader(got.Header.Get("Subject"))
		body, _ := io.ReadAll(quotedprintable.NewReader(got.Body))
		if subject != "[Saltern] Köln paused Bcc: else@example.com" || got.Header.Get("Bcc") != "" || !slices.Equal(got.to, []string{"ops@example.com", "zoe@example.com"}) {
			t.Errorf("%s: %q to %v, with %v", security, subject, got.to, got.Header)
		}
		if !strings.Contains(string(body), "one\r\n.\r\nQUIT\uFFFD\r\n\r\nhttps://example.com/patching/rollouts/7") {
			t.Errorf("%s: the body is %q", security, body)
		}
		if secured := security != notify.Plain; got.encrypted != secured || got.signedIn != secured {
			t.Errorf("%s: encrypted %v, signed in %v", security, got.encrypted, got.signedIn)
		}
	}
}

func TestFailuresAreExplainedWithoutSecrets(t *testing.T) {
	t.Parallel()
	o := openOffice(t, time.Hour)
	fails := func(draft notify.Draft, says string) {
		t.Helper()
		draft.Name = fmt.Sprint(len(o.recent()))
		err := o.Test(t.Context(), o.admin, o.add(draft).ID)
		if !fault.Is(err, fault.Unavailable) || !strings.Contains(err.Error(), says) || !strings.Contains(o.recent()[0].Error, says) {
			t.Errorf("got %v, want a failure that says %q", err, says)
		}
	}
	for _, security := range []notify.Security{notify.StartTLS, notify.ImplicitTLS, notify.Plain} {
		draft, letters := serveMail(t, security)
		if security == notify.Plain {
			draft.Settings.Security = ""
			fails(draft, "STARTTLS")
		} else {
			draft.Secrets.Password = "not-the-" + mailPassword
			fails(draft, "wrong password [secret]")
			draft.Settings.CA = ""
			fails(draft, "unknown authority")
		}
		if len(letters.all()) > 0 {
			t.Errorf("%s: a letter arrived", security)
		}
	}
	moved := receive(t, http.StatusTemporaryRedirect, http.StatusOK)
	draft := moved.draft("", notify.Webhook, notify.Paused)
	fails(draft, "redirects are not followed")
	draft.Settings.CA = ""
	fails(draft, "unknown authority")
	if len(moved.all()) != 1 {
		t.Errorf("%d requests arrived, want 1", len(moved.all()))
	}

	o.send(notify.Message{Kind: notify.Paused, Title: "Paused"})
	apptest.Eventually(t, "a logged failure", func() bool { return strings.Contains(strings.Join(o.log.all(), ""), "wrong password") })
	kept := strings.Join(o.log.all(), "") + apptest.Scalar[string](t, o.DB, `SELECT (SELECT json_agg(a)::text FROM audit_log a) ||
		(SELECT json_agg(d)::text FROM notify_deliveries d) || (SELECT json_agg(settings)::text FROM notify_destinations)`)
	for _, secret := range []string{mailPassword, signingSecret, urlToken, "private reply"} {
		if strings.Contains(kept, secret) {
			t.Errorf("%q was logged, audited or shown", secret)
		}
	}
}

func TestWebhooksAreSignedAndGetOnlyTheirKindsOnceCommitted(t *testing.T) {
	t.Parallel()
	o := openOffice(t, time.Hour)
	generic, slack := receive(t, http.StatusNoContent), receive(t, http.StatusOK)
	o.add(generic.draft("generic", notify.Webhook, notify.Paused))
	o.add(slack.draft("slack", notify.Slack, notify.Finished))
	undone := errors.New("undone")
	if err := o.DB.Tx(t.Context(), func(tx pgx.Tx) error {
		apptest.Must(t, notify.Send(t.Context(), tx, notify.Message{Kind: notify.Paused, Title: "Never"}))
		return undone
	}); !errors.Is(err, undone) {
		t.Fatal(err)
	}
	o.send(notify.Message{Kind: notify.StartingSoon, Title: "Unwanted"})
	o.send(notify.Message{Kind: notify.Paused, Title: "Paused", Text: `<b>"web"</b>`, Path: "/rollouts/7"})
	o.send(notify.Message{Kind: notify.Finished, Title: "<!channel> @here", Text: "[a](b) " + strings.Repeat("&", 5000), Path: "/r?a=1&b=|>"})
	deliveries := o.settled()
	if len(deliveries) != 2 || len(generic.all()) != 1 || len(slack.all()) != 1 {
		t.Fatalf("deliveries: %+v", deliveries)
	}
	for _, got := range slices.Concat(generic.all(), slack.all()) {
		mac := hmac.New(sha256.New, []byte(signingSecret))
		_, _ = fmt.Fprintf(mac, "%s.%s", got.header.Get("Saltern-Timestamp"), got.body)
		if got.header.Get("Saltern-Signature") != fmt.Sprintf("sha256=%x", mac.Sum(nil)) {
			t.Errorf("a wrong signature in %v", got.header)
		}
	}
	var event struct{ ID, Kind, Title, Text, URL string }
	apptest.Must(t, json.Unmarshal(generic.all()[0].body, &event))
	if want := "{" + deliveries[1].ID.String() + ` paused Paused <b>"web"</b> https://example.com/patching/rollouts/7}`; fmt.Sprint(event) != want {
		t.Errorf("got %v, want %s", event, want)
	}
	var chat struct {
		Text   string
		Blocks []struct{ Text struct{ Type, Text string } }
	}
	apptest.Must(t, json.Unmarshal(slack.all()[0].body, &chat))
	words, link := chat.Blocks[0].Text, chat.Blocks[1].Text.Text
	if words.Type != "plain_text" || len(words.Text) > 3000 || !strings.HasPrefix(words.Text, "&lt;!channel&gt; @\u200bhere\n\n[a]\u200b(b) &amp;") ||
		link != "<https://example.com/patching/r?a=1&amp;b=%7C%3E|Open in Saltern>" || chat.Text != words.Text+"\n\n"+link {
		t.Errorf("got %+v", chat)
	}

	limited, err := o.Recent(t.Context(), holding(t, "edit:settings:*", "view:minion:web*"))
	if err != nil || !reflect.DeepEqual(limited[1].Message, notify.Message{Kind: notify.Paused}) {
		t.Errorf("an actor who may not view every minion got %+v, %v", limited, err)
	}
}

func TestDeliveryIsRetriedAndThenGivenUp(t *testing.T) {
	t.Parallel()
	o := openOffice(t, time.Microsecond)
	flaky, broken := receive(t, 500, 429, 200), receive(t, 500)
	o.add(flaky.draft("flaky", notify.Webhook, notify.Paused))
	o.add(broken.draft("broken", notify.Webhook, notify.Paused))
	o.send(notify.Message{Kind: notify.Paused, Title: "Paused"})
	got := map[string]string{}
	for _, d := range o.settled() {
		got[d.DestinationName] = fmt.Sprint(d.State(), " ", d.Attempts, " ", strings.HasSuffix(d.Error, "answered 500 Internal Server Error"))
	}
	if got["flaky"] != "delivered 3 false" || got["broken"] != "failed 10 true" || len(broken.all()) != 10 {
		t.Errorf("got %v after %d requests", got, len(broken.all()))
	}
	if posts := flaky.all(); string(posts[0].body) != string(posts[2].body) {
		t.Errorf("a retry differs: %s, then %s", posts[0].body, posts[2].body)
	}
}

func TestThePauseDoublesAndACorrectionEndsIt(t *testing.T) {
	t.Parallel()
	o := openOffice(t, 20*time.Minute)
	hook := receive(t, 500, 500, 500, 200)
	saved := o.add(hook.draft("hook", notify.Webhook, notify.Paused))
	o.send(notify.Message{Kind: notify.Paused, Title: "Paused"})
	for attempt, pause := range []time.Duration{20 * time.Minute, 40 * time.Minute, time.Hour} {
		apptest.Eventually(t, "an attempt", func() bool { return o.recent()[0].Attempts == attempt+1 })
		if got := time.Until(*o.recent()[0].Due).Round(10 * time.Minute); got != pause {
			t.Errorf("the pause after attempt %d is %s, want %s", attempt+1, got, pause)
		}
		_, err := o.Update(t.Context(), o.admin, notify.Draft{Destination: saved})
		apptest.Must(t, err)
	}
	if d := o.settled()[0]; d.State() != notify.Delivered {
		t.Errorf("got %+v", d)
	}
}

func TestTeamsGetsAnAdaptiveCardWithoutMarkdown(t *testing.T) {
	t.Parallel()
	o, teams := openOffice(t, time.Hour), receive(t, http.StatusAccepted)
	draft := teams.draft("teams", notify.Teams, notify.Paused)
	draft.Secrets.SigningSecret = ""
	o.add(draft)
	o.send(notify.Message{Kind: notify.Paused, Title: "Paused", Text: "[web](https://example.org)\n\nfailed", Path: "/rollouts/7"})
	o.settled()
	o.send(notify.Message{Kind: notify.Paused, Title: "Long", Text: strings.Repeat("<\n", 2000)})
	o.settled()
	var got, want any
	apptest.Must(t, json.Unmarshal(teams.all()[0].body, &got))
	apptest.Must(t, json.Unmarshal([]byte(`{"type": "message", "attachments": [{"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": null,
		"content": {"$schema": "http://adaptivecards.io/schemas/adaptive-card.json", "type": "AdaptiveCard", "version": "1.2", "body": [
			{"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": "Paused", "weight": "Bolder", "size": "Medium"}]},
			{"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": "[web](https://example.org)"}]},
			{"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": "failed"}]}],
		"actions": [{"type": "Action.OpenUrl", "title": "Open in Saltern", "url": "https://example.com/patching/rollouts/7"}]}}]}`), &want))
	if long := len(teams.all()[1].body); !reflect.DeepEqual(got, want) || long > 20_000 {
		t.Errorf("got %s, and %d bytes for a long message", teams.all()[0].body, long)
	}
}
