package advisory

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fault"
)

const (
	// rowBytesAtOnce is about how much of affected_packages is merged in one step.
	rowBytesAtOnce = 1 << 20
	// compression is about how much smaller PostgreSQL stores a long row.
	compression = 8
	// A feed has shrunk if it loses more than half of its records, and at least leastLoss of them.
	leastLoss  = 10
	codeShrunk = "feed_shrunk"
)

// store writes a batch, and reports whether a range changed. whole says that the batch holds all of the feed.
func (a *attempt) store(ctx context.Context, tx pgx.Tx, b *batch, revision int64, whole bool) (changed bool, err error) {
	a.memory.Unreadable = b.unreadable
	m := merger{batch: b, revision: revision, numbers: map[string]uint32{}}
	for _, release := range a.releases {
		var records *uint64
		if len(b.replaced) > 0 || whole {
			if err := m.mergeRelease(ctx, tx, release, a.meter); err != nil {
				return false, fmt.Errorf("store the ranges of %s: %w", release.Label(), err)
			}
			records = new(m.after.GetCardinality())
			if err := a.checkShrinkage(release.Label(), int(m.before.GetCardinality()), int(*records)); err != nil {
				return false, err
			}
		}
		if _, err := tx.Exec(ctx, `INSERT INTO feed_releases AS r (release, feed, newest_at, feed_newest_at, records, wanted_at)
			VALUES ($1, $2, $3, $4, coalesce($5, 0), $6) ON CONFLICT (release) DO UPDATE SET records = coalesce($5, r.records),
				newest_at = CASE WHEN coalesce($5, r.records) > 0 THEN greatest($3, CASE WHEN NOT $7 OR $3 IS NULL THEN r.newest_at END) END,
				feed_newest_at = greatest($4, CASE WHEN NOT $7 THEN r.feed_newest_at END)`,
			release, a.feed, orNull(b.newest[release]), orNull(b.newest[""]), records, b.now, whole); err != nil {
			return false, fmt.Errorf("note an imported release: %w", err)
		}
	}
	if err := b.storeRecords(ctx, tx); err != nil {
		return false, fmt.Errorf("store the records: %w", err)
	}
	return m.changed, nil
}

func orNull(at time.Time) *time.Time {
	if at.IsZero() {
		return nil
	}
	return &at
}

func (a *attempt) checkShrinkage(of string, before, after int) error {
	if lost := before - after; lost >= leastLoss && lost > after && !a.mayShrink {
		return fault.New(fault.Conflict, codeShrunk, "The feed has shrunk from %d to %d records for %s, and may be incomplete.", before, after, of)
	}
	return nil
}

func (b *batch) storeRecords(ctx context.Context, tx pgx.Tx) error {
	if _, err := tx.Exec(ctx, "DELETE FROM advisory_records WHERE feed = $1 AND name = ANY($2)", b.feed, b.removed); err != nil {
		return err
	}
	return b.each(&b.records, func(lines []byte) error {
		// What is stored already is left out before the insert, which would use up an id for it.
		_, err := tx.Exec(ctx, `WITH given AS (SELECT * FROM json_to_recordset($2::text::json) AS g ("Name" text COLLATE "C", "About" text[] COLLATE "C",
				"Published" timestamptz, "Modified" timestamptz, "Severity" text, "Score" real, "Summary" text, "Body" bytea))
			INSERT INTO advisory_records AS r (feed, known_at, name, about, published_at, modified_at, severity, score, summary, body)
			SELECT $1, $3, g.* FROM given g LEFT JOIN LATERAL (SELECT * FROM advisory_records WHERE name = g."Name" AND feed = $1 LIMIT 1) s ON true
			WHERE (g.*) IS DISTINCT FROM (s.name, s.about, s.published_at, s.modified_at, s.severity, s.score, s.summary, s.body)
			ON CONFLICT (name, feed) DO UPDATE SET (about, published_at, modified_at, severity, score, summary, body) = (excluded.about,
				excluded.published_at, excluded.modified_at, excluded.severity, excluded.score, excluded.summary, excluded.body)`,
			b.feed, "["+string(bytes.ReplaceAll(bytes.TrimSpace(lines), []byte("\n"), []byte(",")))+"]", b.now)
		return err
	})
}

// merger lays a batch over affected_packages. It reads every row, as nothing else says which packages a record used to name.
type merger struct {
	*batch
	revision int64
	changed  bool
	// before and after hold the numbers of the records that one release has.
	numbers       map[string]uint32
	before, after *roaring.Bitmap
}

