package notify

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/revision"
	"github.com/saltern/saltern/internal/schedule"
	"github.com/saltern/saltern/internal/seal"
	"github.com/saltern/saltern/internal/slicex"
)

// Options adjust the service.
type Options struct {
	// PublicURL is where links lead. Without it, messages have none.
	PublicURL *url.URL
	// FirstRetry is the pause after a first failure, which then doubles. Default: 30 s.
	FirstRetry time.Duration
	// TestTimeout is how long a server gets to answer while a person waits. Default: 10 s.
	TestTimeout time.Duration
	// MaxAttachment is the most bytes in an Attachment. Default: 7 MiB.
	MaxAttachment int
}

// Service keeps the destinations and delivers to them. Every method that takes an actor needs edit:settings.
type Service struct {
	Options
	db     *postgres.DB
	audit  *audit.Log
	logger *slog.Logger
	now    func() time.Time
	// key encrypts the destinations' secrets.
	key     seal.Key
	reports ReportLister
	groups  Groups
}

// ReportLister names the scheduled reports that are mailed through a destination.
type ReportLister func(ctx context.Context, conn postgres.Conn, destination uuid.UUID) ([]string, error)

// NewService returns the service and registers its background tasks.
func NewService(db *postgres.DB, log *audit.Log, tasks *schedule.Scheduler, logger *slog.Logger, now func() time.Time, key seal.Key, reports ReportLister, groups Groups, options Options) *Service {
	options.FirstRetry = cmp.Or(options.FirstRetry, 30*time.Second)
	options.MaxAttachment = cmp.Or(options.MaxAttachment, defaultMaxAttachment)
	options.TestTimeout = cmp.Or(options.TestTimeout, 10*time.Second)
	s := &Service{options, db, log, logger, now, key, reports, groups}
	tasks.Handle(deliverTask, s.deliverNext)
	tasks.Handle(shareTask, s.shareNext)
	return s
}

// List returns the destinations by name.
func (s *Service) List(ctx context.Context, actor permit.Actor) ([]Destination, error) {
	if err := actor.Require(permit.EditSettings); err != nil {
		return nil, err
	}
	all, err := readDestinations(ctx, s.db, s.key, `ORDER BY lower(name)`)
	return slicex.Map(all, func(d Draft) Destination { return d.Destination }), err
}

// Get returns one destination.
func (s *Service) Get(ctx context.Context, actor permit.Actor, id uuid.UUID) (Destination, error) {
	if err := actor.Require(permit.EditSettings); err != nil {
		return Destination{}, err
	}
	stored, err := s.load(ctx, s.db, id)
	return stored.Destination, err
}

// load returns a destination with its secrets, and in a transaction keeps others from changing it.
func (s *Service) load(ctx context.Context, conn postgres.Conn, id uuid.UUID) (Draft, error) {
	found, err := readDestinations(ctx, conn, s.key, `WHERE id = $1 FOR NO KEY UPDATE`, id)
	if err != nil {
		return Draft{}, err
	}
	if len(found) == 0 {
		return Draft{}, fault.New(fault.NotFound, "unknown_destination", "There is no such destination.")
	}
	return found[0], nil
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
		return s.write(ctx, tx, draft, `INSERT INTO notify_destinations (id, name, channel, kinds, settings, group_ids, digest) VALUES ($1, $2, $3, $4, $5, $6, $7)`)
	})
	return draft.Destination, err
}

// Update replaces the destination with the draft's ID, and tries what waits for it again at once.
func (s *Service) Update(ctx context.Context, actor permit.Actor, draft Draft) (Destination, error) {
	action := audit.Action{Name: "notification.update", Resource: resourceOf(draft.ID)}
	err := s.change(ctx, actor, &action, func(tx pgx.Tx) error {
		stored, err := s.load(ctx, tx, draft.ID)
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
		if err := s.write(ctx, tx, draft, `UPDATE notify_destinations SET name = $2, channel = $3, kinds = $4, settings = $5, group_ids = $6, digest = $7 WHERE id = $1`); err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, `UPDATE notify_deliveries SET due_at = now() WHERE destination = $1 AND due_at > now()`, draft.ID); err != nil {
			return err
		}
		return schedule.Wake(ctx, tx, deliverTask, draft.ID.String())
	})
	return draft.Destination, err
}

// UsedBy names the scheduled reports that deleting a destination would stop.
func (s *Service) UsedBy(ctx context.Context, actor permit.Actor, id uuid.UUID) ([]string, error) {
	if err := actor.Require(permit.EditSettings); err != nil {
		return nil, err
	}
	return s.reports(ctx, s.db, id)
}

// Delete removes a destination with its deliveries, those that wait included.
// It is a Conflict if that would stop a scheduled report that is not named in stopping.
func (s *Service) Delete(ctx context.Context, actor permit.Actor, id uuid.UUID, stopping ...string) error {
	action := audit.Action{Name: "notification.delete", Resource: resourceOf(id)}
	return s.change(ctx, actor, &action, func(tx pgx.Tx) error {
		stored, err := s.load(ctx, tx, id)
		if err != nil {
			return err
		}
		if err := revision.Check(ctx, stored.Fields()); err != nil {
			return err
		}
		reports, err := s.reports(ctx, tx, id)
		if err != nil {
			return err
		}
		action.Args = map[string]any{"old": stored.audited(), "reports": reports}
		if slices.ContainsFunc(reports, func(name string) bool { return !slices.Contains(stopping, name) }) {
			return fault.New(fault.Conflict, "destination_in_use", "Deleting %s would stop these scheduled reports: %s. "+
				"Give them another destination, or confirm that they are to stop.", stored.Name, fault.Names(reports))
		}
		_, err = tx.Exec(ctx, `DELETE FROM notify_destinations WHERE id = $1`, id)
		return err
	})
}

// change runs work, which may add to action, in one transaction with its audit record.
func (s *Service) change(ctx context.Context, actor permit.Actor, action *audit.Action, work func(pgx.Tx) error) error {
	return s.audit.Change(ctx, actor, permit.EditSettings, action, Topic, work)
}

func (s *Service) write(ctx context.Context, tx pgx.Tx, d Draft, sql string) error {
	if err := s.groups.Lock(ctx, tx, d.GroupIDs); err != nil {
		return err
	}
	_, err := tx.Exec(ctx, sql, d.ID, d.Name, d.Channel, d.Kinds, d.Settings, d.GroupIDs, d.Digest)
	if postgres.IsDuplicate(err) {
		return fault.New(fault.Conflict, "name_taken", "There is already a destination named %q.", d.Name)
	}
	if err != nil {
		return fmt.Errorf("store a destination: %w", err)
	}
	return d.storeSecrets(ctx, tx, s.key)
}

func (d Destination) audited() map[string]any {
	return map[string]any{"name": d.Name, "channel": d.Channel, "kinds": d.Kinds, "settings": d.Settings, "group_ids": d.GroupIDs, "digest": d.Digest}
}

func resourceOf(id uuid.UUID) string { return "destination:" + id.String() }
