package fleet

import (
	"context"
	"time"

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
	if s.Masters[master] == nil {
		return schedule.Done, nil
	}
	s.Masters[master].Read().Events(ctx, func(event salt.Event) {
		for _, listener := range s.listeners {
			if err := listener(ctx, master, event); err != nil && ctx.Err() == nil {
				s.Logger.Error("could not act on a Salt event", "master", master, "kind", event.Kind, "error", err)
			}
		}
	})
	return 0, nil
}
