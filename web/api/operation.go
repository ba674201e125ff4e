package api

import (
	"context"

	"github.com/saltern/saltern/internal/permit"
)

// Operation is what a route does, as the user who sent the request.
type Operation[In, Out any] = func(ctx context.Context, actor permit.Actor, in *In) (*Out, error)

// Action is a service's method that does something to the thing with an id.
type Action = func(ctx context.Context, actor permit.Actor, id int64) error

// OnID does something to what the path names, and answers with no body.
func OnID(act Action) Operation[ID, None] {
	return func(ctx context.Context, actor permit.Actor, in *ID) (*None, error) {
		return nil, act(ctx, actor, in.ID)
	}
}

// After answers with what get finds under an id, unless what was done to that failed with err.
func After[Out any](ctx context.Context, actor permit.Actor, get Operation[ID, Out], id int64, err error) (*Out, error) {
	if err != nil {
		return nil, err
	}
	return get(ctx, actor, &ID{id})
}

// Doing does something to what the path names, and answers as get then does.
func Doing[Out any](act Action, get Operation[ID, Out]) Operation[ID, Out] {
	return func(ctx context.Context, actor permit.Actor, in *ID) (*Out, error) {
		return After(ctx, actor, get, in.ID, act(ctx, actor, in.ID))
	}
}

// Creating makes a thing from the draft that a body holds, and answers as get then does.
func Creating[Body, Draft, Out any](create func(context.Context, permit.Actor, Draft) (int64, error), draft func(Body) Draft, get Operation[ID, Out]) Operation[struct{ Body Body }, Out] {
	return func(ctx context.Context, actor permit.Actor, in *struct{ Body Body }) (*Out, error) {
		id, err := create(ctx, actor, draft(in.Body))
		return After(ctx, actor, get, id, err)
	}
}

// Updating is Creating for the thing that the path names.
func Updating[Body, Draft, Out any](update func(context.Context, permit.Actor, int64, Draft) error, draft func(Body) Draft, get Operation[ID, Out]) Operation[WithID[Body], Out] {
	return func(ctx context.Context, actor permit.Actor, in *WithID[Body]) (*Out, error) {
		return After(ctx, actor, get, in.ID, update(ctx, actor, in.ID, draft(in.Body)))
	}
}

// Setting saves the setting that a body holds, and answers as get then does.
func Setting[Body, Out any](set func(context.Context, permit.Actor, Body) error, get Operation[None, Out]) Operation[struct{ Body Body }, Out] {
	return func(ctx context.Context, actor permit.Actor, in *struct{ Body Body }) (*Out, error) {
		if err := set(ctx, actor, in.Body); err != nil {
			return nil, err
		}
		return get(ctx, actor, nil)
	}
}
