package web

import (
	"context"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/web/page"
)

const (
	changesPath = "/changes"
	// streamLifetime makes the browser reconnect, so that no connection outlives a proxy's patience.
	streamLifetime = 5 * time.Minute
	heartbeat      = 25 * time.Second
	// changePause merges a burst of changes. A page would not fetch itself more often anyway.
	changePause = 500 * time.Millisecond
)

// changes serves the event stream of open pages.
type changes struct {
	signals  *postgres.Signals
	accounts *account.Service
	// open ends when the streams should close.
	open context.Context
}

// stream tells a page when to fetch itself again. The events carry no
// data, so what a user sees is decided only by the page's own permission checks.
// When the user's session or permissions change, it says so and ends.
func (c changes) stream(r *page.Request) error {
	w, actor := r.Writer, r.Actor
	ctx, cancel := context.WithTimeout(r.Context(), streamLifetime)
	defer cancel()
	defer context.AfterFunc(c.open, cancel)()

	var topics []postgres.Topic
	for topic := range strings.SplitSeq(r.Form.Get("topics"), ",") {
		topics = append(topics, postgres.Topic(topic))
	}
	changed, accountsChanged := c.signals.Subscribe(ctx, topics...), c.signals.Subscribe(ctx, account.Topic)
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no")
	send := func(text string) bool {
		_, err := io.WriteString(w, text)
		return err == nil && http.NewResponseController(w).Flush() == nil
	}
	beats := time.NewTicker(heartbeat)
	defer beats.Stop()
	heard := changed
	var pause <-chan time.Time
	// The first events cover whatever changed between the page's rendering and now.
	for text := "retry: 2000\ndata: changed\n\nevent: access\ndata: " + actor.Digest() + "\n\n"; send(text); {
		select {
		case <-ctx.Done():
			return nil
		case <-heard:
			text, heard, pause = "data: changed\n\n", nil, time.After(changePause)
			continue
		case <-pause:
			text, heard = "", changed
			continue
		case <-beats.C:
		case <-accountsChanged:
		}
		if text = ":\n\n"; !c.hasSameAccess(ctx, actor) {
			send("event: access\ndata: stale\n\n")
			break
		}
	}
	return nil
}

func (c changes) hasSameAccess(ctx context.Context, actor permit.Actor) bool {
	fresh, err := c.accounts.Refresh(ctx, actor)
	return err == nil && fresh.Digest() == actor.Digest()
}
