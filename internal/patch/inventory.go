package patch

import (
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch/store"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/version"
)

// packageVersion is a row of package_versions.
type packageVersion struct {
	salt.InstalledPackage
	scheme version.Scheme
}

// saveInventories makes each change's installed packages, if it has any, the minion's. An equal list is not written again.
func saveInventories(ctx context.Context, tx pgx.Tx, changes []packageChange) error {
	var (
		distinct []packageVersion
		rows     []store.SaveInventoryParams
		places   = map[packageVersion]int32{}
	)
	for _, change := range changes {
		if change.installed == nil {
			continue
		}
		// Until their ids are known, versions go by their places in distinct.
		rows = append(rows, store.SaveInventoryParams{Ref: change.ref, Versions: each(change.installed, func(p salt.InstalledPackage) int32 {
			place, seen := places[packageVersion{p, change.scheme}]
			if !seen {
				place = int32(len(distinct)) //nolint:gosec // No reply holds that many.
				places[packageVersion{p, change.scheme}], distinct = place, append(distinct, packageVersion{p, change.scheme})
			}
			return place
		})})
	}
	ids, err := internVersions(ctx, tx, distinct)
	if err != nil {
		return fmt.Errorf("store package versions: %w", err)
	}
	for i, row := range rows {
		versions := each(row.Versions, func(place int32) int32 { return ids[place] })
		slices.Sort(versions)
		rows[i].Versions = slices.Compact(versions)
	}
	return store.New(tx).SaveInventory(ctx, rows).Close()
}

func internVersions(ctx context.Context, tx pgx.Tx, versions []packageVersion) ([]int32, error) {
	const given = "unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::text[]"
	columns := func(rows []packageVersion) []any {
		return []any{
			each(rows, func(v packageVersion) string { return field(v.Name) }), each(rows, func(v packageVersion) string { return field(v.Version) }),
			each(rows, func(v packageVersion) string { return field(v.Arch) }), each(rows, func(v packageVersion) string { return field(v.Source) }),
			each(rows, func(v packageVersion) string { return string(v.scheme) }),
		}
	}
	return intern(versions, func(wanted []packageVersion) (pgx.Rows, error) {
		return tx.Query(ctx, `
			SELECT (SELECT id FROM package_versions v
			        WHERE (v.name, v.version, v.arch, v.source, v.scheme) = (given.name, given.version, given.arch, given.source, given.scheme))
			FROM `+given+`) WITH ORDINALITY AS given(name, version, arch, source, scheme, n) ORDER BY n`, columns(wanted)...)
	}, func(missing []packageVersion) error {
		_, err := tx.Exec(ctx, `
			INSERT INTO package_versions (name, version, arch, source, scheme, sort_key)
			SELECT * FROM `+given+`, $6::bytea[]) ORDER BY 1, 2, 3, 4, 5 ON CONFLICT DO NOTHING`,
			append(columns(missing), each(missing, func(v packageVersion) []byte { return v.scheme.Key(field(v.Version)) }))...)
		return err
	})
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
	for batch := range slices.Chunk(replies, batchSize) {
		if err := s.DB.Tx(ctx, func(tx pgx.Tx) error { return recordListings(ctx, tx, job.SentAt, batch) }); err != nil {
			return fmt.Errorf("store package listings: %w", err)
		}
	}
	return nil
}

func recordListings(ctx context.Context, tx pgx.Tx, askedAt time.Time, replies []reply) error {
	scans, err := lockScans(ctx, tx, each(replies, func(given reply) int64 { return given.Ref }), askedAt)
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
			scheme := schemeOf("", stored.OsFamily)
			hash := hex.EncodeToString(digestOf(scheme, listing.Value))
			if hash != stored.InventoryHash {
				changes = append(changes, packageChange{ref: given.Ref, tallied: stored.Tallied, scheme: scheme, installed: installedOf(listing.Value)})
			}
			err = store.New(tx).NoteInventory(ctx, store.NoteInventoryParams{Ref: given.Ref, Hash: hash, At: askedAt})
		}
		if err != nil {
			return err
		}
	}
	if err := changePackages(ctx, tx, askedAt, changes); err != nil {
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
