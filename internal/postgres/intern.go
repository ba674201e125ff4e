package postgres

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/saltern/saltern/internal/slicex"
)

// Intern returns the id of each of values in a table that holds each value once, and the places of those that it had to store.
// find gives a row for each value, in order, with its id or null. insert must
// sort its rows and ignore conflicts; it gets only what is missing, so as not to use up ids.
func Intern[T any](values []T, find func([]T) (pgx.Rows, error), insert func([]T) error) (ids []int32, stored map[int]bool, err error) {
	lookUp := func(wanted []T) ([]int32, error) {
		rows, _ := find(wanted)
		return pgx.CollectRows(rows, func(row pgx.CollectableRow) (int32, error) {
			var id pgtype.Int4
			err := row.Scan(&id)
			return id.Int32, err
		})
	}
	if ids, err = lookUp(values); err != nil {
		return nil, nil, err
	}
	var missing []T
	stored = map[int]bool{}
	for place, id := range ids {
		if id == 0 {
			missing, stored[place] = append(missing, values[place]), true
		}
	}
	if len(missing) == 0 {
		return ids, stored, nil
	}
	if err := insert(missing); err != nil {
		return nil, nil, err
	}
	fresh, err := lookUp(missing)
	if err != nil {
		return nil, nil, err
	}
	if slices.Contains(fresh, 0) {
		return nil, nil, errors.New("rows that were just stored cannot be found")
	}
	for place := range ids {
		if stored[place] {
			ids[place], fresh = fresh[0], fresh[1:]
		}
	}
	return ids, stored, nil
}

// Digest identifies a row by its fields, none of which can hold a NUL.
func Digest(fields ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(fields, "\x00")))
	return hex.EncodeToString(sum[:])
}

// InternByDigest is Intern for a table of digests. find selects the id of the digest "wanted". insert gets what
// is missing, in the order of the digests. A value whose digest is empty is not stored, and has the id 0.
func InternByDigest[T any](ctx context.Context, conn Conn, find string, values []T, digestOf func(T) string, insert func(digests []string, missing []T) error) ([]int32, error) {
	digests, byDigest := slicex.Map(values, digestOf), map[string]T{}
	for i, digest := range digests {
		byDigest[digest] = values[i]
	}
	if delete(byDigest, ""); len(byDigest) == 0 {
		return make([]int32, len(values)), nil
	}
	distinct := slices.Sorted(maps.Keys(byDigest))
	ids, _, err := Intern(distinct, func(wanted []string) (pgx.Rows, error) {
		return conn.Query(ctx, "SELECT ("+find+") FROM unnest($1::text[]) WITH ORDINALITY AS given(wanted, n) ORDER BY n", wanted)
	}, func(missing []string) error {
		return insert(missing, slicex.Map(missing, func(digest string) T { return byDigest[digest] }))
	})
	if err != nil {
		return nil, err
	}
	return slicex.Map(digests, func(digest string) int32 {
		if place, stored := slices.BinarySearch(distinct, digest); stored {
			return ids[place]
		}
		return 0
	}), nil
}
