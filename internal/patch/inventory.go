package patch

import (
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/ability"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch/store"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/internal/version"
)

// saveInventories makes each change's installed packages, if it has any, the minion's. An equal list is not written again.
func (s *Service) saveInventories(ctx context.Context, tx pgx.Tx, at time.Time, changes []packageChange) error {
	changes = slicex.Filter(changes, func(change packageChange) bool { return change.installed != nil })
	lists, err := s.versionIDs.resolve(ctx, tx, changes)
	if err != nil {
		return err
	}
	rows := make([]store.SaveInventoryParams, len(changes))
	for i, ids := range lists {
		slices.Sort(ids)
		rows[i] = store.SaveInventoryParams{Ref: changes[i].ref, At: at, Versions: slices.Compact(ids)}
	}
	return store.New(tx).SaveInventory(ctx, rows).Close()
}

// listPackages sends pkg.list_pkgs to those of minions that answered with a site's own status function.
func (s *Service) listPackages(ctx context.Context, master string, minions []fleet.Identity, results salt.Results[salt.PatchStatus]) error {
	minions = slicex.Filter(minions, func(minion fleet.Identity) bool {
		return results[minion.ID].Failure == nil && results[minion.ID].Value.Can().Lacks(ability.ListPackages)
	})
	if len(minions) == 0 {
		return nil
	}
	job := s.newJob(master, kindInventory)
	job.Waiting = fleet.Refs(minions)
	if err := s.DB.Tx(ctx, func(tx pgx.Tx) error { return insertJob(ctx, tx, job) }); err != nil {
		return fmt.Errorf("record an inventory job: %w", err)
	}
	if _, err := s.Masters[master].Read().StartInstalledPackages(ctx, job.Jid, fleet.IDs(minions)); err != nil {
		return s.abandon(ctx, job, err.Error())
	}
	return nil
}

func (s *Service) collectInventories(ctx context.Context, job store.ScanJob, replies []reply) error {
	for batch := range slices.Chunk(replies, storeBatchSize) {
		if err := s.DB.Tx(ctx, func(tx pgx.Tx) error { return s.recordListings(ctx, tx, job.SentAt, batch) }); err != nil {
			return fmt.Errorf("store package listings: %w", err)
		}
	}
	return nil
}

func (s *Service) recordListings(ctx context.Context, tx pgx.Tx, askedAt time.Time, replies []reply) error {
	scans, err := lockScans(ctx, tx, slicex.Map(replies, func(given reply) int64 { return given.Ref }), askedAt)
	if err != nil {
		return err
	}
	var changes []packageChange
	for _, given := range replies {
		stored, listing := scans[given.Ref], salt.DecodeInstalledPackages(given.returned)
		if given.gaveUp != "" {
			listing.Failure = &salt.Failure{Text: given.gaveUp}
		}
		switch {
		case stored.InventoryOvertaken:
		case listing.Failure != nil:
			err = store.New(tx).NoteInventoryError(ctx, store.NoteInventoryErrorParams{Ref: given.Ref, Error: postgres.Clip(listing.Failure.Text, maxFailureBytes)})
		default:
			scheme := version.SchemeOf("", stored.OsFamily)
			hash := hex.EncodeToString(digestOf(scheme, listing.Value))
			if hash != stored.InventoryHash {
				changes = append(changes, packageChange{ref: given.Ref, scheme: scheme, installed: installedOf(listing.Value)})
			}
			err = store.New(tx).NoteInventory(ctx, store.NoteInventoryParams{Ref: given.Ref, Hash: hash, At: askedAt})
		}
		if err != nil {
			return err
		}
	}
	if err := s.changePackages(ctx, tx, askedAt, changes); err != nil {
		return err
	}
	return postgres.Signal(ctx, tx, fleet.TopicMinions)
}

// installedOf reads pkg.list_pkgs, which joins the versions of a package installed several times with commas.
func installedOf(listing map[string]string) (installed []salt.InstalledPackage) {
	for key, versions := range listing {
		name, arch, _ := strings.Cut(key, ":")
		for one := range strings.SplitSeq(versions, ",") {
			installed = append(installed, salt.InstalledPackage{Name: name, Arch: arch, Version: one})
		}
	}
	return installed
}

// NotInstalled returns those of some package or source names that none of the minions had at its last good scan.
func (s *Service) NotInstalled(ctx context.Context, refs []int64, names []string) ([]string, error) {
	missing, err := store.New(s.DB).NotInstalled(ctx, store.NotInstalledParams{Refs: refs, Names: names})
	if err != nil {
		return nil, fmt.Errorf("look for packages on minions: %w", err)
	}
	return missing, nil
}
