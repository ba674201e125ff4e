package patch

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch/store"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/salt"
)

// InstalledVersion counts the minions that have one version of a package.
type InstalledVersion struct {
	Version string
	// Scheme is "deb" or "rpm".
	Scheme  string
	Minions int
}

// CandidateVersion counts the minions that are offered one version of a package.
type CandidateVersion struct {
	Version, Scheme string
	// Minions includes those on which it is held or phased.
	Minions          int
	Security         bool
	Advisories, CVEs []string
}

// Holder is a minion that has a package.
type Holder struct {
	Minion    fleet.Minion
	OwnModule bool
	Installed []salt.InstalledPackage
	Updates   []Update
}

// Spread is one package across the fleet. Versions come newest first within each scheme.
type Spread struct {
	// Installed and Candidates ignore all of the query but its Name.
	Installed  []InstalledVersion
	Candidates []CandidateVersion
	// Holders are a page of the minions that match.
	Holders []Holder
	// The counts of minions ignore the query's Show, apart from Matching.
	Matching, Total, Pending, Security int
	// EpochIgnored is as in PackageList.
	EpochIgnored bool
}

// Spread returns the versions and minions of the package query.Name. It needs
// view:inventory, and one that no minion in the actor's view has is not found.
func (s *Service) Spread(ctx context.Context, actor permit.Actor, query PackageQuery) (spread Spread, err error) {
	m, err := s.match(actor, query)
	if err != nil {
		return spread, err
	}
	if query.Name != "" {
		if spread.Installed, spread.Candidates, err = s.versions(ctx, m.fresh()); err != nil {
			return spread, fmt.Errorf("list a package's versions: %w", err)
		}
	}
	if len(spread.Installed)+len(spread.Candidates) == 0 {
		return spread, fault.New(fault.NotFound, "not_found", "No minion has that package.")
	}
	shown := map[Show]string{"": "true", ShowPending: "pending", ShowSecurity: "security"}[query.Show]
	var refs []int64
	sql := `WITH holdings AS (` + m.holdings() + `)
		SELECT count(*) FILTER (WHERE ` + shown + `), count(*), count(*) FILTER (WHERE pending), count(*) FILTER (WHERE security),
			ARRAY(SELECT m.ref FROM holdings JOIN minions m USING (ref) WHERE ` + shown + " ORDER BY m.id, m.master" + query.Page.SQL() + `)
		FROM holdings`
	if err := s.DB.QueryRow(ctx, sql, m.Args...).Scan(&spread.Matching, &spread.Total, &spread.Pending, &spread.Security, &refs); err != nil {
		return spread, fmt.Errorf("list a package's minions: %w", err)
	}
	if spread.Holders, err = s.holders(ctx, actor, m.query.Name, refs); err != nil {
		return spread, err
	}
	spread.EpochIgnored, err = s.epochIgnored(ctx, m.fresh())
	return spread, err
}

func (s *Service) versions(ctx context.Context, m *matcher) ([]InstalledVersion, []CandidateVersion, error) {
	m.query = PackageQuery{Name: m.query.Name}
	sql := "SELECT v.version, v.scheme, count(DISTINCT m.ref)" + m.installed() +
		" GROUP BY v.scheme, v.sort_key, v.version ORDER BY v.scheme, v.sort_key DESC, v.version"
	rows, _ := s.DB.Query(ctx, sql, m.Args...)
	installed, err := pgx.CollectRows(rows, pgx.RowToStructByPos[InstalledVersion])
	if err != nil {
		return nil, nil, err
	}
	m = m.fresh()
	sql = `SELECT candidate, scheme, minions, security,
			ARRAY(SELECT DISTINCT unnest(advisories) FROM upgrades WHERE id = ANY(ids) ORDER BY 1),
			ARRAY(SELECT DISTINCT unnest(cves) FROM upgrades WHERE id = ANY(ids) ORDER BY 1)
		FROM (SELECT g.candidate, g.scheme, g.sort_key, count(DISTINCT m.ref) AS minions, bool_or(u.security = 'yes') AS security,
			array_agg(DISTINCT g.id) AS ids` + m.updates() + ` GROUP BY g.scheme, g.sort_key, g.candidate) offered
		ORDER BY scheme, sort_key DESC, candidate`
	rows, _ = s.DB.Query(ctx, sql, m.Args...)
	candidates, err := pgx.CollectRows(rows, pgx.RowToStructByPos[CandidateVersion])
	return installed, candidates, err
}

func (s *Service) holders(ctx context.Context, actor permit.Actor, name string, refs []int64) ([]Holder, error) {
	if len(refs) == 0 {
		return nil, nil
	}
	minions, err := s.fleet.List(ctx, actor, fleet.Query{Refs: refs})
	if err != nil {
		return nil, err
	}
	notes, exclusions, err := s.notes(ctx, refs)
	if err != nil {
		return nil, err
	}
	updates, err := s.openUpdates(ctx, refs, name, exclusions)
	if err != nil {
		return nil, err
	}
	rows, err := store.New(s.DB).VersionsOn(ctx, store.VersionsOnParams{Refs: refs, Name: name})
	if err != nil {
		return nil, fmt.Errorf("read the inventories: %w", err)
	}
	installed := map[int64][]salt.InstalledPackage{}
	for _, row := range rows {
		installed[row.MinionRef] = append(installed[row.MinionRef], salt.InstalledPackage{Name: name, Arch: row.Arch, Version: row.Version, Source: row.Source})
	}
	return each(minions, func(minion fleet.Minion) Holder {
		return Holder{minion, notes[minion.Ref].OwnModule, installed[minion.Ref], updates[minion.Ref]}
	}), nil
}
