package patch

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch/store"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/internal/version"
)

// Conditions on pending_updates u.
const (
	isPending  = "u.state IN ('installable', 'kept_back')"
	isSecurity = isPending + " AND u.security = 'yes'"
)

// Show narrows packages, or a package's minions, by what is pending.
type Show string

// The choices besides the zero value, which shows everything. For a package's minions, each Fix is one too.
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
	// Progress is of all the minions in view, whatever the query.
	Progress Progress `json:"-"`
}

// PackageList is a page of packages. Its counts ignore the query's Show, apart from Matching.
type PackageList struct {
	Packages                           []Package
	Matching, Total, Pending, Security int
	// ByAdvisory says that the search names an advisory or a CVE.
	ByAdvisory bool
	// EpochIgnored says that OlderThan has no epoch though some matching versions do, and so count as newer.
	EpochIgnored bool
	// HalfConfigured names every package that is so on a minion in view.
	HalfConfigured []string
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
	isFix := query.Name != "" && slices.Contains([]Fix{NotFixed, NotKnown, Fixed}, Fix(query.Show))
	if !isFix && !slices.Contains([]Show{"", ShowPending, ShowSecurity}, query.Show) {
		return nil, fault.New(fault.Invalid, "unknown_filter", "There is no filter %q.", query.Show)
	}
	return &matcher{query: query, masters: s.Masters.Names(), scope: viewScope(actor)}, nil
}

// matchIn is match, with the minions that the query is about.
func (s *Service) matchIn(ctx context.Context, actor permit.Actor, query PackageQuery) (*matcher, fleet.Selection, error) {
	m, err := s.match(actor, query)
	if err != nil {
		return nil, fleet.Selection{}, err
	}
	visible, err := s.fleet.Select(ctx, actor, fleet.Query{Patchable: true})
	return m, visible, err
}

