package compliance

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
)

const maxGrainLength = 200

// grainValues returns, by ref, the values of a grain on the minions whose grains the actor may view.
func (s *Service) grainValues(ctx context.Context, actor permit.Actor, q question, grain string) (map[int64][]string, error) {
	switch grain = postgres.Text(strings.TrimSpace(grain)); {
	case grain == "" || len(grain) > maxGrainLength:
		return nil, fault.New(fault.Invalid, "bad_grain", "Name a grain in at most %d characters, such as env or ec2:region.", maxGrainLength)
	case q.Past:
		return nil, fault.New(fault.Invalid, "no_grain_history", "Grains are not kept for past days. Make a group of the grain to follow it over time.")
	}
	if err := actor.Require(permit.ViewMinion); err != nil {
		return nil, err
	}
	// OFFSET keeps the large document from being unpacked once for each use of the value.
	rows, _ := s.DB.Query(ctx, `
		SELECT ref, left(item #>> '{}', $3) FROM (
			SELECT m.ref, g.grains #> $1 AS value FROM minions m JOIN minion_grains g ON g.minion_ref = m.ref
			WHERE m.id ~ ALL($2::text[]) AND m.removed_at IS NULL OFFSET 0) found
		CROSS JOIN LATERAL jsonb_array_elements(CASE jsonb_typeof(value) WHEN 'array' THEN value ELSE jsonb_build_array(value) END) item
		WHERE item #>> '{}' <> ''`, strings.Split(grain, ":"), actor.Scope(permit.ViewMinion, permit.ViewCompliance), maxGrainLength)
	values := map[int64][]string{}
	var ref int64
	var value string
	if _, err := pgx.ForEachRow(rows, []any{&ref, &value}, func() error {
		if !slices.Contains(values[ref], value) {
			values[ref] = append(values[ref], value)
		}
		return nil
	}); err != nil {
		return nil, fmt.Errorf("read the grain: %w", err)
	}
	return values, nil
}

// valuesOf gives a minion without the grain the one value "".
func valuesOf(values map[int64][]string, ref int64) []string {
	if found := values[ref]; len(found) > 0 {
		return found
	}
	return []string{""}
}
