// Package maintenance keeps maintenance windows and freezes, and says when a minion may be patched.
package maintenance

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/postgres"
)

// Topic is signalled when windows or freezes change.
const Topic postgres.Topic = "windows"

// Service manages windows and freezes.
type Service struct {
	DB       *postgres.DB
	Audit    *audit.Log
	Now      func() time.Time
	fleet    *fleet.Service
	findUses []FindUses
}

// NewService returns the service.
func NewService(db *postgres.DB, log *audit.Log, now func() time.Time, snapshot *fleet.Service, findUses ...FindUses) *Service {
	return &Service{DB: db, Audit: log, Now: now, fleet: snapshot, findUses: findUses}
}

// Binding says which minions something binds. A group that is deleted goes on binding its last members.
type Binding struct {
	Everyone bool
	GroupIDs []int64
}

// Window is a recurring time for patching. A minion that any window binds starts only inside one of them.
type Window struct {
	ID       int64
	Name     string
	Schedule Schedule
	Binding
}

// Freeze is a time in which the minions that it binds do not start, window or not.
type Freeze struct {
	ID          int64
	Reason      string
	From, Until time.Time
	// Zone is the one that it was entered in, or empty if that is not known.
	Zone string
	Binding
}

// Windows returns every window, by name. A user is shown only those in their Calendar.
func Windows(ctx context.Context, conn postgres.Conn) ([]Window, error) {
	rows, _ := conn.Query(ctx, "SELECT id, name, rule, everyone, group_ids FROM windows ORDER BY lower(name)")
	windows, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Window])
	if err != nil {
		return nil, fmt.Errorf("list windows: %w", err)
	}
	return windows, nil
}

// Freezes returns the freezes that end after a time, earliest first.
func Freezes(ctx context.Context, conn postgres.Conn, after time.Time) ([]Freeze, error) {
	rows, _ := conn.Query(ctx, "SELECT id, reason, from_at, until_at, zone, everyone, group_ids FROM freezes WHERE until_at > $1 ORDER BY from_at, id", after)
	freezes, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Freeze])
	if err != nil {
		return nil, fmt.Errorf("list freezes: %w", err)
	}
	return freezes, nil
}

// GroupAttachments are the windows and freezes of groups. They go on binding a deleted group's last members, and so let it be deleted.
func GroupAttachments(ctx context.Context, conn postgres.Conn, now time.Time) ([]group.Attachment, error) {
	return group.ReadAttachments(ctx, conn, "", `SELECT unnest(group_ids), 'the freeze “' || reason || '”' FROM freezes WHERE until_at > $1
		UNION ALL SELECT unnest(group_ids), 'the window ' || name FROM windows WHERE NOT everyone`, now)
}
