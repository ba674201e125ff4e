package notify

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/url"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/revision"
	"github.com/saltern/saltern/internal/schedule"
)

// Options are what the service works with.
type Options struct {
	DB        *postgres.DB
	Audit     *audit.Log
	Scheduler *schedule.Scheduler
	Logger    *slog.Logger
	Now       func() time.Time
	// PublicURL is where links lead. Without it, messages have none.
	PublicURL *url.URL
	// FirstRetry is the pause after a first failure, which then doubles. Default: 30 s.
	FirstRetry time.Duration
	// MaxAttachment is the most bytes in an Attachment. Default: 7 MiB.
	MaxAttachment int
}

// Service keeps the destinations and delivers to them. Every method that takes an actor needs edit:settings.
type Service struct{ Options }

// NewService returns the service and registers its background task.
func NewService(options Options) *Service {
	options.FirstRetry = cmp.Or(options.FirstRetry, 30*time.Second)
	options.MaxAttachment = cmp.Or(options.MaxAttachment, defaultMaxAttachment)
	s := &Service{options}
	s.Scheduler.Handle(deliverTask, s.deliverNext)
	return s
}

// List returns the destinations by name.
func (s *Service) List(ctx context.Context, actor permit.Actor) ([]Destination, error) {
	if err := actor.Require(permit.EditSettings); err != nil {
		return nil, err
	}
	rows, _ := s.DB.Query(ctx, `SELECT id, name, channel, kinds, settings FROM notify_destinations ORDER BY lower(name)`)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[Destination])
}

// Get returns one destination.
func (s *Service) Get(ctx context.Context, actor permit.Actor, id uuid.UUID) (Destination, error) {
	if err := actor.Require(permit.EditSettings); err != nil {
		return Destination{}, err
	}
	stored, err := load(ctx, s.DB, id)
	return stored.Destination, err
}

// load returns a destination with its secrets, and in a transaction keeps others from changing it.
func load(ctx context.Context, conn postgres.Conn, id uuid.UUID) (Draft, error) {
	var d Draft
	err := conn.QueryRow(ctx, `SELECT id, name, channel, kinds, settings, secrets FROM notify_destinations WHERE id = $1 FOR NO KEY UPDATE`, id).
		Scan(&d.ID, &d.Name, &d.Channel, &d.Kinds, &d.Settings, &d.Secrets)
	if postgres.IsNoRows(err) {
		return d, fault.New(fault.NotFound, "unknown_destination", "There is no such destination.")
	}
	return d, err
}

// Create adds a destination.
func (s *Service) Create(ctx context.Context, actor permit.Actor, draft Draft) (Destination, error) {
	draft.ID = uuid.New()
	action := audit.Action{Name: "notification.create", Resource: resourceOf(draft.ID)}
	err := s.change(ctx, actor, &action, func(tx pgx.Tx) (err error) {
		if draft, err = draft.complete(Draft{}); err != nil {
			return err
		}
		action.Args = map[string]any{"new": draft.audited()}
		return draft.write(ctx, tx, `INSERT INTO notify_destinations VALUES ($1, $2, $3, $4, $5, $6)`)
	})
	return draft.Destination, err
}

// Update replaces the destination with the draft's ID, and tries what waits for it again at once.
func (s *Service) Update(ctx context.Context, actor permit.Actor, draft Draft) (Destination, error) {
	action := audit.Action{Name: "notification.update", Resource: resourceOf(draft.ID)}
	err := s.change(ctx, actor, &action, func(tx pgx.Tx) error {
		stored, err := load(ctx, tx, draft.ID)
		if err != nil {
			return err
		}
		if err := revision.Check(ctx, stored.Fields()); err != nil {
			return err
		}
		if draft, err = draft.complete(stored); err != nil {
			return err
		}
		action.Args = map[string]any{"old": stored.audited(), "new": draft.audited(), "secrets_changed": draft.Secrets != stored.Secrets}
		if err := draft.write(ctx, tx, `UPDATE notify_destinations SET name = $2, channel = $3, kinds = $4, settings = $5, secrets = $6 WHERE id = $1`); err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, `UPDATE notify_deliveries SET due_at = now() WHERE destination = $1 AND due_at > now()`, draft.ID); err != nil {
			return err
		}
		return schedule.Wake(ctx, tx, deliverTask, draft.ID.String())
	})
	return draft.Destination, err
}

// Delete removes a destination with its deliveries, those that wait included.
func (s *Service) Delete(ctx context.Context, actor permit.Actor, id uuid.UUID) error {
	action := audit.Action{Name: "notification.delete", Resource: resourceOf(id)}
	return s.change(ctx, actor, &action, func(tx pgx.Tx) error {
		stored, err := load(ctx, tx, id)
		if err != nil {
			return err
		}
		if err := revision.Check(ctx, stored.Fields()); err != nil {
			return err
		}
		action.Args = map[string]any{"old": stored.audited()}
		_, err = tx.Exec(ctx, `DELETE FROM notify_destinations WHERE id = $1`, id)
		return err
	})
}

// change runs work, which may add to action, in one transaction with its audit record.
func (s *Service) change(ctx context.Context, actor permit.Actor, action *audit.Action, work func(pgx.Tx) error) error {
	return s.Audit.Change(ctx, actor, permit.EditSettings, action, Topic, work)
}

func (d Draft) write(ctx context.Context, conn postgres.Conn, sql string) error {
	_, err := conn.Exec(ctx, sql, d.ID, d.Name, d.Channel, d.Kinds, d.Settings, d.Secrets)
	if postgres.IsDuplicate(err) {
		return fault.New(fault.Conflict, "name_taken", "There is already a destination named %q.", d.Name)
	}
	if err != nil {
		return fmt.Errorf("store a destination: %w", err)
	}
	return nil
}

func (d Destination) audited() map[string]any {
	return map[string]any{"name": d.Name, "channel": d.Channel, "kinds": d.Kinds, "settings": d.Settings}
}

func resourceOf(id uuid.UUID) string { return "destination:" + id.String() }
