package compliance

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/postgres"
)

// zoneChange is one change of Settings.TimeZone. The days before Today were over by then, and keep the Earlier zone.
type zoneChange struct {
	Earlier string    `json:"earlier"`
	At      time.Time `json:"at"`
	Today   Day       `json:"today"`
}

// zoneChanges are oldest first.
func zoneChanges() postgres.Setting[[]zoneChange] {
	return postgres.Setting[[]zoneChange]{Name: "compliance.zone_changes"}
}

// era is the time in which one zone cut the days. It ends the day first and later ones, but none before from.
type era struct {
	zone  *time.Location
	from  time.Time
	first Day
}

// calendarOf returns a calendar that lacks First and Today.
func calendarOf(zone string, changes []zoneChange) (c Calendar, err error) {
	var next era
	for _, change := range append(changes, zoneChange{Earlier: zone}) {
		if next.zone, err = time.LoadLocation(change.Earlier); err != nil {
			return c, fmt.Errorf("load the compliance time zone: %w", err)
		}
		c.Zone, c.eras = next.zone, append(c.eras, next)
		next = era{from: change.At, first: change.Today}
	}
	return c, nil
}

// lastEra returns the latest era that has begun.
func (c Calendar) lastEra(begun func(era) bool) era {
	for _, e := range slices.Backward(c.eras) {
		if begun(e) {
			return e
		}
	}
	return era{zone: c.Zone}
}

func (c Calendar) eraAt(at time.Time) era {
	return c.lastEra(func(e era) bool { return !at.Before(e.from) })
}

// Local returns a moment in the zone that cut the days then.
func (c Calendar) Local(at time.Time) time.Time { return at.In(c.eraAt(at).zone) }

// noteZone keeps the days that are over as they were, if zone is a new one. It must come before the settings are stored.
func (s *Service) noteZone(ctx context.Context, tx pgx.Tx, zone string) error {
	if err := lockRecord(ctx, tx); err != nil {
		return err
	}
	before, err := storedSettings().Get(ctx, tx)
	if err != nil || before.TimeZone == zone {
		return err
	}
	changes, err := zoneChanges().Get(ctx, tx)
	if err != nil {
		return err
	}
	calendar, err := calendarOf(before.TimeZone, changes)
	if err != nil {
		return err
	}
	now := s.now()
	return zoneChanges().Set(ctx, tx, append(changes, zoneChange{before.TimeZone, now, calendar.DayOf(now)}))
}
