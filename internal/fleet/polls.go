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

// The pollers, which package poller runs.
const (
	PollKeys     PollerName = "keys"
	PollPresence PollerName = "presence"
	PollGrains   PollerName = "grains"
	PollJobs     PollerName = "jobs"
	PollPatches  PollerName = "patches"
)

// pollerNames are in the order in which they are listed.
func pollerNames() []string {
	return []string{string(PollKeys), string(PollPresence), string(PollGrains), string(PollJobs), string(PollPatches)}
}

const maxErrorBytes = 2000

// PollerStatus is how a poller last fared on a master.
type PollerStatus struct {
	Master               string
	Name                 PollerName
	LastRun, LastSuccess *time.Time
	// Interval is the pause between runs, and Duration how long the last took.
	Interval, Duration time.Duration
	Error              string
	// RunningSince is nil between runs.
	RunningSince *time.Time
}

// Task is the task that runs the poller. Its subject is a master's name.
func (name PollerName) Task() schedule.Kind {
	return schedule.Kind("poll." + name)
}

// AddPollers records the masters, and on each a poller with its interval in seconds.
func (s *Service) AddPollers(ctx context.Context, conn postgres.Conn, name PollerName, seconds int32) error {
	for _, master := range s.masters.Names() {
		if err := store.New(conn).AddPoller(ctx, store.AddPollerParams{Master: master, Name: string(name), IntervalSeconds: seconds}); err != nil {
			return fmt.Errorf("record the %s poller of %s: %w", name, master, err)
		}
	}
	return nil
}

// Poll does one run of a poller and records how it went, which dates the data. It returns how many runs in a row have now failed.
func (s *Service) Poll(ctx context.Context, name PollerName, master string, run func(ctx context.Context, master string) error) (failures int32, err error) {
	return s.poll(ctx, name, master, run, true)
}

// PollChanges is Poll for a run that reads only what events told of.
func (s *Service) PollChanges(ctx context.Context, name PollerName, master string, run func(ctx context.Context, master string) error) (failures int32, err error) {
	return s.poll(ctx, name, master, run, false)
}

func (s *Service) poll(ctx context.Context, name PollerName, master string, run func(ctx context.Context, master string) error, full bool) (failures int32, err error) {
	started, clock := s.now(), time.Now()
	err = s.db.Tx(ctx, func(tx pgx.Tx) error {
		if err := store.New(tx).BeginPoll(ctx, store.BeginPollParams{Master: master, Name: string(name), Now: started}); err != nil {
			return err
		}
		return postgres.Signal(ctx, tx, TopicPollers)
	})
	if err != nil {
		return 0, fmt.Errorf("begin the %s poll: %w", name, err)
	}
	pollErr := run(ctx, master)
	if ctx.Err() != nil {
		return 0, ctx.Err()
	}
	record := store.RecordPollParams{Master: master, Name: string(name), RanAt: started, DurationMs: time.Since(clock).Milliseconds()}
	if pollErr == nil {
		if record.SucceededAt = &started; full {
			record.FullAt = &started
		}
	} else {
		record.Error = postgres.Clip(fault.From(pollErr).Message, maxErrorBytes)
	}
	before, err := s.recordPoll(ctx, record)
	switch {
	case err != nil:
		return 0, fmt.Errorf("record the %s poll: %w", name, err)
	case pollErr == nil && before.Failures > 0:
		s.logger.Info("a poller has recovered", "master", master, "poller", name)
		return 0, s.RetryFailing(ctx, master)
	case pollErr == nil:
		return 0, nil
	case before.Failures == 0:
		// The text can quote Salt's reply, so it goes to the pages and not to the log.
		s.logger.Warn("a poller is failing", "master", master, "poller", name, "code", fault.From(pollErr).Code)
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

// RetryFailing ends the back-off of a master's failing pollers, on a sign that it is back.
func (s *Service) RetryFailing(ctx context.Context, master string) error {
	statuses, err := s.Pollers(ctx)
	if err != nil {
		return err
	}
	for _, status := range statuses {
		if status.Master == master && status.Error != "" {
			if err := schedule.Wake(ctx, s.db, status.Name.Task(), master); err != nil {
				return err
			}
		}
	}
	return nil
}

// Pollers returns the status of every poller. It names no minion, so any signed-in user may see it.
func (s *Service) Pollers(ctx context.Context) (statuses []PollerStatus, err error) {
	err = s.read(ctx, func(x *minionIndex) { statuses = slices.Clone(x.pollers) })
	return statuses, err
}

func statusOf(row store.Poller) PollerStatus {
	return PollerStatus{Master: row.Master, Name: PollerName(row.Name), RunningSince: row.RunningSince, LastRun: row.LastRunAt,
		LastSuccess: row.LastSuccessAt, Interval: time.Duration(row.IntervalSeconds) * time.Second,
		Duration: time.Duration(row.LastDurationMs) * time.Millisecond, Error: row.LastError}
}

// LeaveToPoller ends a task that does part of a poller's work ahead of time. If
// Salt failed it, the poller takes over, and so retries and shows the error.
func (s *Service) LeaveToPoller(ctx context.Context, name PollerName, master string, err error) (time.Duration, error) {
	if err == nil || fault.Is(err, fault.Internal) {
		return schedule.Done, err
	}
	return schedule.Done, schedule.Wake(ctx, s.db, name.Task(), master)
}

// EventStream is the state of a master's stream of events.
type EventStream = store.EventStreamsRow

// EventStreams returns each master's.
func (s *Service) EventStreams(ctx context.Context) ([]EventStream, error) {
	streams, err := store.New(s.db).EventStreams(ctx, s.masters.Names())
	if err != nil {
		return nil, fmt.Errorf("read the event streams: %w", err)
	}
	return streams, nil
}

// RecordEventStream notes that a master's stream has been open since a time or, with nil, why it is closed.
func (s *Service) RecordEventStream(ctx context.Context, master string, since *time.Time, problem string) error {
	changed, err := store.New(s.db).RecordEventStream(ctx, store.RecordEventStreamParams{Name: master, Since: since, Error: postgres.Clip(problem, maxErrorBytes)})
	if err != nil || changed == 0 {
		return err
	}
	return postgres.Signal(ctx, s.db, TopicPollers)
}
