// Package audit keeps the append-only record of who did what, and how it ended.
package audit

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/saltern/saltern/internal/audit/store"
	"github.com/saltern/saltern/internal/background"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
)

// Topic is signalled when the log grows.
const Topic postgres.Topic = "audit"

const (
	maxNameBytes    = 1000
	maxMessageBytes = 4000
	// repeatedRefusal is how long the same refused read is not recorded again.
	repeatedRefusal = time.Minute
)

// Action describes what someone set out to do.
type Action struct {
	// Name is a noun and a verb, such as "key.accept".
	Name string
	// Resource is a type and an id, such as "key:web-01".
	Resource string
	Master   string
	// Minions are all the minion or key ids that the record reveals. Only a
	// reader who may view each of them sees it. With none, the record counts as
	// being about the whole fleet.
	Minions         []string
	Args            map[string]any
	JID             string
	ChangeReference string
	// Under is the standing approval that it is done under, if any. It is stored among Args.
	Under *Rule `db:"-"`
}

// Rule names a recurrence with a standing approval, and the two people who answer for it.
type Rule struct {
	ID       int64  `json:"recurrence_id"`
	Name     string `json:"name"`
	Owner    string `json:"owner"`
	Approver string `json:"approver"`
}

// Result is how an action ended.
type Result string

// The results. The last two are never stored. They are intents with no outcome:
// Open while something is still working on it, and Interrupted once nothing is.
const (
	Succeeded   Result = "succeeded"
	Failed      Result = "failed"
	Refused     Result = "refused"
	Unknown     Result = "unknown"
	Open        Result = "open"
	Interrupted Result = "interrupted"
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
	trace     Tracer
	spellUser func(ctx context.Context, typed string) (string, error)
	db        *postgres.DB
	now       func() time.Time
	copyTo    *slog.Logger
	// process marks the leases that this log renews.
	process uuid.UUID

	mu sync.Mutex
	// abandoned are the intents whose outcome could not be stored.
	abandoned []int64
}

// NewLog returns the log kept in db. If copyTo is not nil, Run sends it every record.
func NewLog(db *postgres.DB, now func() time.Time, copyTo *slog.Logger) *Log {
	return &Log{db: db, now: now, copyTo: copyTo, process: uuid.New()}
}

// Intend records an action before it is carried out, and returns the id to
// Finish it by. If it fails, the action must not happen.
//
// The intent is Open while this process runs, or while a scheduled task exists
// whose subject is its JID, its rollout's id or, for a set-up or a refresh, its master.
// Otherwise it is Interrupted, and if it has no job that will be followed,
// it soon ends as Unknown.
func (l *Log) Intend(ctx context.Context, conn postgres.Conn, actor permit.Actor, action Action) (int64, error) {
	return l.insert(ctx, conn, l.now(), actor, action, Outcome{})
}

// Finish records the outcome of an intent. Only the first outcome counts: a
// second Finish of the same intent waits for the first to commit, like a row lock.
func (l *Log) Finish(ctx context.Context, conn postgres.Conn, intent int64, outcome Outcome) error {
	if err := store.New(conn).Finish(ctx, store.FinishParams{
		At: l.now(), Settles: &intent, Outcome: new(string(outcome.Result)),
		ResultCode: int32(outcome.Code), Message: postgres.Clip(outcome.Message, maxMessageBytes),
	}); err != nil {
		l.Abandon(intent)
		return fmt.Errorf("record the outcome of audit entry %d: %w", intent, err)
	}
	return postgres.Signal(ctx, conn, Topic)
}

// Record stores an action with its outcome. It is for changes to our own
// database, and belongs in the transaction that makes them.
func (l *Log) Record(ctx context.Context, conn postgres.Conn, actor permit.Actor, action Action, outcome Outcome) error {
	_, err := l.insert(ctx, conn, l.now(), actor, action, outcome)
	return err
}

// Refuse records that an action was not carried out because of reason, and
// returns reason. Call it outside any transaction. A flood is thinned out, as by RecordRefusal.
func (l *Log) Refuse(ctx context.Context, actor permit.Actor, action Action, reason error) error {
	if err := l.RecordRefusal(context.WithoutCancel(ctx), l.db, actor, action, reason); err != nil {
		return fmt.Errorf("%w (after: %s)", err, reason.Error())
	}
	return recordedError{reason}
}

// recordedError marks a refusal that is already in the log.
type recordedError struct{ error }

func (e recordedError) Unwrap() error { return e.error }

// RefuseView is given any error that answers a request for path, and returns the
// error to answer with. It records a lack of permission that Refuse has not, once
// a minute for each user and path, because a live page asks again by itself.
func (l *Log) RefuseView(ctx context.Context, actor permit.Actor, path string, reason error) error {
	if _, recorded := errors.AsType[recordedError](reason); recorded || !fault.Is(reason, fault.Forbidden) {
		return reason
	}
	action := Action{Name: "access.view", Resource: postgres.Clip("path:"+path, maxNameBytes/2)}
	repeated, err := store.New(l.db).RecordedSince(context.WithoutCancel(ctx), store.RecordedSinceParams{
		Resource: action.Resource, Username: postgres.Clip(actor.Username, maxNameBytes), Address: postgres.Text(actor.Address),
		Since: l.now().Add(-repeatedRefusal)})
	if err == nil && repeated {
		return reason
	}
	return l.Refuse(ctx, actor, action, reason)
}

func (l *Log) insert(ctx context.Context, conn postgres.Conn, at time.Time, actor permit.Actor, action Action, outcome Outcome) (int64, error) {
	if action.Under != nil {
		given := action.Args
		action.Args = map[string]any{"standing_approval": action.Under}
		maps.Copy(action.Args, given)
	}
	args, err := encodeArgs(action.Args)
	if err != nil {
		return 0, fmt.Errorf("encode the arguments of %s: %w", action.Name, err)
	}
	row := store.InsertParams{
		At: at, Username: postgres.Clip(actor.Username, maxNameBytes), Via: postgres.Clip(actor.Via, maxNameBytes), Address: postgres.Text(actor.Address),
		Action: postgres.Clip(action.Name, maxNameBytes), Resource: postgres.Clip(action.Resource, maxNameBytes), Master: postgres.Clip(action.Master, maxNameBytes),
		Minions: postgres.Texts(action.Minions), Args: args, Jid: postgres.Clip(action.JID, maxNameBytes),
		ChangeReference: postgres.Clip(action.ChangeReference, maxNameBytes),
		ResultCode:      int32(outcome.Code), Message: postgres.Clip(outcome.Message, maxMessageBytes),
		Process: l.process, LeaseTime: background.LeaseTime,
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
