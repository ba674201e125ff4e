package fleet

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fleet/store"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/schedule"
)

const taskNewGrains schedule.Kind = "fleet.new_grains"

const (
	grainsBatchSize = 200
	// askGrainsEvery is how often a minion that the master's cache lacks is asked itself.
	askGrainsEvery = time.Hour
	// grainsPace spaces the batches of all masters together, as reading flat out takes a core from pages and loads the master.
	grainsPace, grainsBurst = 200 * time.Millisecond, 5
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
	minions, err := store.New(s.db).AcceptedMinions(ctx, master)
	if err != nil {
		return fmt.Errorf("list accepted minions: %w", err)
	}
	minions = slices.DeleteFunc(minions, func(minion store.AcceptedMinionsRow) bool { return !wanted(minion) })
	for batch := range slices.Chunk(minions, grainsBatchSize) {
		if err := s.grainsPace.Wait(ctx); err != nil {
			return err
		}
		grains, err := s.fetchGrains(ctx, master, batch)
		if err != nil {
			return err
		}
		if err := s.storeGrains(ctx, master, batch, grains); err != nil {
			return fmt.Errorf("store grains: %w", err)
		}
	}
	return nil
}

// fetchGrains reads the master's cache, and now and then asks the online minions that it lacks.
func (s *Service) fetchGrains(ctx context.Context, master string, minions []store.AcceptedMinionsRow) (map[string]json.RawMessage, error) {
	reader := s.masters[master].Read()
	var ids, uncached []string
	for _, minion := range minions {
		ids = append(ids, minion.ID)
	}
	grains, err := withinReplyLimit(ctx, ids, reader.CachedGrains)
	if err != nil {
		return nil, SaltFault(err)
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
		return nil, SaltFault(err)
	}
	for id, result := range results {
		if result.Failure == nil {
			grains[id] = result.Value
		}
	}
	err = s.changeMinions(ctx, master, func(tx pgx.Tx) error {
		return store.New(tx).MarkGrainsAsked(ctx, store.MarkGrainsAskedParams{Master: master, Ids: uncached, Now: askedAt})
	})
	if err != nil {
		return nil, fmt.Errorf("note who was asked for grains: %w", err)
	}
	_, silent := SplitByAnswer(results)
	return grains, s.recordPresence(ctx, master, nil, silent, askedAt)
}

func (s *Service) mayAskForGrains(minion store.AcceptedMinionsRow) bool {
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

// storeGrains decodes first, so that the master's lock and a connection are held only for the writes.
func (s *Service) storeGrains(ctx context.Context, master string, minions []store.AcceptedMinionsRow, fetched map[string]json.RawMessage) error {
	refs := make([]int64, len(minions))
	for i, minion := range minions {
		refs[i] = minion.Ref
	}
	// Another task may have stored some since the minions were listed.
	stored, err := store.New(s.db).GrainStates(ctx, refs)
	if err != nil {
		return err
	}
	var (
		missed    []int64
		columns   []store.SaveGrainColumnsParams
		documents []store.SaveGrainsParams
	)
	for _, minion := range stored {
		// Nearly every poll finds the same bytes, which then need no decoding.
		hash := sha256.Sum256(fetched[minion.ID])
		if minion.GrainsCurrent && bytes.Equal(hash[:], minion.GrainsHash) {
			continue
		}
		grains, encoded := decodeGrains(fetched[minion.ID])
		if len(grains) == 0 {
			missed = append(missed, minion.Ref)
			continue
		}
		row := grains.columns()
		row.Ref, row.Hash, row.Now = minion.Ref, hash[:], s.now()
		columns, documents = append(columns, row), append(documents, store.SaveGrainsParams{Ref: minion.Ref, Grains: encoded})
	}
	if len(missed)+len(columns) == 0 {
		return nil
	}
	return s.changeMinions(ctx, master, func(tx pgx.Tx) error {
		queries := store.New(tx)
		if err := queries.MarkGrainsMissed(ctx, missed); err != nil || len(columns) == 0 {
			return err
		}
		if err := queries.SaveGrainColumns(ctx, columns).Close(); err != nil {
			return err
		}
		if err := queries.SaveGrains(ctx, documents).Close(); err != nil {
			return err
		}
		return s.announceChange(ctx, tx, master)
	})
}
