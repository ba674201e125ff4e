package fleet

import (
	"context"
	"fmt"

	"github.com/saltern/saltern/internal/fleet/store"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
)

// AcceptedKeys returns, by id, the accepted keys that a master has now for some ids, and maybe others.
// It lists all of the master's keys only if there are many ids, or if theirs are not the stored ones.
func (s *Service) AcceptedKeys(ctx context.Context, master string, ids []string) (map[string]salt.Key, error) {
	keys, err := s.unchangedKeys(ctx, master, ids)
	if err == nil && len(keys) < len(ids) {
		keys, err = s.SyncKeys(ctx, master)
	}
	accepted := map[string]salt.Key{}
	for _, key := range keys {
		if key.Bucket == salt.Accepted {
			accepted[key.ID] = key
		}
	}
	return accepted, err
}

// unchangedKeys returns those of the stored keys of some ids that the master bears out.
func (s *Service) unchangedKeys(ctx context.Context, master string, ids []string) ([]salt.Key, error) {
	if len(ids) > salt.MostFingerprints {
		return nil, nil
	}
	present, err := s.masters[master].Read().AcceptedFingerprints(ctx, ids)
	if salt.KindOf(err) == salt.FunctionFailed { // It raises if a key vanishes while it reads.
		return nil, nil
	}
	if err != nil {
		return nil, SaltFault(err)
	}
	rows, err := store.New(s.db).AcceptedKeys(ctx, store.AcceptedKeysParams{Master: master, Ids: postgres.Texts(ids)})
	if err != nil {
		return nil, fmt.Errorf("read the stored keys: %w", err)
	}
	stored := slicex.Map(rows, func(row store.AcceptedKeysRow) salt.Key {
		return salt.Key{Bucket: salt.Accepted, ID: row.ID, Fingerprint: row.Fingerprint, Aliases: row.Aliases}
	})
	return slicex.Filter(stored, func(key salt.Key) bool { return key.Is(present[key.ID]) }), nil
}
