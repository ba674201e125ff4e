package recurring

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/rollout"
)

const resultsShown = 20

// load returns one recurrence, or all if id is nil, whoever may view them.
func load(ctx context.Context, conn postgres.Conn, id *int64) ([]Recurrence, error) {
	rows, _ := conn.Query(ctx, `
		WITH RECURSIVE wanted AS (
		    SELECT id, follows_id FROM recurrences WHERE $1::bigint IS NULL OR id = $1
		    UNION SELECT r.id, r.follows_id FROM recurrences r JOIN wanted ON r.id = wanted.follows_id)
		SELECT r.id, r.name, r.search, r.scope, r.window_id, r.lead_hours, r.options, r.change_reference, coalesce(r.follows_id, 0), r.wait_hours,
		       r.owner_id, u.username, r.state, r.stop_reason, w.name, w.rule, r.revision, r.watched_at,
		       (SELECT json_agg(latest ORDER BY latest.day DESC) FROM (
		            SELECT result.*, o.status, json_build_object('code', o.hold_code, 'text', o.hold) AS wait, o.declined_by <> '' AS declined, o.confirmed_at IS NOT NULL AS confirmed,
		                   CASE WHEN o.status = 'scheduled' THEN NOT EXISTS (SELECT FROM rollout_minions h WHERE h.rollout_id = o.id AND h.started_at IS NOT NULL) END AS postponed
		            FROM recurrence_results result LEFT JOIN rollouts o ON o.id = rollout_id
		            WHERE recurrence_id = r.id ORDER BY day DESC LIMIT $2) latest),
		       (SELECT to_json(latest) FROM (
		            SELECT a.*, username FROM standing_approvals a JOIN users ON users.id = approved_by
		            WHERE recurrence_id = r.id ORDER BY a.id DESC LIMIT 1) latest)
		FROM wanted JOIN recurrences r USING (id) JOIN users u ON u.id = r.owner_id JOIN windows w ON w.id = r.window_id
		ORDER BY lower(r.name), r.id`, id, resultsShown)
	loaded, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (r Recurrence, err error) {
		err = row.Scan(&r.ID, &r.Name, &r.Search, &r.Scope, &r.WindowID, &r.LeadHours, &r.Options, &r.ChangeReference, &r.FollowsID, &r.WaitHours,
			&r.OwnerID, &r.Owner, &r.State, &r.StopReason, &r.WindowName, &r.Schedule, &r.revision, &r.watchedAt, &r.Results, &r.Approval)
		return r, err
	})
	if err != nil {
		return nil, fmt.Errorf("read recurring rollouts: %w", err)
	}
	for i, r := range loaded {
		if at := slices.IndexFunc(loaded, func(other Recurrence) bool { return other.ID == r.FollowsID }); at >= 0 {
			loaded[i].leader = &loaded[at]
		}
	}
	var found []Recurrence
	for i := range loaded {
		if id == nil || loaded[i].ID == *id {
			if err := loaded[i].digest(ctx, conn); err != nil {
				return nil, err
			}
			found = append(found, loaded[i])
		}
	}
	return found, nil
}

// digest sets Digest. An edit elsewhere changes the rule too if it changes who is patched, when, or with what.
func (r *Recurrence) digest(ctx context.Context, conn postgres.Conn) error {
	if r.Digest != "" {
		return nil
	}
	groups, err := group.DefinitionsIn(ctx, conn, r.Search)
	if err != nil {
		return err
	}
	covered := []any{r.facts(r.OwnerID.String()), r.Schedule, groups}
	if r.leader != nil {
		if err := r.leader.digest(ctx, conn); err != nil {
			return err
		}
		covered = append(covered, r.leader.Digest)
	}
	encoded, err := json.Marshal(covered)
	sum := sha256.Sum256(encoded)
	r.Digest = hex.EncodeToString(sum[:16])
	return err
}

// Leader returns the name of the recurrence that it follows, or "".
func (r Recurrence) Leader() string {
	if r.leader == nil {
		return ""
	}
	return r.leader.Name
}

// PlannedScope is the scope of its rollouts, which a ring takes from the first ring.
func (r Recurrence) PlannedScope() rollout.Scope { return r.first().Scope }

func (r Recurrence) first() Recurrence {
	for r.leader != nil {
		r = *r.leader
	}
	return r
}
