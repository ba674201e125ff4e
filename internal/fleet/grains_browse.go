package fleet

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/postgres"
)

const (
	// wholeGrainBytes is the stored size up to which a grain is returned whole.
	wholeGrainBytes = 3000
	grainPreview    = 300
)

// Grain is one entry of a minion's grains, or of a list or mapping inside them.
type Grain struct {
	// Name is the key, or the index in a list. A very long one is cut, and then WholeName is false.
	Name      string
	WholeName bool
	// Nested is true for a list or mapping, whose Text is then indented JSON.
	Nested bool
	// Text is the value if Whole. Otherwise it is the start of a string, or empty.
	Text  string
	Whole bool
	// Bytes is roughly the value's size.
	Bytes int
}

// GrainPage is some of the entries at one place in a minion's grains.
type GrainPage struct {
	Grains []Grain
	Total  int
}

// BrowseGrains returns a page of the entries under path, for a minion that Get returned.
// Large values stay in the database, so the result is small however big the grains are.
func (s *Service) BrowseGrains(ctx context.Context, minion Minion, path []string, page postgres.Page) (GrainPage, error) {
	rows, _ := s.db.Query(ctx, `
		WITH place AS MATERIALIZED (SELECT grains #> $2::text[] AS value FROM minion_grains WHERE minion_ref = $1),
		entries AS (
			SELECT 0 AS position, e.key, e.value FROM place, jsonb_each(CASE WHEN jsonb_typeof(place.value) = 'object' THEN place.value END) e
			UNION ALL
			SELECT e.position, (e.position - 1)::text, e.value
			FROM place, jsonb_array_elements(CASE WHEN jsonb_typeof(place.value) = 'array' THEN place.value END) WITH ORDINALITY e (value, position)),
		shown AS (SELECT *, count(*) OVER () AS total, pg_column_size(value) AS bytes, jsonb_typeof(value) IN ('object', 'array') AS nested
			FROM entries ORDER BY position, key COLLATE "C"`+page.SQL()+`)
		SELECT left(key, $4), length(key) <= $4, nested, left(text, CASE WHEN whole THEN 4 * $3 ELSE $4 END), whole, bytes, total
		FROM shown,
			LATERAL (SELECT CASE WHEN NOT nested THEN coalesce(value #>> '{}', 'null')
			                     WHEN bytes <= $3 THEN jsonb_pretty(value) ELSE '' END AS text) written,
			LATERAL (SELECT bytes <= $3 AND length(text) <= 4 * $3 AS whole) fits
		ORDER BY position, key COLLATE "C"`,
		minion.Ref, postgres.Texts(path), wholeGrainBytes, grainPreview)
	var found GrainPage
	var grain Grain
	_, err := pgx.ForEachRow(rows, []any{&grain.Name, &grain.WholeName, &grain.Nested, &grain.Text, &grain.Whole, &grain.Bytes, &found.Total}, func() error {
		found.Grains = append(found.Grains, grain)
		return nil
	})
	if err != nil {
		return GrainPage{}, fmt.Errorf("browse grains: %w", err)
	}
	return found, nil
}
