package soak_test

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/test/soak"
	auditapi "github.com/saltern/saltern/web/api/audit"
)

var (
	faultsWanted = flag.Int("faults", 0, "make the full run, of at least this many faults; the short one has each kind once")
	seed         = flag.Uint64("seed", 1, "decides the order and timing of the faults, and the rollouts' options")
)

const (
	groups          = 20
	rolloutsAtOnce  = 4
	teams           = 3
	keyDesks        = 2
	longestStall    = 60 * time.Second
	internalFailure = "500 Internal Server Error"
)

// isFull reports whether this is the long run, which alone holds the consoles to times.
func isFull() bool { return *faultsWanted > 0 }

// run is one soak.
type run struct {
	*cluster
	user, approver *client
	tally          *tally
	// enough ends when no more work is to be started.
	enough    context.Context
	slots     chan struct{}
	campaigns atomic.Int64

	mu       sync.Mutex
	evidence soak.Evidence
}

func (r *run) keep(add func(*soak.Evidence)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	add(&r.evidence)
}

func TestNothingIsLostOrRepeatedUnderFaults(t *testing.T) {
	var minions []saltsim.Minion
	for group := range groups {
		minions = append(minions, groupOf(group)...)
	}
	for team := range teams {
		minions = slices.Concat(minions, ringOf(team, "staging"), ringOf(team, "production"))
	}
	r := &run{cluster: startCluster(t, minions), tally: &tally{counts: map[string]map[string]int{}}, slots: make(chan struct{}, rolloutsAtOnce)}
	ctx, cancel := context.WithTimeout(t.Context(), 15*time.Minute+time.Duration(*faultsWanted)*5*time.Second)
	defer cancel()
	r.user = signIn(ctx, r.cluster, r.tally, "admin", apptest.Password)
	r.approver = addApprover(ctx, r.cluster, r.user)
	window := r.openWindow(ctx)
	began := time.Now()

	var stopStarting context.CancelFunc
	r.enough, stopStarting = context.WithCancel(ctx)
	var operators sync.WaitGroup
	stream := func(number int) *rand.Rand { return rand.New(rand.NewPCG(*seed, uint64(number))) }
	for group := range groups {
		operators.Go(func() { r.patchAgainAndAgain(ctx, group, stream(100+group)) })
	}
	for team := range teams {
		operators.Go(func() { r.cycleAgainAndAgain(ctx, team, window, stream(50+team)) })
	}
	for desk := range keyDesks {
		operators.Go(func() { r.changeKeys(ctx, desk, stream(10+desk)) })
	}
	r.causeFaults(ctx, stream(0))
	// However slow the machine, the run goes on until there is something to judge.
	until(ctx, time.Second, r.hasSeenEverything)
	stopStarting()
	t.Logf("%d faults after %s; waiting for the work to end", r.tally.total("faults"), time.Since(began).Round(time.Second))
	operators.Wait()

	r.gather(ctx)
	t.Logf("seed %d, %s\n%s\nlongest standstill: %s, %s", *seed, time.Since(began).Round(time.Second),
		r.tally.report("faults", "changes", "cycles", "successes", "rollouts", "minions", "audit entries", "answers"), r.tally.longest.Round(time.Second), r.tally.stalled)
	r.judge()
}

// causeFaults deals the kinds of fault in a shuffled order, again and again, until enough have taken effect.
func (r *run) causeFaults(ctx context.Context, random *rand.Rand) {
	faults, pace := r.faults(), time.Second
	deck := slices.Clone(faults)
	if isFull() {
		pace = 2 * time.Second
		deck = append(deck, slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return f.stopsProcess() })...)
	}
	dealt := map[string]int{}
	for len(dealt) == 0 || r.tally.total("faults") < *faultsWanted && ctx.Err() == nil {
		random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		for _, f := range deck {
			own := rand.New(rand.NewPCG(random.Uint64(), 0))
			// Its last trap still waits at the proxy. If they piled up, no job would ever get through.
			if dealt[f.name] > r.tally.under("faults")[f.name] {
				continue
			}
			sleep(ctx, between(own, pace/2, 3*pace/2))
			if f.stopsProcess() {
				// A slow machine would otherwise spend the whole run starting processes.
				until(ctx, 200*time.Millisecond, func() bool { return r.user.doubleClick(ctx, http.MethodGet, "/readyz", nil) == len(r.replicas) })
			}
			dealt[f.name]++
			f.cause(ctx, own, sync.OnceFunc(func() { r.tally.add("faults", f.name) }))
		}
	}
	until(ctx, 200*time.Millisecond, func() bool { return len(r.tally.under("faults")) == len(faults) })
	r.proxy.clearTraps()
}

