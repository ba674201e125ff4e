package patch

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch/store"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/version"
)

// Conditions on pending_updates u.
const (
	isPending  = "u.state IN ('installable', 'kept_back')"
	isSecurity = isPending + " AND u.security = 'yes'"
)

// Show narrows packages, or a package's minions, by what is pending.
type Show string

// The choices besides the zero value, which shows everything.
const (
	ShowPending  Show = "pending"
	ShowSecurity Show = "security"
)

// PackageQuery selects packages on the accepted minions in the actor's view. Zero fields select everything.
type PackageQuery struct {
	// Search is part of a package's or source package's name, or a whole advisory or CVE id.
	Search string
	// Name is a package's exact name.
	Name string
	// Version and OlderThan go by what is installed.
	Version, OlderThan string
	Show               Show
	// Sort is "name", "minions", "pending" or "security", with a leading "-" for
	// descending. By default the packages most in need of patching come first.
	Sort string
	Page postgres.Page
}

// Package counts the minions that have a package, an update of it pending, and a security one.
type Package struct {
	Name                       string
	Minions, Pending, Security int
	Sources                    []string
}

// PackageList is a page of packages. Its counts ignore the query's Show, apart from Matching.
type PackageList struct {
	Packages                           []Package
	Matching, Total, Pending, Security int
	// ByAdvisory says that the search names an advisory or a CVE.
	ByAdvisory bool
	// EpochIgnored says that OlderThan has no epoch though some matching versions do, and so count as newer.
	EpochIgnored bool
}

// matcher writes the parts of a query's SQL. Each part adds the parameters that it needs.
type matcher struct {
	postgres.Filter
	query   PackageQuery
	masters []string
	scope   []string
}

func (s *Service) match(actor permit.Actor, query PackageQuery) (*matcher, error) {
	for _, right := range []permit.Right{permit.ViewInventory, permit.ViewMinion} {
		if err := actor.Require(right); err != nil {
			return nil, err
		}
	}
	for _, text := range []*string{&query.Search, &query.Name, &query.Version, &query.OlderThan} {
		if len(*text) > 2*maxFieldBytes {
			return nil, fault.New(fault.Invalid, "search_too_long", "A search has at most %d characters.", 2*maxFieldBytes)
		}
		*text = postgres.Text(*text)
	}
	query.Search, query.OlderThan = strings.TrimSpace(query.Search), strings.TrimSpace(query.OlderThan)
	if !slices.Contains([]Show{"", ShowPending, ShowSecurity}, query.Show) {
		return nil, fault.New(fault.Invalid, "unknown_filter", "There is no filter %q.", query.Show)
	}
	return &matcher{query: query, masters: s.Masters.Names(), scope: viewScope(actor)}, nil
}

// fresh returns a matcher for another statement about the same query.
func (m *matcher) fresh() *matcher {
	return &matcher{query: m.query, masters: m.masters, scope: m.scope}
}

// visible is a condition on minions m.
func (m *matcher) visible() string {
	return "m.bucket = 'accepted' AND m.removed_at IS NULL AND m.master = ANY(" + m.Param(m.masters) + ") AND m.id ~ ALL(" + m.Param(m.scope) + "::text[])"
}

// named is a condition on the name and source of package_versions v or upgrades g.
func (m *matcher) named(table string) string {
	condition := "true"
	if m.query.Search != "" {
		pattern := m.Param(postgres.Contains(m.query.Search))
		condition = table + ".name ILIKE " + pattern + " OR " + table + ".source ILIKE " + pattern
		if table == "g" {
			condition += " OR g.mentions @> ARRAY[" + m.Param(strings.ToUpper(m.query.Search)) + "::text]"
		}
	}
	if m.query.Name != "" {
		return "(" + condition + ") AND " + table + ".name = " + m.Param(m.query.Name)
	}
	return "(" + condition + ")"
}

// versioned is a condition on package_versions v.
func (m *matcher) versioned() string {
	condition := "true"
	if m.query.Version != "" {
		condition += " AND v.version = " + m.Param(m.query.Version)
	}
	if older := m.query.OlderThan; older != "" {
		condition += " AND v.sort_key < CASE v.scheme WHEN 'deb' THEN " + m.Param(version.Deb.Key(older)) + "::bytea ELSE " + m.Param(version.RPM.Key(older)) + "::bytea END"
	}
	return condition
}

