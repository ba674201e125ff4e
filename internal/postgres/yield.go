package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/background"
)

// yielding has background work give way to pages before each of its statements.
type yielding struct{}

func (yielding) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	background.Yield(ctx)
	return ctx
}

func (yielding) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData) {}
