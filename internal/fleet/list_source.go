package fleet

import (
	"context"
	"fmt"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
)

// selection returns the FROM clause and the conditions that List and Count share.
func (s *Service) selection(ctx context.Context, actor permit.Actor, query Query) (*postgres.Filter, string, error) {
	if err := actor.Require(permit.ViewMinion); err != nil {
		return nil, "", err
	}
	if query.Patchable {
		if err := actor.Require(permit.ViewInventory); err != nil {
			return nil, "", err
		}
	}
	f, from, err := s.source(ctx, s.DB, query.Search, actor.Scope(permit.ViewInventory))
	if err != nil {
		return nil, "", err
	}
	f.Scope("m.id", actor.Scope(permit.ViewMinion))
	if query.Patchable {
		f.Add("m.bucket = 'accepted'")
		f.Scope("m.id", actor.Scope(permit.ViewInventory))
	}
	if query.Refs != nil {
		f.Add("m.ref = ANY(" + f.Param(query.Refs) + ")")
	}
	return f, from, nil
}

// source returns the FROM clause and the conditions for a search. Scans outside scanScope count as unknown.
func (s *Service) source(ctx context.Context, conn postgres.Conn, search string, scanScope []string) (*postgres.Filter, string, error) {
	f, now := &postgres.Filter{}, s.Now()
	f.Add("m.removed_at IS NULL AND m.master = ANY(" + f.Param(s.Masters.Names()) + ")")
	if err := (searchSQL{f, now}).add(search); err != nil {
		return nil, "", err
	}
	if err := checkGroups(ctx, conn, GroupsIn(search)); err != nil {
		return nil, "", err
	}
	// A good scan stops counting once it is old, the host has gone silent, or another machine holds the id.
	// A row is stale when one of its polls is old or has never happened. Only an accepted minion has all three.
	return f, ` FROM minions m
		LEFT JOIN (SELECT master, max(last_success_at) FILTER (WHERE name = 'keys') AS keys,
			max(last_success_at) FILTER (WHERE name = 'presence') AS presence,
			max(last_success_at) FILTER (WHERE name = 'grains') AS grains,
			` + f.Param(now) + `::timestamptz - make_interval(secs => ` + strconv.Itoa(staleScanIntervals) + ` * coalesce(
				max(interval_seconds) FILTER (WHERE name = 'patches' AND interval_seconds > 0), ` + strconv.Itoa(idleScanSeconds) + `)) AS scans_expire
			FROM pollers GROUP BY master) poll ON poll.master = m.master
		LEFT JOIN minion_grains g ON g.minion_ref = m.ref
		LEFT JOIN scans s ON s.minion_ref = m.ref AND m.id ~ ALL(` + f.Param(scanScope) + `::text[])
		CROSS JOIN LATERAL (SELECT CASE
			WHEN s.outcome IS DISTINCT FROM 'ok' THEN coalesce(s.outcome, 'unknown')
			WHEN s.outdated OR NOT m.online OR s.good_at < m.key_seen_at OR s.good_at < poll.scans_expire THEN 'stale'
			ELSE 'ok' END AS state,
			coalesce(s.refresh_error <> '' OR coalesce(s.lists_updated_at < ` + f.Param(now.Add(-StaleListsAfter)) + `, s.contract > 0), false) AS stale_lists) scan
		CROSS JOIN LATERAL (SELECT poll.keys,
			CASE WHEN m.bucket = 'accepted' THEN poll.presence ELSE poll.keys END AS presence,
			CASE WHEN m.bucket <> 'accepted' THEN poll.keys
			     WHEN m.grains_current THEN greatest(poll.grains, m.grains_at) ELSE m.grains_at END AS grains) polled
		CROSS JOIN LATERAL (SELECT least(polled.keys, polled.presence, polled.grains) AS at,
			num_nulls(polled.keys, polled.presence, polled.grains) > 0
			  OR least(polled.keys, polled.presence, polled.grains) < ` + f.Param(now.Add(-StaleAfter)) + ` AS stale,
			CASE WHEN m.online THEN greatest(poll.presence, m.last_seen_at) ELSE m.last_seen_at END AS seen_at) refreshed`, nil
}

// checkGroups refuses a misspelt group, whose negation would match every minion.
func checkGroups(ctx context.Context, conn postgres.Conn, names []string) error {
	if len(names) == 0 {
		return nil
	}
	rows, _ := conn.Query(ctx, `SELECT wanted FROM unnest($1::text[]) wanted
		WHERE NOT EXISTS (SELECT FROM groups WHERE deleted_at IS NULL AND lower(name) = lower(wanted))`, names)
	unknown, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return fmt.Errorf("find groups: %w", err)
	}
	if len(unknown) > 0 {
		return mistake("There is no group called %s. Put a name with spaces in quotes.", fault.Names(unknown))
	}
	return nil
}
