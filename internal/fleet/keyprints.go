package fleet

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fleet/store"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
)

// identifyKeys replaces the master's fingerprints by those of the keys themselves. It reads
// only keys whose fingerprint is new, and returns what it learned for storePublicKeys.
// If the ACL does not let it read keys, those keep the master's fingerprint.
func (s *Service) identifyKeys(ctx context.Context, master string, keys []salt.Key) (learned store.InsertPublicKeysParams, err error) {
	rows, err := store.New(s.db).KeyAliases(ctx, master)
	if err != nil {
		return learned, fmt.Errorf("read the known keys: %w", err)
	}
	known, aliases := make(map[string]string, len(rows)), map[string][]string{}
	note := func(alias, fingerprint string) {
		if known[alias] = fingerprint; alias != fingerprint {
			aliases[fingerprint] = append(aliases[fingerprint], alias)
		}
	}
	for _, row := range rows {
		note(row.Alias, row.Fingerprint)
	}
	var unknown []salt.Key
	var places []int
	for i, key := range keys {
		if fingerprint, found := known[key.Fingerprint]; found {
			keys[i].Fingerprint = fingerprint
		} else if key.Fingerprint != "" {
			unknown, places = append(unknown, key), append(places, i)
		}
	}
	publics, stored, err := s.readKeys(ctx, master, keys, unknown)
	if err != nil {
		return learned, err
	}
	learned.Master = master
	for i, public := range publics {
		key := &keys[places[i]]
		if public == "" {
			key.Fingerprint = ""
			continue
		}
		names := append([]string{key.Fingerprint, public.Fingerprint()}, stored[postgres.Text(key.ID)]...)
		key.Fingerprint = public.Fingerprint()
		for _, alias := range names {
			if known[alias] == "" && public.Matches(alias) {
				note(alias, key.Fingerprint)
				learned.Aliases, learned.Fingerprints = append(learned.Aliases, alias), append(learned.Fingerprints, key.Fingerprint)
				learned.Pems = append(learned.Pems, postgres.Text(string(public)))
			}
		}
	}
	for i, key := range keys {
		keys[i].Aliases = aliases[key.Fingerprint]
	}
	return learned, nil
}

// readKeys also returns, by id, the fingerprints that we hold, which may be these keys' in another form.
func (s *Service) readKeys(ctx context.Context, master string, listing, wanted []salt.Key) ([]salt.PublicKey, map[string][]string, error) {
	if len(wanted) == 0 {
		return nil, nil, nil
	}
	publics, err := s.masters[master].Read().PublicKeys(ctx, listing, wanted)
	if salt.KindOf(err) == salt.ACLDenied {
		return nil, nil, nil
	}
	if err != nil {
		return nil, nil, SaltFault(err)
	}
	ids := make([]string, len(wanted))
	for i, key := range wanted {
		ids[i] = postgres.Text(key.ID)
	}
	rows, err := store.New(s.db).StoredFingerprints(ctx, store.StoredFingerprintsParams{Master: master, Ids: ids})
	if err != nil {
		return nil, nil, fmt.Errorf("read the stored fingerprints: %w", err)
	}
	stored := map[string][]string{}
	for _, row := range rows {
		stored[row.ID] = append(stored[row.ID], row.Fingerprint)
	}
	return publics, stored, nil
}

// storePublicKeys rewrites stored fingerprints in place, so that the same key does not count as a new one.
func storePublicKeys(ctx context.Context, tx pgx.Tx, learned store.InsertPublicKeysParams) error {
	if len(learned.Aliases) == 0 {
		return nil
	}
	queries := store.New(tx)
	if err := queries.InsertPublicKeys(ctx, learned); err != nil {
		return err
	}
	if err := queries.RenameKeyFingerprints(ctx, learned.Master); err != nil {
		return err
	}
	if err := queries.RenameMinionFingerprints(ctx, learned.Master); err != nil {
		return err
	}
	return queries.ForgetFalseKeyChanges(ctx, learned.Master)
}
