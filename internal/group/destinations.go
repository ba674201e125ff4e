package group

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/notify"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/slicex"
)

// ForDestinations answers what package notify asks about the groups that its destinations are limited to.
func ForDestinations() notify.Groups {
	return notify.Groups{Lock: keepGroups, Members: membersAmong}
}

func keepGroups(ctx context.Context, tx pgx.Tx, ids []int64) error {
	rows, _ := tx.Query(ctx, "SELECT id FROM groups WHERE id = ANY($1) AND deleted_at IS NULL ORDER BY id FOR KEY SHARE", ids)
	found, err := pgx.CollectRows(rows, pgx.RowTo[int64])
	if err != nil {
		return fmt.Errorf("lock the groups: %w", err)
	}
	if gone := slicex.Without(ids, found); len(gone) > 0 {
		return fault.New(fault.Invalid, "unknown_group", "There is no group %d. It may have been deleted.", gone[0])
	}
	return nil
}

func membersAmong(ctx context.Context, conn postgres.Conn, ids, among []int64) ([]notify.Minion, error) {
	rows, _ := conn.Query(ctx, `
		SELECT ref, id FROM minions WHERE ref IN (
			SELECT minion_ref FROM group_members WHERE group_id = ANY($1) AND until_at IS NULL INTERSECT SELECT unnest($2::bigint[]))
		ORDER BY id COLLATE natural_order, master`, ids, among)
	members, err := pgx.CollectRows(rows, pgx.RowToStructByPos[notify.Minion])
	if err != nil {
		return nil, fmt.Errorf("read the groups' members: %w", err)
	}
	return members, nil
}

// DestinationAttachments keep a group that a destination is limited to, which would otherwise fall silent.
func DestinationAttachments(ctx context.Context, conn postgres.Conn, _ time.Time) (attachments []Attachment, err error) {
	limited, err := notify.Limited(ctx, conn, "")
	for _, to := range limited {
		inUse := "The destination " + strings.ReplaceAll(to.Name, "%", "%%") + " is limited to %s. Change that under Settings → Notifications first."
		for _, id := range to.GroupIDs {
			attachments = append(attachments, Attachment{GroupID: id, Name: "the notifications to " + to.Name, InUse: inUse})
		}
	}
	return attachments, err
}
