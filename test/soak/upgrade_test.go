package soak_test

import (
	"context"
	"flag"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/saltsim"
	rolloutapi "github.com/saltern/saltern/web/api/rollout"
)

var release = flag.String("from", "", "the commit of a release that the processes run first, and are upgraded from in mid-rollout")

const (
	earlyRollouts = 8
	// jobsBeforeUpgrade lets the early rollouts reach different stages.
	jobsBeforeUpgrade = 14
)

// buildRelease compiles an earlier commit. No page is opened, so today's scripts and icons will do.
func buildRelease(t *testing.T, commit, program string) string {
	source := t.TempDir()
	unpack := exec.CommandContext(t.Context(), "sh", "-c", `git archive "$0" | tar -x -C "$1" && cp static/vendor/* "$1/static/vendor"`, commit, source)
	unpack.Dir = "../.."
	if output, err := unpack.CombinedOutput(); err != nil {
		t.Fatalf("unpack %s, which takes a clone with its history: %v\n%s", commit, err, output)
	}
	return build(t, source, program)
}

// upgradeInMidRollout has the release begin some rollouts on minions with its formula, and replaces it as the master accepts a job of theirs.
func (r *run) upgradeInMidRollout(ctx context.Context, operators *sync.WaitGroup, random *rand.Rand) {
	var minions []saltsim.Minion
	for group := range earlyRollouts {
		for _, minion := range groupOf(groups + group) {
			minion.OldFormula = true
			minions = append(minions, minion)
		}
	}
	r.addMinions(ctx, minions)
	due := make(chan struct{})
	r.proxy.set(&trap{(*exchange).isRealRun, jobsBeforeUpgrade - 1, func(*exchange) bool { return true }, func() {}})
	r.proxy.set(&trap{(*exchange).isRealRun, 1, func(x *exchange) bool {
		r.install("")
		return r.killAfterSending(x, 0)
	}, func() { close(due) }})
	for group := range earlyRollouts {
		c := &campaign{run: r, freeSlot: func() {}}
		c.prepare(groups+group, 1, tasks()[0], random)
		c.order.Options.RestartServices = false
		operators.Go(func() { c.conduct(ctx, "/api/rollouts", rolloutapi.NewRollout{MinionIDs: c.ids}) })
	}
	select {
	case <-due:
	case <-ctx.Done():
		r.t.Fatalf("the release did not send %d jobs", jobsBeforeUpgrade)
	}
	for _, p := range r.processes() {
		p.signal(syscall.SIGTERM)
		until(ctx, 50*time.Millisecond, p.isDown)
	}
	var touched int
	apptest.Must(r.t, r.db.QueryRow(ctx, "SELECT count(*) FROM rollout_minions WHERE status IN ('applying', 'rebooting')").Scan(&touched))
	r.t.Logf("upgrading from %s with %d minions in mid-turn", *release, touched)
	if touched == 0 {
		r.t.Error("the upgrade interrupted nothing")
	}
	r.install(filepath.Join(r.dir, "saltern"))
}

// install sets what the processes run at their next start. With no program they stay down.
func (c *cluster) install(program string) {
	for _, p := range c.processes() {
		p.locked(func() { p.program = program })
	}
}
