package patch

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/advisory"
	"github.com/saltern/saltern/internal/clean"
	"github.com/saltern/saltern/internal/patch/store"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/internal/version"
)

// The states of an Update.
const (
	Installable = "installable"
	KeptBack    = "kept_back"
	Held        = "held"
	Phased      = "phased"
)

// Upgrade is a step from one version of a package to another, which many minions may share.
type Upgrade struct {
	Name, Source         string
	Installed, Candidate string
	Origin               string
	// WithheldBy is the kind of setting that holds it back, such as "pin", and WithheldIn where that is set.
	// ReplacedBy is the package of another name that takes this one's place.
	WithheldBy, WithheldIn, ReplacedBy string
}

// Update is a newer version of a package on one minion.
type Update struct {
	// Package is the name, or name:arch for a foreign architecture.
	Package string
	Upgrade
	advisory.Rating
	// Security is "yes", "no" or "unknown".
	Security string
	State    string
	// Since is when the package was first seen to need an update.
	Since time.Time
	// ExcludedBy, if set, keeps the update out of rollouts. It still counts as pending.
	ExcludedBy *Exclusion
}

// Pending reports whether the update counts as pending: held and phased ones do not.
func (u Update) Pending() bool {
	return u.State == Installable || u.State == KeptBack
}

// Withheld reports whether the minion's own configuration keeps from it what is, or may be, a fix.
func (u Update) Withheld() bool {
	return u.State == Held && clean.Withholds(u.Security)
}

// UpdatesOf merges the fields that every status function has with the details that ours adds.
func UpdatesOf(status salt.PatchStatus) []Update {
	byPackage := map[string]Update{}
	held, keptBack := slices.Sorted(slices.Values(status.Held)), slices.Sorted(slices.Values(status.KeptBack))
	for key, candidate := range status.PendingUpgrades {
		update := Update{Package: field(key), Upgrade: Upgrade{Name: PackageName(field(key)), Candidate: field(candidate)}, Security: "unknown", State: Installable}
		if _, found := slices.BinarySearch(held, key); found {
			update.State = Held
		} else if _, found := slices.BinarySearch(keptBack, key); found {
			update.State = KeptBack
		}
		byPackage[update.Package] = update
	}
	for _, p := range status.Packages {
		update := Update{Package: field(p.Key), Security: "unknown", State: Installable, Upgrade: Upgrade{
			Name: PackageName(field(p.Key)), Source: field(p.Source), Installed: field(p.Installed), Candidate: field(p.Candidate),
			Origin: field(p.Origin), WithheldBy: field(p.WithheldBy), WithheldIn: field(p.WithheldIn), ReplacedBy: field(p.ReplacedBy)},
			Rating: advisory.Rating{Severity: field(p.Severity), Advisories: fields(p.Advisories), CVEs: fields(p.CVEs)}}
		if p.Security == "yes" || p.Security == "no" {
			update.Security = p.Security
		}
		if slices.Contains([]string{KeptBack, Held, Phased}, p.State) {
			update.State = p.State
		}
		byPackage[update.Package] = update
	}
	return slicex.Map(slices.Sorted(maps.Keys(byPackage)), func(key string) Update { return byPackage[key] })
}

// PackageName drops the architecture from a key such as libc6:i386.
func PackageName(key string) string {
	name, _, _ := strings.Cut(key, ":")
	return name
}

// digestOf identifies values made of text and lists.
func digestOf(values ...any) []byte {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(values) // such values always encode, and a hash takes any write
	return hash.Sum(nil)
}

// orderedUpgrade is an upgrade with the rules that its versions follow.
type orderedUpgrade struct {
	Upgrade
	scheme version.Scheme
}

func (u orderedUpgrade) digest() string {
	return postgres.Digest(string(u.scheme), u.Name, u.Source, u.Installed, u.Candidate, u.Origin, u.WithheldBy, u.WithheldIn, u.ReplacedBy)
}

