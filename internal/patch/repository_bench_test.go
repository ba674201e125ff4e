package patch_test

import (
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
)

// BenchmarkRepositories lists some 200 repositories, of which each of 10,000 minions has six.
func BenchmarkRepositories(b *testing.B) {
	env := apptest.Start(b, apptest.Options{Stopped: true})
	_, err := env.DB.Exec(b.Context(), `
		INSERT INTO repositories (digest, key, name, url, vendor, problem)
		SELECT n, 'repository-' || n, n, n, n <= 3, CASE WHEN n % 40 = 0 THEN '404' ELSE '' END FROM generate_series(1, 300) n;
		INSERT INTO minions (master, id, bucket, fingerprint, key_seen_at) SELECT 'default', 'web-' || n, 'accepted', n, now() FROM generate_series(1, 10000) n;
		INSERT INTO scans (minion_ref, source, repository_ids)
		SELECT ref, jsonb_build_object('release', 'Debian ' || ref % 5, 'support_end', now() + ref % 5 * interval '200 days'),
		       ARRAY[1, 2, 3, 4 + ref % 97, 101 + ref % 100, 201 + ref % 7] FROM minions;
		ANALYZE`)
	apptest.Must(b, err)
	admin := env.User(b, permit.Admin)
	for b.Loop() {
		list, err := env.Patch.Repositories(b.Context(), admin, patch.RepositoryQuery{Page: postgres.Page{Limit: 50}})
		if apptest.Must(b, err); list.Repositories[0].Failing == 0 || len(list.Releases) != 1 {
			b.Fatal(list)
		}
	}
}
