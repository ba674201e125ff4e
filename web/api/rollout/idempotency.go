package rolloutapi

import (
	"context"
	"strconv"

	"github.com/saltern/saltern/internal/idempotency"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/web/api"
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
func (h Handlers) once(ctx context.Context, actor permit.Actor, in Repeatable, content []any, effect func(idempotency.Claim) error) (*repeatableRollout, error) {
	request := h.Repeats.Request(actor, in.Key, content)
	id, repeated, err := request.Once(ctx, effect)
	current, err := api.After(ctx, actor, h.getRollout, id, err)
	if err != nil {
		return nil, err
	}
	if in.Key == "" {
		return &repeatableRollout{Body: current.Body}, nil
	}
	first, err := idempotency.Answer(ctx, request, current.Body)
	return &repeatableRollout{strconv.FormatBool(repeated), first}, err
}
