// Package keys lists minion keys, accepts, rejects or deletes them, and checks
// them against lists of expected hosts.
package keys

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
)

// Service reviews keys.
type Service struct {
	db      *postgres.DB
	masters salt.Masters
	audit   *audit.Log
	now     func() time.Time
	fleet   *fleet.Service
}

// NewService returns the service for the keys in the snapshot.
func NewService(db *postgres.DB, masters salt.Masters, log *audit.Log, now func() time.Time, snapshot *fleet.Service) *Service {
	return &Service{db: db, masters: masters, audit: log, now: now, fleet: snapshot}
}

// Key is one key in one bucket of a master.
type Key struct {
	Master      string
	Bucket      salt.Bucket
	ID          string
	Fingerprint string
	FirstSeen   time.Time
	// Others are the fingerprints of the id's keys in other buckets.
	Others map[salt.Bucket]string
	// PreviousFingerprint is that of the key which the id had before this one, if it had another.
	PreviousFingerprint string
	// Hides is the fingerprint of an accepted key that left the listing as this one came.
	Hides string
	// Expected is the fingerprint that an onboarding list gives for the id, if that is not this key's.
	Expected string `db:"-"`
}

// Selector names the key, down to its fingerprint.
func (k Key) Selector() Selector {
	return Selector{Master: k.Master, Bucket: k.Bucket, ID: k.ID, Fingerprint: cmp.Or(k.Fingerprint, Unseen)}
}

// Has reports whether the id has another key in bucket.
func (k Key) Has(bucket salt.Bucket) bool {
	_, has := k.Others[bucket]
	return has
}

// Query selects keys. Zero fields select everything.
type Query struct {
	// Search is text to find in the id or fingerprint.
	Search string
	// Master and ID must match exactly.
	Master, ID string
	Bucket     salt.Bucket
	// PendingFirst puts the ids that need a decision before the rest, each with all its keys.
	PendingFirst bool
	Page         postgres.Page
	// after, if set, is the key that the list continues from.
	after *Key
}

// indexed reports whether the fleet's index, which holds no fingerprints, can find the keys.
func (q Query) indexed() bool {
	return strings.TrimSpace(q.Search) == "" && q.Master == "" && q.ID == ""
}

// List returns the keys that match and that the actor may view, by id and then bucket.
func (s *Service) List(ctx context.Context, actor permit.Actor, query Query) ([]Key, error) {
	filter, err := s.filter(actor, query)
	if err != nil {
		return nil, err
	}
	filter.Equal("k.bucket", string(query.Bucket))
	if key := query.after; key != nil {
		filter.Add("(id COLLATE natural_order, bucket, master) > (" + filter.Param(key.ID) + ", " + filter.Param(key.Bucket) + ", " + filter.Param(key.Master) + ")")
	}
	columns, order := "k.*", "id COLLATE natural_order, bucket, master"
	if query.PendingFirst {
		columns += ", min(CASE bucket WHEN 'pending' THEN 0 WHEN 'denied' THEN 1 ELSE 2 END) OVER (PARTITION BY master, id) AS urgency"
		order = "urgency, id COLLATE natural_order, master, bucket"
	}
	chosen := "SELECT " + columns + " FROM minion_keys k" + filter.Where() + " ORDER BY " + order + query.Page.SQL()
	if query.PendingFirst && query.indexed() {
		names, err := s.fleet.PageOfKeys(ctx, actor, query.Bucket, query.Page)
		if err != nil {
			return nil, err
		}
		var masters, ids, buckets []string
		for _, name := range names {
			masters, ids, buckets = append(masters, name.Master), append(ids, name.ID), append(buckets, string(name.Bucket))
		}
		filter.Args, order = []any{masters, ids, buckets}, "place"
		chosen = `SELECT k.*, place FROM unnest($1::text[], $2::text[], $3::text[]) WITH ORDINALITY named (master, id, bucket, place),
			LATERAL (SELECT * FROM minion_keys k WHERE (k.master, k.id, k.bucket) = (named.master, named.id, named.bucket) LIMIT 1) k`
	}
	rows, _ := s.db.Query(ctx, `
		SELECT master, bucket, id, fingerprint, first_seen_at,
		       (SELECT json_object_agg(o.bucket, o.fingerprint) FROM minion_keys o
		        WHERE o.master = k.master AND o.id = k.id AND o.bucket <> k.bucket),
		       coalesce((SELECT m.previous_fingerprint FROM minions m
		                 WHERE m.master = k.master AND m.id = k.id AND m.fingerprint = k.fingerprint), ''), hides
		FROM (`+chosen+") k ORDER BY "+order, filter.Args...)
	keys, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Key])
	if err != nil {
		return nil, fmt.Errorf("list keys: %w", err)
	}
	return keys, s.noteMismatches(ctx, keys)
}

// streamBatch is how many keys Each holds at a time.
const streamBatch = 1000

// Each is List, without PendingFirst, for a page of any size. It holds no connection while write runs.
func (s *Service) Each(ctx context.Context, actor permit.Actor, query Query, write func(Key) error) error {
	query.PendingFirst = false
	for left := cmp.Or(query.Page.Limit, math.MaxInt); left > 0; left -= streamBatch {
		query.Page.Limit = min(left, streamBatch)
		keys, err := s.List(ctx, actor, query)
		if err != nil {
			return err
		}
		for _, key := range keys {
			if err := write(key); err != nil {
				return err
			}
		}
		if len(keys) < streamBatch {
			break
		}
		query.after, query.Page.Offset = &keys[len(keys)-1], 0
	}
	return nil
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
	if query.indexed() {
		return s.fleet.CountKeys(ctx, actor)
	}
	counts := Counts{}
	var bucket salt.Bucket
	var count int
	rows, _ := s.db.Query(ctx, "SELECT bucket, count(*) FROM minion_keys"+filter.Where()+" GROUP BY bucket", filter.Args...)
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
	f.Add("master = ANY(" + f.Param(s.masters.Names()) + ")")
	f.Scope("id", actor.Scope(permit.ViewKey))
	f.Equal("master", query.Master)
	f.Equal("id", query.ID)
	if search := strings.TrimSpace(query.Search); search != "" {
		condition := `(id COLLATE "default" || ' ' || fingerprint) ILIKE ` + f.Param(postgres.Contains(search))
		if fleet.IsFingerprint(search) {
			condition += " OR replace(fingerprint, ':', '') ILIKE " + f.Param(postgres.Contains(strings.ReplaceAll(search, ":", "")))
		}
		f.Add(condition)
	}
	return f, nil
}
