package audit

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/google/uuid"

	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/prose"
)

// Export is a download whose intent is already in the log.
type Export struct {
	log    *Log
	actor  permit.Actor
	query  Query
	intent int64
}

// StartExport checks view:audit and records an export of all that query matches,
// whatever its page. The caller must then call Each.
func (l *Log) StartExport(ctx context.Context, actor permit.Actor, query Query, format string) (Export, error) {
	action := Action{Name: "audit.export", Resource: logResource, Args: map[string]any{"format": format, "filters": query.described()}}
	if err := actor.Require(permit.ViewAudit); err != nil {
		return Export{}, l.Refuse(ctx, actor, action, err)
	}
	query, err := l.resolve(ctx, actor, query)
	if err != nil {
		return Export{}, err
	}
	intent, err := l.Intend(ctx, l.db, actor, action)
	return Export{l, actor, query, intent}, err
}

// Each hands write the entries from before the export began, newest first, and
// records how many it took. It holds no connection while write runs.
func (e Export) Each(ctx context.Context, write func(Entry) error) error {
	written, err := e.stream(ctx, write)
	outcome := Success("Exported " + prose.Count(written, "row") + ".")
	if err != nil {
		outcome = Outcome{Failed, http.StatusInternalServerError, "Broke off after " + prose.Count(written, "row") + "."}
	}
	return errors.Join(err, e.log.Finish(context.WithoutCancel(ctx), e.log.db, e.intent, outcome))
}

func (e Export) stream(ctx context.Context, write func(Entry) error) (written int, err error) {
	for before := e.intent; ; {
		filter := e.query.filter(e.actor)
		filter.Add("a.id < " + filter.Param(before))
		entries, err := e.log.load(ctx, e.actor, filter, postgres.Page{Limit: batchSize})
		if err != nil {
			return written, err
		}
		for _, entry := range entries {
			if err := write(entry); err != nil {
				return written, err
			}
			written, before = written+1, entry.ID
		}
		if len(entries) < batchSize {
			return written, nil
		}
	}
}

// described returns the filters that are set.
func (q Query) described() map[string]any {
	set := map[string]any{}
	for name, value := range map[string]string{"user": q.Username, "action": q.Action, "resource": q.Resource,
		"minion": q.Minion, "master": q.Master, "search": q.Search, "outcome": string(q.Result)} {
		if value != "" {
			set[name] = postgres.Clip(value, maxNameBytes)
		}
	}
	for name, at := range map[string]time.Time{"since": q.Since, "until": q.Until} {
		if !at.IsZero() {
			set[name] = at.Format(time.RFC3339Nano)
		}
	}
	if q.UserID != uuid.Nil {
		set["user_id"] = q.UserID
	}
	if q.Allowed != nil {
		set["allowed"] = *q.Allowed
	}
	return set
}
