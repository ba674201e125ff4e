package keys

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
)

// noteMismatches sets Expected on each key for whose id the newest onboarding list with a fingerprint gives another.
func (s *Service) noteMismatches(ctx context.Context, keys []Key) error {
	byName := map[fleet.Name][]*Key{}
	for i, key := range keys {
		name := fleet.Name{Master: key.Master, ID: key.ID}
		byName[name] = append(byName[name], &keys[i])
	}
	rows, _ := s.db.Query(ctx, `
		SELECT h.master, h.id, k.fingerprint, h.fingerprint, coalesce(p.pem, '') FROM (
			SELECT DISTINCT ON (o.master, h.id) o.master, h.id, h.fingerprint FROM onboardings o JOIN onboarding_hosts h ON h.onboarding_id = o.id
			WHERE h.id = ANY($1) AND h.fingerprint <> '' ORDER BY o.master, h.id, o.id DESC) h
		JOIN minion_keys k ON k.master = h.master AND k.id = h.id AND k.fingerprint <> h.fingerprint
		LEFT JOIN public_keys p ON p.master = k.master AND p.alias = k.fingerprint`, slicex.Map(keys, func(key Key) string { return key.ID }))
	var name fleet.Name
	var sent, expected string
	var public salt.PublicKey
	if _, err := pgx.ForEachRow(rows, []any{&name.Master, &name.ID, &sent, &expected, &public}, func() error {
		for _, key := range byName[name] {
			// An accepted key that came after another one has outlived a list about that.
			outlived := key.Bucket == salt.Accepted && key.PreviousFingerprint == expected
			if key.Fingerprint == sent && !outlived && (public == "" || !public.Matches(expected)) {
				key.Expected = expected
			}
		}
		return nil
	}); err != nil {
		return fmt.Errorf("compare keys with the onboarding lists: %w", err)
	}
	return nil
}

// noteWarnings gives a batch's keys what the list of keys would warn of.
func (s *Service) noteWarnings(ctx context.Context, batch []BatchKey) error {
	keys := slicex.Map(batch, func(key BatchKey) Key {
		return Key{Master: key.Master, Bucket: key.Bucket, ID: key.ID, Fingerprint: key.Fingerprint}
	})
	err := s.noteMismatches(ctx, keys)
	for i, key := range keys {
		batch[i].Expected = key.Expected
	}
	return err
}
