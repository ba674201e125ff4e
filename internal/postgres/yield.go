package postgres

import (
	"context"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/saltern/saltern/internal/background"
)

// yielding has background work give way to pages before it takes a connection.
// Later it must not: the pages may be waiting for that connection, or for its locks.
type yielding struct{}

func (yielding) TraceAcquireStart(ctx context.Context, _ *pgxpool.Pool, _ pgxpool.TraceAcquireStartData) context.Context {
	background.Yield(ctx)
	return ctx
}

func (yielding) TraceAcquireEnd(context.Context, *pgxpool.Pool, pgxpool.TraceAcquireEndData) {}
