package fleet

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
)

const (
	// StaleAfter is the age at which snapshot data gets a warning.
	StaleAfter = 10 * time.Minute
	// StaleListsAfter is the age at which package lists are too old to prove a host up to date.
	StaleListsAfter = 7 * 24 * time.Hour
	// A scan is stale once it has missed this many polls.
	staleScanIntervals = 3
	maxSearchBytes     = 1000
)

// Need is a patch-related reason to look at a minion.
type Need string

// The needs. A minion whose scan is not ScanOK has only NeedUnknown, and perhaps NeedSetup.
const (
	NeedUpdates    Need = "updates"
	NeedSecurity   Need = "security"
	NeedReboot     Need = "reboot"
	NeedAttention  Need = "attention"
	NeedStaleLists Need = "stale_lists"
	NeedUnknown    Need = "unknown"
	NeedSetup      Need = "setup"
	NeedNothing    Need = "clean"
)

func needConditions() map[Need]string {
	return map[Need]string{
		NeedUpdates:    "scan.state = 'ok' AND s.patching_needed",
		NeedSecurity:   "scan.state = 'ok' AND s.security_count > 0",
		NeedReboot:     "scan.state = 'ok' AND s.reboot_required",
		NeedAttention:  "scan.state = 'ok' AND s.needs_attention",
		NeedStaleLists: "scan.state = 'ok' AND scan.stale_lists",
		NeedUnknown:    "scan.state <> 'ok'",
		NeedSetup:      "s.needs_setup",
		NeedNothing:    "scan.state = 'ok' AND NOT (s.patching_needed OR s.reboot_required OR s.needs_attention OR scan.stale_lists)",
	}
}

func sortColumns() map[string]string {
	return map[string]string{
		"id":        "m.id",
		"status":    "m.status",
		"os":        "m.os || ' ' || m.osrelease",
		"updates":   "CASE WHEN scan.state = 'ok' THEN s.pending_count END",
		"security":  "CASE WHEN scan.state = 'ok' THEN s.security_count END",
		"oldest":    "CASE WHEN scan.state = 'ok' THEN s.oldest_pending_at END",
		"kept_back": "CASE WHEN scan.state = 'ok' THEN cardinality(s.kept_back) END",
		"held":      "CASE WHEN scan.state = 'ok' THEN cardinality(s.held) END",
		"upgraded":  "s.last_upgrade_at",
		"lists":     "s.lists_updated_at",
		"scanned":   "s.attempted_at",
	}
}

// Query selects minions. Zero fields select everything.
type Query struct {
	// Search is words that must each appear in the id, OS or IP address.
	Search string
	Status Status
	Need   Need
	Refs   []int64
	// Patchable keeps the accepted minions whose updates the actor may view.
	Patchable bool
	// Sort is a column's name, with a leading "-" for descending. The default is "id".
	Sort string
	Page postgres.Page
}

// Counts are the totals behind a list's count cards.
type Counts struct {
	// Matching obeys the whole query. The others ignore its Status and Need.
	Matching, Total int
	ByStatus        map[Status]int
	ByNeed          map[Need]int
}

// List returns the minions that match and that the actor may view.
func (s *Service) List(ctx context.Context, actor permit.Actor, query Query) ([]Minion, error) {
	filter, from, err := s.selection(actor, query)
	if err != nil {
		return nil, err
	}
	narrowing, err := query.narrowing(filter)
	if err != nil {
		return nil, err
	}
	filter.Add(narrowing)
	order, err := query.order()
	if err != nil {
		return nil, err
	}
	staleBefore := filter.Param(s.Now().Add(-StaleAfter))
	rows, _ := s.DB.Query(ctx, `
		SELECT m.ref, m.master, m.id, m.status, m.fingerprint, m.ip, m.os, m.os_family, m.osrelease, m.kernel,
		       m.kernelrelease, m.virtual_type, m.num_cpus, m.mem_total_mb, m.saltversion,
		       CASE WHEN m.online THEN polled.presence ELSE m.last_seen_at END,
		       refreshed.at, coalesce(refreshed.at < `+staleBefore+`, true),
		       scan.state, s.attempted_at, coalesce(s.failure_kind, ''), coalesce(s.failure_text, ''),
		       coalesce(s.needs_setup, false), s.good_at, coalesce(s.pending_count, 0), s.security_count,
		       coalesce(s.patching_needed, false), coalesce(s.reboot_required, false), coalesce(s.needs_attention, false),
		       coalesce(cardinality(s.kept_back), 0), coalesce(cardinality(s.held), 0),
		       s.oldest_pending_at, s.lists_updated_at, s.last_upgrade_at, scan.stale_lists`+
		from+`
		JOIN (SELECT master, max(last_success_at) FILTER (WHERE name = 'keys') AS keys,
		             max(last_success_at) FILTER (WHERE name = 'presence') AS presence,
		             max(last_success_at) FILTER (WHERE name = 'grains') AS grains
		      FROM pollers GROUP BY master) polled ON polled.master = m.master
		CROSS JOIN LATERAL (SELECT CASE WHEN m.bucket <> 'accepted' THEN polled.keys ELSE least(polled.keys, polled.presence,
		    CASE WHEN m.grains_current THEN greatest(polled.grains, m.grains_at) ELSE m.grains_at END) END AS at) refreshed`+
		filter.Where()+" ORDER BY "+order+query.Page.SQL(), filter.Args...)
	minions, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Minion])
	if err != nil {
		return nil, fmt.Errorf("list minions: %w", err)
	}
	return minions, nil
}

