package fleet

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fleet/store"
	"github.com/saltern/saltern/internal/schedule"
)

const (
	taskNewGrains   schedule.Kind = "fleet.new_grains"
	grainsBatchSize               = 200
)

func (s *Service) pollGrains(ctx context.Context, master string) error {
	return s.syncGrains(ctx, master, func(minion store.AcceptedMinionsRow) bool {
		// The cache also describes a minion that was already down when we first met it.
		return minion.Online || minion.GrainsHash == nil
	})
}

func (s *Service) fetchMissingGrains(ctx context.Context, master string) (time.Duration, error) {
	err := s.syncGrains(ctx, master, func(minion store.AcceptedMinionsRow) bool {
		return minion.Online && !minion.GrainsCurrent || minion.GrainsHash == nil && minion.MissedPings == 1
	})
	return s.LeaveToPoller(ctx, PollGrains, master, err)
}

func (s *Service) syncGrains(ctx context.Context, master string, wanted func(store.AcceptedMinionsRow) bool) error {
	minions, err := store.New(s.DB).AcceptedMinions(ctx, master)
	if err != nil {
		return fmt.Errorf("list accepted minions: %w", err)
	}
	minions = slices.DeleteFunc(minions, func(minion store.AcceptedMinionsRow) bool { return !wanted(minion) })
	for batch := range slices.Chunk(minions, grainsBatchSize) {
		grains, err := s.fetchGrains(ctx, master, batch)
		if err != nil {
			return err
		}
		if err := s.DB.Tx(ctx, func(tx pgx.Tx) error { return s.storeGrains(ctx, tx, master, batch, grains) }); err != nil {
			return fmt.Errorf("store grains: %w", err)
		}
	}
	return nil
}

// fetchGrains reads the master's cache, and asks only the online minions that it has never described.
func (s *Service) fetchGrains(ctx context.Context, master string, minions []store.AcceptedMinionsRow) (map[string]json.RawMessage, error) {
	reader := s.Masters[master].Read()
	var ids, uncached []string
	for _, minion := range minions {
		ids = append(ids, minion.ID)
	}
	grains, err := reader.CachedGrains(ctx, ids)
	if err != nil {
		return nil, SaltFault(err)
	}
	for _, minion := range minions {
		if grains[minion.ID] == nil && minion.Online && minion.GrainsHash == nil {
			uncached = append(uncached, minion.ID)
		}
	}
	if len(uncached) == 0 {
		return grains, nil
	}
	results, err := reader.Grains(ctx, uncached)
	if err != nil {
		return nil, SaltFault(err)
	}
	for id, result := range results {
		if result.Failure == nil {
			grains[id] = result.Value
		}
	}
	return grains, nil
}

func (s *Service) storeGrains(ctx context.Context, tx pgx.Tx, master string, minions []store.AcceptedMinionsRow, fetched map[string]json.RawMessage) error {
	queries := store.New(tx)
	if err := queries.LockMaster(ctx, master); err != nil {
		return err
	}
	var missed []int64
	changed := false
	for _, minion := range minions {
		grains, encoded := decodeGrains(fetched[minion.ID])
		if len(grains) == 0 {
			missed = append(missed, minion.Ref)
			continue
		}
		hash := sha256.Sum256(encoded)
		if minion.GrainsCurrent && bytes.Equal(hash[:], minion.GrainsHash) {
			continue
		}
		changed = true
		columns := grains.columns()
		columns.Ref, columns.Hash, columns.Now = minion.Ref, hash[:], s.Now()
		if err := queries.SaveGrainColumns(ctx, columns); err != nil {
			return err
		}
		if err := queries.SaveGrains(ctx, store.SaveGrainsParams{Ref: minion.Ref, Grains: encoded}); err != nil {
			return err
		}
	}
	if err := queries.MarkGrainsMissed(ctx, missed); err != nil || !changed {
		return err
	}
	return s.announceChange(ctx, tx, master)
}
