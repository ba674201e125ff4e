package patch

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/index"
	"github.com/saltern/saltern/internal/patch/store"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/revision"
)

func dailyRefresh() postgres.Setting[bool] {
	return postgres.Setting[bool]{Name: "patch.daily_refresh", Default: true}
}

// DailyRefresh says whether package lists are refreshed every day, as they are
// unless an admin has turned that off or the console is read-only. It needs edit:settings.
func (s *Service) DailyRefresh(ctx context.Context, actor permit.Actor) (bool, error) {
	if err := actor.Require(permit.EditSettings); err != nil {
		return false, err
	}
	on, err := dailyRefresh().Get(ctx, s.DB)
	return on && s.mayRefresh(), err
}

func (s *Service) mayRefresh() bool {
	return slices.ContainsFunc(s.Masters.Names(), func(master string) bool { return !s.Masters[master].Config().ReadOnly })
}

// DailyRefreshFields are what an edit of that setting can change.
func (s *Service) DailyRefreshFields(on bool) revision.Fields {
	return revision.Fields{"Daily refresh": on && s.mayRefresh()}
}

// SetDailyRefresh turns the daily refresh on or off. It needs edit:settings.
func (s *Service) SetDailyRefresh(ctx context.Context, actor permit.Actor, on bool) error {
	action := audit.Action{Name: "settings.daily_refresh", Resource: "settings:patching", Args: map[string]any{"enabled": on}}
	return s.Audit.Change(ctx, actor, permit.EditSettings, &action, TopicSettings, func(tx pgx.Tx) error {
		if err := dailyRefresh().Edit(ctx, tx, on, s.DailyRefreshFields); err != nil {
			return err
		}
		return wakeEach(ctx, tx, taskRefresh, s.Masters.Names())
	})
}

// NoteRefreshes stores how the refresh that begins a patch run went. problems has,
// by minion, why it failed, or "" if it worked. One that worked clears a failure
// from before sentAt. The caller must hold no row locks.
func (s *Service) NoteRefreshes(ctx context.Context, master string, sentAt time.Time, problems map[int64]string) error {
	failed, worked := store.SetRefreshErrorsParams{Now: s.Now()}, store.ClearRefreshErrorsParams{SentAt: sentAt}
	for ref, problem := range problems {
		if problem == "" {
			worked.Refs = append(worked.Refs, ref)
		} else {
			failed.Refs, failed.Errors = append(failed.Refs, ref), append(failed.Errors, postgres.Clip(maskAddresses(problem), maxFailureBytes))
		}
	}
	// Each has a transaction of its own, as the two together would not lock their scans in order.
	if len(failed.Refs) > 0 {
		err := s.changeRefreshErrors(ctx, master, func(queries *store.Queries) ([]int64, error) {
			return failed.Refs, queries.SetRefreshErrors(ctx, failed)
		})
		if err != nil {
			return err
		}
	}
	if len(worked.Refs) == 0 {
		return nil
	}
	return s.changeRefreshErrors(ctx, master, func(queries *store.Queries) ([]int64, error) { return queries.ClearRefreshErrors(ctx, worked) })
}

// changeRefreshErrors has the minions that write returns scanned: even a failed refresh may have fetched some lists.
func (s *Service) changeRefreshErrors(ctx context.Context, master string, write func(*store.Queries) ([]int64, error)) error {
	err := s.DB.Tx(ctx, func(tx pgx.Tx) error {
		changed, err := write(store.New(tx))
		if err != nil || len(changed) == 0 {
			return err
		}
		if err := s.requestScans(ctx, tx, master, changed...); err != nil {
			return err
		}
		return postgres.Signal(ctx, tx, fleet.TopicMinions)
	})
	if err != nil {
		return fmt.Errorf("store the result of a run's refresh: %w", err)
	}
	return nil
}

// FailedRefreshes returns the minions in the actor's view whose latest refresh failed. It is never nil.
func (s *Service) FailedRefreshes(ctx context.Context, actor permit.Actor) ([]int64, error) {
	visible, err := s.fleet.Select(ctx, actor, fleet.Query{Patchable: true})
	if err != nil {
		return nil, err
	}
	return index.Refs(visible.With(fleet.RefreshFailed).Refs()), nil
}
