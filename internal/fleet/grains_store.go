package fleet

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fleet/store"
)

// StoreGrains stores what was fetched for some minions, by id. It decodes first,
// so that the master's lock and a connection are held only for the writes.
func (s *Service) StoreGrains(ctx context.Context, master string, minions []Accepted, fetched map[string]json.RawMessage) error {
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

// MarkGrainsAsked notes when minions that the master's cache lacks were asked themselves.
func (s *Service) MarkGrainsAsked(ctx context.Context, master string, ids []string, at time.Time) error {
	return s.changeMinions(ctx, master, func(tx pgx.Tx) error {
		return store.New(tx).MarkGrainsAsked(ctx, store.MarkGrainsAskedParams{Master: master, Ids: ids, Now: at})
	})
}
