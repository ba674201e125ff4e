package fleet

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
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
	// idleScanSeconds stands in for the interval of a scan poller that is off.
	idleScanSeconds = 30 * 60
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
		NeedUpdates:    scanned("s.patching_needed"),
		NeedSecurity:   scanned("s.security_count > 0"),
		NeedReboot:     scanned("s.reboot_required"),
		NeedAttention:  scanned("s.needs_attention"),
		NeedStaleLists: scanned("scan.stale_lists"),
		NeedUnknown:    "scan.state <> 'ok'",
		NeedSetup:      "coalesce(s.needs_setup, false)",
		NeedNothing:    "scan.state = 'ok' AND NOT (s.patching_needed OR s.reboot_required OR s.needs_attention OR scan.stale_lists)",
	}
}

// sortColumns gives the keys of each order. What is not known is NULL, and comes last both ways.
func sortColumns() map[string][]string {
	return map[string][]string{
		"id":     {"lower(m.id)", "m.id"},
		"status": {"array_position(ARRAY['online', 'offline', 'pending', 'rejected', 'denied'], m.status)"},
		"os":     {"nullif(lower(m.os), '')", versionOf("m.osrelease")},
		"ip":     {addressColumn},
		"salt":   {versionOf("m.saltversion")},
		"seen":   {"refreshed.seen_at"},
		// From most to least in need of a look.
		"patches": {`CASE WHEN m.bucket <> 'accepted' THEN NULL WHEN scan.state <> 'ok' THEN 0 WHEN s.patching_needed THEN 1
			WHEN s.needs_attention THEN 2 WHEN s.reboot_required THEN 3 WHEN scan.stale_lists THEN 4 ELSE 5 END`, "scan.state"},
		"updates":   {scanned("s.pending_count")},
		"security":  {scanned("s.security_count")},
		"oldest":    {scanned("s.oldest_pending_at")},
		"kept_back": {scanned("cardinality(s.kept_back)")},
		"held":      {scanned("cardinality(s.held)")},
		"upgraded":  {"s.last_upgrade_at"},
		"lists":     {"s.lists_updated_at"},
		"scanned":   {"s.attempted_at"},
	}
}

// Query selects minions. Zero fields select everything.
type Query struct {
	// Search is plain words and terms such as os:Ubuntu; see docs/minions.md.
	// One that cannot be read is a fault with the code BadSearch.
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
	filter, from, err := s.selection(ctx, actor, query)
	if err != nil {
		return nil, err
	}
	narrowing, err := query.narrowing()
	if err != nil {
		return nil, err
	}
	filter.Add(narrowing)
	order, err := query.order()
	if err != nil {
		return nil, err
	}
	rows, _ := s.DB.Query(ctx, `
		SELECT m.ref, m.master, m.id, m.status, m.fingerprint, m.ip, m.os, m.os_family, m.osrelease, m.kernel,
		       m.kernelrelease, m.virtual_type, m.num_cpus, m.mem_total_mb, m.saltversion,
		       refreshed.seen_at, refreshed.at, refreshed.stale,
		       scan.state, s.attempted_at, coalesce(s.failure_kind, ''), coalesce(s.failure_text, ''),
		       coalesce(s.needs_setup, false), s.good_at, coalesce(s.pending_count, 0), s.security_count,
		       coalesce(s.patching_needed, false), coalesce(s.reboot_required, false), coalesce(s.needs_attention, false),
		       coalesce(cardinality(s.kept_back), 0), coalesce(cardinality(s.held), 0),
		       s.oldest_pending_at, s.lists_updated_at, s.last_upgrade_at, scan.stale_lists`+
		from+filter.Where()+" ORDER BY "+order+query.Page.SQL(), filter.Args...)
	minions, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Minion])
	if err != nil {
		return nil, fmt.Errorf("list minions: %w", err)
	}
	return minions, nil
}

// Count returns the totals for a query, in one pass over the minions.
func (s *Service) Count(ctx context.Context, actor permit.Actor, query Query) (Counts, error) {
	filter, from, err := s.selection(ctx, actor, query)
	if err != nil {
		return Counts{}, err
	}
	narrowing, err := query.narrowing()
	if err != nil {
		return Counts{}, err
	}
	var byStatus, byNeed []string
	for _, status := range Statuses() {
		byStatus = append(byStatus, fmt.Sprintf("'%s', count(*) FILTER (WHERE m.status = '%[1]s')", status))
	}
	for _, need := range slices.Sorted(maps.Keys(needConditions())) {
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

// Export is List for a file that leaves the console: every page, with an audit record.
func (s *Service) Export(ctx context.Context, actor permit.Actor, query Query) ([]Minion, error) {
	action := audit.Action{Name: "minion.export", Resource: "minion:*", Args: map[string]any{
		"search": postgres.Clip(query.Search, maxSearchLength), "status": string(query.Status), "need": string(query.Need)}}
	query.Page = postgres.Page{}
	minions, err := s.List(ctx, actor, query)
	if err != nil {
		return nil, s.Audit.Refuse(ctx, actor, action, err)
	}
	if err := s.Audit.Record(ctx, s.DB, actor, action, audit.Success("")); err != nil {
		return nil, err
	}
	return minions, nil
}

// Match returns the refs of all the minions that a search finds, whoever may view
// them. It is for background work, and its result must not reach a user unfiltered.
func (s *Service) Match(ctx context.Context, conn postgres.Conn, search string) ([]int64, error) {
	filter, from, err := s.source(ctx, conn, search, []string{})
	if err != nil {
		return nil, err
	}
	rows, _ := conn.Query(ctx, "SELECT m.ref"+from+filter.Where(), filter.Args...)
	refs, err := pgx.CollectRows(rows, pgx.RowTo[int64])
	if err != nil {
		return nil, fmt.Errorf("match minions: %w", err)
	}
	return refs, nil
}

// narrowing returns the condition for the query's Status and Need.
func (q Query) narrowing() (string, error) {
	condition := "true"
	if q.Status != "" {
		status, known := statusConditions()[string(q.Status)]
		if !known {
			return "", fault.New(fault.Invalid, "unknown_filter", "There is no status %q.", q.Status)
		}
		condition += " AND " + status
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
	name, descending := strings.CutPrefix(cmp.Or(q.Sort, "id"), "-")
	keys, known := sortColumns()[name]
	if !known {
		return "", fault.New(fault.Invalid, "unknown_sort", "Minions cannot be sorted by %q.", name)
	}
	direction := " NULLS LAST, "
	if descending {
		direction = " DESC" + direction
	}
	return strings.Join(keys, direction) + direction + "lower(m.id), m.id, m.master", nil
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
