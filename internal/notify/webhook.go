package notify

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/saltern/saltern/internal/postgres"
)

// maxSlackBytes is just under Slack's limit for a section.
const maxSlackBytes = 2900

type object = map[string]any

func (s *Service) post(ctx context.Context, to Draft, d Delivery) error {
	payload := object{"id": d.ID, "kind": d.Kind, "title": d.Title, "text": d.Text, "url": s.link(d.Message), "created_at": d.Created.UTC().Format(time.RFC3339)}
	if to.Channel == Slack {
		payload = slackPayload(d.Message, s.link(d.Message))
	}
	body, err := json.Marshal(payload)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.Secrets.URL, bytes.NewReader(body))
	if err != nil {
		return errors.New("the URL is not valid")
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "Saltern")
	request.Header.Set("Saltern-Delivery", d.ID.String())
	if secret := to.Secrets.SigningSecret; secret != "" {
		timestamp := strconv.FormatInt(s.Now().Unix(), 10)
		signature := hmac.New(sha256.New, []byte(secret))
		signature.Write([]byte(timestamp + "." + string(body)))
		request.Header.Set("Saltern-Timestamp", timestamp)
		request.Header.Set("Saltern-Signature", "sha256="+hex.EncodeToString(signature.Sum(nil)))
	}
	// Unlike a client, a transport follows no redirect and puts no URL in its errors.
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: to.Settings.tlsConfig(), DisableKeepAlives: true}
	reply, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	// The body is never read, so a destination cannot be used to look at other services.
	_ = reply.Body.Close()
	status := strings.TrimSpace(fmt.Sprint(reply.StatusCode, " ", http.StatusText(reply.StatusCode)))
	switch reply.StatusCode / 100 {
	case 2:
		return nil
	case 3:
		return fmt.Errorf("%s answered %s, and redirects are not followed", to.Settings.Host, status)
	}
	return fmt.Errorf("%s answered %s", to.Settings.Host, status)
}

// slackPayload has blocks for Slack, and the same as text for services that copy only its simplest form.
func slackPayload(message Message, link string) object {
	// The zero-width spaces break up the mentions and Markdown links that those services would act on.
	escape := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@\u200b", "](", "]\u200b(").Replace
	text := postgres.Clip(escape(paragraphs(message.Title, message.Text)), maxSlackBytes)
	blocks := []object{{"type": "section", "text": object{"type": "plain_text", "text": text, "emoji": false}}}
	if link != "" {
		link = "<" + strings.NewReplacer("&", "&amp;", "<", "%3C", ">", "%3E", "|", "%7C").Replace(link) + "|Open in Saltern>"
		blocks = append(blocks, object{"type": "section", "text": object{"type": "mrkdwn", "text": link}})
	}
	return object{"text": paragraphs(text, link), "mrkdwn": false, "blocks": blocks, "unfurl_links": false, "unfurl_media": false}
}
