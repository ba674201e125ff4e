package patch_test

import (
	"context"
	"slices"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres/pgtest"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
)

func TestBatchesKeepMinionsApartAndQuietPollsWriteNothing(t *testing.T) {
	minions := saltsim.ReferenceEstate(10, 1)
	w := start(t, minions...)
	var ids []string
	for _, minion := range minions {
		ids = append(ids, minion.ID)
	}
	check := func() {
		t.Helper()
		holders, waiting := map[string]int{}, map[string]int{}
		for _, id := range ids {
			minion, _ := w.Sim.Minion(id)
			var installed, pending []string
			for _, row := range minion.Inventory() {
				installed = append(installed, row[0]+" "+row[2])
				holders[row[0]]++
			}
			for _, p := range minion.Packages {
				if p.Installed != p.Candidate {
					pending = append(pending, p.Name+" "+p.Candidate)
				}
				if p.Installed != p.Candidate && !p.Held {
					waiting[p.Name]++
				}
			}
			equal(t, id+"'s packages", w.installed(id), installed)
			equal(t, id+"'s updates", slices.Sorted(slices.Values(apptest.Scalar[[]string](t, w.DB, `SELECT ARRAY(SELECT u.package || ' ' || g.candidate
				FROM pending_updates u JOIN upgrades g ON g.id = upgrade_id JOIN minions m ON ref = minion_ref WHERE m.id = $1 AND until_at IS NULL)`, id))), pending)
		}
		list, err := w.Patch.Packages(t.Context(), w.User(t, permit.Admin), patch.PackageQuery{})
		apptest.Must(t, err)
		equal(t, "packages", len(list.Packages), len(holders))
		for _, p := range list.Packages {
			equal(t, "minions and updates of "+p.Name, []int{p.Minions, p.Pending}, []int{holders[p.Name], waiting[p.Name]})
		}
	}
	check()

	// The first upgrade stores new versions, the second finds them in the table, and the third in memory.
	for round := range 3 {
		for _, id := range ids[round*3:][:3] {
			w.Sim.Update(id, func(m *saltsim.Minion) {
				for i := range m.Packages[:len(m.Packages)/2] {
					m.Packages[i].Installed = m.Packages[i].Candidate
				}
			})
		}
		w.rescan(ids...)
	}
	check()

	const writes = `SELECT ARRAY(SELECT xmin::text FROM minion_grains UNION ALL SELECT xmin::text FROM minions UNION ALL SELECT xmin::text FROM minion_keys
		UNION ALL SELECT xmin::text FROM inventories UNION ALL SELECT xmin::text FROM pending_updates ORDER BY 1)`
	apptest.Eventually(t, "the grains", func() bool { return apptest.Scalar[bool](t, w.DB, `SELECT bool_and(grains_current) FROM minions`) })
	before := apptest.Scalar[[]string](t, w.DB, writes)
	for _, poller := range []fleet.PollerName{fleet.PollKeys, fleet.PollPresence, fleet.PollGrains, fleet.PollPatches} {
		apptest.Must(t, w.Pollers.PollNow(t.Context(), poller, salt.DefaultMaster))
	}
	w.settle()
	equal(t, "rows after polls that found nothing new", apptest.Scalar[[]string](t, w.DB, writes), before)
}

func TestStoringUpdatesReadsNoneOfOtherMinions(t *testing.T) {
	t.Parallel()
	tx, err := pgtest.New(t).Begin(t.Context())
	apptest.Must(t, err)
	defer func() { _ = tx.Rollback(context.Background()) }()
	_, err = tx.Exec(t.Context(), `
		INSERT INTO masters (name) VALUES ('default');
		INSERT INTO minions (master, id, bucket, fingerprint, key_seen_at) SELECT 'default', 'm' || n, 'accepted', '', now() FROM generate_series(1, 150) n;
		INSERT INTO upgrades (digest, name, source, installed, candidate, scheme, sort_key, origin)
		SELECT n::text, 'p' || n, '', '1', '2', 'deb', '', '' FROM generate_series(1, 1500) n`)
	apptest.Must(t, err)
	// The counters may still hold what the connection did before this transaction.
	const rowsRead = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relid = 'pending_updates'::regclass"
	before := apptest.Scalar[int](t, tx, rowsRead)
	for first := 1; first <= 150; first += 50 {
		_, err = tx.Exec(t.Context(), `INSERT INTO pending_updates (minion_ref, from_at, package, upgrade_id, security, state)
			SELECT ref, now(), 'p' || n, 1 + (ref * 31 + n) % 1500, 'no', 'installable' FROM generate_series($1::integer, $1 + 49) ref, generate_series(1, 31) n`, first)
		apptest.Must(t, err)
	}
	equal(t, "rows read", apptest.Scalar[int](t, tx, rowsRead), before)
}
