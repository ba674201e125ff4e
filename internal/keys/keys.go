// Package keys lists minion keys and accepts, rejects or deletes them.
package keys

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
)

// Service reviews keys.
type Service struct {
	fleet.Parts
	fleet *fleet.Service
}

// NewService returns the service for the keys in the snapshot.
func NewService(snapshot *fleet.Service) *Service {
	return &Service{snapshot.Parts, snapshot}
}

// Key is one key in one bucket of a master.
type Key struct {
	Master      string
	Bucket      salt.Bucket
	ID          string
	Fingerprint string
	FirstSeen   time.Time
	// Contested means that the id has another key, in another bucket.
	Contested bool
}

// Query selects keys. Zero fields select everything.
type Query struct {
	// Search is text to find in the id or fingerprint.
	Search string
	Bucket salt.Bucket
	// PendingFirst puts the keys that need a decision before the rest.
	PendingFirst bool
	Page         postgres.Page
}

// List returns the keys that match and that the actor may view, by id and then bucket.
func (s *Service) List(ctx context.Context, actor permit.Actor, query Query) ([]Key, error) {
	filter, err := s.filter(actor, query)
	if err != nil {
		return nil, err
	}
	if query.Bucket != "" {
		filter.Add("bucket = " + filter.Param(postgres.Text(string(query.Bucket))))
	}
	order := "id, bucket, master"
	if query.PendingFirst {
		order = "bucket <> 'pending', bucket <> 'denied', " + order
	}
	rows, _ := s.DB.Query(ctx, `
		SELECT master, bucket, id, fingerprint, first_seen_at,
		       EXISTS (SELECT FROM minion_keys o WHERE o.master = k.master AND o.id = k.id AND o.bucket <> k.bucket)
		FROM minion_keys k`+filter.Where()+" ORDER BY "+order+query.Page.SQL(), filter.Args...)
	keys, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Key])
	if err != nil {
		return nil, fmt.Errorf("list keys: %w", err)
	}
	return keys, nil
}

// Counts are numbers of keys by bucket.
type Counts map[salt.Bucket]int

// In returns the number in a bucket, or in all of them if it is empty.
func (c Counts) In(bucket salt.Bucket) int {
	if bucket != "" {
		return c[bucket]
	}
	return c[salt.Accepted] + c[salt.Pending] + c[salt.Rejected] + c[salt.Denied]
}

// Count returns how many keys in each bucket match the query's Search.
func (s *Service) Count(ctx context.Context, actor permit.Actor, query Query) (Counts, error) {
	filter, err := s.filter(actor, query)
	if err != nil {
		return nil, err
	}
	counts := Counts{}
	var bucket salt.Bucket
	var count int
	rows, _ := s.DB.Query(ctx, "SELECT bucket, count(*) FROM minion_keys"+filter.Where()+" GROUP BY bucket", filter.Args...)
	if _, err := pgx.ForEachRow(rows, []any{&bucket, &count}, func() error { counts[bucket] = count; return nil }); err != nil {
		return nil, fmt.Errorf("count keys: %w", err)
	}
	return counts, nil
}

func (s *Service) filter(actor permit.Actor, query Query) (*postgres.Filter, error) {
	if err := actor.Require(permit.ViewKey); err != nil {
		return nil, err
	}
	f := &postgres.Filter{}
	f.Add("master = ANY(" + f.Param(s.Masters.Names()) + ")")
	f.Scope("id", actor.Scope(permit.ViewKey))
	if query.Search != "" {
		f.Add(`(id COLLATE "default" || ' ' || fingerprint) ILIKE ` + f.Param(postgres.Contains(query.Search)))
	}
	return f, nil
}
