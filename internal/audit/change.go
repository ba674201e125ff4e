package audit

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
)

// Change runs work, if the actor holds right, in one transaction with its record
// and a signal of topic. The work may fill in action. Any error is audited too,
// and a fault is returned in its own words.
func (l *Log) Change(ctx context.Context, actor permit.Actor, right permit.Right, action *Action, topic postgres.Topic, work func(pgx.Tx) error) error {
	if err := actor.Require(right); err != nil {
		return l.Refuse(ctx, actor, *action, err)
	}
	err := l.db.Tx(ctx, func(tx pgx.Tx) error {
		if err := work(tx); err != nil {
			return err
		}
		if err := l.Record(ctx, tx, actor, *action, Success("")); err != nil {
			return err
		}
		return postgres.Signal(ctx, tx, topic)
	})
	if err == nil {
		return nil
	}
	if fault.Is(err, fault.Internal) {
		err = fmt.Errorf("%s: %w", action.Name, err)
	}
	return l.Refuse(ctx, actor, *action, err)
}
