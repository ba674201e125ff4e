package compliance

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/ability"
	"github.com/saltern/saltern/internal/clean"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/postgres"
)

// placement is what the record keeps about a minion besides its verdict.
type placement struct {
	OS       string  `json:"os"`
	Groups   []int64 `json:"groups"`
	Policies []int64 `json:"policies"`
	// Unfinished are its half-configured packages, without their architectures.
	Unfinished []string  `json:"unfinished"`
	Vague      vagueness `json:"vague"`
	// Outstanding are ids of outstanding_fixes. Matched says that its vendor's advisories, and its scan, could be gone by.
	Outstanding []int32 `json:"outstanding"`
	Matched     bool    `json:"matched"`
}

func (p placement) equal(other placement) bool {
	return p.OS == other.OS && slices.Equal(p.Groups, other.Groups) && slices.Equal(p.Policies, other.Policies) &&
		slices.Equal(p.Unfinished, other.Unfinished) && p.Vague == other.Vague && slices.Equal(p.Outstanding, other.Outstanding) && p.Matched == other.Matched
}

// storedFacts is all that is stored about a minion that is to be judged.
type storedFacts struct {
	Ref             int64
	Present, Online bool
	KeySeenAt       time.Time
	OS              string
	Groups          []int64

	Outcome                                        fleet.Scan
	NeedsSetup, Outdated                           bool
	Can                                            ability.Set
	RefreshFailed, Reboot                          bool
	Restart, Interrupted                           bool
	PendingCount                                   int
	Source                                         clean.Source
	GoodAt, ListsAt                                *time.Time
	KeptBack, HalfConfigured                       []string
	RebootSince, RestartSince, HalfConfiguredSince *time.Time
	Packages, Sources, Security                    []string
	Severities, EarlierSeverities                  []string
	States                                         []string
	Since                                          []time.Time
	Vague                                          vagueness
	Exemptions                                     []MinionExemption
	CVEs                                           map[string][]string

	// The rest is from when it was last judged. SilentFrom is the last good scan before a gap that outlasted ScanDays.
	Open       *recorded
	Forecast   []Transition
	ScanDays   int
	SilentFrom *time.Time

	// These are from its vendor's advisories.
	matched        bool
	outstanding    []Outstanding
	outstandingIDs []int32
}

// recorded is a row of the record.
type recorded struct {
	Ref   int64      `json:"minion_ref"`
	From  time.Time  `json:"from_at"`
	Until *time.Time `json:"until_at"`
	Verdict
	placement
}

// The ways to choose minions for readStoredFacts, whose argument is $1.
const (
	// chosenByQueue takes as many off the queue, however often each is in it, and adds those whose time has come.
	chosenByQueue = `WITH chosen AS (
			(SELECT DISTINCT minion_ref FROM compliance_queue ORDER BY minion_ref LIMIT $1) UNION
			(SELECT minion_ref FROM compliance_standings WHERE next_at <= $2 ORDER BY next_at LIMIT $1)),
		taken AS (DELETE FROM compliance_queue WHERE minion_ref = ANY(ARRAY(SELECT minion_ref FROM chosen)) RETURNING *),
		gaps AS MATERIALIZED (SELECT * FROM taken WHERE gap_from IS NOT NULL)`
	chosenByRef = `WITH chosen AS (SELECT unnest($1::bigint[]) AS minion_ref), gaps AS (SELECT * FROM compliance_queue WHERE false)`
)

// exemptionJSON is the exemption x as a MinionExemption.
const exemptionJSON = "jsonb_build_object('ID', x.id, 'Package', x.package, 'Vulnerability', x.vulnerability, 'Expires', x.expires_at)"