func (m *matcher) byVersion() bool { return m.query.Version != "" || m.query.OlderThan != "" }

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
		condition = table + ".searched LIKE (SELECT lower(" + pattern + `::text COLLATE "C"))`
		if table == "g" {
			condition += " OR g.id IN (SELECT id FROM upgrades WHERE mentions @> ARRAY[" + m.Param(strings.ToUpper(m.query.Search)) + "::text])"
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
	if m.byVersion() {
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

// totals selects what package_totals holds: from that table, or from the scope's tally if
// there is one, unless the query divides its rows.
func (s *Service) totals(ctx context.Context, m *matcher, scoped *tally, byAdvisory bool) (string, error) {
	searched := m.query.Search != "" || m.query.Name != ""
	switch {
	case byAdvisory || m.byVersion():
		return `SELECT name, count(*) AS minions, count(*) FILTER (WHERE pending) AS pending, count(*) FILTER (WHERE security) AS security
			FROM (` + m.holdings() + ") holdings GROUP BY name", nil
	case scoped == nil && searched:
		return "SELECT name, minions, pending, security FROM package_totals WHERE minions > 0 AND name IN (SELECT v.name FROM package_versions v WHERE " +
			m.named("v") + " UNION SELECT g.name FROM upgrades g WHERE " + m.named("g") + ")", nil
	case scoped == nil:
		return "SELECT name, minions, pending, security FROM package_totals WHERE minions > 0", nil
	}
	var matching map[string]bool
	if searched {
		var err error
		if matching, err = s.namesIn(ctx, m.fresh(), scoped); err != nil {
			return "", err
		}
	}
	var names []string
	var minions, pending, security []int32
	for i, count := range scoped.packages {
		if count.minions > 0 && (!searched || matching[scoped.names[i]]) {
			names, minions = append(names, scoped.names[i]), append(minions, count.minions)
			pending, security = append(pending, count.pending), append(security, count.security)
		}
	}
	return `SELECT unnest(` + m.Param(names) + `::text[]) COLLATE "C" AS name, unnest(` + m.Param(minions) + "::integer[]) AS minions, unnest(" +
		m.Param(pending) + "::integer[]) AS pending, unnest(" + m.Param(security) + "::integer[]) AS security", nil
}

// namesIn returns the names that match through a version or an upgrade which a tally has. What only hidden minions have matches nothing.
func (s *Service) namesIn(ctx context.Context, m *matcher, scoped *tally) (map[string]bool, error) {
	names := map[string]bool{}
	var name string
	var id int32
	var isVersion bool
	sql := "SELECT v.name, v.id, true FROM package_versions v WHERE " + m.named("v") + " UNION ALL SELECT g.name, g.id, false FROM upgrades g WHERE " + m.named("g")
	rows, _ := s.DB.Query(ctx, sql, m.Args...)
	if _, err := pgx.ForEachRow(rows, []any{&name, &id, &isVersion}, func() error {
		if isVersion && at(scoped.versions, id) > 0 || !isVersion && at(scoped.upgrades, id) > 0 {
			names[name] = true
		}
		return nil
	}); err != nil {
		return nil, fmt.Errorf("find matching packages: %w", err)
	}
	return names, nil
}

// addSources leaves out those that only hidden minions have.
func (s *Service) addSources(ctx context.Context, packages []Package, scoped *tally) error {
	sources := map[string][]string{}
	var name, source string
	var id int32
	rows, _ := s.DB.Query(ctx, "SELECT name, source, id FROM package_versions WHERE name = ANY($1) AND source <> ''",
		slicex.Map(packages, func(p Package) string { return p.Name }))
	if _, err := pgx.ForEachRow(rows, []any{&name, &source, &id}, func() error {
		if (scoped == nil || at(scoped.versions, id) > 0) && !slices.Contains(sources[name], source) {
			sources[name] = append(sources[name], source)
		}
		return nil
	}); err != nil {
		return fmt.Errorf("read the packages' sources: %w", err)
	}
	for i, p := range packages {
		packages[i].Sources = append([]string{}, sources[p.Name]...)
		slices.Sort(packages[i].Sources)
	}
	return nil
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
	m, visible, err := s.matchIn(ctx, actor, query)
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
	var scoped *tally
	if len(m.scope) > 0 {
		if scoped, err = s.index.tallyOf(ctx, m.scope, visible.Refs()); err != nil {
			return list, err
		}
	}
	totals, err := s.totals(ctx, m, scoped, list.ByAdvisory)
	if err != nil {
		return list, err
	}
	shown := cmp.Or(map[Show]string{ShowPending: "pending > 0", ShowSecurity: "security > 0"}[query.Show], "true")
	sql := `WITH totals AS (` + totals + `)
		SELECT count(*) FILTER (WHERE ` + shown + `), count(*), count(*) FILTER (WHERE pending > 0), count(*) FILTER (WHERE security > 0),
			(SELECT coalesce(json_agg(page ORDER BY ` + order + `), '[]') FROM (SELECT * FROM totals WHERE ` + shown + " ORDER BY " + order + query.Page.SQL() + `) page)
		FROM totals`
	if err := s.DB.QueryRow(ctx, sql, m.Args...).Scan(&list.Matching, &list.Total, &list.Pending, &list.Security, &list.Packages); err != nil {
		return list, fmt.Errorf("list packages: %w", err)
	}
	if err := s.addSources(ctx, list.Packages, scoped); err != nil {
		return list, err
	}
	fixes, err := s.fixesOf(ctx, visible, slicex.Map(list.Packages, func(p Package) string { return p.Name }))
	if err != nil {
		return list, err
	}
	for i, p := range list.Packages {
		list.Packages[i].Progress = progressOf(fixes.sets(p.Name))
	}
	list.HalfConfigured = slices.Sorted(maps.Keys(fixes.unfinished))
	// Without a match, only a hidden minion can have named it.
	list.ByAdvisory = list.ByAdvisory && (list.Total > 0 || len(m.scope) == 0)
	list.EpochIgnored, err = s.epochIgnored(ctx, m.fresh())
	return list, err
}

// hasEpoch is a condition on package_versions v.
const hasEpoch = "v.version ~ '^0*[1-9][0-9]*:'"

func (m *matcher) mayIgnoreEpoch() bool {
	return m.query.OlderThan != "" && !version.HasEpoch(m.query.OlderThan)
}

func (s *Service) epochIgnored(ctx context.Context, m *matcher) (ignored bool, err error) {
	if !m.mayIgnoreEpoch() {
		return false, nil
	}
	m.query.OlderThan = ""
	sql := "SELECT EXISTS (SELECT" + m.installed() + " AND " + hasEpoch + ")"
	if err := s.DB.QueryRow(ctx, sql, m.Args...).Scan(&ignored); err != nil {
		return false, fmt.Errorf("look for epochs: %w", err)
	}
	return ignored, nil
}
