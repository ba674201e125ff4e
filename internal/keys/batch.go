package keys

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
)

// Topic is signalled when a batch or an onboarding changes.
const Topic postgres.Topic = "onboarding"

// batchLifetime is how long a batch can be looked at. The audit log keeps its results for good.
const batchLifetime = 7 * 24 * time.Hour

// Batch is a fixed set of keys that one user reviews and then acts on, once.
type Batch struct {
	ID        int64
	Verb      Verb
	Confirmed bool
	// Keys has those that did not succeed first.
	Keys []BatchKey
}

// BatchKey is a key as it was chosen, and what became of it.
type BatchKey struct {
	Master          string
	Bucket          salt.Bucket
	ID, Fingerprint string
	// Outcome is audit.Open until it is known.
	Outcome audit.Result
	Message string
	// PreviousFingerprint and Expected are as in Key.
	PreviousFingerprint string
	Expected            string `db:"-"`
}

// ProposeBatch stores keys for the actor to review, and returns the batch's id. It sends nothing to Salt.
func (s *Service) ProposeBatch(ctx context.Context, actor permit.Actor, verb Verb, selectors []Selector) (id int64, err error) {
	if err := checkBulk(actor, verb, len(selectors)); err != nil {
		return 0, s.audit.Refuse(ctx, actor, bulkAction(verb, len(selectors)), err)
	}
	err = s.db.Tx(ctx, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, "DELETE FROM key_batches WHERE created_at < $1", s.now().Add(-batchLifetime)); err != nil {
			return err
		}
		if err := tx.QueryRow(ctx, "INSERT INTO key_batches (verb, user_id, created_at) VALUES ($1, $2, $3) RETURNING id",
			verb, actor.UserID, s.now()).Scan(&id); err != nil {
			return err
		}
		_, err := tx.CopyFrom(ctx, pgx.Identifier{"key_batch_keys"}, []string{"batch_id", "position", "master", "bucket", "id", "fingerprint"},
			pgx.CopyFromSlice(len(selectors), func(i int) ([]any, error) {
				key := selectors[i]
				return []any{id, i, postgres.Text(key.Master), postgres.Text(string(key.Bucket)), postgres.Text(key.ID), postgres.Text(key.Fingerprint)}, nil
			}))
		return err
	})
	if err != nil {
		return 0, fmt.Errorf("store the chosen keys: %w", err)
	}
	return id, nil
}

// Batch returns a batch that the actor proposed. Anyone else's is not found.
func (s *Service) Batch(ctx context.Context, actor permit.Actor, id int64) (Batch, error) {
	if err := actor.Require(permit.ViewKey); err != nil {
		return Batch{}, err
	}
	batch := Batch{ID: id}
	err := s.db.QueryRow(ctx, `
		SELECT verb, confirmed FROM key_batches b WHERE id = $1 AND user_id = $2
		AND NOT EXISTS (SELECT FROM key_batch_keys k WHERE k.batch_id = b.id AND NOT k.id ~ ALL($3::text[]))`,
		id, actor.UserID, actor.Scope(permit.ViewKey)).Scan(&batch.Verb, &batch.Confirmed)
	if postgres.IsNoRows(err) {
		return Batch{}, fault.New(fault.NotFound, "not_found", "There is no such selection of keys. Past results are in the audit log.")
	}
	if err != nil {
		return Batch{}, fmt.Errorf("read the batch: %w", err)
	}
	rows, _ := s.db.Query(ctx, `SELECT master, bucket, id, fingerprint, outcome, message,
		coalesce((SELECT m.previous_fingerprint FROM minions m WHERE (m.master, m.id, m.fingerprint) = (k.master, k.id, k.fingerprint)), '')
		FROM key_batch_keys k
		WHERE batch_id = $1 ORDER BY outcome = 'succeeded', position`, id)
	if batch.Keys, err = pgx.CollectRows(rows, pgx.RowToStructByPos[BatchKey]); err != nil {
		return Batch{}, fmt.Errorf("read the batch's keys: %w", err)
	}
	return batch, s.noteWarnings(ctx, batch.Keys)
}

// ConfirmBatch carries a batch out as ActOnMany would, and stores the results. A second try is a Conflict.
func (s *Service) ConfirmBatch(ctx context.Context, actor permit.Actor, id int64, confirmedCount int) error {
	batch, err := s.Batch(ctx, actor, id)
	if err != nil {
		return err
	}
	if err := s.claim(ctx, actor, batch, confirmedCount); err != nil {
		return s.audit.Refuse(ctx, actor, bulkAction(batch.Verb, len(batch.Keys)), err)
	}
	ctx = context.WithoutCancel(ctx)
	selectors := make([]Selector, len(batch.Keys))
	for i, key := range batch.Keys {
		selectors[i] = Selector{Master: key.Master, Bucket: key.Bucket, ID: key.ID, Fingerprint: key.Fingerprint}
	}
	results, err := s.run(ctx, request{actor: actor, verb: batch.Verb, bulk: true}, selectors)
	if err != nil {
		return err
	}
	_, outcomes, messages := columnsOf(results)
	if _, err := s.db.Exec(ctx, `
		UPDATE key_batch_keys k SET outcome = r.outcome, message = r.message
		FROM unnest($2::text[], $3::text[]) WITH ORDINALITY AS r (outcome, message, number)
		WHERE k.batch_id = $1 AND k.position = r.number - 1`, id, outcomes, messages); err != nil {
		return fmt.Errorf("store the batch's results: %w", err)
	}
	return postgres.Signal(ctx, s.db, Topic)
}

func (s *Service) claim(ctx context.Context, actor permit.Actor, batch Batch, confirmedCount int) error {
	if err := checkBulk(actor, batch.Verb, len(batch.Keys)); err != nil {
		return err
	}
	if err := checkCount(batch.Verb, len(batch.Keys), confirmedCount); err != nil {
		return err
	}
	claimed, err := s.db.Exec(ctx, "UPDATE key_batches SET confirmed = true WHERE id = $1 AND NOT confirmed", batch.ID)
	if err != nil {
		return fmt.Errorf("confirm the batch: %w", err)
	}
	if claimed.RowsAffected() == 0 {
		return conflict("already_confirmed", "This was already confirmed, and is not done again.")
	}
	return nil
}

func columnsOf(results []Result) (ids, outcomes, messages []string) {
	for _, result := range results {
		ids = append(ids, result.ID)
		outcomes = append(outcomes, string(result.Outcome))
		messages = append(messages, postgres.Text(result.auditOutcome().Message))
	}
	return ids, outcomes, messages
}
