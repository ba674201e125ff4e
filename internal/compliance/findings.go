package compliance

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/index"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/internal/vulnerability"
)

const (
	// findingBatch is how many minions' findings are read at a time.
	findingBatch = 100
	// fewMinions is how many are quicker to look up one by one than to find among the rest.
	fewMinions   = 500
	keptFirstIDs = 32
)

// FindingQuery selects findings: those that were open at the end of the day, and those fixed in the days up to it.
type FindingQuery struct {
	Filter
	// FixedDays is how many days of fixes to include, counting the day itself. OnlyFixed leaves the open findings out.
	FixedDays int
	OnlyFixed bool
	// Minion, if it has an ID, keeps that minion's findings. It may have left the fleet.
	Minion fleet.Name
	// About keeps the updates of a package, source package, advisory or CVE.
	About string
	// Class keeps "updates", as TimeToPatch counts them, or only the "security" ones among them.
	Class string
	Page  postgres.Page
}

// FindingList is a page of findings, by minion and then oldest first. They are not counted, as there can be millions.
type FindingList struct {
	Subject
	Findings []Finding
	More     bool
}

// Findings returns a page of the findings that match.
func (s *Service) Findings(ctx context.Context, actor permit.Actor, query FindingQuery) (FindingList, error) {
	q, filter, err := s.askFindings(ctx, actor, &query)
	if err != nil {
		return FindingList{}, err
	}
	if err := s.skipToScope(ctx, q, filter); err != nil {
		return FindingList{}, err
	}
	page := query.Page
	if page.Limit > 0 {
		page.Limit++
	}
	list := FindingList{Subject: q.Subject}
	list.Findings, err = s.readFindings(ctx, q, filter, page)
	if list.More = page.Limit > 0 && len(list.Findings) == page.Limit; list.More {
		list.Findings = list.Findings[:query.Page.Limit]
	}
	return list, err
}

// skipToScope spares a query that walks the minions m by id those that q's scope does not hold. It changes no answer.
func (s *Service) skipToScope(ctx context.Context, q question, filter *postgres.Filter) error {
	if len(q.scope) == 0 {
		return nil
	}
	directory, err := s.fleet.Directory(ctx)
	if err != nil {
		return err
	}
	inScope := directory.InScope(q.scope)
	if index.Size(inScope) <= fewMinions {
		filter.Add("m.ref = ANY(" + filter.Param(index.Refs(inScope)) + ")")
		return nil
	}
	first, known := s.firstIDs.Get(inScope)
	if !known {
		// Only the database knows its collation's order for every id.
		if err := s.DB.QueryRow(ctx, "SELECT min(id COLLATE natural_order) FROM minions WHERE id ~ ALL($1::text[])", q.scope).Scan(&first); err != nil {
			return fmt.Errorf("find a scope's first minion: %w", err)
		}
		s.firstIDs.Add(inScope, first)
	}
	filter.Add("m.id COLLATE natural_order >= " + filter.Param(first))
	return nil
}

// EachFinding hands use every finding that matches, whatever the query's page. It holds no connection while use runs.
func (s *Service) EachFinding(ctx context.Context, actor permit.Actor, query FindingQuery, use func(Finding) error) error {
	q, filter, err := s.askFindings(ctx, actor, &query)
	if err != nil {
		return err
	}
	rows, _ := s.DB.Query(ctx, "SELECT ref FROM minions WHERE id ~ ALL($1::text[]) AND $2 IN ('', id) ORDER BY id COLLATE natural_order, master", q.scope, query.Minion.ID)
	refs, err := pgx.CollectRows(rows, pgx.RowTo[int64])
	if err != nil {
		return fmt.Errorf("list minions: %w", err)
	}
	filter.Add("m.ref = ANY(" + filter.Param(refs) + ")")
	for batch := range slices.Chunk(refs, findingBatch) {
		filter.Args[len(filter.Args)-1] = batch
		findings, err := s.readFindings(ctx, q, filter, postgres.Page{})
		if err != nil {
			return err
		}
		for _, finding := range findings {
			if err := use(finding); err != nil {
				return err
			}
		}
	}
	return nil
}

