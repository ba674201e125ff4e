package audit

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit/store"
	"github.com/saltern/saltern/internal/postgres"
)

const (
	batchSize   = 500
	copyTimeout = 30 * time.Second
)

// copyNew sends the log stream every committed record that no process has sent yet.
func (l *Log) copyNew(ctx context.Context) error {
	for ctx.Err() == nil {
		if more, err := l.copyBatch(ctx); err != nil {
			return fmt.Errorf("copy to the log stream: %w", err)
		} else if !more {
			break
		}
	}
	return nil
}

// copyBatch writes first and then moves the shared mark, so a crash can repeat a line but not lose one.
func (l *Log) copyBatch(ctx context.Context) (more bool, err error) {
	// A shutdown lets the batch finish, or its lines would be repeated.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), copyTimeout)
	defer cancel()
	var writeErr error
	err = l.db.Tx(ctx, func(tx pgx.Tx) error {
		queries := store.New(tx)
		mark, err := queries.LockCopy(ctx)
		if postgres.IsNoRows(err) {
			// Another process is copying.
			return nil
		} else if err != nil {
			return err
		}
		if !mark.InChain {
			// New records would otherwise reuse positions below the mark, and never be copied.
			l.copyTo.ErrorContext(ctx, "audit chain changed: the last record copied is gone, so all are copied again", "position", mark.Position)
			more = true
			return queries.MoveCopy(ctx, store.MoveCopyParams{Hash: []byte{}})
		}
		rows, err := queries.Uncopied(ctx, store.UncopiedParams{After: mark.Position, Batch: batchSize})
		if err != nil {
			return err
		}
		written := 0
		for ; written < len(rows); written++ {
			// The handler reports a failed write, which the logger would swallow.
			if writeErr = l.copyTo.Handler().Handle(ctx, lineOf(rows[written])); writeErr != nil {
				break
			}
		}
		if more = written == batchSize; written == 0 {
			return nil
		}
		last := rows[written-1]
		return queries.MoveCopy(ctx, store.MoveCopyParams{Position: last.Position, Hash: last.Hash})
	})
	return more, errors.Join(err, writeErr)
}

func lineOf(row store.UncopiedRow) slog.Record {
	outcome := string(Open)
	if row.Outcome != nil {
		outcome = *row.Outcome
	}
	line := slog.NewRecord(row.At.UTC(), slog.LevelInfo, "audit", 0)
	line.Add("position", row.Position, "hash", hex.EncodeToString(row.Hash), "id", row.Entry,
		"user_id", row.UserID, "username", row.Username, "via", row.Via, "address", row.Address,
		"action", row.Action, "resource", row.Resource, "master", row.Master, "minions", row.Minions,
		"args_json", json.RawMessage(row.Args), "salt_jid", row.Jid, "change_reference", row.ChangeReference,
		"outcome", outcome, "result_code", row.ResultCode, "message", row.Message)
	return line
}