// hasSeenEverything asks of the short run only the cycle that goes well.
func (r *run) hasSeenEverything() bool {
	cycles, plots := r.tally.under("cycles"), []plot{allIsWell}
	if isFull() {
		plots = append(plots, stagingFails, overCeiling, revoked, edited)
	}
	// A rollout that only reboots has no stage that one which patches lacks.
	everyKind := len(r.tally.under("successes")) == len(rollout.Kinds())-1
	return everyKind && len(changesIn(r.sim.Changes())) == 4 && !slices.ContainsFunc(plots, func(p plot) bool { return cycles[string(p)] == 0 })
}

// changesIn counts the applies, reboots, hooks and key changes.
func changesIn(changes []saltsim.Change) map[saltsim.ChangeKind]int {
	counts := map[saltsim.ChangeKind]int{}
	for _, change := range changes {
		if slices.Contains([]saltsim.ChangeKind{saltsim.ChangeApply, saltsim.ChangeReboot, saltsim.ChangeState, saltsim.ChangeKey}, change.Kind) {
			counts[change.Kind]++
		}
	}
	return counts
}

// gather reads the ledger before the audit log, which must then hold all of it.
func (r *run) gather(ctx context.Context) {
	e := &r.evidence
	if e.AtRest = isFull(); e.AtRest {
		waiting, cancel := context.WithTimeout(ctx, 2*time.Minute)
		defer cancel()
		for _, outcome := range []string{"open", "interrupted"} {
			until(waiting, time.Second, func() bool {
				var list auditapi.AuditList
				return r.user.try(waiting, http.MethodGet, "/api/audit?limit=1&outcome="+outcome, nil, &list) && list.Total == 0
			})
		}
	}
	e.Ledger = r.sim.Ledger()
	entries := map[int64]auditapi.AuditEntry{}
	for offset, more := 0, true; more; offset += 500 {
		var page auditapi.AuditList
		more = r.user.insist(ctx, http.MethodGet, fmt.Sprintf("/api/audit?limit=500&offset=%d", offset), nil, &page) && len(page.Entries) == 500
		for _, entry := range page.Entries {
			entries[entry.ID] = entry
		}
	}
	e.Audit = slices.Collect(maps.Values(entries))
	r.user.insist(ctx, http.MethodPost, "/api/audit/verify", nil, &e.Chain)
	// A job that was still on its way may have changed a minion that the audit log now calls done.
	if !e.AtRest {
		e.Ledger = withLaterJobs(e.Ledger, r.sim.Ledger(), e.Audit)
	}

	for _, change := range r.sim.Changes() {
		r.tally.add("changes", string(change.Kind))
	}
	for _, entry := range e.Audit {
		r.tally.add("audit entries", entry.Outcome)
	}
	for _, order := range e.Orders {
		if order.Report.ID == 0 {
			continue
		}
		r.tally.add("rollouts", order.Report.Status)
		for _, host := range order.Report.Minions {
			r.tally.add("minions", host.Status)
		}
	}
}

// withLaterJobs extends an earlier ledger by those entries of a later one that audit knows of.
func withLaterJobs(earlier, later []saltsim.Entry, audit []auditapi.AuditEntry) []saltsim.Entry {
	ledger := slices.Clone(later[:len(earlier)])
	for _, job := range later[len(earlier):] {
		if job.JID != "" && slices.ContainsFunc(audit, func(entry auditapi.AuditEntry) bool { return text(entry.JID) == job.JID }) {
			ledger = append(ledger, job)
		}
	}
	return ledger
}

func (r *run) judge() {
	for _, breach := range soak.Judge(r.evidence) {
		r.t.Errorf("%s: %s", breach.Rule, breach.Detail)
	}
	if len(r.tally.under("faults")) < len(r.faults()) || r.tally.total("faults") < *faultsWanted || !r.hasSeenEverything() {
		r.t.Error("the run ended before every kind of fault and of change had happened")
	}
	if !isFull() {
		return
	}
	if minions := r.tally.under("minions"); minions["failed"] == 0 || minions["succeeded"] < r.tally.total("minions")/2 {
		r.t.Error("want some minions to fail, and most to succeed")
	}
	if r.tally.longest > longestStall {
		r.t.Errorf("work stood still for longer than %s", longestStall)
	}
	if r.tally.under("answers")[internalFailure] > 0 {
		r.t.Errorf("a request was answered with %s", internalFailure)
	}
}
