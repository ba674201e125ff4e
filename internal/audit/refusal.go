package audit

import (
	"context"
	"fmt"
	"math/bits"
	"time"

	"github.com/google/uuid"

	"github.com/saltern/saltern/internal/audit/store"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
)

// The refusals of one source that are all recorded in a day. Nothing is ever removed
// from the log, so whoever can be refused at will could otherwise fill the disk.
const (
	refusalWindow    = 24 * time.Hour
	strangerRefusals = 100
	userRefusals     = 1000
)

// RecordRefusal is Refuse inside a transaction. Past a source's allowance it records
// only each refusal that doubles the count, and says so in the message.
func (l *Log) RecordRefusal(ctx context.Context, conn postgres.Conn, actor permit.Actor, action Action, reason error) error {
	outcome := Failure(reason)
	if actor.Via == permit.System().Via {
		return l.Record(ctx, conn, actor, action, outcome)
	}
	source, allowance := sourceOf(actor)
	now := l.now()
	tally, err := store.New(conn).CountRefusal(ctx, store.CountRefusalParams{Source: source, Now: now, Expired: now.Add(-refusalWindow)})
	if err != nil {
		return fmt.Errorf("count the refusals: %w", err)
	}
	if tally.Count >= allowance {
		if tally.Count%allowance != 0 || bits.OnesCount64(uint64(tally.Count/allowance)) != 1 {
			return nil
		}
		outcome.Message = fmt.Sprintf("%s This is refusal %d of its kind since %s. The next on record is number %d, or the first after %s.",
			postgres.Clip(outcome.Message, maxMessageBytes/2), tally.Count, tally.Since.UTC().Format(time.RFC3339),
			2*tally.Count, tally.Since.Add(refusalWindow).UTC().Format(time.RFC3339))
	}
	_, err = l.insert(ctx, conn, now, actor, action, outcome)
	return err
}

// sourceOf goes by nothing that a stranger can make up, such as an address. Each account that
// is claimed counts by itself, so that a flood hides nothing that happens to another.
func sourceOf(actor permit.Actor) (source string, allowance int64) {
	if actor.Session != uuid.Nil || actor.Token != uuid.Nil || len(actor.Permissions) > 0 {
		return "user " + actor.UserID.String(), userRefusals
	}
	return "stranger " + actor.Via + " " + actor.UserID.String(), strangerRefusals
}
