package patch

import (
	"context"
	"fmt"
	"time"

	"github.com/saltern/saltern/internal/ability"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch/store"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/schedule"
	"github.com/saltern/saltern/internal/slicex"
)

// The tasks that send minions a state without a person. Neither installs a package.
const (
	taskRefresh schedule.Kind = "patch.refresh"
	taskRestore schedule.Kind = "patch.restore_formula"
)

const (
	refreshEvery = 24 * time.Hour
	// retryEvery is how soon a refresh that failed, or a set-up that did not help, is sent again.
	retryEvery = time.Hour
	// retryBusy takes its place if the minion was only running another state.
	retryBusy = 5 * time.Minute
	// upkeepPause separates batches, to spare the master and the mirrors.
	upkeepPause = 30 * time.Second
	upkeepCheck = time.Minute
	// upkeepBackOff follows a batch that Salt did not take, and spares the other batches the same.
	upkeepBackOff = 10 * time.Minute
)

func (s *Service) refreshDaily(ctx context.Context, master string) (time.Duration, error) {
	on, err := dailyRefresh().Get(ctx, s.DB)
	if err != nil || !on || s.Masters[master].Config().ReadOnly {
		return schedule.Done, err
	}
	due, err := store.New(s.DB).DueForRefresh(ctx, store.DueForRefreshParams{Master: master, FirstContract: int32(ability.RefreshLists), Before: s.Now().Add(-refreshEvery),
		FailedBefore: s.Now().Add(-retryEvery), Batch: batchSize})
	if err != nil {
		return 0, fmt.Errorf("list minions to refresh: %w", err)
	}
	return s.sendUpkeep(ctx, master, kindRefresh, slicex.Map(due, func(minion store.DueForRefreshRow) fleet.Identity {
		return fleet.Identity{Ref: minion.Ref, Master: master, ID: minion.ID}
	}))
}

// restoreFormula sets up the minions that have lost the formula, or run an older one. The first set-up is left to a person.
func (s *Service) restoreFormula(ctx context.Context, master string) (time.Duration, error) {
	if s.Masters[master].Config().ReadOnly {
		return schedule.Done, nil
	}
	due, err := store.New(s.DB).DueForSetup(ctx, store.DueForSetupParams{Master: master, Contract: ability.Contract, Before: s.Now().Add(-retryEvery), Batch: batchSize})
	if err != nil {
		return 0, fmt.Errorf("list minions to set up again: %w", err)
	}
	return s.sendUpkeep(ctx, master, kindSetup, slicex.Map(due, func(minion store.DueForSetupRow) fleet.Identity {
		return fleet.Identity{Ref: minion.Ref, Master: master, ID: minion.ID}
	}))
}

// retrySoon brings forward the next try of a job that a busy minion turned down. It reports whether that leaves nothing to show.
func (s *Service) retrySoon(ctx context.Context, kind string, ref int64) (bool, error) {
	queries, due := store.New(s.DB), s.Now().Add(retryBusy)
	if kind == kindSetup {
		return false, queries.BeginSetup(ctx, store.BeginSetupParams{Refs: []int64{ref}, Now: due.Add(-retryEvery)})
	}
	if on, err := dailyRefresh().Get(ctx, s.DB); err != nil || !on {
		return false, err
	}
	deferred, err := queries.DeferRefresh(ctx, store.DeferRefreshParams{Ref: ref, AsIfAt: due.Add(-refreshEvery), Before: s.Now().Add(-refreshEvery)})
	return deferred > 0, err
}

// sendUpkeep sends one batch, and returns when to look for the next.
func (s *Service) sendUpkeep(ctx context.Context, master, kind string, minions []fleet.Identity) (time.Duration, error) {
	if len(minions) == 0 {
		return upkeepCheck, nil
	}
	switch err := s.sendState(context.WithoutCancel(ctx), permit.System(), s.newJob(master, kind), minions); {
	case fault.Is(err, fault.Internal):
		return 0, err
	case err != nil:
		return upkeepBackOff, nil //nolint:nilerr // The minions show the failure.
	}
	return upkeepPause, nil
}
