package postgres

import (
	"context"
	"sync"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/saltern/saltern/internal/background"
)

// yielding has background work give way to pages before it takes a connection.
// Later it must not: the pages may be waiting for that connection, or for its locks.
type yielding struct {
	// ends has, by connection, what to call when that is given back.
	ends sync.Map
}

type endKey struct{}

func (*yielding) TraceAcquireStart(ctx context.Context, _ *pgxpool.Pool, _ pgxpool.TraceAcquireStartData) context.Context {
	if end := background.Yield(ctx); end != nil {
		return context.WithValue(ctx, endKey{}, end)
	}
	return ctx
}

func (y *yielding) TraceAcquireEnd(ctx context.Context, _ *pgxpool.Pool, acquired pgxpool.TraceAcquireEndData) {
	switch end, yielded := ctx.Value(endKey{}).(func()); {
	case !yielded:
	case acquired.Err != nil:
		end()
	default:
		y.ends.Store(acquired.Conn, end)
	}
}

func (y *yielding) TraceRelease(_ *pgxpool.Pool, released pgxpool.TraceReleaseData) {
	found, _ := y.ends.LoadAndDelete(released.Conn)
	if end, yielded := found.(func()); yielded {
		end()
	}
}
