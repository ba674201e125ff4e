// Package patch scans minions for pending updates and keeps what it finds.
package patch

import (
	"context"
	"fmt"
	"time"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch/store"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
)

const scanInterval = 30 * time.Minute

// Service runs scans and reports on them.
type Service struct {
	fleet.Parts
	fleet *fleet.Service
}

// NewService returns the service and registers its background tasks.
func NewService(snapshot *fleet.Service) *Service {
	s := &Service{snapshot.Parts, snapshot}
	snapshot.AddPoller(fleet.Poller{Name: fleet.PollPatches, Interval: scanInterval, Run: s.scanAll})
	snapshot.HandleMaster(taskScanDue, s.scanDue)
	s.Scheduler.Handle(taskFollowSetup, s.followSetup)
	return s
}

// The states of an Update.
const (
	Installable = "installable"
	KeptBack    = "kept_back"
	Held        = "held"
	Phased      = "phased"
)

// Update is a newer version of a package on one minion.
type Update struct {
	Package, Installed, Candidate string
	// Security is "yes", "no" or "unknown".
	Security string
	State    string
	// Since is when the package was first seen to need an update.
	Since time.Time
}

// Report is all that is known of one minion's patches. Unless Minion.Scan is
// ScanOK, it describes the last good scan, if there was one.
type Report struct {
	Minion                                        fleet.Minion
	Updates                                       []Update
	KeptBack, Held, HalfConfigured, RebootReasons []string
	ListsUpdated, LastUpgrade                     *time.Time
}

// Report returns a minion's patch status. It needs view:inventory on the minion.
func (s *Service) Report(ctx context.Context, actor permit.Actor, name fleet.Name) (Report, error) {
	if err := actor.Require(permit.ViewInventory); err != nil {
		return Report{}, err
	}
	if !actor.Can(permit.ViewInventory, name.ID) {
		return Report{}, fault.New(fault.NotFound, "not_found", "Minion not found")
	}
	minion, err := s.fleet.Get(ctx, actor, name)
	if err != nil {
		return Report{}, err
	}
	queries := store.New(s.DB)
	scan, err := queries.ScanDetails(ctx, minion.Ref)
	if err != nil && !postgres.IsNoRows(err) {
		return Report{}, fmt.Errorf("read the scan: %w", err)
	}
	updates, err := queries.OpenUpdates(ctx, minion.Ref)
	if err != nil {
		return Report{}, fmt.Errorf("read pending updates: %w", err)
	}
	report := Report{Minion: minion, KeptBack: scan.KeptBack, Held: scan.Held, HalfConfigured: scan.HalfConfigured,
		RebootReasons: scan.RebootReasons, ListsUpdated: scan.ListsUpdatedAt, LastUpgrade: scan.LastUpgradeAt}
	for _, row := range updates {
		report.Updates = append(report.Updates, Update{row.Package, row.Installed, row.Candidate, row.Security, row.State, row.FromAt})
	}
	return report, nil
}
