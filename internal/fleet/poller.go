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
	// A failed poll is tried again after a wait that doubles between these two.
	firstRetry    = 5 * time.Second
	slowestRetry  = 2 * time.Minute
	maxErrorBytes = 2000
)

// Poller is work that is repeated for each master.
type Poller struct {
	Name PollerName
	// Interval is the default pause between runs. Service.Interval gives the one in force.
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
	// RunningSince is nil between runs.
	RunningSince *time.Time
}

func (name PollerName) task() schedule.Kind {
	return schedule.Kind("poll." + name)
}

// AddPoller registers a poller. Call it before Start.
func (s *Service) AddPoller(poller Poller) {
	s.pollers = append(s.pollers, poller)
	turns := NewTurns(1)
	s.HandleMaster(poller.Name.task(), func(ctx context.Context, master string) (time.Duration, error) {
		_, end := turns.Take(ctx)
		defer end()
		return s.runPoller(ctx, poller, master)
	})
}

// HandleMaster registers a task whose subject is a master's name. A task left
// by a master that is no longer configured is dropped.
func (s *Service) HandleMaster(kind schedule.Kind, handler schedule.Handler) {
	s.tasks.Handle(kind, func(ctx context.Context, master string) (time.Duration, error) {
		if s.masters[master] == nil {
			return schedule.Done, nil
		}
		return handler(ctx, master)
	})
}

// Start records the masters and makes every poller due.
func (s *Service) Start(ctx context.Context) error {
	return s.db.Tx(ctx, func(tx pgx.Tx) error {
		queries := store.New(tx)
		for _, master := range s.masters.Names() {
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
	poller, err := s.findPoller(name)
	if err != nil {
		return err
	}
	_, err = s.poll(ctx, poller, master)
	return err
}

func (s *Service) findPoller(name PollerName) (Poller, error) {
	i := slices.IndexFunc(s.pollers, func(p Poller) bool { return p.Name == name })
	if i < 0 {
		return Poller{}, fault.New(fault.NotFound, "unknown_poller", "There is no poller %q.", name)
	}
	return s.pollers[i], nil
}

func (s *Service) runPoller(ctx context.Context, poller Poller, master string) (time.Duration, error) {
	failures, err := s.poll(ctx, poller, master)
	if fault.Is(err, fault.Internal) {
		return 0, err
	}
	interval, err := s.Interval(ctx, poller.Name)
	if failures > 0 {
		return min(interval, slowestRetry, firstRetry<<min(failures-1, 10)), err
	}
	return interval, err
}

// poll returns how many runs in a row have now failed.
func (s *Service) poll(ctx context.Context, poller Poller, master string) (failures int32, err error) {
	started, clock := s.now(), time.Now()
	err = s.db.Tx(ctx, func(tx pgx.Tx) error {
		if err := store.New(tx).BeginPoll(ctx, store.BeginPollParams{Master: master, Name: string(poller.Name), Now: started}); err != nil {
			return err
		}
		return postgres.Signal(ctx, tx, TopicPollers)
	})
	if err != nil {
		return 0, fmt.Errorf("begin the %s poll: %w", poller.Name, err)
	}
	pollErr := poller.Run(ctx, master)
	if ctx.Err() != nil {
		return 0, ctx.Err()
	}
	run := store.RecordPollParams{Master: master, Name: string(poller.Name), RanAt: started, DurationMs: time.Since(clock).Milliseconds()}
	if pollErr == nil {
		run.SucceededAt = &started
	} else {
		run.Error = postgres.Clip(fault.From(pollErr).Message, maxErrorBytes)
	}
	before, err := s.recordPoll(ctx, run)
	switch {
	case err != nil:
		return 0, fmt.Errorf("record the %s poll: %w", poller.Name, err)
	case pollErr == nil && before.Failures > 0:
		s.logger.Info("a poller has recovered", "master", master, "poller", poller.Name)
		return 0, s.retryFailing(ctx, master)
	case pollErr == nil:
		return 0, nil
	case before.Failures == 0:
		// The text can quote Salt's reply, so it goes to the pages and not to the log.
		s.logger.Warn("a poller is failing", "master", master, "poller", poller.Name, "code", fault.From(pollErr).Code)
	}
	return before.Failures + 1, pollErr
}

// recordPoll returns the poller's row as it was before the run.
func (s *Service) recordPoll(ctx context.Context, run store.RecordPollParams) (before store.Poller, err error) {
	err = s.db.Tx(ctx, func(tx pgx.Tx) (err error) {
		queries := store.New(tx)
		if before, err = queries.LockPoller(ctx, store.LockPollerParams{Master: run.Master, Name: run.Name}); err != nil {
			return err
		}
		if run.SucceededAt == nil {
			run.Failures = before.Failures + 1
		}
		if err := queries.RecordPoll(ctx, run); err != nil {
			return err
		}
		if before.LastError != run.Error || before.LastRunAt == nil {
			if err := postgres.Signal(ctx, tx, TopicHealth); err != nil {
				return err
			}
		}
		return postgres.Signal(ctx, tx, TopicPollers)
	})
	return before, err
}

// retryFailing ends the back-off of a master's failing pollers, on a sign that it is back.
func (s *Service) retryFailing(ctx context.Context, master string) error {
	statuses, err := s.Pollers(ctx)
	if err != nil {
		return err
	}
	for _, status := range statuses {
		if status.Master == master && status.Error != "" {
			if err := schedule.Wake(ctx, s.db, status.Name.task(), master); err != nil {
				return err
			}
		}
	}
	return nil
}

// Pollers returns the status of every poller. It names no minion, so any signed-in user may see it.
func (s *Service) Pollers(ctx context.Context) ([]PollerStatus, error) {
	x, err := s.currentIndex(ctx)
	if err != nil {
		return nil, err
	}
	x.lock()
	defer x.unlock()
	return slices.Clone(x.pollers), nil
}

func statusOf(row store.Poller) PollerStatus {
	return PollerStatus{Master: row.Master, Name: PollerName(row.Name), RunningSince: row.RunningSince, LastRun: row.LastRunAt,
		LastSuccess: row.LastSuccessAt, Duration: time.Duration(row.LastDurationMs) * time.Millisecond, Error: row.LastError}
}

// LeaveToPoller ends a task that does part of a poller's work ahead of time. If
// Salt failed it, the poller takes over, and so retries and shows the error.
func (s *Service) LeaveToPoller(ctx context.Context, name PollerName, master string, err error) (time.Duration, error) {
	if err == nil || fault.Is(err, fault.Internal) {
		return schedule.Done, err
	}
	return schedule.Done, schedule.Wake(ctx, s.db, name.task(), master)
}
