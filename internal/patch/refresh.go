package patch

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch/store"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/schedule"
	"github.com/saltern/saltern/internal/slicex"
)

const (
	taskRefresh  schedule.Kind = "patch.refresh"
	refreshEvery               = 24 * time.Hour
	// refreshPause separates the batches of the daily refresh, to spare the mirrors.
	refreshPause = 30 * time.Second
	refreshCheck = 10 * time.Minute
)

func dailyRefresh() postgres.Setting[*bool] {
	return postgres.Setting[*bool]{Name: "patch.daily_refresh"}
}

// DailyRefresh says whether package lists are refreshed every day. It is nil,
// which means no, until an admin has chosen. It needs edit:settings.
func (s *Service) DailyRefresh(ctx context.Context, actor permit.Actor) (*bool, error) {
	if err := actor.Require(permit.EditSettings); err != nil {
		return nil, err
	}
	return dailyRefresh().Get(ctx, s.DB)
}

// SetDailyRefresh turns the daily refresh on or off. It needs edit:settings.
func (s *Service) SetDailyRefresh(ctx context.Context, actor permit.Actor, on bool) error {
	action := audit.Action{Name: "settings.daily_refresh", Resource: "settings:patching", Args: map[string]any{"enabled": on}}
	return s.Audit.Change(ctx, actor, permit.EditSettings, &action, TopicSettings, func(tx pgx.Tx) error {
		if err := dailyRefresh().Set(ctx, tx, &on); err != nil {
			return err
		}
		return s.wakeAll(ctx, tx, taskRefresh)
	})
}

func (s *Service) refreshDaily(ctx context.Context, master string) (time.Duration, error) {
	on, err := dailyRefresh().Get(ctx, s.DB)
	if err != nil || on == nil || !*on || s.Masters[master].Config().ReadOnly {
		return schedule.Done, err
	}
	due, err := store.New(s.DB).DueForRefresh(ctx, store.DueForRefreshParams{Master: master, Before: s.Now().Add(-refreshEvery), Batch: batchSize})
	if err != nil {
		return 0, fmt.Errorf("list minions to refresh: %w", err)
	}
	if len(due) == 0 {
		return refreshCheck, nil
	}
	minions := slicex.Map(due, func(minion store.DueForRefreshRow) fleet.Identity {
		return fleet.Identity{Ref: minion.Ref, Master: master, ID: minion.ID}
	})
	switch err := s.sendState(context.WithoutCancel(ctx), permit.System(), s.newJob(master, kindRefresh), minions); {
	case fault.Is(err, fault.Internal):
		return 0, err
	case err != nil:
		return refreshCheck, nil //nolint:nilerr // The minions show the failure. Waiting spares the other batches the same.
	}
	return refreshPause, nil
}

// FailedRefreshes returns the minions in the actor's view whose latest refresh failed. It is never nil.
func (s *Service) FailedRefreshes(ctx context.Context, actor permit.Actor) ([]int64, error) {
	visible, err := s.fleet.Select(ctx, actor, fleet.Query{Patchable: true})
	if err != nil {
		return nil, err
	}
	return fleet.RefsIn(visible.With(fleet.RefreshFailed).Refs()), nil
}
