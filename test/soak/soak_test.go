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
	"github.com/saltern/saltern/internal/postgres/pgtest"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/test/soak"
	auditapi "github.com/saltern/saltern/web/api/audit"
)

var (
	processFaults = flag.Int("faults", 0, "make the full run of processes, of at least this many faults; the short one has each kind once")
	quickFaults   = flag.Int("quick-faults", 0, "the same for the run in one process")
	seed          = flag.Uint64("seed", 1, "decides the order and timing of the faults, and the rollouts' options")
)

const (
	groups          = 20
	rolloutsAtOnce  = 4
	teams           = 3
	keyDesks        = 2
	longestStall    = 60 * time.Second
	internalFailure = "500 Internal Server Error"
)

// run is one soak.
type run struct {
	*cluster
	// deck has each kind of fault as often as it is dealt in a round, and pace is the time between two.
	deck   []fault
	pace   time.Duration
	wanted int
	// succeedOneIn keeps a run whose faults let nothing through from passing.
	succeedOneIn   int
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
	r := newRun(t.Context(), t, *processFaults, rolloutsAtOnce)
	r.startProcesses()
	r.succeedOneIn = 2
	r.deck, r.pace = slices.Concat(r.kills(), r.faults()), time.Second
	if r.full {
		r.deck, r.pace = append(r.deck, slicex.Filter(r.deck, func(f fault) bool { return f.weight != stopsProcess })...), 2*time.Second
	}
	r.soak(t.Context())
	if r.full && r.tally.longest > longestStall {
		t.Errorf("work stood still for longer than %s", longestStall)
	}
}

func TestNothingIsLostOrRepeatedUnderManyFaultsInOneProcess(t *testing.T) {
	ctx := hurried(t.Context(), tempo)
	r := newRun(ctx, t, *quickFaults, 2*rolloutsAtOnce)
	r.pace, r.succeedOneIn = 800*time.Millisecond, 4
	for _, f := range slices.Concat(r.startGuests(ctx), r.faults()) {
		if r.deck = append(r.deck, f); r.full {
			r.deck = append(r.deck, slices.Repeat([]fault{f}, map[weight]int{often: 23, seldom: 1}[f.weight])...)
		}
	}
	r.soak(ctx)
}

func newRun(ctx context.Context, t *testing.T, wanted, atOnce int) *run {
	return &run{cluster: startCluster(ctx, t, wanted > 0), wanted: wanted, tally: &tally{counts: map[string]map[string]int{}}, slots: make(chan struct{}, atOnce)}
}

