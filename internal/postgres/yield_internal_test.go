package postgres

import (
	"context"
	"errors"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

func TestASlotEndsWithItsConnectionOrTheFailureToGetOne(t *testing.T) {
	t.Parallel()
	var y yielding
	ends := 0
	ctx, conn := context.WithValue(t.Context(), endKey{}, func() { ends++ }), &pgx.Conn{}
	for _, step := range []struct {
		name string
		do   func()
		want int
	}{
		{"taking a connection", func() { y.TraceAcquireEnd(ctx, nil, pgxpool.TraceAcquireEndData{Conn: conn}) }, 0},
		{"giving back another", func() { y.TraceRelease(nil, pgxpool.TraceReleaseData{Conn: &pgx.Conn{}}) }, 0},
		{"giving it back", func() { y.TraceRelease(nil, pgxpool.TraceReleaseData{Conn: conn}) }, 1},
		{"a page's use of it", func() {
			y.TraceAcquireEnd(t.Context(), nil, pgxpool.TraceAcquireEndData{Conn: conn})
			y.TraceRelease(nil, pgxpool.TraceReleaseData{Conn: conn})
		}, 1},
		{"a failure", func() { y.TraceAcquireEnd(ctx, nil, pgxpool.TraceAcquireEndData{Err: errors.New("refused")}) }, 2},
	} {
		if step.do(); ends != step.want {
			t.Errorf("after %s, %d slots have ended, want %d", step.name, ends, step.want)
		}
	}
}
