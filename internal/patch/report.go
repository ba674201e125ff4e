package patch

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/saltern/saltern/internal/ability"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch/store"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
)

// Notes are what a list of minions shows besides their fleet.PatchFacts.
type Notes struct {
	Refreshing bool
	// RefreshError is why the refresh that ended at RefreshAt failed.
	RefreshError string
	RefreshAt    *time.Time
	// Excluded are the pending updates that an exclusion covers.
	Excluded []Update
	// Restartable and RebootOnly part the services that need a restart by what cures them.
	// Stopped are those of both that a run has left down. The others run old code.
	Restartable, RebootOnly, Stopped []string
	// Withheld are the updates that its own configuration keeps from it, and that are or may be fixes.
	Withheld []Update
	// Dispensable are the ids of its failing repositories, if a plan may go without them all.
	Dispensable   []string
	HasOldKernels bool
}

// Report is all that is known of one minion's patches. Unless Minion.Scan is
// ScanOK, it describes the last good scan, if there was one.
type Report struct {
	Minion fleet.Minion
	Notes
	Updates                                       []Update
	KeptBack, Held, HalfConfigured, RebootReasons []string
	// StaleServices still run old libraries. It is nil if the host cannot tell.
	StaleServices []string
	// Repositories are those from which it gets packages.
	Repositories []string
	// Sources are those again as its package manager is set up, with their health.
	Sources []salt.Repository
	// Holds are the packages that its manager keeps as they are, and OldKernels the releases that may be removed.
	Holds, OldKernels []string
	// Interrupted says that its package database needs repair.
	Interrupted bool
}

// Inventory is what one minion has installed, in order of name.
type Inventory struct {
	Minion   fleet.Minion
	Packages []salt.InstalledPackage
	// ReadAt is nil if the packages were never read. Error is why they could not be since.
	ReadAt *time.Time
	Error  string
}

func viewScope(actor permit.Actor) []string {
	return actor.Scope(permit.ViewMinion, permit.ViewInventory)
}

func mayViewScan(actor permit.Actor, id string) error {
	if err := actor.Require(permit.ViewInventory); err != nil || actor.Can(permit.ViewInventory, id) {
		return err
	}
	return fault.New(fault.NotFound, "not_found", "Minion not found")
}

func (s *Service) scanned(ctx context.Context, actor permit.Actor, name fleet.Name) (fleet.Minion, error) {
	if err := mayViewScan(actor, name.ID); err != nil {
		return fleet.Minion{}, err
	}
	return s.fleet.Get(ctx, actor, name)
}

// scanOf is zero for a minion that was never scanned.
func (s *Service) scanOf(ctx context.Context, ref int64) (store.ScanDetailsRow, error) {
	scan, err := store.New(s.DB).ScanDetails(ctx, ref)
	if err != nil && !postgres.IsNoRows(err) {
		return scan, fmt.Errorf("read the scan: %w", err)
	}
	return scan, nil
}

// Report returns a minion's patch status. It needs view:inventory on the minion.
func (s *Service) Report(ctx context.Context, actor permit.Actor, name fleet.Name) (Report, error) {
	minion, err := s.scanned(ctx, actor, name)
	if err != nil {
		return Report{}, err
	}
	return s.ReportOn(ctx, actor, minion)
}

// ReportOn is Report for a minion that fleet returned.
func (s *Service) ReportOn(ctx context.Context, actor permit.Actor, minion fleet.Minion) (Report, error) {
	if err := mayViewScan(actor, minion.ID); err != nil {
		return Report{}, err
	}
	scan, err := s.scanOf(ctx, minion.Ref)
	if err != nil {
		return Report{}, err
	}
	refs := []int64{minion.Ref}
	notes, exclusions, err := s.notes(ctx, refs)
	if err != nil {
		return Report{}, err
	}
	updates, err := s.openUpdates(ctx, refs, "", exclusions)
	if err != nil {
		return Report{}, err
	}
	report := Report{Minion: minion, Notes: notes[minion.Ref], Updates: updates[minion.Ref], KeptBack: scan.KeptBack, Held: scan.Held,
		HalfConfigured: scan.HalfConfigured, RebootReasons: scan.RebootReasons, StaleServices: scan.StaleServices, Repositories: scan.Repositories,
		Holds: scan.Holds, OldKernels: scan.OldKernels, Interrupted: scan.Interrupted}
	sources, err := s.readRepositories(ctx, scan.RepositoryIds)
	if err != nil {
		return Report{}, err
	}
	report.Sources = slices.SortedFunc(maps.Values(sources), func(a, b salt.Repository) int { return strings.Compare(a.ID, b.ID) })
	report.Excluded, report.Withheld = excludedOf(report.Updates), slicex.Filter(report.Updates, Update.Withheld)
	if report.Minion.Can.Lacks(ability.ListPackages) {
		err = s.fillInstalled(ctx, minion.Ref, report.Updates)
	}
	return report, err
}

