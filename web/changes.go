package web

import (
	"context"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
)

const (
	// streamLifetime makes the browser reconnect, and so prove its session again.
	streamLifetime = 5 * time.Minute
	heartbeat      = 25 * time.Second
)

// streamChanges tells a page when to fetch itself again. The events carry no
// data, so what a user sees is decided only by the page's own permission checks.
func (s *Server) streamChanges(w http.ResponseWriter, r *http.Request, _ permit.Actor) error {
	ctx, cancel := context.WithTimeout(r.Context(), streamLifetime)
	defer cancel()
	defer context.AfterFunc(s.streams, cancel)()

	var topics []postgres.Topic
	for topic := range strings.SplitSeq(r.Form.Get("topics"), ",") {
		topics = append(topics, postgres.Topic(topic))
	}
	changed := s.console.Signals.Subscribe(ctx, topics...)
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no")
	send := func(text string) bool {
		_, err := io.WriteString(w, text)
		return err == nil && http.NewResponseController(w).Flush() == nil
	}
	// The first event covers whatever changed between the page's rendering and now.
	for text := "retry: 2000\ndata: changed\n\n"; send(text); {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(heartbeat):
			text = ":\n\n"
		case <-changed:
			text = "data: changed\n\n"
		}
	}
	return nil
}
