package patch

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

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
	if err := s.saveInventories(ctx, tx, at, changes); err != nil {
		return err
	}
	return saveUpdates(ctx, tx, at, changes)
}
