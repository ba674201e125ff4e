package postgres_test

import (
	"context"
	"reflect"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/background"
	"github.com/saltern/saltern/internal/postgres/pgtest"
)

// yieldWatch tells when package background looks at it, which is to see whether the work should give way.
type yieldWatch struct {
	context.Context //nolint:containedctx // It is a context.
	yields          func()
}

func (w yieldWatch) Value(key any) any {
	if reflect.TypeOf(key).PkgPath() == reflect.TypeFor[background.Foreground]().PkgPath() {
		w.yields()
	}
	return w.Context.Value(key)
}

func TestBackgroundWorkHoldsNoConnectionWhileItGivesWay(t *testing.T) {
	t.Parallel()
	db := pgtest.New(t)
	var held []int32
	ctx := yieldWatch{t.Context(), func() { held = append(held, db.Stat().AcquiredConns()) }}
	must(t, db.Tx(ctx, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, "SELECT 1")
		return err
	}))
	if !slices.Equal(held, []int32{0}) {
		t.Errorf("it gave way while holding %v connections, want once with none", held)
	}
}