func (r *run) soak(ctx context.Context) {
	t := r.t
	var minions []saltsim.Minion
	for group := range groups {
		minions = append(minions, groupOf(group)...)
	}
	for team := range teams {
		minions = slices.Concat(minions, ringOf(team, "staging"), ringOf(team, "production"))
	}
	ctx, cancel := context.WithTimeout(ctx, 15*time.Minute+salt.Patience+time.Duration(r.wanted)*r.pace*5/2)
	defer cancel()
	r.user = signIn(ctx, r.cluster, r.tally, "admin", apptest.Password)
	var stopStarting context.CancelFunc
	r.enough, stopStarting = context.WithCancel(ctx)
	var operators sync.WaitGroup
	stream := func(number int) *rand.Rand { return rand.New(rand.NewPCG(*seed, uint64(number))) }
	if *release != "" && r.processes() != nil {
		r.upgradeInMidRollout(ctx, &operators, stream(1))
	}
	r.approver = addApprover(ctx, r.cluster, r.user)
	window := r.openWindow(ctx)
	r.addMinions(ctx, minions)
	var err error
	r.disk, err = pgtest.NewDisk(ctx, r.db)
	apptest.Must(t, err)
	began := time.Now()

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

// addMinions has the keys listed until the consoles have scanned them all.
func (r *run) addMinions(ctx context.Context, minions []saltsim.Minion) {
	var ids []string
	for _, minion := range minions {
		r.sim(minion.ID).Add(minion)
		ids = append(ids, minion.ID)
	}
	until(ctx, time.Second, func() bool {
		var known int
		r.user.try(ctx, http.MethodPost, "/api/settings/pollers/keys/run", nil, nil)
		return r.db.QueryRow(ctx, "SELECT count(*) FROM scans JOIN minions ON ref = minion_ref WHERE outcome = 'ok' AND id = ANY($1)", ids).Scan(&known) == nil && known == len(ids)
	})
}

func (r *run) kindsOfFault() int {
	return len(slicex.GroupBy(r.deck, func(f fault) string { return f.name }))
}

// causeFaults deals the kinds of fault in a shuffled order, again and again, until enough have taken effect.
func (r *run) causeFaults(ctx context.Context, random *rand.Rand) {
	deck, pace, dealt := slices.Clone(r.deck), r.pace, map[string]int{}
	for len(dealt) == 0 || r.tally.total("faults") < r.wanted && ctx.Err() == nil {
		random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		for _, f := range deck {
			own := rand.New(rand.NewPCG(random.Uint64(), 0))
			// Its last trap still waits at the proxy. If they piled up, no job would ever get through.
			if dealt[f.name] > r.tally.under("faults")[f.name] {
				sleep(ctx, pace/10)
				continue
			}
			sleep(ctx, between(own, pace/2, 3*pace/2))
			if f.weight == stopsProcess {
				// A slow machine would otherwise spend the whole run starting processes.
				until(ctx, 200*time.Millisecond, func() bool { return r.user.doubleClick(ctx, http.MethodGet, "/readyz", nil) == len(r.replicas) })
			}
			dealt[f.name]++
			f.cause(ctx, own, sync.OnceFunc(func() { r.tally.add("faults", f.name) }))
		}
	}
	until(ctx, 200*time.Millisecond, func() bool { return len(r.tally.under("faults")) == r.kindsOfFault() })
	r.proxy.clearTraps()
}

// hasSeenEverything asks of the short run only the cycle that goes well.
func (r *run) hasSeenEverything() bool {
	cycles, plots := r.tally.under("cycles"), []plot{allIsWell}
	if r.full {
		plots = append(plots, stagingFails, overCeiling, revoked, edited)
	}
	// A rollout that only reboots has no stage that one which patches lacks.
	everyKind := len(r.tally.under("successes")) == len(rollout.Kinds())-1
	return everyKind && len(changesIn(r.changes())) == 4 && !slices.ContainsFunc(plots, func(p plot) bool { return cycles[string(p)] == 0 })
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
	if e.AtRest = r.full; e.AtRest {
		// A set-up that never reached the master is looked for that long.
		waiting, cancel := context.WithTimeout(ctx, salt.Patience+2*time.Minute)
		defer cancel()
		for _, outcome := range []string{"open", "interrupted"} {
			until(waiting, time.Second, func() bool {
				var list auditapi.AuditList
				return r.user.try(waiting, http.MethodGet, "/api/audit?limit=1&outcome="+outcome, nil, &list) && list.Total == 0
			})
		}
	}
	e.Ledger = r.ledger()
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
		e.Ledger = withLaterJobs(e.Ledger, r.ledger(), e.Audit)
	}

	for _, change := range r.changes() {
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
	if len(r.tally.under("faults")) < r.kindsOfFault() || r.tally.total("faults") < r.wanted || !r.hasSeenEverything() {
		r.t.Error("the run ended before every kind of fault and of change had happened")
	}
	if !r.full {
		return
	}
	if minions := r.tally.under("minions"); minions["failed"] == 0 || minions["succeeded"] < r.tally.total("minions")/r.succeedOneIn {
		r.t.Errorf("want some minions to fail, and at least one in %d to succeed", r.succeedOneIn)
	}
	if r.tally.under("answers")[internalFailure] > 0 {
		r.t.Errorf("a request was answered with %s", internalFailure)
	}
}
