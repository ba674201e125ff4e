package patch

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/advisory"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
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
	Progress Progress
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
			condition += " OR g.id IN (" + advisory.Fixing(m.Param([]string{m.query.Search})) + ")"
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
	from := " FROM package_versions v JOIN inventories i ON i.versions @> ARRAY[v.id]"
	if m.query.Name == "" && m.query.Search == "" {
		// For every package, one pass over the inventories beats a lookup for each version.
		from = " FROM inventories i CROSS JOIN unnest(i.versions) AS has(id) JOIN package_versions v ON v.id = has.id"
	}
	return from + " JOIN minions m ON m.ref = i.minion_ref WHERE " + m.visible() + " AND " + m.named("v") + " AND " + m.versioned()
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

// matchingTotals returns those of the packages that match. inView has them, unless the query keeps only some of a package's minions.
func (s *Service) matchingTotals(ctx context.Context, m *matcher, inView *totals, byAdvisory bool) ([]total, error) {
	if byAdvisory || m.byVersion() {
		sql := `SELECT name, count(*), count(*) FILTER (WHERE pending), count(*) FILTER (WHERE security) FROM (
			SELECT ref, name, bool_or(pending) AS pending, bool_or(security) AS security FROM (
				SELECT m.ref, v.name, false AS pending, false AS security` + m.installed() + `
				UNION ALL SELECT m.ref, g.name, ` + isPending + ", " + isSecurity + m.updates() + ") parts GROUP BY ref, name) held GROUP BY name"
		rows, _ := s.DB.Query(ctx, sql, m.Args...)
		return pgx.CollectRows(rows, pgx.RowToStructByPos[total])
	}
	if m.query.Search == "" && m.query.Name == "" {
		return slices.DeleteFunc(slices.Clone(inView.packages), func(t total) bool { return t.Minions == 0 }), nil
	}
	// What only hidden minions have matches nothing.
	matching := map[string]bool{}
	var name string
	var id int32
	var isVersion bool
	sql := "SELECT v.name, v.id, true FROM package_versions v WHERE " + m.named("v") + " UNION ALL SELECT g.name, g.id, false FROM upgrades g WHERE " + m.named("g")
	rows, _ := s.DB.Query(ctx, sql, m.Args...)
	_, err := pgx.ForEachRow(rows, []any{&name, &id, &isVersion}, func() error {
		matching[name] = matching[name] || isVersion && slicex.At(inView.versions, id) > 0 || !isVersion && slicex.At(inView.upgrades, id) > 0
		return nil
	})
	return slicex.Filter(inView.packages, func(t total) bool { return matching[t.Name] }), err
}

// addSources leaves out those that only hidden minions have.
func (s *Service) addSources(ctx context.Context, packages []Package, inView *totals) error {
	sources := map[string][]string{}
	var name, source string
	var id int32
	rows, _ := s.DB.Query(ctx, "SELECT name, source, id FROM package_versions WHERE name = ANY($1) AND source <> ''",
		slicex.Map(packages, func(p Package) string { return p.Name }))
	if _, err := pgx.ForEachRow(rows, []any{&name, &source, &id}, func() error {
		if slicex.At(inView.versions, id) > 0 && !slices.Contains(sources[name], source) {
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

func (q PackageQuery) order() (func(a, b total) int, error) {
	column, descending := strings.CutPrefix(q.Sort, "-")
	compare := map[string]func(a, b total) int{
		"":         func(a, b total) int { return int(cmp.Or(b.Security-a.Security, b.Pending-a.Pending)) },
		"name":     func(a, b total) int { return strings.Compare(a.Name, b.Name) },
		"minions":  func(a, b total) int { return int(a.Minions - b.Minions) },
		"pending":  func(a, b total) int { return int(a.Pending - b.Pending) },
		"security": func(a, b total) int { return int(a.Security - b.Security) },
	}[column]
	if compare == nil {
		return nil, fault.New(fault.Invalid, "unknown_sort", "Packages cannot be sorted by %q.", column)
	}
	return func(a, b total) int {
		switch order := compare(a, b); {
		case order == 0:
			return strings.Compare(a.Name, b.Name)
		case descending && column != "":
			return -order
		default:
			return order
		}
	}, nil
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
		if list.ByAdvisory, err = advisory.IsKnown(ctx, s.DB, m.query.Search); err != nil {
			return list, err
		}
	}
	inView, err := s.totalsOf(ctx, m.scope, visible.Refs())
	if err != nil {
		return list, err
	}
	found, err := s.matchingTotals(ctx, m, inView, list.ByAdvisory)
	if err != nil {
		return list, fmt.Errorf("list packages: %w", err)
	}
	shows := map[Show]func(total) bool{ShowPending: func(t total) bool { return t.Pending > 0 }, ShowSecurity: func(t total) bool { return t.Security > 0 }}
	list.Total, list.Pending, list.Security = len(found), slicex.Count(found, shows[ShowPending]), slicex.Count(found, shows[ShowSecurity])
	if shown := shows[query.Show]; shown != nil {
		found = slicex.Filter(found, shown)
	}
	slices.SortFunc(found, order)
	list.Matching, list.Packages = len(found), slicex.Map(slicex.Page(found, query.Page.Offset, query.Page.Limit), func(t total) Package {
		return Package{Name: t.Name, Minions: int(t.Minions), Pending: int(t.Pending), Security: int(t.Security)}
	})
	if err := s.addSources(ctx, list.Packages, inView); err != nil {
		return list, err
	}
	fixes, err := s.fixesOf(ctx, visible, slicex.Map(list.Packages, func(p Package) string { return p.Name }))
	if err != nil {
		return list, err
	}
	for i, p := range list.Packages {
		list.Packages[i].Progress = fixes.progress(p.Name)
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
