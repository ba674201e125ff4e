// Package notify sends mail and webhooks to the destinations that admins set.
package notify

import (
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/prose"
	"github.com/saltern/saltern/internal/schedule"
)

// Topic is signalled when a destination or a delivery changes.
const Topic postgres.Topic = "notifications"

// deliverTask has a destination's id as its subject, so a slow one holds up no other.
const deliverTask schedule.Kind = "notify.deliver"

const (
	maxTitleBytes = 200
	maxTextBytes  = 2500
)

// Message is plain text, whoever wrote it. A long title or text is cut.
type Message struct {
	Kind        Kind
	Title, Text string
	// Path is the page to link to, from the console's root, such as "/keys".
	Path string
	// Minions are the refs of those that it is about. Without any, it is about the site as a whole,
	// and reaches no destination that is limited to groups.
	// Title and Text say nothing of any other minion.
	Minions []int64 `db:"-"`
	Share   Share   `db:"-"`
}

// Send queues message for every destination that chose its kind. Nothing leaves
// unless conn's transaction commits.
func Send(ctx context.Context, conn postgres.Conn, message Message) error {
	if !slices.Contains(Kinds(), message.Kind) {
		return fmt.Errorf("%q is not a kind of notification", message.Kind)
	}
	if len(message.Minions) > 0 {
		if err := leaveToShare(ctx, conn, message); err != nil {
			return fmt.Errorf("queue a notification for groups: %w", err)
		}
	}
	return queue(ctx, conn, message, nil)
}

// queue adds a delivery for one destination or, with nil, for each that hears of the whole fleet.
func queue(ctx context.Context, conn postgres.Conn, message Message, only *uuid.UUID) error {
	// The lock keeps a destination that is being deleted from failing the caller's transaction.
	rows, _ := conn.Query(ctx, `
		WITH chosen AS (
			SELECT id, digest AND $6 <= (SELECT count(*) FROM (
				SELECT FROM notify_deliveries WHERE destination = t.id AND kind = $1 AND created_at > now() - $7::interval LIMIT $6) lately) AS held
			FROM notify_destinations t WHERE $1 = ANY(kinds) AND coalesce(id = $5, group_ids = '{}') ORDER BY id FOR KEY SHARE)
		INSERT INTO notify_deliveries (destination, kind, title, body, path, held, due_at)
		SELECT id, $1, $2, $3, $4, held, CASE WHEN held THEN now() + $7::interval ELSE now() END FROM chosen
		RETURNING destination`,
		string(message.Kind), prose.OneLine(postgres.Clip(message.Title, maxTitleBytes)), postgres.Clip(message.Text, maxTextBytes), postgres.Text(message.Path),
		only, SentAtOnce, DigestWait)
	destinations, err := pgx.CollectRows(rows, pgx.RowTo[uuid.UUID])
	if err != nil {
		return fmt.Errorf("queue a notification: %w", err)
	}
	for _, id := range destinations {
		if err := schedule.Wake(ctx, conn, deliverTask, id.String()); err != nil {
			return err
		}
	}
	if len(destinations) == 0 {
		return nil
	}
	return postgres.Signal(ctx, conn, Topic)
}
