package poller

import (
	"context"
	"slices"
	"time"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/schedule"
)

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
		return fleet.SaltFault(err)
	}
	slices.Sort(present)
	minions, err := s.fleet.AcceptedMinions(ctx, master)
	if err != nil {
		return err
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
	if err := s.fleet.RecordDatedPresence(ctx, master, fleet.HeardAt(askedAt, arrived), nil, askedAt); err != nil {
		return err
	}
	return s.ping(ctx, master, doubtful)
}

func (s *Service) pingIsDue(next *time.Time) bool {
	return next == nil || !next.After(s.now())
}

func (s *Service) pingRecentlySilent(ctx context.Context, master string) (time.Duration, error) {
	minions, err := s.fleet.RecentlySilent(ctx, master, quickPings)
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
		return s.fleet.LeaveToPoller(ctx, fleet.PollPresence, master, err)
	}
	return quickPingCheck, nil
}

// ping gives those of ids that may be busy as long as the minion timeout.
func (s *Service) ping(ctx context.Context, master string, ids []string, busy ...string) error {
	for batch := range slices.Chunk(ids, pingBatchSize) {
		askedAt := s.now()
		results, err := s.masters[master].Read().Patient(busy).Ping(ctx, batch)
		if err != nil {
			return fleet.SaltFault(err)
		}
		answered, silent := fleet.SplitByAnswer(results)
		if len(answered)+len(silent) == 0 {
			return fault.New(fault.SaltFailed, "salt_failed", "The master's reply to a ping named none of the minions that were asked.")
		}
		if err := s.fleet.RecordDatedPresence(ctx, master, fleet.HeardAt(s.now(), answered), silent, askedAt); err != nil {
			return err
		}
	}
	return nil
}
