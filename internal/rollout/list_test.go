package rollout_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/rollout"
)

// List answers from memory and Get from the tables, so each checks the other.
func TestTheListAgreesWithEachRolloutWhateverIsWritten(t *testing.T) {
	t.Parallel()
	env, ctx := apptest.Start(t, apptest.Options{Stopped: true}), t.Context()
	b := bench{env, env.User(t, "operator")}
	actors := []permit.Actor{b.operator, env.Limited(t, "view:*:web-*"), env.Limited(t, "view:minion:*", "view:rollout:db-1*")}
	writes := []string{
		`INSERT INTO minions (master, id, bucket, fingerprint, key_seen_at)
		 SELECT 'default', role || (SELECT count(*) FROM minions), 'accepted', '', now() FROM unnest('{web-,db-,db-1}'::text[]) role`,
		`, made AS (INSERT INTO rollouts (status, created_by, acting_for, created_at, scope, options, finished_at)
		            SELECT 'failed', id, id, now(), '{}', '{}', now() FROM users LIMIT 1 RETURNING id)
		 INSERT INTO rollout_minions (rollout_id, minion_ref, status) SELECT made.id, ref, 'succeeded' FROM made, minions WHERE ref % 3 = $1 % 3`,
		`UPDATE rollout_minions SET status = (ARRAY['failed', 'unknown', 'skipped'])[$1 % 3 + 1] WHERE (minion_ref + rollout_id) % 7 = $1`,
		`UPDATE minions SET removed_at = now() WHERE ref % 7 = $1`,
		`DELETE FROM rollout_minions WHERE rollout_id % 7 = $1 AND minion_ref % 2 = 0`,
	}
	random, listedAtAll := rand.New(rand.NewPCG(3, 4)), 0
	for round := range 6 * len(writes) {
		b.exec(t, "WITH given AS (SELECT $1::integer) "+writes[round%len(writes)], random.IntN(7))
		ids := apptest.Scalar[[]int64](t, env.DB, "SELECT ARRAY(SELECT id FROM rollouts ORDER BY id DESC)")
		for _, actor := range actors {
			ref := int64(1 + random.IntN(3))
			var want, wantOfMinion []string
			for _, id := range ids {
				found, err := b.Rollouts.Get(ctx, actor, id)
				if fault.Is(err, fault.NotFound) {
					continue
				}
				apptest.Must(t, err)
				want = append(want, fmt.Sprint(id, found.Headcount))
				if slices.ContainsFunc(found.Hosts, func(host rollout.Host) bool { return host.Ref == ref }) {
					wantOfMinion = append(wantOfMinion, want[len(want)-1])
				}
			}
			for query, want := range map[rollout.Query][]string{{}: want, {MinionRef: ref}: wantOfMinion,
				{Page: postgres.Page{Offset: 1, Limit: 2}}: want[min(1, len(want)):min(3, len(want))]} {
				listed, err := b.Rollouts.List(ctx, actor, query)
				apptest.Must(t, err)
				var got []string
				for _, summary := range listed {
					got = append(got, fmt.Sprint(summary.ID, summary.Headcount))
				}
				if listedAtAll += len(got); !slices.Equal(got, want) {
					t.Fatalf("round %d, %+v:\ngot  %v\nwant %v", round, query, got, want)
				}
			}
		}
	}
	if listedAtAll == 0 {
		t.Error("the writes made no rollout to list")
	}
}
