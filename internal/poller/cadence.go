package poller

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/revision"
	"github.com/saltern/saltern/internal/schedule"
)

// Cadence is the pause between a poller's runs, on every master.
type Cadence struct {
	Poller                      fleet.PollerName
	Interval, Default, Min, Max time.Duration
}

// cadence is the interval in force, in seconds.
func (p Poller) cadence() postgres.Setting[int32] {
	return postgres.Setting[int32]{Name: "poller." + string(p.Name) + ".interval_seconds", Default: int32(p.Interval / time.Second)}
}

// bounds keep a poller from being switched off, and a costly one, which has a long default, from running constantly.
func (p Poller) bounds() (shortest, longest time.Duration) {
	return min(p.Interval, max(10*time.Second, (p.Interval/30).Truncate(time.Second))), max(p.Interval, 24*time.Hour)
}

func (s *Service) interval(ctx context.Context, poller Poller) (time.Duration, error) {
	seconds, err := poller.cadence().Get(ctx, s.db)
	return time.Duration(seconds) * time.Second, err
}

// Cadences returns every poller's cadence. It needs edit:settings.
func (s *Service) Cadences(ctx context.Context, actor permit.Actor) ([]Cadence, error) {
	if err := actor.Require(permit.EditSettings); err != nil {
		return nil, err
	}
	cadences := make([]Cadence, len(s.pollers))
	for i, poller := range s.pollers {
		interval, err := s.interval(ctx, poller)
		if err != nil {
			return nil, err
		}
		shortest, longest := poller.bounds()
		cadences[i] = Cadence{poller.Name, interval, poller.Interval, shortest, longest}
	}
	return cadences, nil
}

// SetCadences changes the given pollers' intervals, in seconds: all of them or none. It needs edit:settings.
func (s *Service) SetCadences(ctx context.Context, actor permit.Actor, seconds map[fleet.PollerName]int) error {
	action := audit.Action{Name: "settings.pollers.update", Resource: "settings:pollers"}
	if err := s.checkCadences(actor, seconds); err != nil {
		return s.audit.Refuse(ctx, actor, action, err)
	}
	err := s.db.Tx(ctx, func(tx pgx.Tx) error {
		action.Args = map[string]any{}
		var before []Cadence
		for _, poller := range s.pollers {
			wanted, given := seconds[poller.Name]
			old, err := poller.cadence().Lock(ctx, tx)
			if err != nil {
				return err
			}
			before = append(before, Cadence{Poller: poller.Name, Interval: time.Duration(old) * time.Second})
			if !given || wanted == int(old) {
				continue
			}
			action.Args[string(poller.Name)] = map[string]any{"old_seconds": old, "new_seconds": wanted}
			if err := s.storeCadence(ctx, tx, poller, old, int32(wanted)); err != nil {
				return err
			}
		}
		if err := revision.Check(ctx, CadenceFields(before)); err != nil || len(action.Args) == 0 {
			return err
		}
		if err := s.audit.Record(ctx, tx, actor, action, audit.Success("")); err != nil {
			return err
		}
		return postgres.Signal(ctx, tx, fleet.TopicPollers)
	})
	if err != nil {
		return s.audit.Refuse(ctx, actor, action, err)
	}
	return nil
}

// CadenceFields are what an edit of the cadences can change.
func CadenceFields(cadences []Cadence) revision.Fields {
	fields := revision.Fields{}
	for _, cadence := range cadences {
		fields[string(cadence.Poller)] = int(cadence.Interval / time.Second)
	}
	return fields
}

func (s *Service) checkCadences(actor permit.Actor, seconds map[fleet.PollerName]int) error {
	if err := actor.Require(permit.EditSettings); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(seconds)) {
		poller, err := s.findPoller(name)
		if err != nil {
			return fault.New(fault.Invalid, "unknown_poller", "%v", err)
		}
		shortest, longest := poller.bounds()
		if low, high := int(shortest/time.Second), int(longest/time.Second); seconds[name] < low || seconds[name] > high {
			return fault.New(fault.Invalid, "bad_interval",
				"The %s interval must be a whole number of seconds from %d to %d. A poller cannot be turned off.", name, low, high)
		}
	}
	return nil
}

func (s *Service) storeCadence(ctx context.Context, tx pgx.Tx, poller Poller, old, wanted int32) error {
	if err := poller.cadence().Set(ctx, tx, wanted); err != nil {
		return err
	}
	err := s.fleet.AddPollers(ctx, tx, poller.Name, wanted)
	if err != nil || wanted > old {
		return err
	}
	// The next run was timed by the old interval, and may be a day away.
	return s.wakeOnEveryMaster(ctx, tx, poller.Name.Task())
}

// RequestPoll has a poller run soon on a master, or on all if master is empty.
// It then reads everything, which for presence includes pinging the long dead. It needs edit:settings.
func (s *Service) RequestPoll(ctx context.Context, actor permit.Actor, name fleet.PollerName, master string) error {
	action := audit.Action{Name: "poller.run", Resource: "poller:" + string(name), Master: master}
	_, pollerErr := s.findPoller(name)
	masters, masterErr := s.masters.Select(master)
	if err := cmp.Or(actor.Require(permit.EditSettings), pollerErr, masterErr); err != nil {
		return s.audit.Refuse(ctx, actor, action, err)
	}
	for _, master := range masters {
		action.Master = master
		err := s.db.Tx(ctx, func(tx pgx.Tx) error {
			if name == fleet.PollPresence {
				if err := fleet.EndPingBackOff(ctx, tx, master); err != nil {
					return err
				}
			}
			if err := s.fleet.WantFullPoll(ctx, tx, name, master); err != nil {
				return err
			}
			if err := schedule.Wake(ctx, tx, name.Task(), master); err != nil {
				return err
			}
			return s.audit.Record(ctx, tx, actor, action, audit.Success("Run requested."))
		})
		if err != nil {
			return err
		}
	}
	return nil
}