func (m *merger) mergeRelease(ctx context.Context, tx pgx.Tx, release Release, progress *meter) error {
	m.before, m.after = roaring.New(), roaring.New()
	sizes, name, size := map[string]int64{}, "", int64(0)
	rows, _ := tx.Query(ctx, "SELECT package, pg_column_size(ranges) FROM affected_packages WHERE release = $1", release)
	if _, err := pgx.ForEachRow(rows, []any{&name, &size}, func() error { sizes[name] = size * compression; return nil }); err != nil {
		return err
	}
	for key, added := range m.piles {
		if key.Release == release {
			sizes[key.Package] += added.size
		}
	}
	progress.begin(Storing, int64(len(sizes)))
	for names := slices.Sorted(maps.Keys(sizes)); len(names) > 0; {
		count := 0
		for size := int64(0); count < len(names) && size < rowBytesAtOnce; count++ {
			size += sizes[names[count]]
		}
		if err := m.mergePackages(ctx, tx, release, names[:count]); err != nil {
			return err
		}
		progress.advance(count)
		names = names[count:]
	}
	return nil
}

func (m *merger) mergePackages(ctx context.Context, tx pgx.Tx, release Release, names []string) error {
	var name string
	var stored []byte
	var changed []string
	var values [][]byte
	rows, _ := tx.Query(ctx, `SELECT name, coalesce((SELECT ranges::text FROM affected_packages WHERE release = $1 AND package = name), '[]')
		FROM unnest($2::text[]) name`, release, names)
	if _, err := pgx.ForEachRow(rows, []any{&name, &stored}, func() error {
		merged, err := m.merge(stored, m.piles[packageKey{release, name}])
		if err == nil && merged != nil && !bytes.Equal(merged, stored) {
			changed, values = append(changed, name), append(values, merged)
		}
		return err
	}); err != nil || changed == nil {
		return err
	}
	m.changed = true
	_, err := tx.Exec(ctx, `INSERT INTO affected_packages (release, package, ranges, revision) SELECT $1, *, $4 FROM unnest($2::text[], $3::json[])
		ON CONFLICT (release, package) DO UPDATE SET ranges = excluded.ranges, revision = excluded.revision`, release, changed, values, m.revision)
	return err
}

// merge returns a row's ranges with those of the batch's records replaced, in the order of
// their records, or nil if the batch has nothing to do with the row.
func (m *merger) merge(stored []byte, added *pile) ([]byte, error) {
	ranges, err := splitRanges(stored)
	if err != nil {
		return nil, err
	}
	had := map[string][]encodedRange{}
	ranges = slices.DeleteFunc(ranges, func(r encodedRange) bool {
		m.before.Add(m.number(r))
		_, replaced := m.replaced[string(r.record)]
		if replaced {
			had[string(r.record)] = append(had[string(r.record)], r)
		}
		return replaced
	})
	if err := m.each(added, func(lines []byte) error {
		for line := range bytes.Lines(lines) {
			r, err := encodedRangeOf(bytes.TrimSpace(line))
			if err == nil {
				r, err = m.dateFix(r, had[string(r.record)])
			}
			if err != nil {
				return err
			}
			ranges = append(ranges, r)
		}
		return nil
	}); err != nil {
		return nil, err
	}
	for _, r := range ranges {
		m.after.Add(m.number(r))
	}
	if added == nil && len(had) == 0 {
		return nil, nil
	}
	slices.SortStableFunc(ranges, func(a, b encodedRange) int { return bytes.Compare(a.record, b.record) })
	return joinRanges(ranges), nil
}

func (m *merger) number(r encodedRange) uint32 {
	number, known := m.numbers[string(r.record)]
	if !known {
		number = uint32(len(m.numbers))
		m.numbers[string(r.record)] = number
	}
	return number
}

// dateFix settles the FixedAt of an entry for a CVE, from the ranges that its last version had for the package.
func (m *merger) dateFix(encoded encodedRange, had []encodedRange) (encodedRange, error) {
	if len(had) == 0 || slices.ContainsFunc(had, func(old encodedRange) bool { return bytes.Equal(old.json, encoded.json) }) {
		return encoded, nil
	}
	var r Range
	if err := json.Unmarshal(encoded.json, &r); err != nil || r.Notice || r.Fixed == "" {
		return encoded, err
	}
	var same, other int64
	for _, encoded := range had {
		var old Range
		if err := json.Unmarshal(encoded.json, &old); err != nil {
			return encoded, err
		}
		// A corrected version keeps the date, or a minion that lacks both would get a new deadline.
		if old.Branch == r.Branch && old.Fixed != "" && (same == 0 || old.Fixed == r.Fixed) {
			same = old.FixedAt
		} else if old.Branch == r.Branch {
			other = earlier(time.UnixMicro(m.replaced[r.Record]), m.now).Unix()
		}
	}
	r.FixedAt = cmp.Or(same, other, r.FixedAt)
	line, err := encodeRange(r)
	return encodedRange{encoded.record, line}, err
}
