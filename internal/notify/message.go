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

// Kind is the occasion of a message. Each destination chooses its kinds.
type Kind string

// The kinds.
const (
	ApprovalNeeded Kind = "approval_needed"
	StartingSoon   Kind = "starting_soon"
	Paused         Kind = "paused"
	Finished       Kind = "finished"
	PendingKeys    Kind = "pending_keys"

	// Planned announces a plan that will run by itself under a standing approval.
	Planned Kind = "planned"
	// Missed says that a planned run did not happen.
	Missed Kind = "missed"

	ExemptionRequested Kind = "exemption_requested"
	ExemptionDecided   Kind = "exemption_decided"
	ExemptionExpiring  Kind = "exemption_expiring"

	ReportFailed Kind = "report_failed"

	NewVulnerabilities Kind = "new_vulnerabilities"

	// Test is sent only by Service.Test, and cannot be chosen.
	Test Kind = "test"
)

// Kinds lists what a destination can choose.
func Kinds() []Kind {
	return []Kind{ApprovalNeeded, Planned, StartingSoon, Paused, Finished, Missed, PendingKeys, ExemptionRequested, ExemptionDecided, ExemptionExpiring, ReportFailed, NewVulnerabilities}
}

// Message is plain text, whoever wrote it. A long title or text is cut.
type Message struct {
	Kind        Kind
	Title, Text string
	// Path is the page to link to, from the console's root, such as "/keys".
	Path string
	// Minions are the refs of those that it is about. Without any, it is about the site as a whole.
	Minions []int64 `db:"-"`
}

// Send queues message for every destination that chose its kind. Nothing leaves
// unless conn's transaction commits.
func Send(ctx context.Context, conn postgres.Conn, message Message) error {
	if !slices.Contains(Kinds(), message.Kind) {
		return fmt.Errorf("%q is not a kind of notification", message.Kind)
	}
	// The lock keeps a destination that is being deleted from failing the caller's transaction.
	rows, _ := conn.Query(ctx, `
		INSERT INTO notify_deliveries (destination, kind, title, body, path)
		SELECT id, $1, $2, $3, $4 FROM notify_destinations WHERE $1 = ANY(kinds) ORDER BY id FOR KEY SHARE
		RETURNING destination`,
		string(message.Kind), prose.OneLine(postgres.Clip(message.Title, maxTitleBytes)), postgres.Clip(message.Text, maxTextBytes), postgres.Text(message.Path))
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
