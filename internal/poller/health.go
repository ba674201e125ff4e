package poller

import (
	"context"
	"slices"
	"time"

	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
)

// Health is how the background work on one master is faring.
type Health struct {
	Master  string
	Pollers []fleet.PollerStatus
	// EventsSince is when the event stream opened, or nil while it is closed.
	EventsSince *time.Time
	// EventsError is why it is closed. It is empty while the first attempt lasts.
	EventsError string
}

// Health returns each master's health, from the database. It needs edit:settings.
func (s *Service) Health(ctx context.Context, actor permit.Actor) ([]Health, error) {
	if err := actor.Require(permit.EditSettings); err != nil {
		return nil, err
	}
	pollers, err := s.fleet.Pollers(ctx)
	if err != nil {
		return nil, err
	}
	streams, err := s.fleet.EventStreams(ctx)
	if err != nil {
		return nil, err
	}
	health := make([]Health, len(streams))
	for i, stream := range streams {
		own := slices.DeleteFunc(slices.Clone(pollers), func(poller fleet.PollerStatus) bool { return poller.Master != stream.Name })
		health[i] = Health{stream.Name, own, stream.EventsSince, stream.EventsError}
	}
	return health, nil
}
