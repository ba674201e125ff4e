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

	"github.com/saltern/saltern/internal/patch/store"
	"github.com/saltern/saltern/internal/salt"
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
	Origin, Severity     string
	Advisories, CVEs     []string
}

// Update is a newer version of a package on one minion.
type Update struct {
	// Package is the name, or name:arch for a foreign architecture.
	Package string
	Upgrade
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

// updatesOf merges the fields that every status function has with the details that ours adds.
func updatesOf(status salt.PatchStatus) []Update {
	byPackage := map[string]Update{}
	for key, candidate := range status.PendingUpgrades {
		update := Update{Package: field(key), Upgrade: Upgrade{Name: nameOf(field(key)), Candidate: field(candidate)}, Security: "unknown", State: Installable}
		if slices.Contains(status.Held, key) {
			update.State = Held
		} else if slices.Contains(status.KeptBack, key) {
			update.State = KeptBack
		}
		byPackage[update.Package] = update
	}
	for _, p := range status.Packages {
		update := Update{Package: field(p.Key), Security: "unknown", State: Installable, Upgrade: Upgrade{
			Name: nameOf(field(p.Key)), Source: field(p.Source), Installed: field(p.Installed), Candidate: field(p.Candidate),
			Origin: field(p.Origin), Severity: field(p.Severity), Advisories: fields(p.Advisories), CVEs: fields(p.CVEs)}}
		if p.Security == "yes" || p.Security == "no" {
			update.Security = p.Security
		}
		if slices.Contains([]string{KeptBack, Held, Phased}, p.State) {
			update.State = p.State
		}
		byPackage[update.Package] = update
	}
	return each(slices.Sorted(maps.Keys(byPackage)), func(key string) Update { return byPackage[key] })
}

func nameOf(key string) string {
	name, _, _ := strings.Cut(key, ":")
	return name
}

// digestOf identifies values made of text and lists.
func digestOf(values ...any) []byte {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(values) // such values always encode, and a hash takes any write
	return hash.Sum(nil)
}

// saveUpdates makes updates the minion's open ones. Those that stay keep their first-seen time.
func saveUpdates(ctx context.Context, tx pgx.Tx, ref int64, at time.Time, scheme version.Scheme, updates []Update) error {
	type upgradeRow struct {
		Upgrade
		Digest   string
		SortKey  []byte
		Mentions []string
	}
	rows := store.UpsertUpdatesParams{Ref: ref, Now: at, Packages: []string{}}
	upgrades := []upgradeRow{}
	for _, update := range updates {
		digest := hex.EncodeToString(digestOf(scheme, update.Upgrade))
		update.Advisories, update.CVEs = fields(update.Advisories), fields(update.CVEs)
		upgrades = append(upgrades, upgradeRow{update.Upgrade, digest, scheme.Key(update.Candidate),
			each(slices.Concat(update.Advisories, update.CVEs), strings.ToUpper)})
		rows.Packages, rows.Digests = append(rows.Packages, update.Package), append(rows.Digests, digest)
		rows.Security, rows.States = append(rows.Security, update.Security), append(rows.States, update.State)
	}
	// Inserting in order keeps two scans from deadlocking, and NOT EXISTS from using up ids.
	if _, err := tx.Exec(ctx, `
		INSERT INTO upgrades (digest, name, source, installed, candidate, scheme, sort_key, origin, severity, advisories, cves, mentions)
		SELECT "Digest", "Name", "Source", "Installed", "Candidate", $2, decode("SortKey", 'base64'), "Origin", "Severity", "Advisories", "CVEs", "Mentions"
		FROM jsonb_to_recordset($1) AS given("Digest" text, "Name" text, "Source" text, "Installed" text, "Candidate" text, "SortKey" text,
		                                     "Origin" text, "Severity" text, "Advisories" text[], "CVEs" text[], "Mentions" text[])
		WHERE NOT EXISTS (SELECT FROM upgrades WHERE digest = "Digest") ORDER BY 1 ON CONFLICT DO NOTHING`, upgrades, scheme); err != nil {
		return fmt.Errorf("store upgrades: %w", err)
	}
	queries := store.New(tx)
	if err := queries.CloseUpdates(ctx, store.CloseUpdatesParams{Ref: ref, Now: at, StillPending: rows.Packages}); err != nil {
		return err
	}
	return queries.UpsertUpdates(ctx, rows)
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
			Upgrade: Upgrade{row.Name, row.Source, row.Installed, row.Candidate, row.Origin, row.Severity, row.Advisories, row.Cves}}
		if i := slices.IndexFunc(exclusions[row.MinionRef], func(e Exclusion) bool { return e.covers(update) }); i >= 0 {
			update.ExcludedBy = &exclusions[row.MinionRef][i]
		}
		updates[row.MinionRef] = append(updates[row.MinionRef], update)
	}
	return updates, nil
}