// saveUpdates makes each change's updates, if it has any, the minion's open ones. Those that stay keep their first-seen time.
func saveUpdates(ctx context.Context, tx pgx.Tx, at time.Time, changes []packageChange) (err error) {
	var (
		closing  []store.CloseUpdatesParams
		upgrades []orderedUpgrade
		ratings  []advisory.Rated
		rows     = store.UpsertUpdatesParams{Now: at}
	)
	for _, change := range changes {
		if change.updates == nil {
			continue
		}
		installed := make(map[string][2]string, len(change.updates))
		for _, update := range change.updates {
			installed[update.Package] = [2]string{update.Installed, hex.EncodeToString(change.scheme.Key(update.Installed))}
			upgrades, ratings = append(upgrades, orderedUpgrade{update.Upgrade, change.scheme}), append(ratings, advisory.Rated{Rating: update.Rating})
			rows.Refs, rows.Packages = append(rows.Refs, change.ref), append(rows.Packages, update.Package)
			rows.Security, rows.States = append(rows.Security, update.Security), append(rows.States, update.State)
		}
		encoded, _ := json.Marshal(installed) // text always encodes
		closing = append(closing, store.CloseUpdatesParams{Ref: change.ref, Now: at, Withdrawn: change.sameInventory, StillPending: encoded})
	}
	if rows.UpgradeIds, err = storeUpgrades(ctx, tx, upgrades, at); err != nil {
		return fmt.Errorf("store upgrades: %w", err)
	}
	for i, id := range rows.UpgradeIds {
		ratings[i].Upgrade = id
	}
	if rows.RatingIds, err = advisory.Store(ctx, tx, ratings); err != nil {
		return err
	}
	refs := slicex.Map(closing, func(row store.CloseUpdatesParams) int64 { return row.Ref })
	if err := store.New(tx).DateScans(ctx, store.DateScansParams{Refs: refs, AskedAt: at}); err != nil {
		return err
	}
	if err := store.New(tx).CloseUpdates(ctx, closing).Close(); err != nil {
		return err
	}
	return store.New(tx).UpsertUpdates(ctx, rows)
}

func storeUpgrades(ctx context.Context, tx pgx.Tx, upgrades []orderedUpgrade, seenAt time.Time) ([]int32, error) {
	if err := keepUnused(ctx, tx); err != nil {
		return nil, err
	}
	return postgres.InternByDigest(ctx, tx, "SELECT id FROM upgrades WHERE digest = wanted", upgrades, orderedUpgrade.digest, func(digests []string, missing []orderedUpgrade) error {
		var batch pgx.Batch
		for i, u := range missing {
			batch.Queue(`INSERT INTO upgrades (digest, scheme, sort_key, name, source, installed, candidate, origin, withheld_by, withheld_in, replaced_by, seen_at)
				VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12) ON CONFLICT DO NOTHING`,
				digests[i], u.scheme, u.scheme.Key(u.Candidate), u.Name, u.Source, u.Installed, u.Candidate, u.Origin, u.WithheldBy, u.WithheldIn, u.ReplacedBy, seenAt)
		}
		return tx.SendBatch(ctx, &batch).Close()
	})
}

// openUpdates returns minions' updates, of one package unless name is empty, security ones first.
func (s *Service) openUpdates(ctx context.Context, refs []int64, name string, exclusions map[int64][]Exclusion) (map[int64][]Update, error) {
	rows, err := store.New(s.DB).Updates(ctx, store.UpdatesParams{Refs: refs, Name: name})
	if err != nil {
		return nil, fmt.Errorf("read pending updates: %w", err)
	}
	updates := map[int64][]Update{}
	for _, row := range rows {
		update := Update{Package: row.Package, Security: row.Security, State: row.State, Since: row.FromAt,
			Upgrade: Upgrade{row.Name, row.Source, row.Installed, row.Candidate, row.Origin, row.WithheldBy, row.WithheldIn, row.ReplacedBy},
			Rating:  advisory.Rating{Severity: row.Severity, Advisories: row.Advisories, CVEs: row.Cves}}
		if i := slices.IndexFunc(exclusions[row.MinionRef], func(e Exclusion) bool { return e.covers(update) }); i >= 0 {
			update.ExcludedBy = &exclusions[row.MinionRef][i]
		}
		updates[row.MinionRef] = append(updates[row.MinionRef], update)
	}
	return updates, nil
}
