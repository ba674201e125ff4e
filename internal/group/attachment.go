package group

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/postgres"
)

// Attachment is something that another package has set for a group.
type Attachment struct {
	GroupID int64
	// Name reads as in "It lifts the window Nights".
	Name string
	// InUse, unless it is empty, says why the group cannot be deleted. It has %s for the group's name.
	InUse string
}

// Dependents are how groups learn what relies on them.
type Dependents struct {
	Attachments []FindAttachments
	// Searches returns those of the recurring rollouts.
	Searches func(ctx context.Context, conn postgres.Conn) ([]string, error)
}

// FindAttachments returns one package's attachments that are in force.
type FindAttachments func(ctx context.Context, conn postgres.Conn, now time.Time) ([]Attachment, error)

// ReadAttachments makes attachments of a query that selects their GroupID and Name.
func ReadAttachments(ctx context.Context, conn postgres.Conn, inUse, sql string, args ...any) ([]Attachment, error) {
	rows, _ := conn.Query(ctx, sql, args...)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (Attachment, error) {
		attachment := Attachment{InUse: inUse}
		err := row.Scan(&attachment.GroupID, &attachment.Name)
		return attachment, err
	})
}

func (s *Service) attachments(ctx context.Context, tx pgx.Tx) (all []Attachment, err error) {
	for _, find := range s.dependents.Attachments {
		attachments, err := find(ctx, tx, s.Now())
		if err != nil {
			return nil, fmt.Errorf("read what is set for groups: %w", err)
		}
		all = append(all, attachments...)
	}
	return all, nil
}
