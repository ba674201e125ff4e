package fleet

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fleet/store"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/schedule"
)

// These tasks are woken, with the master's name, when minions come online or go offline.
const (
	TaskPresenceChanged schedule.Kind = "fleet.presence_changed"
	TaskPing            schedule.Kind = "fleet.ping"
	TaskNewGrains       schedule.Kind = "fleet.new_grains"
)

// Accepted is what the pollers need to know of a minion with an accepted key.
type Accepted = store.AcceptedMinionsRow

// AcceptedMinions returns a master's, by id.
func (s *Service) AcceptedMinions(ctx context.Context, master string) ([]Accepted, error) {
	minions, err := store.New(s.db).AcceptedMinions(ctx, master)
	if err != nil {
		return nil, fmt.Errorf("list accepted minions: %w", err)
	}
	return minions, nil
}

// RecentlySilent returns the accepted minions that have missed a ping, but no more than so many.
func (s *Service) RecentlySilent(ctx context.Context, master string, misses int32) ([]store.RecentlySilentRow, error) {
	return store.New(s.db).RecentlySilent(ctx, store.RecentlySilentParams{Master: master, Misses: misses})
}

// EndPingBackOff makes every offline minion of a master due for a ping once tx commits.
func EndPingBackOff(ctx context.Context, tx pgx.Tx, master string) error {
	if err := store.New(tx).LockMaster(ctx, master); err != nil {
		return err
	}
	return store.New(tx).EndPingBackOff(ctx, master)
}

// RecordRestarts notes when minions started, by id, and reports whether any was online and so has grains to read again.
func (s *Service) RecordRestarts(ctx context.Context, master string, started map[string]time.Time) (found bool, err error) {
	restarts := store.MarkRestartedParams{Master: master}
	for id, at := range started {
		restarts.Ids, restarts.Times = append(restarts.Ids, id), append(restarts.Times, at)
	}
	err = s.changeMinions(ctx, master, func(tx pgx.Tx) error {
		restarted, err := store.New(tx).MarkRestarted(ctx, restarts)
		found = restarted > 0
		return err
	})
	return found, err
}

// SplitByAnswer sorts the minions of a call into those that answered, with
// anything, and those that stayed silent. Salt reports a dead minion as false,
// so a reply that mentions nobody is the master's failure and proves nothing.
func SplitByAnswer[T any](results salt.Results[T]) (answered, silent []string) {
	mentioned := false
	for id, result := range results {
		if result.Failure != nil && result.Failure.Silent() {
			silent = append(silent, id)
		} else {
			answered = append(answered, id)
		}
		mentioned = mentioned || result.Failure == nil || result.Failure.Kind != salt.NotReturned
	}
	if !mentioned {
		return nil, nil
	}
	return answered, silent
}

// RecordPresence marks minions that answered a job online, and those that ignored one offline.
func (s *Service) RecordPresence(ctx context.Context, master string, answered, silent []string) error {
	now := s.now()
	return s.RecordDatedPresence(ctx, master, HeardAt(now, answered), silent, now)
}

// HeardAt dates the answers of some minions.
func HeardAt(at time.Time, ids []string) map[string]time.Time {
	heard := make(map[string]time.Time, len(ids))
	for _, id := range ids {
		heard[id] = at
	}
	return heard
}

// RecordDatedPresence is RecordPresence with dated evidence, because Salt takes a quarter of a minute
// to give up on a ping, and the minion may have started since it was asked.
func (s *Service) RecordDatedPresence(ctx context.Context, master string, heard map[string]time.Time, silent []string, askedAt time.Time) error {
	online := store.MarkOnlineParams{Master: master}
	for id, at := range heard {
		online.Ids, online.Times = append(online.Ids, postgres.Text(id)), append(online.Times, at)
	}
	if len(silent) == 0 {
		// Nearly every answer is from a minion known to be online, and needs no lock.
		if news, err := store.New(s.db).AnyOffline(ctx, store.AnyOfflineParams{Master: master, Ids: online.Ids}); err != nil || !news {
			return err
		}
	}
	err := s.changeMinions(ctx, master, func(tx pgx.Tx) error {
		queries := store.New(tx)
		arrived, err := queries.MarkOnline(ctx, online)
		if err != nil {
			return err
		}
		misses, err := queries.MarkOffline(ctx, store.MarkOfflineParams{Master: master, Ids: postgres.Texts(silent), AskedAt: askedAt, Now: s.now()})
		if err != nil || arrived == 0 && !slices.Contains(misses, 1) {
			return err
		}
		for _, task := range []schedule.Kind{TaskPing, TaskNewGrains, TaskPresenceChanged} {
			if err := schedule.Wake(ctx, tx, task, master); err != nil {
				return err
			}
		}
		return s.announceChange(ctx, tx, master)
	})
	if err != nil {
		return fmt.Errorf("record presence: %w", err)
	}
	return nil
}
