package patch_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/background"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/index"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/permit"
)

// countedInSQL is what the index has to agree with, for the minions whose id matches $1.
const countedInSQL = `
	WITH held AS (
		SELECT m.id, name, bool_or(pending) AS pending, bool_or(security) AS security FROM (
			SELECT i.minion_ref, v.name, false AS pending, false AS security FROM inventories i JOIN package_versions v ON v.id = ANY(i.versions)
			UNION ALL SELECT u.minion_ref, g.name, u.state <> 'held', u.state <> 'held' AND u.security = 'yes'
			FROM pending_updates u JOIN upgrades g ON g.id = u.upgrade_id WHERE u.until_at IS NULL) parts
		JOIN minions m ON m.ref = minion_ref WHERE m.bucket = 'accepted' AND m.id LIKE $1 GROUP BY m.id, name),
	totals AS (SELECT name, format('%s %s/%s/%s', name, count(*), count(*) FILTER (WHERE pending), count(*) FILTER (WHERE security)) AS line FROM held GROUP BY name)
	SELECT ARRAY[(SELECT string_agg(line, ', ' ORDER BY name) FROM totals), (SELECT line FROM totals WHERE name = 'p1'),
		(SELECT '[' || coalesce(string_agg(id, ' ' ORDER BY id COLLATE natural_order), '') || ']' FROM held WHERE name = 'p1' AND pending)]`

func TestPackageCountsFollowAnyWrite(t *testing.T) {
	t.Parallel()
	env, ctx := apptest.Start(t, apptest.Options{Stopped: true}), t.Context()
	_, err := env.DB.Exec(ctx, `
		INSERT INTO minions (master, id, bucket, fingerprint, key_seen_at)
		SELECT 'default', (ARRAY['web-', 'db-'])[n % 2 + 1] || n, 'accepted', '', now() FROM generate_series(1, 60) n;
		INSERT INTO scans (minion_ref, contract, good_at) SELECT ref, 1, now() FROM minions;
		INSERT INTO package_versions (name, version, arch, source, scheme, sort_key) SELECT 'p' || n / 3, n::text, '', '', 'deb', '' FROM generate_series(1, 30) n;
		INSERT INTO upgrades (digest, name, source, installed, candidate, scheme, sort_key, origin)
		SELECT n::text, 'p' || n / 3, '', '', n::text, 'deb', '', '' FROM generate_series(1, 36) n;
		INSERT INTO inventories SELECT ref, '{3,4}' FROM minions WHERE ref < 12`)
	apptest.Must(t, err)
	// Each changes the minions whose ref is $1 modulo 7, with a few ids $2.
	writes := []string{
		"INSERT INTO inventories SELECT ref, $2 FROM minions WHERE ref % 7 = $1 ON CONFLICT (minion_ref) DO UPDATE SET versions = excluded.versions",
		`INSERT INTO pending_updates SELECT ref, now(), NULL, n + ref % 7, 'u' || n % 5, CASE WHEN n % 2 = 0 THEN 'yes' ELSE 'no' END,
			CASE WHEN (n + ref) % 4 = 0 THEN 'held' ELSE 'installable' END FROM minions, unnest($2) n WHERE ref % 7 = $1 AND n < 29 ON CONFLICT DO NOTHING`,
		"UPDATE pending_updates SET upgrade_id = ($2)[1] WHERE minion_ref % 7 = $1 AND package = 'u1'",
		"UPDATE pending_updates SET until_at = now() WHERE minion_ref % 7 = $1 AND upgrade_id % 2 = 0",
		"UPDATE minions SET bucket = CASE bucket WHEN 'accepted' THEN 'rejected' ELSE 'accepted' END WHERE ref % 7 = $1 AND ref > 20",
		"DELETE FROM inventories WHERE minion_ref = 20 + $1 AND $1 = 0",
	}
	w, random := world{Env: env, t: t}, rand.New(rand.NewPCG(3, 4))
	actors := map[string]permit.Actor{"web-%": env.Limited(t, "view:*:web-*"), "%": env.User(t, permit.Admin)}
	for step := range 40 {
		for range 1 + random.IntN(5) {
			ids := []int{3 + random.IntN(3)}
			for _, id := range random.Perm(24)[:random.IntN(6)] {
				ids = append(ids, 6+id)
			}
			_, err := env.DB.Exec(ctx, "WITH given AS (SELECT $1::integer, $2::integer[]) "+writes[random.IntN(len(writes))], random.IntN(7), ids)
			apptest.Must(t, err)
		}
		for like, actor := range actors {
			want := apptest.Scalar[[]string](t, env.DB, countedInSQL, like)
			spread, err := env.Patch.Spread(ctx, actor, patch.PackageQuery{Name: "p1"})
			apptest.Must(t, err)
			targets, err := env.Patch.Targets(ctx, actor, patch.PackageQuery{Name: "p1"})
			apptest.Must(t, err)
			equal(t, fmt.Sprint("step ", step, " for ", like), []string{w.packages(actor, patch.PackageQuery{Sort: "name"}),
				fmt.Sprintf("p1 %d/%d/%d", spread.Total, spread.Pending, spread.Security), fmt.Sprint(fleet.NamedIDs(targets.Minions))}, want)
		}
	}
}