// fillInstalled takes from the inventory the versions that a site's own function leaves out.
func (s *Service) fillInstalled(ctx context.Context, ref int64, updates []Update) error {
	installed, err := store.New(s.DB).InstalledOn(ctx, ref)
	if err != nil {
		return fmt.Errorf("read the inventory: %w", err)
	}
	newest := map[string]string{}
	for _, p := range slices.Backward(installed) {
		if p.Arch != "" {
			p.Name += ":" + p.Arch
		}
		newest[p.Name] = p.Version
	}
	for i, update := range updates {
		updates[i].Installed = newest[update.Package]
	}
	return nil
}

// Inventory returns a minion's installed packages. It needs view:inventory on the minion.
func (s *Service) Inventory(ctx context.Context, actor permit.Actor, name fleet.Name) (Inventory, error) {
	minion, err := s.scanned(ctx, actor, name)
	if err != nil {
		return Inventory{}, err
	}
	scan, err := s.scanOf(ctx, minion.Ref)
	if err != nil {
		return Inventory{}, err
	}
	rows, err := store.New(s.DB).InstalledOn(ctx, minion.Ref)
	if err != nil {
		return Inventory{}, fmt.Errorf("read the inventory: %w", err)
	}
	return Inventory{Minion: minion, ReadAt: scan.InventoryAt, Error: scan.InventoryError,
		Packages: slicex.Map(rows, func(row store.InstalledOnRow) salt.InstalledPackage {
			return salt.InstalledPackage{Name: row.Name, Arch: row.Arch, Version: row.Version, Source: row.Source}
		})}, nil
}

// Notes returns, by Ref, the notes of those minions on which the actor holds view:inventory.
func (s *Service) Notes(ctx context.Context, actor permit.Actor, minions []fleet.Minion) (map[int64]Notes, error) {
	var refs, withholding []int64
	for _, minion := range minions {
		if actor.Can(permit.ViewInventory, minion.ID) {
			if refs = append(refs, minion.Ref); minion.WithheldCount > 0 {
				withholding = append(withholding, minion.Ref)
			}
		}
	}
	notes, exclusions, err := s.notes(ctx, refs)
	if err != nil || len(exclusions)+len(withholding) == 0 {
		return notes, err
	}
	updates, err := s.openUpdates(ctx, slicex.Union(slices.AppendSeq(withholding, maps.Keys(exclusions))), "", exclusions)
	for ref, open := range updates {
		note := notes[ref]
		note.Excluded, note.Withheld = excludedOf(open), slicex.Filter(open, Update.Withheld)
		notes[ref] = note
	}
	return notes, err
}

// notes leaves Excluded and Withheld to the caller, and returns the exclusions to work them out with.
func (s *Service) notes(ctx context.Context, refs []int64) (map[int64]Notes, map[int64][]Exclusion, error) {
	rows, err := store.New(s.DB).ScanNotes(ctx, refs)
	if err != nil {
		return nil, nil, fmt.Errorf("read the scans: %w", err)
	}
	var never []string
	if slices.ContainsFunc(rows, func(row store.ScanNotesRow) bool { return len(row.StaleServices) > 0 }) {
		if never, err = s.NeverRestart(ctx); err != nil {
			return nil, nil, err
		}
	}
	notes := map[int64]Notes{}
	for _, row := range rows {
		rebootOnly := slicex.Filter(row.StaleServices, func(unit string) bool { return slices.Contains(row.RebootOnlyServices, unit) || IsListed(never, unit) })
		notes[row.MinionRef] = Notes{Refreshing: row.Refreshing, RefreshError: row.RefreshError, RefreshAt: row.RefreshAt,
			Restartable: slicex.Without(row.StaleServices, rebootOnly), RebootOnly: rebootOnly, Stopped: row.StoppedServices,
			Dispensable: row.Dispensable, HasOldKernels: row.HasOldKernels}
	}
	exclusions, err := s.exclusionsOn(ctx, refs)
	return notes, exclusions, err
}

func excludedOf(updates []Update) []Update {
	return slices.DeleteFunc(slices.Clone(updates), func(update Update) bool { return update.ExcludedBy == nil || !update.Pending() })
}

// TakesScopes reports whether any minion in the actor's view runs our formula, and so can be patched in part.
func (s *Service) TakesScopes(ctx context.Context, actor permit.Actor) (bool, error) {
	visible, err := s.fleet.Select(ctx, actor, fleet.Query{Patchable: true})
	if err != nil {
		return false, err
	}
	return visible.With(fleet.RefreshesLists).Counts.Matching > 0, nil
}
