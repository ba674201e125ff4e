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
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/schedule"
)

// TaskPresenceChanged is woken, with the master's name, when minions come online or go offline.
const TaskPresenceChanged schedule.Kind = "fleet.presence_changed"

const taskPing schedule.Kind = "fleet.ping"

const (
	pingBatchSize = 1000
	// quickPings is how many misses are retried between presence polls. A minion
	// that was just accepted or restarted needs a few seconds to connect.
	quickPings     = 4
	quickPingCheck = 2 * time.Second
)

// pollPresence takes the master's list of connections as a hint, because it
// omits minions behind NAT and lists frozen ones. Doubtful cases are pinged.
func (s *Service) pollPresence(ctx context.Context, master string) error {
	askedAt := s.now()
	present, err := s.masters[master].Read().Present(ctx)
	if err != nil {
		return SaltFault(err)
	}
	slices.Sort(present)
	minions, err := store.New(s.db).AcceptedMinions(ctx, master)
	if err != nil {
		return fmt.Errorf("list accepted minions: %w", err)
	}
	var arrived, doubtful []string
	for _, minion := range minions {
		_, hinted := slices.BinarySearch(present, minion.ID)
		switch {
		case hinted && minion.Online:
		case hinted && minion.MissedPings == 0:
			arrived = append(arrived, minion.ID)
		case hinted || s.pingIsDue(minion.NextPingAt):
			doubtful = append(doubtful, minion.ID)
		}
	}
	if err := s.recordPresence(ctx, master, heardAt(askedAt, arrived), nil, askedAt); err != nil {
		return err
	}
	return s.ping(ctx, master, doubtful)
}

func (s *Service) pingIsDue(next *time.Time) bool {
	return next == nil || !next.After(s.now())
}

func (s *Service) pingRecentlySilent(ctx context.Context, master string) (time.Duration, error) {
	minions, err := store.New(s.db).RecentlySilent(ctx, store.RecentlySilentParams{Master: master, Misses: quickPings})
	if err != nil || len(minions) == 0 {
		return schedule.Done, err
	}
	var due []string
	for _, minion := range minions {
		if s.pingIsDue(minion.NextPingAt) {
			due = append(due, minion.ID)
		}
	}
	if err := s.ping(ctx, master, due); err != nil {
		return s.LeaveToPoller(ctx, PollPresence, master, err)
	}
	return quickPingCheck, nil
}

func (s *Service) ping(ctx context.Context, master string, ids []string) error {
	for batch := range slices.Chunk(ids, pingBatchSize) {
		askedAt := s.now()
		results, err := s.masters[master].Read().Ping(ctx, batch)
		if err != nil {
			return SaltFault(err)
		}
		answered, silent := SplitByAnswer(results)
		if len(answered)+len(silent) == 0 {
			return fault.New(fault.SaltFailed, "salt_failed", "The master's reply to a ping named none of the minions that were asked.")
		}
		if err := s.recordPresence(ctx, master, heardAt(s.now(), answered), silent, askedAt); err != nil {
			return err
		}
	}
	return nil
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
	return s.recordPresence(ctx, master, heardAt(now, answered), silent, now)
}

func heardAt(at time.Time, ids []string) map[string]time.Time {
	heard := make(map[string]time.Time, len(ids))
	for _, id := range ids {
		heard[id] = at
	}
	return heard
}

// recordPresence dates its evidence, because Salt takes a quarter of a minute
// to give up on a ping, and the minion may have started since it was asked.
func (s *Service) recordPresence(ctx context.Context, master string, heard map[string]time.Time, silent []string, askedAt time.Time) error {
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
		for _, task := range []schedule.Kind{taskPing, taskNewGrains, TaskPresenceChanged} {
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