// askFindings returns a filter whose first parameters are the moment, and the start of the days of fixes. It corrects the spelling of the query's minion.
func (s *Service) askFindings(ctx context.Context, actor permit.Actor, query *FindingQuery) (question, *postgres.Filter, error) {
	q, err := s.ask(ctx, actor, query.Filter)
	if err != nil {
		return q, nil, err
	}
	if query.Minion.ID, err = s.fleet.Spell(ctx, actor, query.Minion.ID); err != nil {
		return q, nil, err
	}
	fixedFrom := q.horizon().Add(time.Microsecond)
	if query.FixedDays != 0 || query.OnlyFixed {
		if err := checkSpan(query.FixedDays); err != nil {
			return q, nil, err
		}
		fixedFrom = q.End(max(q.First.Add(-1), q.Day.Add(-query.FixedDays)))
	}
	filter := &postgres.Filter{Args: []any{q.horizon(), fixedFrom}}
	filter.Add("f.listed_at <= $1")
	q.narrow(filter)
	if query.OnlyFixed {
		filter.Add("f.until_at <= $1 AND NOT f.withdrawn")
	}
	if name := query.Minion; name.ID != "" {
		filter.Add("m.id = " + filter.Param(postgres.Text(name.ID)) + " AND " + filter.Param(postgres.Text(name.Master)) + " IN ('', m.master)")
	}
	if query.About != "" {
		upgrades, err := s.upgradesAbout(ctx, query.About)
		if err != nil {
			return q, nil, err
		}
		names, _ := namesAbout(query.About) // upgradesAbout has checked it
		named := filter.Param(append(slicex.Map(names, vulnerability.Spell), names...)) + "::text[]"
		filter.Add("(coalesce(e.upgrade_id, f.upgrade_id) = ANY(" + filter.Param(upgrades) + `) OR f.fix_id = ANY(ARRAY(
			SELECT id FROM outstanding_fixes WHERE unmet_since IS NOT NULL AND (package = ANY(` + named + ") OR content->>'source' = ANY(" + named + `) OR EXISTS (
				SELECT FROM jsonb_array_elements(content::jsonb->'fixes') fix
				WHERE fix->>'state' <> 'fix_available' AND (fix->'ids' ?| ` + named + " OR fix->'advisories' ?| " + named + "))))))")
	}
	switch query.Class {
	case "":
	case "security":
		filter.Add("coalesce(e.security, f.security) <> 'no'")
		fallthrough
	case "updates":
		filter.Add("f.kind = 'update' AND coalesce(e.state, f.state) <> 'phased'")
	default:
		return q, nil, fault.New(fault.Invalid, "unknown_filter", "The class of a finding is updates or security, not %q.", query.Class)
	}
	return q, filter, nil
}

// findingSource joins each finding f to the period p and the earlier reading e
// that held at its moment: the one asked about, or that of its fix if sooner.
const findingSource = `
	FROM minions m CROSS JOIN LATERAL (
		SELECT 'update' AS kind, package, from_at, coalesce(returned_at, from_at) AS listed_at, until_at, upgrade_id, rating_id, security, state, earlier_severity, withdrawn,
		       NULL::integer AS fix_id
		FROM pending_updates WHERE minion_ref = m.ref AND until_at IS NULL UNION ALL
		SELECT 'update', package, from_at, coalesce(returned_at, from_at), until_at, upgrade_id, rating_id, security, state, earlier_severity, withdrawn, NULL
		FROM pending_updates WHERE minion_ref = m.ref AND until_at >= $2 UNION ALL
		SELECT 'fix', o.package, o.unmet_since, p.from_at, NULL, NULL, NULL, 'yes', '', '', false, o.id
		FROM (SELECT from_at, outstanding FROM compliance_periods WHERE minion_ref = m.ref AND from_at <= $1 ORDER BY from_at DESC LIMIT 1) p
		JOIN outstanding_fixes o ON o.id = ANY(p.outstanding) AND o.unmet_since IS NOT NULL UNION ALL
		SELECT kind, '', from_at, from_at, until_at, NULL, NULL, '', '', '', false, NULL FROM minion_findings
		WHERE minion_ref = m.ref AND coalesce(until_at >= $2, true) OFFSET 0) f
	JOIN LATERAL (SELECT until_at, groups, policies, outstanding FROM compliance_periods
		WHERE minion_ref = m.ref AND from_at <= least(f.until_at, $1) ORDER BY from_at DESC LIMIT 1) p
		ON coalesce(p.until_at > least(f.until_at, $1), true)
	LEFT JOIN LATERAL (SELECT upgrade_id, rating_id, security, state, earlier_severity FROM earlier_updates
		WHERE minion_ref = m.ref AND package = f.package AND until_at > $1 AND coalesce(until_at <= f.until_at, true)
		ORDER BY until_at LIMIT 1) e ON true`

