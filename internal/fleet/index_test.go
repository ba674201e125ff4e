package fleet_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/index"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/vulnerability"
)

// anotherProcess has an index of its own, which it loads afresh.
func anotherProcess(env *apptest.Env, now func() time.Time) *fleet.Service {
	return fleet.NewService(env.DB, env.Masters, env.Audit, env.Logger, now, fleet.Sources{Scans: patch.ReadScans, Awaiting: patch.Awaiting, Groups: group.ReadAll,
		Exposures: vulnerability.ReadExposures})
}

func TestAnotherReplicasWriteShowsInTheNextAnswer(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts("a", "b")})
	env.Stop()
	admin, reader := env.User(t, permit.Admin), anotherProcess(env, env.Now)
	expect := func(online, unknown int) {
		t.Helper()
		counts, err := reader.Count(index.ReadingOnly(t.Context()), admin, fleet.Query{})
		apptest.Must(t, err)
		if counts.ByStatus[fleet.Online] != online || counts.ByNeed[fleet.NeedUnknown] != unknown {
			t.Errorf("got %+v, want %d online and %d unknown", counts, online, unknown)
		}
	}
	expect(2, 0)
	_, err := env.DB.Exec(t.Context(), "UPDATE minions SET online = false WHERE id = 'a'")
	apptest.Must(t, err)
	expect(1, 1)
	env.Advance(2 * time.Hour)
	expect(1, 2)
}

// randomWrites change one thing each, on the minions whose ref is $1 modulo 7, at about the time $2.
func randomWrites() []string {
	writes := []string{
		"UPDATE minion_grains SET grains = jsonb_build_object('env', CASE WHEN grains->>'env' = 'prod' THEN 'dev' ELSE 'prod' END) WHERE minion_ref % 7 = $1",
		"UPDATE pollers SET last_success_at = $2",
		"UPDATE pollers SET interval_seconds = 600 * (1 + $1)",
		"INSERT INTO minion_keys SELECT master, 'denied', id, '', $2 FROM minions WHERE ref % 7 = $1 ON CONFLICT DO NOTHING",
		"DELETE FROM minion_keys WHERE bucket = 'denied' AND length(id) % 2 = $1 % 2",
		"INSERT INTO group_members SELECT 1, ref, $2 FROM minions WHERE ref % 7 = $1 ON CONFLICT DO NOTHING",
		"UPDATE group_members SET until_at = $2 WHERE minion_ref % 3 = $1 % 3",
		"INSERT INTO pending_updates SELECT ref, $2, NULL, 1, 'curl', 'no', 'installable' FROM minions WHERE ref % 7 = $1 ON CONFLICT DO NOTHING",
		"UPDATE pending_updates SET until_at = $2 WHERE minion_ref % 3 = $1 % 3",
		"INSERT INTO minions (master, id, bucket, fingerprint, key_seen_at) VALUES ('default', 'web-new' || $1, 'pending', '', $2) ON CONFLICT DO NOTHING",
	}
	for _, set := range []string{"online = NOT online", "bucket = CASE bucket WHEN 'accepted' THEN 'rejected' ELSE 'accepted' END", "key_seen_at = $2",
		"removed_at = CASE WHEN removed_at IS NULL THEN $2 END", "last_seen_at = $2", "grains_current = NOT grains_current", "grains_at = $2",
		"addresses = ARRAY['10.1.0.' || ref % 250]", "os = 'Rocky'", "os_family = 'RedHat'", "osrelease = '9.' || ref % 12", "kernel = 'Linux'", "kernelrelease = '6.1'",
		"virtual_type = 'kvm'", "num_cpus = ref", "mem_total_mb = ref", "saltversion = '3006.' || ref % 12"} {
		writes = append(writes, "UPDATE minions SET "+set+" WHERE ref % 7 = $1")
	}
	for _, set := range []string{"outcome = CASE outcome WHEN 'ok' THEN 'failed' ELSE 'ok' END", "attempted_at = $2", "failure_kind = 'odd'", "failure_text = 'Odd.'",
		"needs_setup = NOT needs_setup", "outdated = NOT outdated", "good_at = $2", "contract = 1 - contract", "pending_count = minion_ref % 5",
		"security_count = nullif(minion_ref % 4, 3)", "patching_needed = NOT patching_needed", "reboot_required = NOT reboot_required",
		"half_configured = '{a}'", "withheld_count = 1", `source = '{"fault": "source_missing"}'`,
		"source = jsonb_build_object('support_end', $2 + interval '3 minutes')", "kept_back = '{a}'", "held = '{a,b}'", "oldest_pending_at = $2",
		"lists_updated_at = $2 - interval '7 days' + interval '3 minutes'", "last_upgrade_at = $2", "refresh_error = 'No mirror.'"} {
		writes = append(writes, "UPDATE scans SET "+set+" WHERE minion_ref % 7 = $1")
	}
	return writes
}

