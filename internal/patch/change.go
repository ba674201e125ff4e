package patch

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/version"
)

// packageChange is what a scan found new about a minion's packages. A nil list has not changed.
type packageChange struct {
	ref       int64
	scheme    version.Scheme
	updates   []Update
	installed []salt.InstalledPackage
	// sameInventory says that nothing was installed or removed since the last scan.
	sameInventory bool
}

// changePackages stores changes. tx
// must hold the locks on the minions' scans. It writes the tables that minions
// share once each, in a fixed order, so that two batches cannot deadlock.
func (s *Service) changePackages(ctx context.Context, tx pgx.Tx, at time.Time, changes []packageChange) error {
	changes = slices.DeleteFunc(changes, func(change packageChange) bool { return change.updates == nil && change.installed == nil })
	if len(changes) == 0 {
		return nil
	}
	if err := s.saveInventories(ctx, tx, changes); err != nil {
		return err
	}
	return saveUpdates(ctx, tx, at, changes)
}

// intern returns the id of each of values in a table that holds each value once, and the places of those that it had to store.
// find gives a row for each value, in order, with its id or null. insert must
// sort its rows and ignore conflicts; it gets only what is missing, so as not to use up ids.
func intern[T any](values []T, find func([]T) (pgx.Rows, error), insert func([]T) error) (ids []int32, stored map[int]bool, err error) {
	lookUp := func(wanted []T) ([]int32, error) {
		rows, _ := find(wanted)
		return pgx.CollectRows(rows, func(row pgx.CollectableRow) (int32, error) {
			var id pgtype.Int4
			err := row.Scan(&id)
			return id.Int32, err
		})
	}
	if ids, err = lookUp(values); err != nil {
		return nil, nil, err
	}
	var missing []T
	stored = map[int]bool{}
	for place, id := range ids {
		if id == 0 {
			missing, stored[place] = append(missing, values[place]), true
		}
	}
	if len(missing) == 0 {
		return ids, stored, nil
	}
	if err := insert(missing); err != nil {
		return nil, nil, err
	}
	fresh, err := lookUp(missing)
	if err != nil {
		return nil, nil, err
	}
	if slices.Contains(fresh, 0) {
		return nil, nil, errors.New("rows that were just stored cannot be found")
	}
	for place := range ids {
		if stored[place] {
			ids[place], fresh = fresh[0], fresh[1:]
		}
	}
	return ids, stored, nil
}
