package patch

import (
	"context"
	"crypto/sha256"
	"fmt"
	"sync"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/internal/version"
)

// mostVersionIDs bounds the memory of versionIDs to about 10 MB.
const mostVersionIDs = 250_000

// packageVersion is a row of package_versions.
type packageVersion struct {
	salt.InstalledPackage
	scheme version.Scheme
}

// versionKey stands for a packageVersion. Minions choose the text, so the hash must resist collisions.
type versionKey [16]byte

func (v packageVersion) key() versionKey {
	text := make([]byte, 0, 256)
	for _, part := range [...]string{v.Name, v.Arch, v.Version, v.Source, string(v.scheme), v.SourceVersion, v.Stream} {
		text = append(append(text, field(part)...), 0)
	}
	sum := sha256.Sum256(text)
	return versionKey(sum[:len(versionKey{})])
}

// VersionOrigin identifies the table that package versions have their ids from. A restore, a failover or a deletion makes it another.
func VersionOrigin(ctx context.Context, conn postgres.Conn) (string, error) {
	var origin string
	err := conn.QueryRow(ctx, "SELECT concat_ws(' ', pg_postmaster_start_time(), pg_relation_filenode('package_versions'), (SELECT value FROM settings WHERE name = $1))",
		versionDeletions().Name).Scan(&origin)
	return origin, err
}

// versionIDs remembers committed rows of package_versions, which are never changed.
type versionIDs struct {
	mu sync.Mutex
	// table is the VersionOrigin of the ids.
	table string
	ids   map[versionKey]int32
}

// resolve returns the ids of each change's installed packages, and stores the
// versions that are new. Call it once in a transaction, so that all it finds is committed.
func (c *versionIDs) resolve(ctx context.Context, tx pgx.Tx, changes []packageChange) ([][]int32, error) {
	if err := keepUnused(ctx, tx); err != nil {
		return nil, err
	}
	table, err := VersionOrigin(ctx, tx)
	if err != nil {
		return nil, err
	}
	lists, unknown := c.recall(table, changes)
	ids, stored, err := internVersions(ctx, tx, unknown)
	if err != nil {
		return nil, fmt.Errorf("store package versions: %w", err)
	}
	for _, list := range lists {
		for i, id := range list {
			if id < 0 {
				list[i] = ids[^id]
			}
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for place, v := range unknown {
		if c.table == table && !stored[place] {
			c.ids[v.key()] = ids[place]
		}
	}
	return lists, nil
}

// recall gives a version that it does not know the complement of its place in unknown, which is negative.
func (c *versionIDs) recall(table string, changes []packageChange) (lists [][]int32, unknown []packageVersion) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.table != table || len(c.ids) > mostVersionIDs {
		c.table, c.ids = table, map[versionKey]int32{}
	}
	places := map[versionKey]int32{}
	for _, change := range changes {
		lists = append(lists, slicex.Map(change.installed, func(p salt.InstalledPackage) int32 {
			v := packageVersion{p, change.scheme}
			key := v.key()
			if id, known := c.ids[key]; known {
				return id
			}
			if _, seen := places[key]; !seen {
				places[key], unknown = int32(len(unknown)), append(unknown, v) //nolint:gosec // No reply holds that many.
			}
			return ^places[key]
		}))
	}
	return lists, unknown
}

// detail is a shorter field, as all of a version must fit in one entry of an index, which has 2,704 bytes.
func detail(text string) string { return postgres.Clip(postgres.Text(text), maxFieldBytes/2) }

func internVersions(ctx context.Context, tx pgx.Tx, versions []packageVersion) (ids []int32, stored map[int]bool, err error) {
	const given = "FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::text[], $6::text[], $7::text[]"
	columns := func(rows []packageVersion) []any {
		return []any{
			slicex.Map(rows, func(v packageVersion) string { return field(v.Name) }), slicex.Map(rows, func(v packageVersion) string { return field(v.Version) }),
			slicex.Map(rows, func(v packageVersion) string { return field(v.Arch) }), slicex.Map(rows, func(v packageVersion) string { return field(v.Source) }),
			slicex.Map(rows, func(v packageVersion) string { return string(v.scheme) }),
			slicex.Map(rows, func(v packageVersion) string { return detail(v.SourceVersion) }), slicex.Map(rows, func(v packageVersion) string { return detail(v.Stream) }),
		}
	}
	return postgres.Intern(versions, func(wanted []packageVersion) (pgx.Rows, error) {
		return tx.Query(ctx, `
			SELECT (SELECT id FROM package_versions v
			        WHERE (v.name, v.version, v.arch, v.source, v.scheme, v.source_version, v.stream) =
			              (given.name, given.version, given.arch, given.source, given.scheme, given.source_version, given.stream))
			`+given+`) WITH ORDINALITY AS given(name, version, arch, source, scheme, source_version, stream, n) ORDER BY n`, columns(wanted)...)
	}, func(missing []packageVersion) error {
		_, err := tx.Exec(ctx, `
			INSERT INTO package_versions (name, version, arch, source, scheme, source_version, stream, sort_key)
			SELECT * `+given+`, $8::bytea[]) ORDER BY 1, 2, 3, 4, 5, 6, 7 ON CONFLICT DO NOTHING`,
			append(columns(missing), slicex.Map(missing, func(v packageVersion) []byte { return v.scheme.Key(field(v.Version)) }))...)
		return err
	})
}
