package fleet

import (
	"context"
	"fmt"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
)

const (
	// maxGrainValue is the length to which GrainValues cuts a value.
	maxGrainValue = 200
	// mostKeptValues leaves out a grain such as fqdn, whose sets would take as much memory as the index.
	mostKeptValues = 2000
)

// keptValues are the minions with each value of a grain. The sets are replaced when they change, and never written to.
type keptValues struct {
	sets    map[string]*roaring.Bitmap
	version uint64
}

// GrainValues returns, for each value of a grain such as "ec2:region", the minions that have it and that
// the actor may view. Each item of a list is a value, and an empty one is none.
func (s *Service) GrainValues(ctx context.Context, actor permit.Actor, grain string) (map[string]*roaring.Bitmap, error) {
	if err := actor.Require(permit.ViewMinion); err != nil {
		return nil, err
	}
	x, err := s.currentIndex(ctx)
	if err != nil {
		return nil, err
	}
	found, err := x.valuesOf(ctx, s.db, postgres.Text(grain))
	if err != nil {
		return nil, fmt.Errorf("read the grain: %w", err)
	}
	x.lock()
	defer x.unlock()
	visible, values := x.inScope(actor.Scope(permit.ViewMinion)), map[string]*roaring.Bitmap{}
	for value, refs := range found {
		if refs.Intersects(visible) {
			values[value] = roaring.And(refs, visible)
		}
	}
	return values, nil
}

// valuesOf reads only the minions whose details changed, if it has read the grain before.
func (x *index) valuesOf(ctx context.Context, conn postgres.Conn, grain string) (map[string]*roaring.Bitmap, error) {
	x.lock()
	earlier, known := x.values.Get(grain)
	changed, version := roaring.BitmapOf(x.stampedSince(x.detailsChangedAt, earlier.version)...), x.version
	x.unlock()

	which, args := "", []any{pgx.QueryExecModeCacheDescribe, strings.Split(grain, ":"), maxGrainValue}
	if known && changed.IsEmpty() {
		return earlier.sets, nil
	} else if known {
		which, args = " WHERE minion_ref = ANY($3)", append(args, RefsIn(changed))
	}
	sets := map[string]*roaring.Bitmap{}
	for value, refs := range earlier.sets {
		if rest := roaring.AndNot(refs, changed); !rest.IsEmpty() {
			sets[value] = rest
		}
	}
	// OFFSET keeps the large document from being unpacked once for each use of the value.
	rows, _ := conn.Query(ctx, `
		SELECT minion_ref, left(item #>> '{}', $2) FROM (SELECT minion_ref, grains #> $1 AS value FROM minion_grains`+which+` OFFSET 0) found
		CROSS JOIN LATERAL jsonb_array_elements(CASE jsonb_typeof(value) WHEN 'array' THEN value ELSE jsonb_build_array(value) END) item
		WHERE item #>> '{}' <> ''`, args...)
	var ref uint32
	var value string
	if _, err := pgx.ForEachRow(rows, []any{&ref, &value}, func() error {
		if sets[value] == nil {
			sets[value] = roaring.New()
		}
		sets[value].Add(ref)
		return nil
	}); err != nil {
		return nil, err
	}

	x.lock()
	defer x.unlock()
	if len(sets) <= mostKeptValues {
		x.values.Add(grain, keptValues{sets, version})
	}
	return sets, nil
}
