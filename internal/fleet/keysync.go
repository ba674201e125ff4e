package fleet

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet/store"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/schedule"
	"github.com/saltern/saltern/internal/slicex"
)

// SyncKeys asks a master for its keys, stores them and returns them. If the
// listing fails, the snapshot stays as it was.
func (s *Service) SyncKeys(ctx context.Context, master string) ([]salt.Key, error) {
	// The database's clock orders listings made by different processes.
	listedAt, err := store.New(s.db).DatabaseTime(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the database's clock: %w", err)
	}
	keys, err := s.masters[master].Read().ListKeys(ctx)
	if err != nil {
		return nil, SaltFault(err)
	}
	learned, err := s.identifyKeys(ctx, master, keys)
	if err != nil {
		return nil, err
	}
	if len(keys) > 0 && !slices.ContainsFunc(keys, func(key salt.Key) bool { return key.Fingerprint != "" }) {
		return nil, fault.New(fault.SaltFailed, "salt_failed", "The master listed its keys, but key.finger or key.print gave none of their fingerprints.")
	}
	err = s.db.Tx(ctx, func(tx pgx.Tx) error {
		newest, err := store.New(tx).ClaimKeyListing(ctx, store.ClaimKeyListingParams{Master: master, ListedAt: listedAt})
		if err != nil || newest == 0 {
			return err
		}
		if err := storePublicKeys(ctx, tx, learned); err != nil {
			return err
		}
		changed, err := s.storeKeys(ctx, tx, master, keys)
		if err != nil || !changed {
			return err
		}
		return s.followKeys(ctx, tx, master)
	})
	if err != nil {
		return nil, fmt.Errorf("store the keys of %s: %w", master, err)
	}
	return keys, nil
}

func (s *Service) storeKeys(ctx context.Context, tx pgx.Tx, master string, keys []salt.Key) (changed bool, err error) {
	// A key without a fingerprint moved while it was read. Its id stays as it was until the next listing.
	unproven := map[string]bool{}
	for _, key := range keys {
		if key.Fingerprint == "" {
			unproven[key.ID] = true
		}
	}
	var ids, buckets, fingerprints []string
	for _, key := range keys {
		if unproven[key.ID] {
			continue
		}
		ids = append(ids, postgres.Text(key.ID))
		buckets = append(buckets, string(key.Bucket))
		fingerprints = append(fingerprints, postgres.Text(key.Fingerprint))
	}
	queries := store.New(tx)
	deleted, err := queries.DeleteUnlistedKeys(ctx, store.DeleteUnlistedKeysParams{
		Master: master, Ids: ids, Buckets: buckets, Fingerprints: fingerprints, Unproven: postgres.Texts(slices.Collect(maps.Keys(unproven)))})
	if err != nil {
		return false, err
	}
	inserted, err := queries.InsertListedKeys(ctx, store.InsertListedKeysParams{
		Master: master, Ids: ids, Buckets: buckets, Fingerprints: fingerprints, Now: s.now()})
	return deleted+inserted > 0, err
}

// followKeys brings the minions into line with the stored keys.
func (s *Service) followKeys(ctx context.Context, tx pgx.Tx, master string) error {
	queries, now := store.New(tx), s.now()
	if err := queries.MarkHidingKeys(ctx, master); err != nil {
		return err
	}
	if err := queries.UpsertMinionsFromKeys(ctx, store.UpsertMinionsFromKeysParams{Master: master, Now: now}); err != nil {
		return err
	}
	if err := queries.RemoveKeylessMinions(ctx, store.RemoveKeylessMinionsParams{Master: master, Now: now}); err != nil {
		return err
	}
	if err := queries.DeleteUnusedPublicKeys(ctx, master); err != nil {
		return err
	}
	if err := queries.ClosePeriods(ctx, store.ClosePeriodsParams{Master: master, Now: now}); err != nil {
		return err
	}
	if err := queries.OpenPeriods(ctx, store.OpenPeriodsParams{Master: master, Now: now}); err != nil {
		return err
	}
	if err := schedule.Wake(ctx, tx, PollPresence.Task(), master); err != nil {
		return err
	}
	if err := postgres.Signal(ctx, tx, TopicKeys); err != nil {
		return err
	}
	return s.announceChange(ctx, tx, master)
}

// ForgetHiddenKeys records that these ids have no accepted key left to hide, because it was deleted.
func (s *Service) ForgetHiddenKeys(ctx context.Context, master string, ids []string) error {
	if err := store.New(s.db).ForgetHiddenKeys(ctx, store.ForgetHiddenKeysParams{Master: master, Ids: postgres.Texts(ids)}); err != nil {
		return fmt.Errorf("forget the hidden keys: %w", err)
	}
	return nil
}

// UnlistedKeys returns those of some keys that a master's last listing lacked. It goes by their ids and buckets alone.
func (s *Service) UnlistedKeys(ctx context.Context, master string, keys []KeyName) ([]KeyName, error) {
	query := store.UnlistedKeysParams{Master: master}
	for _, key := range keys {
		query.Ids, query.Buckets = append(query.Ids, key.ID), append(query.Buckets, string(key.Bucket))
	}
	unlisted, err := store.New(s.db).UnlistedKeys(ctx, query)
	return slicex.Map(unlisted, func(key store.UnlistedKeysRow) KeyName { return KeyName{Name{master, key.ID}, salt.Bucket(key.Bucket)} }), err
}
