package patch

import (
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch/store"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/version"
)

// saveInventory makes installed the minion's packages. An equal list is not written again.
func saveInventory(ctx context.Context, tx pgx.Tx, ref int64, scheme version.Scheme, installed []salt.InstalledPackage) error {
	var names, versions, arches, sources []string
	for _, p := range installed {
		names, versions = append(names, field(p.Name)), append(versions, field(p.Version))
		arches, sources = append(arches, field(p.Arch)), append(sources, field(p.Source))
	}
	const same = "(v.name, v.version, v.arch, v.source, v.scheme) = (given.name, given.version, given.arch, given.source, $5)"
	// Inserting in order keeps two scans from deadlocking, and NOT EXISTS from using up ids.
	if _, err := tx.Exec(ctx, `
		INSERT INTO package_versions (name, version, arch, source, sort_key, scheme)
		SELECT given.*, $5 FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $6::bytea[]) AS given(name, version, arch, source, sort_key)
		WHERE NOT EXISTS (SELECT FROM package_versions v WHERE `+same+`) ORDER BY 1, 2, 3, 4 ON CONFLICT DO NOTHING`,
		names, versions, arches, sources, scheme, each(versions, scheme.Key)); err != nil {
		return fmt.Errorf("store package versions: %w", err)
	}
	if _, err := tx.Exec(ctx, `
		INSERT INTO inventories (minion_ref, versions) VALUES ($6, ARRAY(
			SELECT DISTINCT v.id FROM unnest($1::text[], $2::text[], $3::text[], $4::text[]) AS given(name, version, arch, source)
			JOIN package_versions v ON `+same+` ORDER BY 1))
		ON CONFLICT (minion_ref) DO UPDATE SET versions = excluded.versions WHERE inventories.versions <> excluded.versions`,
		names, versions, arches, sources, scheme, ref); err != nil {
		return fmt.Errorf("store an inventory: %w", err)
	}
	return nil
}

// listPackages sends pkg.list_pkgs to those of minions that answered with a site's own status function.
func (s *Service) listPackages(ctx context.Context, master string, minions []fleet.Identity, results salt.Results[salt.PatchStatus]) error {
	minions = slices.DeleteFunc(slices.Clone(minions), func(minion fleet.Identity) bool {
		return results[minion.ID].Failure != nil || results[minion.ID].Value.Contract > 0
	})
	if len(minions) == 0 {
		return nil
	}
	job := s.newJob(master, kindInventory)
	job.Waiting = refsOf(minions)
	if err := s.DB.Tx(ctx, func(tx pgx.Tx) error { return insertJob(ctx, tx, job) }); err != nil {
		return fmt.Errorf("record an inventory job: %w", err)
	}
	if _, err := s.Masters[master].Read().StartInstalledPackages(ctx, job.Jid, fleet.IDs(minions)); err != nil {
		return s.abandon(ctx, job, err.Error())
	}
	return nil
}

func (s *Service) collectInventories(ctx context.Context, job store.ScanJob, replies []reply) error {
	for _, given := range replies {
		if err := s.DB.Tx(ctx, func(tx pgx.Tx) error { return recordListing(ctx, tx, job, given) }); err != nil {
			return fmt.Errorf("store a package listing: %w", err)
		}
	}
	return postgres.Signal(ctx, s.DB, fleet.TopicMinions)
}

func recordListing(ctx context.Context, tx pgx.Tx, job store.ScanJob, given reply) error {
	queries := store.New(tx)
	stored, err := queries.LockInventory(ctx, store.LockInventoryParams{Ref: given.Ref, AskedAt: job.SentAt})
	if postgres.IsNoRows(err) {
		return nil
	}
	if err != nil {
		return err
	}
	listing := salt.DecodeInstalledPackages(given.returned)
	if given.gaveUp != "" {
		listing.Failure = &salt.Failure{Text: given.gaveUp}
	}
	if listing.Failure != nil {
		return queries.NoteInventoryError(ctx, store.NoteInventoryErrorParams{Ref: given.Ref, Error: postgres.Clip(listing.Failure.Text, maxFailureBytes)})
	}
	scheme, err := schemeOf(ctx, queries, given.Ref, "")
	if err != nil {
		return err
	}
	hash := hex.EncodeToString(digestOf(scheme, listing.Value))
	if hash != stored.InventoryHash {
		save := func() error { return saveInventory(ctx, tx, given.Ref, scheme, installedOf(listing.Value)) }
		if err := changePackages(ctx, tx, given.Ref, stored.Tallied, save); err != nil {
			return err
		}
	}
	return queries.NoteInventory(ctx, store.NoteInventoryParams{Ref: given.Ref, Hash: hash, At: job.SentAt})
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
