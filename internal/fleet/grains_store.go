package fleet

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fleet/store"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/slicex"
)

// StoreGrains stores what was fetched for some minions, by id. It decodes first,
// so that the master's lock and a connection are held only for the writes.
func (s *Service) StoreGrains(ctx context.Context, master string, minions []Accepted, fetched map[string]json.RawMessage) error {
	// Another task may have stored some since the minions were listed.
	stored, err := store.New(s.db).GrainStates(ctx, slicex.Map(minions, func(minion Accepted) int64 { return minion.Ref }))
	if err != nil {
		return err
	}
	var missed []int64
	var batch pgx.Batch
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
		queueGrains(&batch, minion.Ref, s.now(), hash[:], grains, encoded)
	}
	if len(missed)+batch.Len() == 0 {
		return nil
	}
	return s.changeMinions(ctx, master, func(tx pgx.Tx) error {
		if err := store.New(tx).MarkGrainsMissed(ctx, missed); err != nil || batch.Len() == 0 {
			return err
		}
		if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
			return err
		}
		return s.announceChange(ctx, tx, master)
	})
}

// queueGrains adds to a batch what stores a minion's grains. The index hears of it through grains_at.
func queueGrains(batch *pgx.Batch, ref int64, at time.Time, hash []byte, decoded grains, encoded []byte) {
	var update postgres.Filter
	sql := "UPDATE minions SET grains_current = online, grains_at = " + update.Param(at) + ", grains_hash = " + update.Param(hash)
	for _, f := range storedFacts() {
		sql += ", " + f.column + " = " + update.Param(f.value(decoded))
	}
	sql += " WHERE ref = " + update.Param(ref)
	batch.Queue(sql, update.Args...)
	batch.Queue(`INSERT INTO minion_grains (minion_ref, grains) VALUES ($1, $2)
		ON CONFLICT (minion_ref) DO UPDATE SET grains = excluded.grains WHERE minion_grains.grains <> excluded.grains`, ref, encoded)
}

// MarkGrainsAsked notes when minions that the master's cache lacks were asked themselves.
func (s *Service) MarkGrainsAsked(ctx context.Context, master string, ids []string, at time.Time) error {
	return s.changeMinions(ctx, master, func(tx pgx.Tx) error {
		return store.New(tx).MarkGrainsAsked(ctx, store.MarkGrainsAskedParams{Master: master, Ids: ids, Now: at})
	})
}