// readStoredFacts is one statement, so that no scan is seen in part.
func (s *Service) readStoredFacts(ctx context.Context, conn postgres.Conn, chosen string, argument any, now time.Time) ([]storedFacts, error) {
	rows, _ := conn.Query(ctx, chosen+`
		SELECT m.ref, m.bucket = 'accepted' AND m.removed_at IS NULL AND m.master = ANY($3), m.online, m.key_seen_at,
		       trim(m.os || ' ' || m.osrelease),
		       ARRAY(SELECT g.id FROM groups g WHERE g.deleted_at IS NULL AND (SELECT true FROM group_members gm
		             WHERE gm.group_id = g.id AND gm.minion_ref = m.ref AND gm.until_at IS NULL) ORDER BY g.id),
		       coalesce(s.outcome, 'unknown'), coalesce(s.needs_setup, false), coalesce(s.outdated, false),
		       s.contract, coalesce(s.refresh_error <> '', false), coalesce(s.reboot_required, false),
		       coalesce(s.stale_services <> '{}', false), coalesce(s.interrupted, false),
		       coalesce(s.pending_count, 0), coalesce((SELECT source FROM scan_sources WHERE minion_ref = m.ref), '{}'),
		       s.good_at, s.lists_updated_at, s.kept_back, s.half_configured,
		       f.reboot_since, f.restart_since, f.half_configured_since,
		       u.packages, u.sources, u.security, u.severities, u.earlier_severities, u.states, u.since, coalesce(u.vague, 0),
		       exempt.list,
		       CASE WHEN exempt.vulnerability THEN (SELECT jsonb_object_agg(p.package, r.cves) FROM pending_updates p JOIN ratings r ON r.id = p.rating_id
		            WHERE p.minion_ref = m.ref AND p.until_at IS NULL) END,
		       (SELECT to_jsonb(p) FROM compliance_periods p WHERE p.minion_ref = m.ref ORDER BY p.from_at DESC LIMIT 1),
		       c.forecast, coalesce(c.scan_days, 0),
		       (SELECT min(gap_from) FROM gaps WHERE gaps.minion_ref = m.ref AND gap_until - gap_from > c.scan_days * interval '24 hours')
		FROM minions m
		LEFT JOIN LATERAL (SELECT * FROM scans WHERE minion_ref = m.ref LIMIT 1) s ON true
		LEFT JOIN LATERAL (SELECT * FROM compliance_standings WHERE minion_ref = m.ref LIMIT 1) c ON true
		CROSS JOIN LATERAL (SELECT min(from_at) FILTER (WHERE kind = 'reboot') AS reboot_since, min(from_at) FILTER (WHERE kind = 'restart') AS restart_since,
		                           min(from_at) FILTER (WHERE kind = 'half_configured') AS half_configured_since
		    FROM minion_findings WHERE minion_ref = m.ref AND until_at IS NULL) f
		CROSS JOIN LATERAL (SELECT array_agg(p.package) AS packages, array_agg(g.source) AS sources, array_agg(p.security) AS security,
		        array_agg(coalesce(r.severity, '')) AS severities, array_agg(p.earlier_severity) AS earlier_severities,
		        array_agg(p.state) AS states, array_agg(p.from_at) AS since,
		        max(CASE WHEN p.security = 'no' OR r.cves <> '{}' THEN 0 WHEN p.security = 'unknown' AND g.scheme = 'rpm' THEN 2 ELSE 1 END) AS vague
		    FROM pending_updates p CROSS JOIN LATERAL (SELECT source, scheme FROM upgrades WHERE id = p.upgrade_id LIMIT 1) g
		    LEFT JOIN LATERAL (SELECT severity, cves FROM ratings WHERE id = p.rating_id LIMIT 1) r ON true
		    WHERE p.minion_ref = m.ref AND p.until_at IS NULL) u
		CROSS JOIN LATERAL (SELECT jsonb_agg(`+exemptionJSON+` ORDER BY x.id) AS list, bool_or(x.vulnerability <> '') AS vulnerability
		    FROM exemption_minions em JOIN exemptions x ON x.id = em.exemption_id
		    WHERE em.minion_ref = m.ref AND x.approved_at IS NOT NULL AND x.ended_at IS NULL AND x.expires_at > $2) exempt
		WHERE m.ref = ANY(ARRAY(SELECT minion_ref FROM chosen))`, argument, now, s.Masters.Names())
	minions, err := pgx.CollectRows(rows, pgx.RowToStructByPos[storedFacts])
	if err != nil {
		return nil, fmt.Errorf("read the minions to judge: %w", err)
	}
	return minions, nil
}

func (d storedFacts) facts(limits Limits) Facts {
	facts := Facts{Limits: limits, Exemptions: d.Exemptions, Blind: d.blind(), ScannedAt: d.GoodAt, HalfConfigured: d.HalfConfigured, CVEs: d.CVEs, Outstanding: d.outstanding,
		Interrupted: d.Interrupted, Sight: clean.Sight{Source: d.Source, ListsAt: d.ListsAt, Can: d.Can, RefreshFailed: d.RefreshFailed}}
	facts.UnnamedUpdates = d.PendingCount > len(d.Packages) ||
		slices.ContainsFunc(d.KeptBack, func(name string) bool { return !slices.Contains(d.Packages, name) })
	if d.Reboot {
		facts.RebootSince = cmp.Or(d.RebootSince, d.GoodAt)
	}
	if d.Restart {
		facts.RestartSince = cmp.Or(d.RestartSince, d.GoodAt)
	}
	for i, name := range d.Packages {
		facts.Updates = append(facts.Updates, Update{Package: name, Source: d.Sources[i], Security: d.Security[i],
			Severity: d.Severities[i], EarlierSeverity: d.EarlierSeverities[i], State: d.States[i], Since: d.Since[i]})
	}
	// Of two updates with one deadline, the same one must be named each time.
	slices.SortFunc(facts.Updates, func(a, b Update) int { return strings.Compare(a.Package, b.Package) })
	return facts
}

func (d storedFacts) blind() Cause {
	return clean.Scan{Attempted: d.Outcome != fleet.ScanUnknown, Good: d.Outcome == fleet.ScanOK && d.GoodAt != nil, Online: d.Online,
		NeedsSetup: d.NeedsSetup, Unsupported: d.Outcome == fleet.ScanUnsupported,
		Replaced: d.GoodAt != nil && d.GoodAt.Before(d.KeySeenAt), BeingPatched: d.Outdated}.Blind()
}
