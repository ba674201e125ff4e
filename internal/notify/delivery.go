package notify

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/prose"
	"github.com/saltern/saltern/internal/schedule"
)

const (
	// MaxAttempts counts the first attempt and its retries.
	MaxAttempts    = 10
	longestPause   = time.Hour
	attemptTimeout = 20 * time.Second
	maxErrorBytes  = 500
	recentShown    = 100
)

// State is how far a delivery has got.
type State string

// The states. A delivery that waits may already have failed some attempts.
const (
	Waiting   State = "waiting"
	Delivered State = "delivered"
	Failed    State = "failed"
)

// Delivery is one message to one destination.
type Delivery struct {
	ID              uuid.UUID
	DestinationID   uuid.UUID
	DestinationName string
	Message
	Created time.Time
	// Due is when it is next tried, or nil if it never is.
	Due      *time.Time
	Attempts int
	// Error is why the latest attempt failed.
	Error string
	// Reached are the recipients for whom a mail server has taken it.
	Reached []string
	// Held says that it waits for others of its kind, to make a digest with them.
	Held bool
	// DigestID is the delivery that is sent in its place. Due, Attempts, Error and Reached are then that one's.
	DigestID *uuid.UUID
	// Folded are the messages of a digest that is being sent.
	Folded []Delivery `db:"-"`
}

const selectDeliveries = `SELECT d.id, t.id, t.name, d.kind, d.title, d.body, d.path, d.created_at,
		sent.due_at, sent.attempts, sent.error, sent.reached, d.held, d.folded_into
	FROM notify_deliveries d JOIN notify_destinations t ON t.id = d.destination JOIN notify_deliveries sent ON sent.id = coalesce(d.folded_into, d.id) `

// State says how far the delivery has got.
func (d Delivery) State() State {
	switch {
	case d.Due != nil:
		return Waiting
	case d.Error != "":
		return Failed
	}
	return Delivered
}

// Recent returns the latest deliveries, newest first. Messages name minions and
// rollouts, so their words are left out for an actor who may not view every minion.
func (s *Service) Recent(ctx context.Context, actor permit.Actor) ([]Delivery, error) {
	if err := actor.Require(permit.EditSettings); err != nil {
		return nil, err
	}
	rows, _ := s.db.Query(ctx, selectDeliveries+`ORDER BY d.created_at DESC LIMIT $1`, recentShown)
	deliveries, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Delivery])
	if !actor.CanAll(permit.ViewMinion) {
		for i, delivery := range deliveries {
			deliveries[i].Message = Message{Kind: delivery.Kind}
		}
	}
	return deliveries, err
}

// Test sends a message to one destination now, without retries, and returns why it did not arrive.
func (s *Service) Test(ctx context.Context, actor permit.Actor, id uuid.UUID) error {
	action := audit.Action{Name: "notification.test", Resource: resourceOf(id)}
	if err := actor.Require(permit.EditSettings); err != nil {
		return s.audit.Refuse(ctx, actor, action, err)
	}
	to, err := s.load(ctx, s.db, id)
	if err != nil {
		return s.audit.Refuse(ctx, actor, action, err)
	}
	action.Args = map[string]any{"name": to.Name}
	intent, err := s.audit.Intend(ctx, s.db, actor, action)
	if err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	d := Delivery{ID: uuid.New(), Created: s.now(), Message: Message{Kind: Test, Title: "Test message", Path: "/settings/notifications",
		Text: fmt.Sprintf("%s sent this to check the destination %q. It works.", actor.Username, to.Name)}}
	var failure error
	outcome := audit.Success("")
	if s.attempt(ctx, to, &d, s.TestTimeout); d.Error != "" {
		failure = fault.New(fault.Unavailable, "delivery_failed", "The test of %s failed: %s.", to.Name, d.Error)
		outcome = audit.Failure(failure)
	}
	if err := s.db.Tx(ctx, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `INSERT INTO notify_deliveries (id, destination, kind, title, body, path, due_at, attempts, error, reached)
			SELECT $1, id, $3, $4, $5, $6, NULL, 1, $7, $8 FROM notify_destinations WHERE id = $2 FOR KEY SHARE`,
			d.ID, id, d.Kind, d.Title, d.Text, d.Path, d.Error, postgres.Texts(d.Reached)); err != nil {
			return err
		}
		if err := s.audit.Finish(ctx, tx, intent, outcome); err != nil {
			return err
		}
		return postgres.Signal(ctx, tx, Topic)
	}); err != nil {
		return err
	}
	return failure
}

