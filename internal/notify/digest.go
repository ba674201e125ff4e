package notify

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/slicex"
)

const (
	// SentAtOnce is how many messages of one kind within DigestWait go out as they come.
	// Each kind is counted apart, so that a burst of one holds up no other.
	SentAtOnce = 3
	// DigestWait is how long a further one waits for others.
	DigestWait = 5 * time.Minute
	// maxFolded keeps a digest to a size that mail servers take. The rest make the next.
	maxFolded = 200
)

// fold puts a digest in the place of a held delivery and the others of its kind. One that is alone goes as it is.
func (s *Service) fold(ctx context.Context, first Delivery) error {
	return s.db.Tx(ctx, func(tx pgx.Tx) error {
		// Deleting a destination locks it before its deliveries, and so must we.
		if _, err := s.load(ctx, tx, first.DestinationID); err != nil {
			return err
		}
		rows, _ := tx.Query(ctx, selectDeliveries+`WHERE t.id = $1 AND d.kind = $2 AND d.held AND d.due_at IS NOT NULL ORDER BY d.created_at LIMIT $3 FOR UPDATE OF d`,
			first.DestinationID, first.Kind, maxFolded)
		held, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Delivery])
		if err != nil {
			return err
		}
		if len(held) < 2 {
			_, err := tx.Exec(ctx, `UPDATE notify_deliveries SET held = false WHERE id = $1`, first.ID)
			return err
		}
		digest := digestOf(held)
		if _, err := tx.Exec(ctx, `
			WITH digest AS (INSERT INTO notify_deliveries (destination, kind, title, body, path) VALUES ($1, $2, $3, $4, $5) RETURNING id)
			UPDATE notify_deliveries SET held = false, due_at = NULL, folded_into = (SELECT id FROM digest) WHERE id = ANY($6)`,
			first.DestinationID, digest.Kind, digest.Title, digest.Text, digest.Path, slicex.Map(held, func(d Delivery) uuid.UUID { return d.ID })); err != nil {
			return fmt.Errorf("make a digest: %w", err)
		}
		return postgres.Signal(ctx, tx, Topic)
	})
}

// digestOf is short enough for a chat. It has the messages' texts if all of them fit, and otherwise their titles.
func digestOf(held []Delivery) Message {
	digest := Message{Kind: held[0].Kind, Title: fmt.Sprintf("Digest of %d messages: %s", len(held), held[0].Kind.Label()), Path: held[0].Path}
	for _, d := range held {
		for digest.Path != "" && d.Path != digest.Path && !strings.HasPrefix(d.Path, digest.Path+"/") {
			digest.Path = digest.Path[:max(strings.LastIndexAny(digest.Path, "/?"), 0)]
		}
	}
	digest.Path = cmp.Or(digest.Path, "/")
	digest.Text = paragraphs(slicex.Map(held, func(d Delivery) string { return strings.TrimSpace(d.Title + "\n" + d.Text) })...)
	if len(digest.Text) <= maxTextBytes {
		return digest
	}
	digest.Text = ""
	for i, d := range held {
		if len(digest.Text)+len(d.Title) > maxListBytes {
			digest.Text += fmt.Sprintf("And %d more.", len(held)-i)
			break
		}
		digest.Text += d.Title + "\n"
	}
	digest.Text = strings.TrimSpace(digest.Text)
	return digest
}

// foldedInto returns the messages of a digest, and none for any other delivery.
func (s *Service) foldedInto(ctx context.Context, id uuid.UUID) ([]Delivery, error) {
	rows, _ := s.db.Query(ctx, selectDeliveries+`WHERE d.folded_into = $1 ORDER BY d.created_at`, id)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[Delivery])
}
