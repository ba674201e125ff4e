package poller

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/saltern/saltern/internal/background"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/salt"
)

const (
	grainsBatchSize = 200
	// askGrainsEvery is how often a minion that the master's cache lacks is asked itself.
	askGrainsEvery = time.Hour
	// grainsPace spaces the batches of all masters together, as reading flat out takes a core from pages and loads the master.
	grainsPace, grainsBurst = 200 * time.Millisecond, 5
)

func (s *Service) pollGrains(ctx context.Context, master string) error {
	return s.fleet.WithGrainNotices(ctx, master, func(func(int64) bool) error {
		return s.syncGrains(ctx, master, func(minion fleet.Accepted) bool {
			// The cache also describes a minion that was already down when we first met it.
			return minion.Online || minion.GrainsHash == nil
		})
	})
}

func (s *Service) pollChangedGrains(ctx context.Context, master string) error {
	return s.fleet.WithGrainNotices(ctx, master, func(noticed func(ref int64) bool) error {
		return s.syncGrains(ctx, master, func(minion fleet.Accepted) bool {
			return minion.Online && (!minion.GrainsCurrent || noticed(minion.Ref)) || minion.GrainsHash == nil
		})
	})
}

// mayChangeGrains spots the functions after which a minion sends the master its grains, for a master that is set not to tell of that.
func mayChangeGrains(function string) bool {
	return slices.ContainsFunc([]string{"state.", "saltutil.refresh_", "saltutil.sync_", "grains.set", "grains.append", "grains.remove", "grains.del"},
		func(prefix string) bool { return strings.HasPrefix(function, prefix) })
}

func (s *Service) fetchMissingGrains(ctx context.Context, master string) (time.Duration, error) {
	err := s.syncGrains(ctx, master, func(minion fleet.Accepted) bool {
		return minion.Online && !minion.GrainsCurrent || minion.GrainsHash == nil && minion.MissedPings == 1
	})
	return s.fleet.LeaveToPoller(ctx, fleet.PollGrains, master, err)
}

func (s *Service) syncGrains(ctx context.Context, master string, wanted func(fleet.Accepted) bool) error {
	minions, err := s.fleet.AcceptedMinions(ctx, master)
	if err != nil {
		return err
	}
	minions = slices.DeleteFunc(minions, func(minion fleet.Accepted) bool { return !wanted(minion) })
	for batch := range slices.Chunk(minions, grainsBatchSize) {
		if rest := s.masters[master].Rest(); rest > 0 && !background.Sleep(ctx, rest) {
			return ctx.Err()
		}
		if err := s.grainsPace.Wait(ctx); err != nil {
			return err
		}
		grains, err := s.fetchGrains(ctx, master, batch)
		if err != nil {
			return err
		}
		if err := s.fleet.StoreGrains(ctx, master, batch, grains); err != nil {
			return fmt.Errorf("store grains: %w", err)
		}
	}
	return nil
}

// fetchGrains reads the master's cache, and now and then asks the online minions that it lacks.
func (s *Service) fetchGrains(ctx context.Context, master string, minions []fleet.Accepted) (map[string]json.RawMessage, error) {
	reader := s.masters[master].Read()
	var ids, uncached []string
	for _, minion := range minions {
		ids = append(ids, minion.ID)
	}
	grains, err := withinReplyLimit(ctx, ids, reader.CachedGrains)
	if err != nil {
		return nil, fleet.SaltFault(err)
	}
	for _, minion := range minions {
		if grains[minion.ID] == nil && s.mayAskForGrains(minion) {
			uncached = append(uncached, minion.ID)
		}
	}
	if len(uncached) == 0 {
		return grains, nil
	}
	askedAt := s.now()
	results, err := withinReplyLimit(ctx, uncached, reader.Grains)
	if err != nil {
		return nil, fleet.SaltFault(err)
	}
	for id, result := range results {
		if result.Failure == nil {
			grains[id] = result.Value
		}
	}
	if err := s.fleet.MarkGrainsAsked(ctx, master, uncached, askedAt); err != nil {
		return nil, fmt.Errorf("note who was asked for grains: %w", err)
	}
	_, silent := fleet.SplitByAnswer(results)
	return grains, s.fleet.RecordDatedPresence(ctx, master, nil, silent, askedAt)
}

func (s *Service) mayAskForGrains(minion fleet.Accepted) bool {
	longAgo := func(at *time.Time) bool { return at == nil || s.now().Sub(*at) >= askGrainsEvery }
	outdated := minion.GrainsHash == nil || !minion.GrainsCurrent && longAgo(minion.GrainsAt)
	return minion.Online && outdated && longAgo(minion.GrainsAskedAt)
}

// withinReplyLimit halves a request until its replies fit the client's limit.
// A minion that is too large on its own is left out, and so shows as stale.
func withinReplyLimit[M ~map[string]V, V any](ctx context.Context, ids []string, ask func(context.Context, []string) (M, error)) (M, error) {
	answers, err := ask(ctx, ids)
	if !salt.IsTooLarge(err) {
		return answers, err
	}
	answers = M{}
	if len(ids) == 1 {
		return answers, nil
	}
	for half := range slices.Chunk(ids, (len(ids)+1)/2) {
		part, err := withinReplyLimit(ctx, half, ask)
		if err != nil {
			return nil, err
		}
		maps.Copy(answers, part)
	}
	return answers, nil
}
