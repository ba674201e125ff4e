// Package poller fills the snapshot, the jobs and the scans from Salt: by polling each master, and by following its events.
package poller

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/time/rate"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/background"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/jobs"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/schedule"
)

// A failed poll is tried again after a wait that doubles between these two.
const firstRetry, slowestRetry = 5 * time.Second, 2 * time.Minute

// Poller is work that is repeated for each master, on one process at a time.
type Poller struct {
	Name fleet.PollerName
	// Interval is the default pause between runs.
	Interval time.Duration
	// Run must keep the stored data if the reply fails or is malformed, and return the error.
	Run func(ctx context.Context, master string) error
	// Changes, if set, takes Run's place while the event stream is whole, for up to FullEvery(Name).
	Changes func(ctx context.Context, master string) error
}

// FullEvery is how often a poller reads everything although events have been whole. It is 0 for one that always does.
func FullEvery(name fleet.PollerName) time.Duration {
	return map[fleet.PollerName]time.Duration{fleet.PollKeys: 5 * time.Minute, fleet.PollGrains: 3 * time.Hour, fleet.PollJobs: 12 * time.Hour}[name]
}

// Service runs the pollers and follows the event streams.
type Service struct {
	db      *postgres.DB
	masters salt.Masters
	audit   *audit.Log
	tasks   *schedule.Scheduler
	logger  *slog.Logger
	now     func() time.Time
	fleet   *fleet.Service
	scans   *patch.Service

	grainsPace *rate.Limiter
	pollers    []Poller
	listeners  []EventListener
}

// NewService returns the service and registers its background tasks.
func NewService(db *postgres.DB, masters salt.Masters, log *audit.Log, tasks *schedule.Scheduler, logger *slog.Logger, now func() time.Time,
	snapshot *fleet.Service, history *jobs.Service, scans *patch.Service) *Service {
	s := &Service{db: db, masters: masters, audit: log, tasks: tasks, logger: logger, now: now, fleet: snapshot, scans: scans,
		grainsPace: rate.NewLimiter(rate.Every(grainsPace), grainsBurst), listeners: []EventListener{history.OnEvent, scans.OnEvent}}
	s.Add(Poller{Name: fleet.PollKeys, Interval: time.Minute, Run: s.pollKeys, Changes: snapshot.SyncKeyNames})
	s.Add(Poller{Name: fleet.PollPresence, Interval: time.Minute, Run: s.pollPresence})
	s.Add(Poller{Name: fleet.PollGrains, Interval: 5 * time.Minute, Run: s.pollGrains, Changes: s.pollChangedGrains})
	s.Add(Poller{Name: fleet.PollJobs, Interval: 15 * time.Minute, Run: history.Poll, Changes: history.Tidy})
	s.Add(Poller{Name: fleet.PollPatches, Interval: 30 * time.Minute, Run: scans.Poll})
	tasks.HandleMaster(masters, fleet.TaskPing, s.pingRecentlySilent)
	tasks.HandleMaster(masters, fleet.TaskNewGrains, s.fetchMissingGrains)
	tasks.HandleLasting(taskEvents, s.followEvents)
	return s
}

func (s *Service) pollKeys(ctx context.Context, master string) error {
	_, err := s.fleet.SyncKeys(ctx, master)
	return err
}

// Add registers a poller. Call it before Start.
func (s *Service) Add(poller Poller) {
	s.pollers = append(s.pollers, poller)
	oneMaster := background.NewSlots(1)
	s.tasks.HandleMaster(s.masters, poller.Name.Task(), func(ctx context.Context, master string) (time.Duration, error) {
		_, end := oneMaster.Take(ctx)
		defer end()
		failures, err := s.poll(ctx, poller, master)
		if fault.Is(err, fault.Internal) {
			return 0, err
		}
		interval, err := s.interval(ctx, poller)
		if failures > 0 {
			return min(interval, slowestRetry, firstRetry<<min(failures-1, 10)), err
		}
		return interval, err
	})
}

func (s *Service) poll(ctx context.Context, poller Poller, master string) (failures int32, err error) {
	if poller.Changes != nil {
		suffice, err := s.fleet.EventsSuffice(ctx, poller.Name, master, FullEvery(poller.Name))
		if err != nil {
			return 0, err
		}
		if suffice {
			return s.fleet.PollChanges(ctx, poller.Name, master, poller.Changes)
		}
	}
	return s.fleet.Poll(ctx, poller.Name, master, poller.Run)
}

// Start records the masters, and makes the pollers due that are new. The others keep their times.
func (s *Service) Start(ctx context.Context) error {
	return s.db.Tx(ctx, func(tx pgx.Tx) error {
		for _, poller := range s.pollers {
			seconds, err := poller.cadence().Get(ctx, tx)
			if err != nil {
				return err
			}
			if err := s.fleet.AddPollers(ctx, tx, poller.Name, seconds); err != nil {
				return err
			}
			for _, master := range s.masters.Names() {
				if err := schedule.Ensure(ctx, tx, poller.Name.Task(), master); err != nil {
					return err
				}
			}
		}
		if err := s.scans.Resume(ctx, tx); err != nil {
			return err
		}
		return s.wakeOnEveryMaster(ctx, tx, taskEvents)
	})
}

func (s *Service) wakeOnEveryMaster(ctx context.Context, tx pgx.Tx, task schedule.Kind) error {
	for _, master := range s.masters.Names() {
		if err := schedule.Wake(ctx, tx, task, master); err != nil {
			return err
		}
	}
	return nil
}

// PollNow has a poller read everything, in this goroutine, and records how it went.
func (s *Service) PollNow(ctx context.Context, name fleet.PollerName, master string) error {
	poller, err := s.findPoller(name)
	if err == nil {
		_, err = s.fleet.Poll(ctx, name, master, poller.Run)
	}
	return err
}

func (s *Service) findPoller(name fleet.PollerName) (Poller, error) {
	i := slices.IndexFunc(s.pollers, func(p Poller) bool { return p.Name == name })
	if i < 0 {
		return Poller{}, fault.New(fault.NotFound, "unknown_poller", "There is no poller %q.", name)
	}
	return s.pollers[i], nil
}