// deliverNext tries a destination's oldest due delivery. Like the scheduler, it goes by the database's clock.
func (s *Service) deliverNext(ctx context.Context, subject string) (time.Duration, error) {
	rows, _ := s.db.Query(ctx, selectDeliveries+`WHERE t.id = $1 AND d.due_at <= now() ORDER BY d.created_at LIMIT 1`, subject)
	due, err := pgx.CollectOneRow(rows, pgx.RowToStructByPos[Delivery])
	if err == nil && due.Held {
		err = s.fold(ctx, due)
	} else if err == nil {
		err = s.deliver(ctx, due)
	}
	if err != nil && !postgres.IsNoRows(err) && !fault.Is(err, fault.NotFound) {
		return 0, err
	}
	var next *time.Duration
	if err := s.db.QueryRow(ctx, `SELECT min(due_at) - now() FROM notify_deliveries WHERE destination = $1`, subject).Scan(&next); err != nil {
		return 0, err
	}
	if next != nil {
		return max(*next, 0), nil
	}
	_, err = s.db.Exec(ctx, `DELETE FROM notify_deliveries WHERE destination = $1 AND due_at IS NULL AND created_at < now() - interval '30 days'`, subject)
	return schedule.Done, err
}

func (s *Service) deliver(ctx context.Context, d Delivery) error {
	to, err := s.load(ctx, s.db, d.DestinationID)
	if err != nil {
		return err
	}
	if d.Folded, err = s.foldedInto(ctx, d.ID); err != nil {
		return err
	}
	var retryAfter *time.Duration
	reached := len(d.Reached)
	if s.attempt(ctx, to, &d, attemptTimeout); d.Error != "" {
		if ctx.Err() != nil && len(d.Reached) == reached {
			return ctx.Err() // A shutdown is no fault of the destination's.
		}
		if d.Attempts+1 < MaxAttempts {
			retryAfter = new(min(s.FirstRetry<<d.Attempts, longestPause))
		}
		s.logger.Warn("a notification was not delivered", "destination", to.Name, "attempt", d.Attempts+1, "will_retry", retryAfter != nil, "error", d.Error)
	}
	ctx = context.WithoutCancel(ctx)
	if _, err := s.db.Exec(ctx, `UPDATE notify_deliveries SET attempts = attempts + 1, error = $2, due_at = now() + $3::interval, reached = $4 WHERE id = $1`,
		d.ID, d.Error, retryAfter, postgres.Texts(d.Reached)); err != nil {
		return err
	}
	return postgres.Signal(ctx, s.db, Topic)
}

// attempt sends d once, and notes in it whom that reached and why it failed.
func (s *Service) attempt(ctx context.Context, to Draft, d *Delivery, timeout time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var err error
	switch d.Error = ""; {
	case to.Unreadable:
		d.Error = unreadableSecrets
	case to.Channel == Mail:
		err = s.mail(ctx, to, d, timeout)
	default:
		err = s.post(ctx, to, *d)
	}
	if err != nil {
		d.Error = to.describe(err)
	}
}

// mail leaves out the recipients that an earlier attempt reached.
func (s *Service) mail(ctx context.Context, to Draft, d *Delivery, patience time.Duration) error {
	message, err := s.compose(to, *d)
	owed := Without(to.Settings.To, d.Reached)
	if err != nil || len(owed) == 0 {
		return err
	}
	receipt := s.sendMail(ctx, to, message, owed, patience)
	d.Reached, d.Error = append(d.Reached, receipt.Reached...), receipt.Problem
	if d.Error != "" && len(d.Reached) > 0 {
		d.Error = fmt.Sprintf("it went to %s, but %s", prose.Count(len(d.Reached), "recipient"), d.Error)
	}
	return nil
}

// link returns the address of the message's page, or "".
func (s *Service) link(message Message) string {
	if s.PublicURL == nil || !strings.HasPrefix(message.Path, "/") {
		return ""
	}
	return strings.TrimRight(s.PublicURL.String(), "/") + message.Path
}
