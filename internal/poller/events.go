package poller

import (
	"context"
	"time"

	"github.com/saltern/saltern/internal/background"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/schedule"
)

const taskEvents schedule.Kind = "fleet.events"

// EventListener is told of a master's events, in order and on one process. It
// must be quick, and must not rely on hearing every event.
type EventListener func(ctx context.Context, master string, event salt.Event) error

// OnEvent adds a listener. Call it before Start.
func (s *Service) OnEvent(listener EventListener) {
	s.listeners = append(s.listeners, listener)
}

func (s *Service) followEvents(ctx context.Context, master string) (time.Duration, error) {
	if s.masters[master] == nil {
		return schedule.Done, nil
	}
	// Pages show what the events say, so these must not wait for them.
	ctx = background.Ahead(ctx)
	// The last process to follow the stream may have left it marked as open.
	if err := s.fleet.RecordEventStream(ctx, master, nil, ""); err != nil {
		return 0, err
	}
	digest := newEventDigest(s, master)
	ignored := &unanswered{Service: s, master: master, since: map[string]time.Time{}}
	defer background.Keep(ctx, s.logger, digest.run, ignored.run)()

	listeners := append([]EventListener{digest.note, ignored.note, s.noteConnection}, s.listeners...)
	s.masters[master].Read().Events(ctx, func(event salt.Event) {
		for _, listener := range listeners {
			if err := listener(ctx, master, event); err != nil && ctx.Err() == nil {
				digest.noteLoss()
				s.logger.Error("could not act on a Salt event", "master", master, "kind", event.Kind, "error", err)
			}
		}
	})
	return time.Second, nil
}

func (s *Service) noteConnection(ctx context.Context, master string, event salt.Event) error {
	switch event.Kind {
	case salt.EventConnected:
		return s.fleet.RecordEventStream(ctx, master, new(s.now()), "")
	case salt.EventDisconnected:
		return s.fleet.RecordEventStream(ctx, master, nil, event.Err.Error())
	default:
		return nil
	}
}