func (s *Service) readFindings(ctx context.Context, q question, filter *postgres.Filter, page postgres.Page) ([]Finding, error) {
	const order = " ORDER BY id COLLATE natural_order, master, from_at, kind, package, listed_at, fix_id"
	args := append(slices.Clone(filter.Args), q.At)
	moment := fmt.Sprintf("least(f.until_at, $%d)", len(args))
	if len(q.scope) > 0 {
		// A plan that is kept cannot see where the scope's minions begin, and may read every one.
		args = slices.Insert(args, 0, any(pgx.QueryExecModeCacheDescribe))
	}
	rows, _ := s.DB.Query(ctx, `
		SELECT f.ref, f.listed_at, f.master, f.id, f.kind, f.package, coalesce(g.source, ''), f.security, coalesce(r.severity, ''), f.earlier_severity, f.state, f.from_at,
		       coalesce(g.installed, ''), coalesce(g.candidate, ''), coalesce(r.advisories, '{}'), coalesce(r.cves, '{}'), f.until_at, f.withdrawn, f.policies,
		       (SELECT jsonb_agg(`+exemptionJSON+` ORDER BY x.id)
		        FROM exemption_minions xm JOIN exemptions x ON x.id = xm.exemption_id
		        WHERE xm.minion_ref = f.ref AND x.approved_at <= `+moment+` AND least(x.expires_at, x.ended_at) > `+moment+`),
		       ARRAY(SELECT x.pattern FROM exclusions x WHERE (x.minion_ref = f.ref OR x.group_id = ANY(f.groups))
		             AND x.from_at <= `+moment+` AND coalesce(x.until_at > `+moment+`, true)),
		       ARRAY(SELECT id FROM outstanding_fixes WHERE id = ANY(f.outstanding) AND (id = f.fix_id OR f.kind = 'update' AND update = f.package))
		FROM (SELECT m.ref, m.master, m.id, f.kind, f.package, f.from_at, f.listed_at, f.until_at, f.withdrawn, p.groups, p.policies, p.outstanding, f.fix_id,
		             coalesce(e.upgrade_id, f.upgrade_id) AS upgrade_id, CASE WHEN e.upgrade_id IS NULL THEN f.rating_id ELSE e.rating_id END AS rating_id,
		             coalesce(e.security, f.security) AS security,
		             coalesce(e.state, f.state) AS state, coalesce(e.earlier_severity, f.earlier_severity) AS earlier_severity`+
		findingSource+filter.Where()+order+page.SQL()+`) f
		LEFT JOIN LATERAL (SELECT source, installed, candidate FROM upgrades WHERE id = f.upgrade_id LIMIT 1) g ON true
		LEFT JOIN LATERAL (SELECT severity, advisories, cves FROM ratings WHERE id = f.rating_id LIMIT 1) r ON true`+order, args...)
	type row struct {
		Finding
		ref         int64
		listedAt    time.Time
		policies    []int64
		exemptions  []MinionExemption
		exclusions  []string
		outstanding []int32
	}
	found, err := pgx.CollectRows(rows, func(scanned pgx.CollectableRow) (r row, err error) {
		err = scanned.Scan(&r.ref, &r.listedAt, &r.Minion.Master, &r.Minion.ID, &r.Kind, &r.Package, &r.Source, &r.Security, &r.Severity, &r.EarlierSeverity, &r.State, &r.Since,
			&r.Installed, &r.Candidate, &r.Advisories, &r.CVEs, &r.FixedAt, &r.withdrawn, &r.policies, &r.exemptions, &r.exclusions, &r.outstanding)
		return r, err
	})
	if err != nil {
		return nil, fmt.Errorf("read findings: %w", err)
	}
	versions, err := s.readVersions(ctx, q)
	if err != nil {
		return nil, err
	}
	var ended []Ended
	var ids []int32
	for _, r := range found {
		ids = append(ids, r.outstanding...)
		if r.FixedAt != nil {
			ended = append(ended, Ended{r.ref, r.Kind, r.Package, r.listedAt, *r.FixedAt})
		}
	}
	outstanding, err := readOutstanding(ctx, s.DB, ids)
	if err != nil {
		return nil, err
	}
	var fixes []*Fix
	if len(ended) > 0 {
		if fixes, err = s.findFixes(ctx, s.DB, ended); err != nil {
			return nil, fmt.Errorf("find the rollouts that fixed findings: %w", err)
		}
	}
	findings := make([]Finding, len(found))
	for i, r := range found {
		if r.FixedAt != nil {
			r.Fix, fixes = fixes[0], fixes[1:]
		}
		r.assess(rules{Strictest(versions.of(r.policies)), r.exemptions}, slicex.Map(r.outstanding, func(id int32) Outstanding { return outstanding[id] }), r.exclusions, q.At)
		findings[i] = r.Finding
	}
	return findings, nil
}
