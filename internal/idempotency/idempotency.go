// Package idempotency lets a client repeat a request whose answer it missed, without repeating its effect.
package idempotency

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
)

// Lifetime is how long a key is remembered.
const Lifetime = 24 * time.Hour

// Store remembers keys and their answers.
type Store struct {
	db  *postgres.DB
	now func() time.Time
}

// NewStore returns the store in db.
func NewStore(db *postgres.DB, now func() time.Time) Store { return Store{db, now} }

// Request is one sending of a request. Each user's keys are their own.
type Request struct {
	Store
	actor   permit.Actor
	key     string
	content any
}

// Request takes a key, which may be empty. content is all that makes two requests the same, and is compared as JSON.
func (s Store) Request(actor permit.Actor, key string, content any) Request {
	return Request{s, actor, key, content}
}

// Claim stores the key with the id of what the request made or changed. It belongs in the transaction that does so.
type Claim func(tx pgx.Tx, id int64) error

// Once runs effect unless the key has already had its effect, and returns the id
// that was claimed. Of simultaneous calls in any processes, one has the effect. A
// refusal uses up no key. A key that was used for other content is an Invalid fault.
func (r Request) Once(ctx context.Context, effect func(Claim) error) (id int64, repeated bool, err error) {
	if r.key == "" {
		err := effect(func(_ pgx.Tx, claimed int64) error {
			id = claimed
			return nil
		})
		return id, false, err
	}
	content, err := json.Marshal(r.content)
	if err != nil {
		return 0, false, err
	}
	digest := sha256.Sum256(content)
	if _, err := r.db.Exec(ctx, "DELETE FROM idempotency_keys WHERE used_at <= $1", r.now().Add(-Lifetime)); err != nil {
		return 0, false, fmt.Errorf("forget old idempotency keys: %w", err)
	}
	if id, err := r.earlier(ctx, digest[:]); !postgres.IsNoRows(err) {
		return id, true, err
	}
	effectErr := effect(func(tx pgx.Tx, claimed int64) error {
		id = claimed
		// This waits for a twin's transaction, and fails if that commits.
		_, err := tx.Exec(ctx, "INSERT INTO idempotency_keys (user_id, key, digest, subject, used_at) VALUES ($1, $2, $3, $4, $5)",
			r.actor.UserID, postgres.Text(r.key), digest[:], id, r.now())
		if postgres.IsDuplicate(err) {
			return fault.New(fault.Conflict, "idempotency_key_taken", "Another request with the same Idempotency-Key came first.")
		}
		return err
	})
	if effectErr == nil {
		return id, false, nil
	}
	// A twin that won the race shows as a taken key, or as a refusal to do the same thing twice.
	if id, err := r.earlier(ctx, digest[:]); !postgres.IsNoRows(err) {
		return id, true, err
	}
	return 0, false, effectErr
}

func (r Request) earlier(ctx context.Context, digest []byte) (id int64, err error) {
	var stored []byte
	err = r.db.QueryRow(ctx, "SELECT subject, digest FROM idempotency_keys WHERE user_id = $1 AND key = $2", r.actor.UserID, postgres.Text(r.key)).Scan(&id, &stored)
	if err == nil && !slices.Equal(stored, digest) {
		return 0, fault.New(fault.Invalid, "idempotency_key_reused", "This Idempotency-Key was already used for a different request, so nothing was done. Send a new key.")
	}
	return id, err
}

// Answer returns the first answer that was offered for the key, after Once. An
// actor with other permissions than the first, who may see less, gets their own.
func Answer[T any](ctx context.Context, r Request, offered T) (first T, err error) {
	encoded, err := json.Marshal(offered)
	if err != nil {
		return first, err
	}
	err = r.db.QueryRow(ctx, `
		UPDATE idempotency_keys SET answer = coalesce(answer, $3), reader = $4
		WHERE user_id = $1 AND key = $2 AND coalesce(reader, $4) = $4 RETURNING answer`,
		r.actor.UserID, postgres.Text(r.key), encoded, r.actor.Digest()).Scan(&encoded)
	if postgres.IsNoRows(err) {
		return offered, nil
	}
	if err == nil {
		err = json.Unmarshal(encoded, &first)
	}
	return first, err
}