// installed selects from the matching versions v and the minions m that have them.
func (m *matcher) installed() string {
	join := "package_versions v JOIN inventories i ON i.versions @> ARRAY[v.id]"
	if m.query.Name == "" && m.query.Search == "" {
		// For every package, one pass over the inventories beats a lookup for each version.
		join = "inventories i CROSS JOIN unnest(i.versions) AS has(id) JOIN package_versions v ON v.id = has.id"
	}
	return " FROM " + join + " JOIN minions m ON m.ref = i.minion_ref WHERE " + m.visible() + " AND " + m.named("v") + " AND " + m.versioned()
}

// updates selects from the matching open updates u, their upgrades g and their minions m.
func (m *matcher) updates() string {
	sql := ` FROM pending_updates u JOIN upgrades g ON g.id = u.upgrade_id JOIN minions m ON m.ref = u.minion_ref
		WHERE u.until_at IS NULL AND ` + m.visible() + " AND " + m.named("g")
	if m.query.Version != "" || m.query.OlderThan != "" {
		sql += ` AND EXISTS (SELECT FROM inventories i JOIN package_versions v ON v.id = ANY(i.versions)
			WHERE i.minion_ref = m.ref AND v.name = g.name AND ` + m.versioned() + ")"
	}
	return sql
}

// holdings selects one row for each matching package on each minion.
func (m *matcher) holdings() string {
	return `SELECT ref, name, bool_or(pending) AS pending, bool_or(security) AS security FROM (
		SELECT m.ref, v.name, false AS pending, false AS security` + m.installed() + `
		UNION ALL SELECT m.ref, g.name, ` + isPending + ", " + isSecurity + m.updates() + ") parts GROUP BY ref, name"
}

// totals selects what package_totals holds, from that table unless the query or the scope divides its rows.
func (m *matcher) totals(byAdvisory bool) string {
	if byAdvisory || len(m.scope) > 0 || m.query.OlderThan != "" || m.query.Version != "" {
		return `SELECT name, count(*) AS minions, count(*) FILTER (WHERE pending) AS pending, count(*) FILTER (WHERE security) AS security
			FROM (` + m.holdings() + ") holdings GROUP BY name"
	}
	sql := "SELECT name, minions, pending, security FROM package_totals WHERE minions > 0"
	if m.query.Search != "" || m.query.Name != "" {
		sql += " AND name IN (SELECT v.name FROM package_versions v WHERE " + m.named("v") + " UNION SELECT g.name FROM upgrades g WHERE " + m.named("g") + ")"
	}
	return sql
}

// inView is a condition on package_versions v, which keeps out those that only hidden minions have.
func (m *matcher) inView() string {
	if len(m.scope) == 0 {
		return "true"
	}
	return "EXISTS (SELECT FROM inventories i JOIN minions m ON m.ref = i.minion_ref WHERE i.versions @> ARRAY[v.id] AND " + m.visible() + ")"
}

func (q PackageQuery) order() (string, error) {
	column, descending := strings.CutPrefix(q.Sort, "-")
	switch {
	case column == "":
		return "security DESC, pending DESC, name", nil
	case !slices.Contains([]string{"name", "minions", "pending", "security"}, column):
		return "", fault.New(fault.Invalid, "unknown_sort", "Packages cannot be sorted by %q.", column)
	case descending:
		column += " DESC"
	}
	return column + ", name", nil
}