// Count returns the totals for a query, in one pass over the minions.
func (s *Service) Count(ctx context.Context, actor permit.Actor, query Query) (Counts, error) {
	filter, from, err := s.selection(actor, query)
	if err != nil {
		return Counts{}, err
	}
	narrowing, err := query.narrowing(filter)
	if err != nil {
		return Counts{}, err
	}
	var byStatus, byNeed []string
	for _, status := range []Status{Online, Offline, Pending, Rejected, Denied} {
		byStatus = append(byStatus, fmt.Sprintf("'%s', count(*) FILTER (WHERE m.status = '%[1]s')", status))
	}
	for _, need := range []Need{NeedUpdates, NeedSecurity, NeedReboot, NeedAttention, NeedStaleLists, NeedUnknown, NeedSetup, NeedNothing} {
		byNeed = append(byNeed, fmt.Sprintf("'%s', count(*) FILTER (WHERE m.bucket = 'accepted' AND %s)", need, needConditions()[need]))
	}
	var counts Counts
	err = s.DB.QueryRow(ctx, "SELECT count(*) FILTER (WHERE "+narrowing+"), count(*), json_build_object("+
		strings.Join(byStatus, ", ")+"), json_build_object("+strings.Join(byNeed, ", ")+")"+from+filter.Where(), filter.Args...).
		Scan(&counts.Matching, &counts.Total, &counts.ByStatus, &counts.ByNeed)
	if err != nil {
		return Counts{}, fmt.Errorf("count minions: %w", err)
	}
	return counts, nil
}

// selection returns the FROM clause and the conditions that List and Count share.
func (s *Service) selection(actor permit.Actor, query Query) (*postgres.Filter, string, error) {
	if err := actor.Require(permit.ViewMinion); err != nil {
		return nil, "", err
	}
	if len(query.Search) > maxSearchBytes {
		return nil, "", fault.New(fault.Invalid, "search_too_long", "A search has at most %d characters.", maxSearchBytes)
	}
	f := &postgres.Filter{}
	f.Add("m.removed_at IS NULL AND m.master = ANY(" + f.Param(s.Masters.Names()) + ")")
	f.Scope("m.id", actor.Scope(permit.ViewMinion))
	if query.Patchable {
		if err := actor.Require(permit.ViewInventory); err != nil {
			return nil, "", err
		}
		f.Add("m.bucket = 'accepted'")
		f.Scope("m.id", actor.Scope(permit.ViewInventory))
	}
	if query.Refs != nil {
		f.Add("m.ref = ANY(" + f.Param(query.Refs) + ")")
	}
	for word := range strings.FieldsSeq(query.Search) {
		f.Add(`concat_ws(' ', m.id COLLATE "default", m.os, m.os_family, m.osrelease, m.ip) ILIKE ` + f.Param(postgres.Contains(word)))
	}
	// A good scan stops counting once it is old, the host has gone silent, or another machine holds the id.
	from := ` FROM minions m
		LEFT JOIN scans s ON s.minion_ref = m.ref AND m.id ~ ALL(` + f.Param(actor.Scope(permit.ViewInventory)) + `::text[])
		CROSS JOIN LATERAL (SELECT CASE
			WHEN s.outcome IS DISTINCT FROM 'ok' THEN coalesce(s.outcome, 'unknown')
			WHEN s.outdated OR NOT m.online OR s.good_at < m.key_seen_at
			  OR s.good_at < ` + f.Param(s.Now().Add(-staleScanIntervals*s.poller(PollPatches).Interval)) + ` THEN 'stale'
			ELSE 'ok' END AS state,
			coalesce(s.lists_updated_at < ` + f.Param(s.Now().Add(-StaleListsAfter)) + `, false) AS stale_lists) scan`
	return f, from, nil
}

// narrowing returns the condition for the query's Status and Need.
func (q Query) narrowing(f *postgres.Filter) (string, error) {
	condition := "true"
	if q.Status != "" {
		condition += " AND m.status = " + f.Param(postgres.Text(string(q.Status)))
	}
	if q.Need != "" {
		need, known := needConditions()[q.Need]
		if !known {
			return "", fault.New(fault.Invalid, "unknown_filter", "There is no filter %q.", q.Need)
		}
		condition += " AND m.bucket = 'accepted' AND " + need
	}
	return condition, nil
}

func (q Query) order() (string, error) {
	name, descending := strings.CutPrefix(q.Sort, "-")
	if name == "" {
		return "m.id, m.master", nil
	}
	column, known := sortColumns()[name]
	if !known {
		return "", fault.New(fault.Invalid, "unknown_sort", "Minions cannot be sorted by %q.", name)
	}
	if descending {
		column += " DESC"
	}
	return column + " NULLS LAST, m.id, m.master", nil
}

// Freshness says how old the snapshot is as a whole.
type Freshness struct {
	// Refreshed is the oldest of the last good keys, presence and grains polls.
	Refreshed *time.Time
	// Stale is also true while one of those has never succeeded.
	Stale bool
}

// Freshness goes by the pollers, so that one dead minion does not make the whole list stale.
func (s *Service) Freshness(ctx context.Context) (Freshness, error) {
	statuses, err := s.Pollers(ctx)
	var freshness Freshness
	for _, status := range statuses {
		if status.Name != PollKeys && status.Name != PollPresence && status.Name != PollGrains {
			continue
		}
		if status.LastSuccess == nil || s.Now().Sub(*status.LastSuccess) > StaleAfter {
			freshness.Stale = true
		}
		if status.LastSuccess != nil && (freshness.Refreshed == nil || status.LastSuccess.Before(*freshness.Refreshed)) {
			freshness.Refreshed = status.LastSuccess
		}
	}
	return freshness, err
}
