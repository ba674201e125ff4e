package patch

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/patch/store"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
)

// maxExclusionBytes is the longest entry that the formula takes.
const maxExclusionBytes = 255

var versionSyntax = regexp.MustCompile(`^[A-Za-z0-9][\w.+~^:-]*$`)

// checkExclusion is CheckPattern for an exclusion's, which may end in "=" and one version.
func checkExclusion(pattern string) error {
	glob, version, exact := strings.Cut(pattern, "=")
	if exact && (!versionSyntax.MatchString(version) || len(pattern) > maxExclusionBytes) {
		return fault.New(fault.Invalid, "bad_pattern", "After = comes one exact version, with no wildcard, as in nginx=1.22.1-9. The whole has at most %d characters.", maxExclusionBytes)
	}
	return CheckPattern(glob)
}

// Excludes reports whether an exclusion's pattern keeps a package from getting a version.
func Excludes(pattern, key, source, version string) bool {
	glob, only, exact := strings.Cut(pattern, "=")
	return (!exact || only == version) && Matches(glob, key, source)
}

// TouchedPlans returns, by minion, the packages of its plan that an exclusion's pattern covers, by name or by source.
// On a minion without an inventory that is all of them, because their sources are not known.
func (s *Service) TouchedPlans(ctx context.Context, pattern string, plans map[int64][]salt.Change) (map[int64][]string, error) {
	glob, only, exact := strings.Cut(pattern, "=")
	packages, names := map[int64][]string{}, map[string]bool{}
	for ref, plan := range plans {
		for _, change := range slicex.Filter(plan, func(change salt.Change) bool { return !exact || change.New == only }) {
			packages[ref], names[PackageName(withoutVersion(change.Package))] = append(packages[ref], change.Package), true
		}
	}
	queries := store.New(s.DB)
	versions, err := queries.VersionsNamed(ctx, slices.Collect(maps.Keys(names)))
	if err != nil {
		return nil, fmt.Errorf("read the packages' sources: %w", err)
	}
	versions = slicex.Filter(versions, func(version store.VersionsNamedRow) bool { return Matches(glob, version.Name, version.Source) })
	holders, err := queries.NamesHeld(ctx, store.NamesHeldParams{Refs: slices.Collect(maps.Keys(packages)),
		Versions: slicex.Map(versions, func(version store.VersionsNamedRow) int32 { return version.ID })})
	if err != nil {
		return nil, fmt.Errorf("find where packages are installed: %w", err)
	}
	touched := map[int64][]string{}
	for _, holder := range holders {
		for _, key := range packages[holder.Ref] {
			if bare := withoutVersion(key); !holder.Known || Matches(glob, bare, "") || slices.Contains(holder.Names, PackageName(bare)) {
				touched[holder.Ref] = append(touched[holder.Ref], key)
			}
		}
	}
	return touched, nil
}

// ExcludeVersions keeps the New version of each change from the minion with that ref, and lets any other come. What is excluded already stays as it is.
// It needs downgrade:patch on the minions, and audits in tx what it adds. A refusal is for the caller to audit.
func (s *Service) ExcludeVersions(ctx context.Context, tx pgx.Tx, actor permit.Actor, reason string, versions map[int64][]salt.Change) (added int, err error) {
	minions, err := store.New(tx).MinionsByRef(ctx, slices.Collect(maps.Keys(versions)))
	if err != nil {
		return 0, fmt.Errorf("find the minions: %w", err)
	}
	if err := actor.Require(permit.DowngradePatch, slicex.Map(minions, func(m store.MinionsByRefRow) string { return m.ID })...); err != nil {
		return 0, err
	}
	rows := store.InsertVersionExclusionsParams{Reason: postgres.Text(strings.TrimSpace(reason)), CreatedBy: actor.Username, FromAt: s.Now()}
	if err := checkReason(rows.Reason); err != nil {
		return 0, err
	}
	for _, minion := range minions {
		for _, change := range slicex.Filter(versions[minion.Ref], func(change salt.Change) bool { return change.New != "" }) {
			pattern := withoutVersion(change.Package) + "=" + change.New
			if err := checkExclusion(pattern); err != nil {
				return 0, err
			}
			rows.Refs, rows.Patterns = append(rows.Refs, minion.Ref), append(rows.Patterns, pattern)
		}
	}
	inserted, err := store.New(tx).InsertVersionExclusions(ctx, rows)
	if err != nil {
		return 0, fmt.Errorf("store the exclusions: %w", err)
	}
	for _, row := range inserted {
		action := Exclusion{Pattern: row.Pattern, Reason: rows.Reason}.action("add")
		action.Master, action.Minions = row.Master, row.Minions
		if err := s.Audit.Record(ctx, tx, actor, action, audit.Success("")); err != nil {
			return 0, err
		}
		added += len(row.Minions)
	}
	return added, postgres.Signal(ctx, tx, TopicSettings)
}
