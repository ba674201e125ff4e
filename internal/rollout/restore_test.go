package rollout_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/rollout"
)

func TestAfterARestoreAMinionsOwnRecordsDecideItsTurn(t *testing.T) {
	t.Parallel()
	everything, openssl := rollout.Scope{}, rollout.Scope{Packages: []string{"openssl"}}
	type order struct {
		scope  rollout.Scope
		reboot rollout.RebootPolicy
	}
	cases := map[string]struct {
		// backedUp is the rollout that comes back, and lost stands for what was done after the backup.
		backedUp, lost order
		want           rollout.HostStatus
	}{
		"missed-a-needed-reboot":    {order{everything, rollout.RebootIfNeeded}, order{everything, rollout.RebootNever}, rollout.HostUnknown},
		"missed-an-ordered-reboot":  {order{openssl, rollout.RebootAlways}, order{openssl, rollout.RebootNever}, rollout.HostUnknown},
		"changed-more-than-planned": {order{openssl, rollout.RebootNever}, order{everything, rollout.RebootNever}, rollout.HostUnknown},
		"had-its-reboot":            {order{openssl, rollout.RebootAlways}, order{openssl, rollout.RebootAlways}, rollout.HostUpToDate},
		"needed-no-reboot":          {order{openssl, rollout.RebootIfNeeded}, order{openssl, rollout.RebootNever}, rollout.HostUpToDate},
	}
	b := start(t, apptest.Hosts(slices.Collect(maps.Keys(cases))...)...)
	give := func(minion string, o order) int64 {
		id := b.atRest(t, b.create(t, o.scope, minion)).ID
		b.order(t, id, rollout.Options{Reboot: o.reboot})
		return id
	}

	b.exec(t, "INSERT INTO freezes (reason, from_at, until_at, everyone, group_ids) VALUES ('Wait', now() - interval '1 hour', now() + interval '9 hours', true, '{}')")
	backedUp := map[string]int64{}
	for minion, c := range cases {
		backedUp[minion] = give(minion, c.backedUp)
	}
	_, err := rollout.PauseAfterRestore(t.Context(), b.DB, b.Audit, b.Now)
	apptest.Must(t, err)
	b.exec(t, "DELETE FROM freezes")
	var lost []int64
	for minion, c := range cases {
		lost = append(lost, give(minion, c.lost))
	}
	for _, id := range lost {
		b.awaitStatus(t, id, rollout.Succeeded)
	}
	changes := len(b.Sim.Changes())

	for minion, c := range cases {
		apptest.Must(t, b.Rollouts.Resume(t.Context(), b.operator, backedUp[minion]))
		host := b.await(t, backedUp[minion], func(r rollout.Rollout) bool { return r.Status.Finished() }).Hosts[0]
		if host.Status != c.want || !strings.Contains(host.Message(), "after the backup was made") {
			t.Errorf("%s is %s (%s), want %s", minion, host.Status, host.Message(), c.want)
		}
	}
	if again := b.Sim.Changes()[changes:]; len(again) > 0 {
		t.Errorf("the restored rollouts did %+v", again)
	}
}