// Packages lists the packages that match. It needs view:inventory.
func (s *Service) Packages(ctx context.Context, actor permit.Actor, query PackageQuery) (list PackageList, err error) {
	m, err := s.match(actor, query)
	if err != nil {
		return list, err
	}
	order, err := query.order()
	if err != nil {
		return list, err
	}
	if m.query.Search != "" {
		if list.ByAdvisory, err = store.New(s.DB).IsMentioned(ctx, strings.ToUpper(m.query.Search)); err != nil {
			return list, fmt.Errorf("look for an advisory: %w", err)
		}
	}
	shown := map[Show]string{"": "true", ShowPending: "pending > 0", ShowSecurity: "security > 0"}[query.Show]
	sql := `WITH totals AS (` + m.totals(list.ByAdvisory) + `)
		SELECT count(*) FILTER (WHERE ` + shown + `), count(*), count(*) FILTER (WHERE pending > 0), count(*) FILTER (WHERE security > 0),
			(SELECT coalesce(json_agg(page ORDER BY ` + order + `), '[]') FROM (
				SELECT t.*, ARRAY(SELECT DISTINCT v.source FROM package_versions v WHERE v.name = t.name AND v.source <> '' AND ` + m.inView() + ` ORDER BY 1) AS sources
				FROM (SELECT * FROM totals WHERE ` + shown + " ORDER BY " + order + query.Page.SQL() + `) t) page)
		FROM totals`
	if err := s.DB.QueryRow(ctx, sql, m.Args...).Scan(&list.Matching, &list.Total, &list.Pending, &list.Security, &list.Packages); err != nil {
		return list, fmt.Errorf("list packages: %w", err)
	}
	// Without a match, only a hidden minion can have named it.
	list.ByAdvisory = list.ByAdvisory && (list.Total > 0 || len(m.scope) == 0)
	list.EpochIgnored, err = s.epochIgnored(ctx, m.fresh())
	return list, err
}

func (s *Service) epochIgnored(ctx context.Context, m *matcher) (ignored bool, err error) {
	if m.query.OlderThan == "" || version.HasEpoch(m.query.OlderThan) {
		return false, nil
	}
	m.query.OlderThan = ""
	sql := "SELECT EXISTS (SELECT" + m.installed() + " AND v.version ~ '^0*[1-9][0-9]*:')"
	if err := s.DB.QueryRow(ctx, sql, m.Args...).Scan(&ignored); err != nil {
		return false, fmt.Errorf("look for epochs: %w", err)
	}
	return ignored, nil
}

// Targets are what it takes to patch a query's packages everywhere.
type Targets struct {
	// Minions have a matching update pending, and Packages are those updates' names.
	Minions  []fleet.Name
	Packages []string
	// OwnModule have one too, but cannot be patched in part.
	OwnModule []fleet.Name
	// Withheld have one that is held or phased, which no rollout installs.
	Withheld []string
}

// Targets returns every match of a query that has an update pending, whatever its Page. It needs view:inventory.
func (s *Service) Targets(ctx context.Context, actor permit.Actor, query PackageQuery) (targets Targets, err error) {
	m, err := s.match(actor, query)
	if err != nil {
		return targets, err
	}
	wanted := isPending
	if query.Show == ShowSecurity {
		wanted = isSecurity
	}
	matching := m.updates()
	sql := `SELECT m.master, m.id, (SELECT contract = 0 FROM scans WHERE minion_ref = m.ref), array_agg(g.name)` +
		matching + " AND " + wanted + " GROUP BY m.ref ORDER BY m.id, m.master"
	rows, _ := s.DB.Query(ctx, sql, m.Args...)
	var minion fleet.Name
	var ownModule bool
	var names []string
	_, err = pgx.ForEachRow(rows, []any{&minion.Master, &minion.ID, &ownModule, &names}, func() error {
		if ownModule {
			targets.OwnModule = append(targets.OwnModule, minion)
			return nil
		}
		targets.Minions = append(targets.Minions, minion)
		for _, name := range names {
			if i, listed := slices.BinarySearch(targets.Packages, name); !listed {
				targets.Packages = slices.Insert(targets.Packages, i, name)
			}
		}
		return nil
	})
	if err != nil {
		return Targets{}, fmt.Errorf("find where packages are pending: %w", err)
	}
	rows, _ = s.DB.Query(ctx, "SELECT DISTINCT m.id"+matching+" AND NOT ("+isPending+") ORDER BY m.id", m.Args...)
	if targets.Withheld, err = pgx.CollectRows(rows, pgx.RowTo[string]); err != nil {
		return Targets{}, fmt.Errorf("find where packages are held: %w", err)
	}
	return targets, nil
}