func TestCallersThatPullTheSameTotalsApartBothFinish(t *testing.T) {
	t.Parallel()
	env, ctx := apptest.Start(t, apptest.Options{Stopped: true}), t.Context()
	_, err := env.DB.Exec(ctx, `
		INSERT INTO minions (master, id, bucket, fingerprint, key_seen_at) SELECT 'default', 'm' || n, 'accepted', '', now() FROM generate_series(1, 2400) n;
		INSERT INTO package_versions (name, version, arch, source, scheme, sort_key) SELECT 'p' || n, '1', '', '', 'deb', '' FROM generate_series(0, 1) n;
		INSERT INTO inventories SELECT ref, ARRAY[1 + ref % 2] FROM minions`)
	apptest.Must(t, err)
	admin := env.User(t, permit.Admin)
	var callers background.Group
	for half := range 2 {
		refs := apptest.Scalar[[]int64](t, env.DB, "SELECT array_agg(ref) FROM minions WHERE ref % 2 = $1", half)
		callers.Go(func() error {
			coverage, err := env.Patch.Coverage(ctx, admin, "p*", refs)
			equal(t, "coverage", []any{coverage.Packages, coverage.Minions}, []any{[]string{fmt.Sprint("p", half)}, 1200})
			return err
		})
	}
	apptest.Must(t, callers.Wait())
	equal(t, "the whole fleet", world{Env: env, t: t}.packages(admin, patch.PackageQuery{}), "p0 1200/0/0, p1 1200/0/0")
}

// The count runs on after its caller has left. The race detector sees whether the two then share anything.
func TestACountOutlivesItsCaller(t *testing.T) {
	t.Parallel()
	env := apptest.Polled(t, apptest.Options{Minions: apptest.Hosts("web-1", "db-1")})
	admin, scoped := env.User(t, permit.Admin), env.Limited(t, "view:*:web-*")
	// A first call catches the indexes up for this request, so that the second waits in the count and not before it.
	ctx, leave := context.WithCancel(index.ReadingOnly(t.Context()))
	defer leave()
	_, err := env.Patch.Packages(ctx, scoped, patch.PackageQuery{})
	apptest.Must(t, err)
	blocker, err := env.DB.Begin(t.Context())
	apptest.Must(t, err)
	defer func() { _ = blocker.Rollback(t.Context()) }()
	_, err = blocker.Exec(t.Context(), "LOCK TABLE changes_pruned")
	apptest.Must(t, err)

	left := background.Start(func() error { _, err := env.Patch.Packages(ctx, admin, patch.PackageQuery{}); return err })
	apptest.Eventually(t, "the count to wait", func() bool {
		return apptest.Scalar[bool](t, env.DB, "SELECT EXISTS (SELECT FROM pg_locks WHERE relation = 'changes_pruned'::regclass AND NOT granted)")
	})
	leave()
	apptest.Must(t, blocker.Rollback(t.Context()))
	_, err = env.Patch.Packages(t.Context(), admin, patch.PackageQuery{})
	if apptest.Must(t, err); !errors.Is(<-left, context.Canceled) {
		t.Error("the caller did not leave")
	}
}
