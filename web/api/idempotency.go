package api

import (
	"context"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/idempotency"
	"github.com/saltern/saltern/internal/permit"
)

// Repeatable is the header that makes a request safe to send again.
type Repeatable struct {
	Key string `header:"Idempotency-Key" maxLength:"255" doc:"Any text of your own. For 24 hours, a repeat of a request that succeeded gets the first answer and has no effect."`
}

type repeatableRollout struct {
	Replayed string `header:"Idempotent-Replayed" doc:"With an Idempotency-Key: true if an earlier request had the effect, else false."`
	Body     Rollout
}

// once answers with the rollout that effect claims. content is what a repeat must match.
func (a *API) once(ctx context.Context, actor permit.Actor, in Repeatable, content []any, effect func(idempotency.Claim) error) (*repeatableRollout, error) {
	if in.Key == "" {
		var id int64
		err := effect(func(_ pgx.Tx, claimed int64) error {
			id = claimed
			return nil
		})
		current, err := a.rolloutAfter(ctx, actor, id, err)
		if err != nil {
			return nil, err
		}
		return &repeatableRollout{Body: current.Body}, nil
	}
	request := idempotency.Request{DB: a.console.DB, Actor: actor, Key: in.Key, Content: content, Now: a.console.Now()}
	id, repeated, err := request.Once(ctx, effect)
	current, err := a.rolloutAfter(ctx, actor, id, err)
	if err != nil {
		return nil, err
	}
	first, err := idempotency.Answer(ctx, request, current.Body)
	return &repeatableRollout{strconv.FormatBool(repeated), first}, err
}
