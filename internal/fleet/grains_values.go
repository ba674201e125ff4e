package fleet

import (
	"context"
	"fmt"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/index"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
)

const (
	// maxGrainValue is the length to which GrainValues cuts a value.
	maxGrainValue = 200
	// mostKeptValues leaves out a grain such as fqdn, whose sets would take as much memory as the index.
	mostKeptValues = 2000
)

// GrainValues returns, for each value of a grain such as "ec2:region", the minions that have it and that
// the actor may view. Each item of a list is a value, and an empty one is none.
func (s *Service) GrainValues(ctx context.Context, actor permit.Actor, grain string) (index.Sets[string], error) {
	if err := actor.Require(permit.ViewMinion); err != nil {
		return nil, err
	}
	x, err := s.index.Current(ctx)
	if err != nil {
		return nil, err
	}
	found, err := x.details(x.values, grain, func(among *roaring.Bitmap) (index.Sets[string], error) { return readValues(ctx, s.db, grain, among) })
	if err != nil {
		return nil, fmt.Errorf("read the grain: %w", err)
	}
	x.lock()
	defer x.unlock()
	visible, values := x.visible(actor.Scope(permit.ViewMinion)), index.Sets[string]{}
	for value, refs := range found.sets {
		if refs.Intersects(visible) {
			values[value] = roaring.And(refs, visible)
		}
	}
	return values, nil
}

func readValues(ctx context.Context, conn postgres.Conn, grain string, among *roaring.Bitmap) (index.Sets[string], error) {
	// OFFSET keeps the large document from being unpacked once for each use of the value.
	rows := index.Query(ctx, conn, `
		SELECT minion_ref, left(item #>> '{}', $2) FROM minion_grains, LATERAL (SELECT grains #> $1 AS value OFFSET 0) found,
			jsonb_array_elements(CASE jsonb_typeof(value) WHEN 'array' THEN value ELSE jsonb_build_array(value) END) item
		WHERE item #>> '{}' <> ''`, "minion_ref", among, strings.Split(postgres.Text(grain), ":"), maxGrainValue)
	sets, ref, value := index.Sets[string]{}, uint32(0), ""
	_, err := pgx.ForEachRow(rows, []any{&ref, &value}, func() error { sets.Add(value, ref); return nil })
	return sets, err
}
