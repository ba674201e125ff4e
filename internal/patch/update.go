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

	"github.com/saltern/saltern/internal/clean"
	"github.com/saltern/saltern/internal/patch/store"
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
	Origin, Severity     string
	Advisories, CVEs     []string
	// WithheldBy is the kind of setting that holds it back, such as "pin", and WithheldIn where that is set.
	// ReplacedBy is the package of another name that takes this one's place. Empty ones stay out of the digest.
	WithheldBy, WithheldIn, ReplacedBy string `json:",omitempty"`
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

// Withheld reports whether the minion's own configuration keeps from it what is, or may be, a fix.
func (u Update) Withheld() bool {
	return u.State == Held && clean.Withholds(u.Security)
}

// UpdatesOf merges the fields that every status function has with the details that ours adds.
func UpdatesOf(status salt.PatchStatus) []Update {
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
			Origin: field(p.Origin), Severity: field(p.Severity), Advisories: fields(p.Advisories), CVEs: fields(p.CVEs),
			WithheldBy: field(p.WithheldBy), WithheldIn: field(p.WithheldIn), ReplacedBy: field(p.ReplacedBy)}}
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

// newUpgrade is a row for upgrades.
type newUpgrade struct {
	Upgrade
	Digest   string
	Scheme   version.Scheme
	SortKey  []byte
	Mentions []string
}

// saveUpdates makes each change's updates, if it has any, the minion's open ones. Those that stay keep their first-seen time.
func saveUpdates(ctx context.Context, tx pgx.Tx, at time.Time, changes []packageChange) error {
	var (
		closing  []store.CloseUpdatesParams
		digests  []string
		rows     = store.UpsertUpdatesParams{Now: at}
		upgrades = map[string]newUpgrade{}
	)
	for _, change := range changes {
		if change.updates == nil {
			continue
		}
		closing = append(closing, store.CloseUpdatesParams{Ref: change.ref, Now: at, Withdrawn: change.sameInventory,
			StillPending:  slicex.Map(change.updates, func(u Update) string { return u.Package }),
			Installed:     slicex.Map(change.updates, func(u Update) string { return u.Installed }),
			InstalledKeys: slicex.Map(change.updates, func(u Update) []byte { return change.scheme.Key(u.Installed) })})
		for _, update := range change.updates {
			digest := hex.EncodeToString(digestOf(change.scheme, update.Upgrade))
			upgrades[digest], digests = newUpgrade{Upgrade: update.Upgrade, Digest: digest, Scheme: change.scheme}, append(digests, digest)
			rows.Refs, rows.Packages = append(rows.Refs, change.ref), append(rows.Packages, update.Package)
			rows.Security, rows.States = append(rows.Security, update.Security), append(rows.States, update.State)
		}
	}
	distinct := slices.Sorted(maps.Keys(upgrades))
	ids, _, err := intern(distinct, func(wanted []string) (pgx.Rows, error) {
		return tx.Query(ctx, `SELECT (SELECT id FROM upgrades WHERE digest = wanted) FROM unnest($1::text[]) WITH ORDINALITY AS given(wanted, n) ORDER BY n`, wanted)
	}, func(missing []string) error {
		return insertUpgrades(ctx, tx, slicex.Map(missing, func(digest string) newUpgrade { return upgrades[digest] }))
	})
	if err != nil {
		return fmt.Errorf("store upgrades: %w", err)
	}
	rows.UpgradeIds = slicex.Map(digests, func(digest string) int32 {
		place, _ := slices.BinarySearch(distinct, digest)
		return ids[place]
	})
	refs := slicex.Map(closing, func(row store.CloseUpdatesParams) int64 { return row.Ref })
	if err := store.New(tx).DateScans(ctx, store.DateScansParams{Refs: refs, AskedAt: at}); err != nil {
		return err
	}
	if err := store.New(tx).CloseUpdates(ctx, closing).Close(); err != nil {
		return err
	}
	return store.New(tx).UpsertUpdates(ctx, rows)
}

func insertUpgrades(ctx context.Context, tx pgx.Tx, rows []newUpgrade) error {
	for i := range rows {
		row := &rows[i]
		row.Advisories, row.CVEs, row.SortKey = fields(row.Advisories), fields(row.CVEs), row.Scheme.Key(row.Candidate)
		row.Mentions = slicex.Map(slices.Concat(row.Advisories, row.CVEs), strings.ToUpper)
	}
	_, err := tx.Exec(ctx, `
		INSERT INTO upgrades (digest, name, source, installed, candidate, scheme, sort_key, origin, severity, advisories, cves, mentions,
		                      withheld_by, withheld_in, replaced_by)
		SELECT "Digest", "Name", "Source", "Installed", "Candidate", "Scheme", decode("SortKey", 'base64'), "Origin", "Severity", "Advisories", "CVEs", "Mentions",
		       coalesce("WithheldBy", ''), coalesce("WithheldIn", ''), coalesce("ReplacedBy", '')
		FROM jsonb_to_recordset($1) AS given("Digest" text, "Name" text, "Source" text, "Installed" text, "Candidate" text, "Scheme" text, "SortKey" text,
		                                     "Origin" text, "Severity" text, "Advisories" text[], "CVEs" text[], "Mentions" text[],
		                                     "WithheldBy" text, "WithheldIn" text, "ReplacedBy" text)
		ORDER BY 1 ON CONFLICT DO NOTHING`, rows)
	return err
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
			Upgrade: Upgrade{row.Name, row.Source, row.Installed, row.Candidate, row.Origin, row.Severity, row.Advisories, row.Cves,
				row.WithheldBy, row.WithheldIn, row.ReplacedBy}}
		if i := slices.IndexFunc(exclusions[row.MinionRef], func(e Exclusion) bool { return e.covers(update) }); i >= 0 {
			update.ExcludedBy = &exclusions[row.MinionRef][i]
		}
		updates[row.MinionRef] = append(updates[row.MinionRef], update)
	}
	return updates, nil
}