func TestAnIndexThatFollowedEqualsOneLoadedAfresh(t *testing.T) {
	t.Parallel()
	env, ctx := apptest.Start(t, apptest.Options{Stopped: true}), t.Context()
	_, err := env.DB.Exec(ctx, `
		INSERT INTO minions (master, id, bucket, fingerprint, key_seen_at, online)
		SELECT 'default', (ARRAY['web-', 'db-', 'App'])[n % 3 + 1] || n, 'accepted', '', now() - interval '1 day', true FROM generate_series(1, 280) n;
		INSERT INTO minion_keys SELECT master, bucket, id, '', now() FROM minions;
		INSERT INTO minion_grains SELECT ref, '{"env": "prod"}' FROM minions WHERE ref % 11 > 0;
		INSERT INTO scans (minion_ref, outcome, good_at, lists_updated_at, contract, security_count)
		SELECT ref, 'ok', now() - ref % 40 * interval '1 minute', now(), 1, ref % 3 FROM minions WHERE ref % 13 > 0;
		INSERT INTO upgrades VALUES (DEFAULT, '', 'curl', '', '', '', 'deb', '', '');
		INSERT INTO groups (name) VALUES ('some')`)
	apptest.Must(t, err)
	now := time.Now()
	clock := func() time.Time { return now }
	admin := env.User(t, permit.Admin)
	actors := []permit.Actor{admin, env.Limited(t, "view:*:[wd]*"), env.Limited(t, "view:minion:*", "view:key:db*", "view:inventory:web-*")}
	queries := []fleet.Query{{}, {Sort: "-security"}, {Sort: "seen", Page: postgres.Page{Limit: 9, Offset: 140}}, {Sort: "patches", Patchable: true},
		{Search: "web"}, {Search: "need:clean"}, {Search: "-env:prod"}, {Search: "package:curl"}, {Search: "group:some", Saved: true}, {Search: "stale:no"}, {Need: fleet.NeedUnknown}}
	answers := func(service *fleet.Service) (all []any) {
		ctx := index.ReadingOnly(ctx)
		for _, actor := range actors {
			for _, query := range queries {
				found, err := service.Select(ctx, actor, query)
				apptest.Must(t, err)
				all = append(all, []any{query, found.Counts, found.Page(query.Page)})
			}
			keys, err := service.PageOfKeys(ctx, actor, "", postgres.Page{Limit: 30, Offset: 45})
			apptest.Must(t, err)
			all = append(all, keys)
		}
		return all
	}

	following, writes, random := anotherProcess(env, clock), randomWrites(), rand.New(rand.NewPCG(1, 2))
	random.Shuffle(len(writes), func(i, j int) { writes[i], writes[j] = writes[j], writes[i] })
	answers(following)
	for _, write := range writes {
		// Naming both parameters lets a write leave either out.
		_, err := env.DB.Exec(ctx, "WITH given AS (SELECT $1::integer, $2::timestamptz) "+write, random.IntN(7), now)
		apptest.Must(t, err)
		now = now.Add(time.Duration(random.IntN(120)-20) * time.Second)
		want := answers(anotherProcess(env, clock))
		for i, got := range answers(following) {
			if !reflect.DeepEqual(got, want[i]) {
				t.Fatalf("after %s\ngot  %.600s\nwant %.600s", write, fmt.Sprint(got), fmt.Sprint(want[i]))
			}
		}
	}

	t.Run("and agrees with SQL", func(t *testing.T) {
		minions, err := following.List(ctx, admin, fleet.Query{Sort: "-security"})
		apptest.Must(t, err)
		var got []string
		for _, minion := range minions {
			got = append(got, fmt.Sprint(minion.ID, " ", minion.Scan == fleet.ScanOK))
		}
		want := apptest.Scalar[[]string](t, env.DB, `
			SELECT array_agg(id || ' ' || ok ORDER BY CASE WHEN ok AND (security_count > 0 OR withheld_count = 0) THEN security_count END DESC NULLS LAST, id COLLATE natural_order)
			FROM minions m LEFT JOIN scans s ON s.minion_ref = m.ref, LATERAL (SELECT (s.outcome = 'ok' AND NOT s.outdated AND m.status = 'online'
				AND s.good_at >= greatest(m.key_seen_at, $1::timestamptz - 3 * interval '1 second' * (SELECT interval_seconds FROM pollers WHERE name = 'patches'))) IS TRUE AS ok) scan
			WHERE removed_at IS NULL`, now)
		if !slices.Equal(got, want) {
			t.Errorf("got %v\nwant %v", got, want)
		}

		for _, bucket := range []salt.Bucket{"", salt.Denied} {
			keys, err := following.PageOfKeys(ctx, admin, bucket, postgres.Page{Offset: 5})
			apptest.Must(t, err)
			got = nil
			for _, key := range keys {
				got = append(got, key.ID+" "+string(key.Bucket))
			}
			want = apptest.Scalar[[]string](t, env.DB, `SELECT ARRAY(SELECT k.id || ' ' || k.bucket FROM minion_keys k JOIN minions m USING (master, id)
				WHERE m.removed_at IS NULL AND $1 IN ('', k.bucket)
				ORDER BY NOT EXISTS (SELECT FROM minion_keys o WHERE o.id = k.id AND o.bucket = 'denied'), k.id COLLATE natural_order, k.bucket OFFSET 5)`, bucket)
			if !slices.Equal(got, want) {
				t.Errorf("keys in %q: got %v\nwant %v", bucket, got, want)
			}
		}
	})
}
