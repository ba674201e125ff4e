package demo

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/rollout"
)

// deed is an audit record to be made.
type deed struct {
	At                time.Time
	Name              string
	UserID            *uuid.UUID
	Username          string
	RolloutID         int64
	Reference         string
	Minions           []string
	Succeeded, Failed int
}

// auditRollouts gives the invented rollouts the records that real ones have. They go through the log itself, so its chain holds.
func auditRollouts(ctx context.Context, db *postgres.DB) error {
	// Only an invented rollout has been confirmed without ever sending a job.
	rows, _ := db.Query(ctx, `
		WITH invented AS (SELECT * FROM rollouts r WHERE finished_at IS NOT NULL AND confirmed_at IS NOT NULL AND NOT EXISTS (SELECT FROM rollout_jobs WHERE rollout_id = r.id)),
		deeds AS (
			SELECT r.id, d.* FROM invented r, LATERAL (VALUES (created_at, 'rollout.create', created_by, NULL::integer), (confirmed_at, 'rollout.confirm', confirmed_by, NULL),
				(approved_at, 'rollout.approve', approved_by, NULL), (finished_at, 'rollout.finish', NULL, NULL)) d (at, name, user_id, wave)
			UNION ALL SELECT r.id, min(started_at), 'patch.apply', acting_for, wave FROM invented r JOIN rollout_minions ON rollout_id = r.id GROUP BY r.id, acting_for, wave)
		SELECT d.at, d.name, d.user_id, coalesce(u.username, ''), d.id, r.change_reference, array_agg(m.id ORDER BY m.id),
		       count(*) FILTER (WHERE h.status = 'succeeded'), count(*) FILTER (WHERE h.status = 'failed')
		FROM deeds d JOIN invented r USING (id) LEFT JOIN users u ON u.id = d.user_id
		JOIN rollout_minions h ON h.rollout_id = d.id AND h.wave = coalesce(d.wave, h.wave) JOIN minions m ON m.ref = h.minion_ref
		GROUP BY 1, 2, 3, 4, 5, 6, d.wave ORDER BY 1, 5`)
	deeds, err := pgx.CollectRows(rows, pgx.RowToStructByPos[deed])
	if err != nil {
		return err
	}
	return db.Tx(ctx, func(tx pgx.Tx) error {
		for _, d := range deeds {
			actor, action, outcome := d.record()
			if err := audit.NewLog(db, func() time.Time { return d.At }, nil).Record(ctx, tx, actor, action, outcome); err != nil {
				return err
			}
		}
		return nil
	})
}

func (d deed) record() (permit.Actor, audit.Action, audit.Outcome) {
	actor, outcome := permit.System(), audit.Success("")
	if d.UserID != nil {
		actor = permit.Actor{UserID: *d.UserID, Username: d.Username}
	}
	actor.Via = "demo"
	action := audit.Action{Name: d.Name, Resource: rollout.Resource(d.RolloutID), Minions: d.Minions, ChangeReference: d.Reference}
	switch d.Name {
	case "rollout.create":
		action.ChangeReference, outcome.Code = "", http.StatusCreated
	case "rollout.confirm":
		outcome.Code = http.StatusAccepted
	case "patch.apply", "rollout.finish":
		if outcome.Message = fmt.Sprintf("%d succeeded", d.Succeeded); d.Failed > 0 {
			outcome = audit.Outcome{Result: audit.Failed, Code: http.StatusBadGateway, Message: fmt.Sprintf("%d failed, %s", d.Failed, outcome.Message)}
		}
	}
	return actor, action, outcome
}
