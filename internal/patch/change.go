package patch

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/version"
)

// packageChange is what a scan found new about a minion's packages. A nil list has not changed.
type packageChange struct {
	ref       int64
	tallied   bool
	scheme    version.Scheme
	updates   []Update
	installed []salt.InstalledPackage
}

// changePackages stores changes, and keeps package_totals in step with them. tx
// must hold the locks on the minions' scans. It writes the tables that minions
// share once each, in a fixed order, so that two batches cannot deadlock.
func changePackages(ctx context.Context, tx pgx.Tx, at time.Time, changes []packageChange) error {
	changes = slices.DeleteFunc(changes, func(change packageChange) bool { return change.updates == nil && change.installed == nil })
	if len(changes) == 0 {
		return nil
	}
	var tallied []int64
	for _, change := range changes {
		if change.tallied {
			tallied = append(tallied, change.ref)
		}
	}
	totals := totalsChange{}
	if err := totals.add(ctx, tx, tallied, -1); err != nil {
		return err
	}
	if err := saveInventories(ctx, tx, changes); err != nil {
		return err
	}
	if err := saveUpdates(ctx, tx, at, changes); err != nil {
		return err
	}
	if err := totals.add(ctx, tx, tallied, 1); err != nil {
		return err
	}
	return totals.save(ctx, tx)
}

// intern returns the id of each of values in a table that holds each value once.
// find gives a row for each value, in order, with its id or null. insert must
// sort its rows and ignore conflicts; it gets only what is missing, so as not to use up ids.
func intern[T any](values []T, find func([]T) (pgx.Rows, error), insert func([]T) error) ([]int32, error) {
	ids, places := make([]int32, len(values)), make([]int, len(values))
	for i := range places {
		places[i] = i
	}
	for inserted := false; len(places) > 0; inserted = true {
		rows, _ := find(values)
		found, err := pgx.CollectRows(rows, pgx.RowTo[*int32])
		if err != nil {
			return nil, err
		}
		var missing []T
		for i, id := range found {
			if id != nil {
				ids[places[i]] = *id
				continue
			}
			places[len(missing)] = places[i]
			missing = append(missing, values[i])
		}
		if values, places = missing, places[:len(missing)]; len(missing) == 0 {
			break
		}
		if inserted {
			return nil, errors.New("rows that were just stored cannot be found")
		}
		if err := insert(missing); err != nil {
			return nil, err
		}
	}
	return ids, nil
}
