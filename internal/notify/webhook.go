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

	"github.com/saltern/saltern/internal/slicex"
)

type object = map[string]any

func (s *Service) payload(d Delivery) object {
	payload := object{"id": d.ID, "kind": d.Kind, "title": d.Title, "text": d.Text, "url": s.link(d.Message), "created_at": d.Created.UTC().Format(time.RFC3339)}
	if len(d.Folded) > 0 {
		payload["messages"] = slicex.Map(d.Folded, s.payload)
	}
	return payload
}

func (s *Service) post(ctx context.Context, to Draft, d Delivery) error {
	payload := s.payload(d)
	switch to.Channel {
	case Slack:
		payload = slackPayload(d.Message, s.link(d.Message))
	case Teams:
		payload = teamsPayload(d.Message, s.link(d.Message))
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
		timestamp := strconv.FormatInt(s.now().Unix(), 10)
		signature := hmac.New(sha256.New, []byte(secret))
		signature.Write([]byte(timestamp + "." + string(body)))
		request.Header.Set("Saltern-Timestamp", timestamp)
		request.Header.Set("Saltern-Signature", "sha256="+hex.EncodeToString(signature.Sum(nil)))
	}
	// Unlike a client, a transport follows no redirect and puts no URL in its errors.
	reply, err := to.Settings.transport().RoundTrip(request)
	if err != nil {
		return to.explain(ctx, "", err)
	}
	// The body is never read, so a destination cannot be used to look at other services.
	_ = reply.Body.Close()
	status := statusOf(reply)
	switch reply.StatusCode / 100 {
	case 2:
		return nil
	case 3:
		return fmt.Errorf("%s answered %s, and redirects are not followed", to.Settings.Host, status)
	}
	return fmt.Errorf("%s answered %s", to.Settings.Host, status)
}

func (s Settings) transport() *http.Transport {
	return &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: s.tlsConfig(), DisableKeepAlives: true}
}

// statusOf leaves out the server's own words for it.
func statusOf(reply *http.Response) string {
	return strings.TrimSpace(fmt.Sprint(reply.StatusCode, " ", http.StatusText(reply.StatusCode)))
}
