// Package audit keeps the append-only record of who did what, and how it ended.
package audit

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/google/uuid"

	"github.com/saltern/saltern/internal/audit/store"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
)

// Topic is signalled when the log grows.
const Topic postgres.Topic = "audit"

const (
	maxNameBytes    = 1000
	maxMessageBytes = 4000
)

// Action describes what someone set out to do.
type Action struct {
	// Name is a noun and a verb, such as "key.accept".
	Name string
	// Resource is a type and an id, such as "key:web-01".
	Resource string
	Master   string
	// Minions are all the minion or key ids that the record reveals. Only a
	// reader who may view each of them sees it.
	Minions         []string
	Args            map[string]any
	JID             string
	ChangeReference string
}

// Result is how an action ended.
type Result string

// The results. Open is never stored: it is an intent with no outcome.
const (
	Succeeded Result = "succeeded"
	Failed    Result = "failed"
	Refused   Result = "refused"
	Unknown   Result = "unknown"
	Open      Result = "open"
)

// Outcome is a result with its HTTP status and an explanation.
type Outcome struct {
	Result  Result
	Code    int
	Message string
}

// Success is the outcome of an action that did what it set out to.
func Success(message string) Outcome {
	return Outcome{Succeeded, http.StatusOK, message}
}

// Failure is the outcome of an action that ended in err.
func Failure(err error) Outcome {
	known := fault.From(err)
	if known.Kind < fault.Internal {
		return Outcome{Refused, int(known.Kind), known.Message}
	}
	return Outcome{Failed, int(known.Kind), known.Message}
}

// Log writes and reads the audit log.
type Log struct {
	db     *postgres.DB
	now    func() time.Time
	copyTo *slog.Logger
}

// NewLog returns the log kept in db.
func NewLog(db *postgres.DB, now func() time.Time, copyTo *slog.Logger) *Log {
	return &Log{db, now, copyTo}
}

// Run does the log's background work until ctx ends.
func (l *Log) Run(context.Context, *postgres.Signals) {}

// Intend records an action before it is carried out, and returns the id to
// Settle it by. If it fails, the action must not happen.
func (l *Log) Intend(ctx context.Context, conn postgres.Conn, actor permit.Actor, action Action) (int64, error) {
	return l.insert(ctx, conn, actor, action, Outcome{})
}

// Settle records the outcome of an intent. Only the first outcome counts.
func (l *Log) Settle(ctx context.Context, conn postgres.Conn, intent int64, outcome Outcome) error {
	if err := store.New(conn).Settle(ctx, store.SettleParams{
		At: l.now(), Settles: &intent, Outcome: new(string(outcome.Result)),
		ResultCode: int32(outcome.Code), Message: postgres.Clip(outcome.Message, maxMessageBytes),
	}); err != nil {
		return fmt.Errorf("record the outcome of audit entry %d: %w", intent, err)
	}
	return postgres.Signal(ctx, conn, Topic)
}

// Record stores an action with its outcome. It is for changes to our own
// database, and belongs in the transaction that makes them.
func (l *Log) Record(ctx context.Context, conn postgres.Conn, actor permit.Actor, action Action, outcome Outcome) error {
	_, err := l.insert(ctx, conn, actor, action, outcome)
	return err
}

// Refuse records that an action was not carried out because of reason, and
// returns reason. Call it outside any transaction.
func (l *Log) Refuse(ctx context.Context, actor permit.Actor, action Action, reason error) error {
	if err := l.Record(context.WithoutCancel(ctx), l.db, actor, action, Failure(reason)); err != nil {
		return fmt.Errorf("%w (after: %s)", err, reason.Error())
	}
	return reason
}

func (l *Log) insert(ctx context.Context, conn postgres.Conn, actor permit.Actor, action Action, outcome Outcome) (int64, error) {
	args, err := encodeArgs(action.Args)
	if err != nil {
		return 0, fmt.Errorf("encode the arguments of %s: %w", action.Name, err)
	}
	row := store.InsertParams{
		At: l.now(), Username: postgres.Clip(actor.Username, maxNameBytes), Via: actor.Via, Address: postgres.Text(actor.Address),
		Action: action.Name, Resource: postgres.Clip(action.Resource, maxNameBytes), Master: postgres.Clip(action.Master, maxNameBytes),
		Minions: postgres.Texts(action.Minions), Args: args, Jid: postgres.Clip(action.JID, maxNameBytes),
		ChangeReference: postgres.Clip(action.ChangeReference, maxNameBytes),
		ResultCode:      int32(outcome.Code), Message: postgres.Clip(outcome.Message, maxMessageBytes),
	}
	if actor.UserID != uuid.Nil {
		row.UserID = &actor.UserID
	}
	if outcome.Result != "" {
		row.Outcome = new(string(outcome.Result))
	}
	id, err := store.New(conn).Insert(ctx, row)
	if err != nil {
		return 0, fmt.Errorf("record %s in the audit log: %w", action.Name, err)
	}
	return id, postgres.Signal(ctx, conn, Topic)
}
