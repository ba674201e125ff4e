package fleet

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet/store"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/schedule"
)

// PollerName identifies a poller.
type PollerName string

// The pollers. The patch package supplies the last.
const (
	PollKeys     PollerName = "keys"
	PollPresence PollerName = "presence"
	PollGrains   PollerName = "grains"
	PollPatches  PollerName = "patches"
)

const (
	// retryDelay is how soon a poll that Salt failed is tried again.
	retryDelay    = 10 * time.Second
	maxErrorBytes = 2000
)

// Poller is work that is repeated for each master.
type Poller struct {
	Name     PollerName
	Interval time.Duration
	Run      func(ctx context.Context, master string) error
}

// PollerStatus is how a poller last fared on a master.
type PollerStatus struct {
	Master               string
	Name                 PollerName
	LastRun, LastSuccess *time.Time
	Duration             time.Duration
	Error                string
}

func (name PollerName) task() schedule.Kind {
	return schedule.Kind("poll." + name)
}

// cadence is the interval in force, in seconds.
func (p Poller) cadence() postgres.Setting[int32] {
	return postgres.Setting[int32]{Name: "poller." + string(p.Name) + ".interval_seconds", Default: int32(p.Interval / time.Second)}
}

// Interval returns the cadence in force for a registered poller. SQL reads it from pollers.interval_seconds.
func (s *Service) Interval(ctx context.Context, name PollerName) (time.Duration, error) {
	seconds, err := s.poller(name).cadence().Get(ctx, s.DB)
	return time.Duration(seconds) * time.Second, err
}

// AddPoller registers a poller. Call it before Start.
func (s *Service) AddPoller(poller Poller) {
	s.pollers = append(s.pollers, poller)
	s.HandleMaster(poller.Name.task(), func(ctx context.Context, master string) (time.Duration, error) {
		return s.runPoller(ctx, poller, master)
	})
}

// HandleMaster registers a task whose subject is a master's name. A task left
// by a master that is no longer configured is dropped.
func (s *Service) HandleMaster(kind schedule.Kind, handler schedule.Handler) {
	s.Scheduler.Handle(kind, func(ctx context.Context, master string) (time.Duration, error) {
		if s.Masters[master] == nil {
			return schedule.Done, nil
		}
		return handler(ctx, master)
	})
}

// Start records the masters and makes every poller due.
func (s *Service) Start(ctx context.Context) error {
	return s.DB.Tx(ctx, func(tx pgx.Tx) error {
		queries := store.New(tx)
		for _, master := range s.Masters.Names() {
			if err := queries.AddMaster(ctx, master); err != nil {
				return fmt.Errorf("record master %s: %w", master, err)
			}
			if err := schedule.Wake(ctx, tx, taskEvents, master); err != nil {
				return err
			}
			for _, poller := range s.pollers {
				interval, err := poller.cadence().Get(ctx, tx)
				if err != nil {
					return err
				}
				if err := queries.AddPoller(ctx, store.AddPollerParams{Master: master, Name: string(poller.Name), IntervalSeconds: interval}); err != nil {
					return fmt.Errorf("record poller %s: %w", poller.Name, err)
				}
				if err := schedule.Wake(ctx, tx, poller.Name.task(), master); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// PollNow runs a poller in this goroutine and records how it went.
func (s *Service) PollNow(ctx context.Context, name PollerName, master string) error {
	poller := s.poller(name)
	started, clock := s.Now(), time.Now()
	pollErr := poller.Run(ctx, master)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	status := PollerStatus{Master: master, Name: name, LastRun: &started, Duration: time.Since(clock)}
	if pollErr == nil {
		status.LastSuccess = &started
	} else {
		status.Error = postgres.Clip(fault.From(pollErr).Message, maxErrorBytes)
	}
	if err := s.recordPoll(ctx, status, pollErr); err != nil {
		return fmt.Errorf("record the %s poll: %w", name, err)
	}
	return pollErr
}

func (s *Service) poller(name PollerName) Poller {
	return s.pollers[slices.IndexFunc(s.pollers, func(p Poller) bool { return p.Name == name })]
}

func (s *Service) runPoller(ctx context.Context, poller Poller, master string) (time.Duration, error) {
	err := s.PollNow(ctx, poller.Name, master)
	switch {
	case err == nil:
		return s.Interval(ctx, poller.Name)
	case fault.Is(err, fault.Internal):
		return 0, err
	default:
		return min(poller.Interval, retryDelay), nil
	}
}

func (s *Service) recordPoll(ctx context.Context, status PollerStatus, pollErr error) error {
	statuses, err := s.Pollers(ctx)
	if err != nil {
		return err
	}
	changed := slices.ContainsFunc(statuses, func(last PollerStatus) bool {
		return last.Master == status.Master && last.Name == status.Name && (last.Error != status.Error || last.LastRun == nil)
	})
	if changed && pollErr != nil {
		// The text can quote Salt's reply, so it goes to the pages and not to the log.
		s.Logger.Warn("a poller is failing", "master", status.Master, "poller", status.Name, "code", fault.From(pollErr).Code)
	}
	return s.DB.Tx(ctx, func(tx pgx.Tx) error {
		if err := store.New(tx).RecordPoll(ctx, store.RecordPollParams{Master: status.Master, Name: string(status.Name),
			RanAt: *status.LastRun, SucceededAt: status.LastSuccess, DurationMs: status.Duration.Milliseconds(), Error: status.Error}); err != nil {
			return err
		}
		if changed {
			if err := postgres.Signal(ctx, tx, TopicHealth); err != nil {
				return err
			}
		}
		return postgres.Signal(ctx, tx, TopicPollers)
	})
}

// Pollers returns the status of every poller. It names no minion, so any signed-in user may see it.
func (s *Service) Pollers(ctx context.Context) ([]PollerStatus, error) {
	rows, err := store.New(s.DB).Pollers(ctx, s.Masters.Names())
	if err != nil {
		return nil, fmt.Errorf("read the pollers: %w", err)
	}
	statuses := make([]PollerStatus, len(rows))
	for i, row := range rows {
		statuses[i] = PollerStatus{Master: row.Master, Name: PollerName(row.Name), LastRun: row.LastRunAt,
			LastSuccess: row.LastSuccessAt, Duration: time.Duration(row.LastDurationMs) * time.Millisecond, Error: row.LastError}
	}
	return statuses, nil
}

// LeaveToPoller ends a task that does part of a poller's work ahead of time. If
// Salt failed it, the poller takes over, and so retries and shows the error.
func (s *Service) LeaveToPoller(ctx context.Context, name PollerName, master string, err error) (time.Duration, error) {
	if err == nil || fault.Is(err, fault.Internal) {
		return schedule.Done, err
	}
	return schedule.Done, schedule.Wake(ctx, s.DB, name.task(), master)
}
