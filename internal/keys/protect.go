package keys

import (
	"cmp"
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
)

// Endangers is the fingerprint of the accepted key that Salt 3008 would remove along with this one, if there is one.
func (k Key) Endangers() string {
	if k.Bucket != salt.Pending && k.Bucket != salt.Rejected {
		return ""
	}
	return cmp.Or(k.Others[salt.Accepted], k.Hides)
}

// protectAccepted refuses to delete or reject a key that endangers an accepted one, unless the
// request names that too. A master does not tell its release, so this holds for all.
func (s *Service) protectAccepted(ctx context.Context, r request, master string, results []*Result, listed listing) error {
	if r.verb != Delete && r.verb != Reject {
		return nil
	}
	chosen := slicex.Filter(results, func(result *Result) bool { return result.Problem == nil })
	var id, fingerprint string
	hidden := map[string]string{}
	rows, _ := s.db.Query(ctx, "SELECT id, hides FROM minion_keys WHERE master = $1 AND id = ANY($2) AND hides <> ''",
		master, slicex.Map(chosen, func(result *Result) string { return postgres.Text(result.ID) }))
	if _, err := pgx.ForEachRow(rows, []any{&id, &fingerprint}, func() error { hidden[id] = fingerprint; return nil }); err != nil {
		return fmt.Errorf("look for hidden keys: %w", err)
	}
	goes := map[string]bool{}
	for _, result := range chosen {
		goes[result.ID] = goes[result.ID] || result.Bucket == salt.Accepted
	}
	for _, result := range chosen {
		accepted, found := listed.find(salt.Accepted, result.ID)
		if !found {
			accepted.Fingerprint, found = hidden[postgres.Text(result.ID)]
		}
		if found && !goes[result.ID] && result.Bucket != salt.Denied && !sameFingerprint(result.Replaces, accepted) {
			result.fail(conflict("would_lose_accepted", "Salt 3008 would also remove the accepted key of %s. If you mean that, %s this key by itself, or give replaces=%s.",
				result.ID, r.verb, accepted.Fingerprint))
		}
	}
	return nil
}

// forgetHidden spares the next key of an id the warning, once its accepted key has certainly gone.
func (s *Service) forgetHidden(ctx context.Context, r request, master string, attempts []attempt) error {
	gone := slicex.Filter(attempts, func(a attempt) bool { return r.verb == Delete && a.sendErr == nil && a.Bucket != salt.Denied })
	if len(gone) == 0 {
		return nil
	}
	return s.fleet.ForgetHiddenKeys(ctx, master, slicex.Map(gone, func(a attempt) string { return a.ID }))
}
