package jobs

import (
	"context"
	"fmt"
	"time"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/jobs/store"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/schedule"
	"github.com/saltern/saltern/internal/slicex"
)

// The least time between two listings of a master's cache, after a gap in events and on request.
const (
	gapPollRest  = time.Minute
	livePollRest = 10 * time.Second
)

// Tidy is what is left of Poll while events tell of every job.
func (s *Service) Tidy(ctx context.Context, _ string) error {
	return schedule.Wake(ctx, s.db, taskPurge, "")
}

// Poll stores the jobs in the master's cache that no event told of, and has their results looked up.
func (s *Service) Poll(ctx context.Context, master string) error {
	if err := s.Tidy(ctx, master); err != nil {
		return err
	}
	retention, err := retentionSetting().Get(ctx, s.db)
	if err != nil {
		return err
	}
	config := s.masters[master].Config()
	listed, err := s.masters[master].Read().JobsExcept(ctx, func(job salt.Job) bool {
		now := s.now()
		started := startOf(job.JID, now)
		expired, _ := retention.cutoffs(now)
		return !namesFunction(job) || started.Before(expired) || now.Sub(started) > routineLifetime && isRoutine(job, config)
	})
	if err != nil {
		return fleet.SaltFault(err)
	}
	if err := s.storeListing(ctx, master, listed); err != nil {
		return fmt.Errorf("store the master's jobs: %w", err)
	}
	if err := schedule.Wake(ctx, s.db, taskLook, master); err != nil {
		return err
	}
	return postgres.Signal(ctx, s.db, Topic)
}

func (s *Service) storeListing(ctx context.Context, master string, listed []salt.Job) error {
	jids := slicex.Map(listed, func(job salt.Job) string { return postgres.Clip(job.JID, maxNameBytes) })
	queries := store.New(s.db)
	rows, err := queries.KnownJobs(ctx, store.KnownJobsParams{Master: master, Jids: jids})
	if err != nil {
		return err
	}
	known := make(map[string]store.KnownJobsRow, len(rows))
	for _, row := range rows {
		known[row.Jid] = row
	}
	for i, job := range listed {
		switch row, isKnown := known[jids[i]]; {
		case !isKnown:
			_, err = s.discover(ctx, s.db, master, job)
		case row.TargetType == "":
			err = s.describe(ctx, s.db, row.Ref, job)
		}
		if err != nil {
			return err
		}
	}
	return queries.LookAgain(ctx, store.LookAgainParams{Master: master, Jids: jids, Now: s.now()})
}

func (s *Service) catchUpAfterGap(ctx context.Context, master string) (time.Duration, error) {
	status, err := s.pollStatus(ctx, master)
	if err != nil {
		return 0, err
	}
	if status.LastRun == nil || s.now().Sub(*status.LastRun) < gapPollRest {
		return gapPollRest, nil
	}
	_, err = s.fleet.Poll(ctx, fleet.PollJobs, master, s.Poll)
	return s.fleet.LeaveToPoller(ctx, fleet.PollJobs, master, err)
}

func (s *Service) pollStatus(ctx context.Context, master string) (fleet.PollerStatus, error) {
	statuses, err := s.fleet.Pollers(ctx)
	for _, status := range statuses {
		if status.Master == master && status.Name == fleet.PollJobs {
			return status, nil
		}
	}
	return fleet.PollerStatus{}, err
}

// CatchUp lists each master's jobs now, unless that was done in the last few seconds.
func (s *Service) CatchUp(ctx context.Context, actor permit.Actor) error {
	if err := actor.Require(permit.ViewJob); err != nil {
		return err
	}
	for _, master := range s.masters.Names() {
		status, err := s.pollStatus(ctx, master)
		switch {
		case err != nil:
		case status.LastRun == nil || s.now().Sub(*status.LastRun) >= livePollRest:
			_, err = s.fleet.Poll(ctx, fleet.PollJobs, master, s.Poll)
		case status.Error != "":
			err = fault.New(fault.SaltFailed, "salt_failed", "%s", status.Error)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Freshness says how current the history is.
type Freshness struct {
	// LastPolled is the oldest of the masters' last catch-up polls, or nil if one has had none.
	LastPolled *time.Time
	// Current means that the last poll of every master succeeded.
	Current bool
}

// Freshness names no minion, so any signed-in user may see it.
func (s *Service) Freshness(ctx context.Context) (Freshness, error) {
	freshness := Freshness{Current: true}
	for _, master := range s.masters.Names() {
		status, err := s.pollStatus(ctx, master)
		if err != nil || status.LastSuccess == nil {
			return Freshness{}, err
		}
		freshness.Current = freshness.Current && status.Error == ""
		if freshness.LastPolled == nil || status.LastSuccess.Before(*freshness.LastPolled) {
			freshness.LastPolled = status.LastSuccess
		}
	}
	return freshness, nil
}
