package rollout

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/ability"
	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
)

// world is a few rollouts over one fleet, driven by decide and the verdicts with no database or Salt.
type world struct {
	t        *testing.T
	random   *rand.Rand
	now      time.Time
	clusters map[int64]string
	// opensAt is the hour at which a minion's daily window of six hours opens, if it has one.
	opensAt  map[int64]int
	rollouts []*played
	// calm ends the bad luck, so that the rollouts can be seen to finish.
	calm bool
	// byFront counts the steps that a part of the waiting minions decided.
	byFront int
}

type played struct {
	record
	hosts   []Host
	applies map[int64]int
}

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{t: t, random: rand.New(rand.NewPCG(seed, 7)), now: time.Date(2027, 3, 1, 0, 0, 0, 0, time.UTC), clusters: map[int64]string{}, opensAt: map[int64]int{}}
	pick := func(choices ...int) int { return choices[w.random.IntN(len(choices))] }
	const fleetSize = 24
	for ref := range int64(fleetSize) {
		w.clusters[ref] = []string{"", "a", "a", "b", "b", "c"}[w.random.IntN(6)]
		if w.chance(3) {
			w.opensAt[ref] = pick(0, 12)
		}
	}
	for id := range int64(pick(1, 2, 3)) {
		options := Options{Canary: new(pick(0, 1, 2)), WaveSize: pick(0, 3, 7), MaxInFlight: pick(1, 3, 8, 50), FailureBudget: new(pick(0, 1, 5)),
			Reboot: []RebootPolicy{RebootNever, RebootAlways}[pick(0, 1)]}
		options.SoakMinutes = min(*options.Canary, 1) * pick(0, 90)
		if w.chance(2) {
			options.SpreadGrain, options.SpreadLimit = "cluster", pick(1, 2)
		}
		if w.chance(2) {
			options.DrainHook, options.HealthHook, options.UndrainHook = "drain", "health", "undrain"
		}
		r := &played{record: record{status: Running, kind: Scope{}.Kind()}, applies: map[int64]int{}}
		for ref := range int64(fleetSize) {
			if !w.chance(3) {
				r.hosts = append(r.hosts, Host{Ref: ref, ID: fmt.Sprint(ref), Status: HostWaiting, Can: ability.Of(ability.Contract), online: true, HostsControl: w.chance(12)})
			}
		}
		if w.chance(2) {
			for i := range r.hosts {
				r.hosts[i].tier = w.random.IntN(3)
			}
		}
		if i := slices.IndexFunc(r.hosts, func(h Host) bool { return h.tier == 0 && !h.HostsControl }); i >= 0 && *options.Canary > 0 && w.chance(2) {
			options.Canaries = []string{r.hosts[i].ID}
		}
		r.ID, r.options = id, options.WithDefaults(len(r.hosts), Scope{})
		r.hosts = assignWaves(r.hosts, r.options, w.openings(), w.clusters)
		w.rollouts = append(w.rollouts, r)
	}
	return w
}

func (w *world) chance(oneIn int) bool { return w.random.IntN(oneIn) == 0 }

func (w *world) unlucky(oneIn int) bool { return !w.calm && w.chance(oneIn) }

func (w *world) openings() map[int64]maintenance.Opening {
	openings := map[int64]maintenance.Opening{}
	for ref := range w.clusters {
		opening := maintenance.Opening{Start: w.now}
		if hour, bound := w.opensAt[ref]; bound {
			opening.Start = w.now.Truncate(24 * time.Hour).Add(time.Duration(hour) * time.Hour)
			if opening.End = opening.Start.Add(6 * time.Hour); !opening.End.After(w.now) {
				opening = maintenance.Opening{Start: opening.Start.AddDate(0, 0, 1), End: opening.End.AddDate(0, 0, 1)}
			}
		}
		openings[ref] = opening
	}
	return openings
}

// down says, without the code under test, whether a minion is out of service or may be.
func down(host Host) bool {
	return slices.Contains([]HostStatus{HostApplying, HostRebooting, HostUnknown}, host.Status) || host.Drained() || host.Unhealthy()
}

func (w *world) holders() map[int64]int64 {
	holderOf := map[int64]int64{}
	for _, r := range w.rollouts {
		for _, host := range slicex.Filter(r.hosts, down) {
			if _, taken := holderOf[host.Ref]; taken {
				w.t.Fatalf("two rollouts hold minion %d", host.Ref)
			}
			holderOf[host.Ref] = r.ID
		}
	}
	return holderOf
}

func (w *world) step(r *played) {
	holderOf := w.holders()
	s := situation{now: w.now, status: r.status, kind: r.kind, options: r.options, openings: w.openings()}
	s.hosts = slicex.Map(r.hosts, func(host Host) Host {
		holder, held := holderOf[host.Ref]
		host.lockedElsewhere = held && holder != r.ID
		host.patchedElsewhere = host.lockedElsewhere
		return host
	})
	spreads := func() []spread {
		return slicex.Map(slicex.Filter(w.rollouts, func(other *played) bool { return other.options.SpreadGrain != "" }), func(other *played) spread {
			return spreadOf(other.ID, r.ID, other.options.SpreadLimit, w.clusters, holderOf)
		})
	}
	s.spreads = spreads()
	next := decide(s)
	w.checkFront(s, next, spreads)
	if w.unlucky(5) {
		// The process died before it could commit.
		return
	}
	for _, host := range next.swapped {
		r.hosts[slices.IndexFunc(r.hosts, func(known Host) bool { return known.Ref == host.Ref })].Wave = host.Wave
	}
	for _, host := range next.start {
		w.checkStart(r, host)
		host.StartedAt = new(w.now)
		r.hosts[slices.IndexFunc(r.hosts, func(known Host) bool { return known.Ref == host.Ref })] = r.begin(host)
		w.checkLimits(r, host)
	}
	r.status = next.status
}

// checkFront holds what a front of each size decides against the decision of the whole.
func (w *world) checkFront(whole situation, want decision, spreads func() []spread) {
	waiting := slices.SortedStableFunc(slices.Values(inStatus(whole.hosts, HostWaiting)), byTurn)
	witness := slices.IndexFunc(whole.hosts, func(h Host) bool { return h.Status == HostSucceeded && *h.Wave > 0 && !h.HostsControl })
	for size := 1; size <= len(waiting) && whole.status == Running; size += 3 {
		front := whole
		front.spreads, front.hosts = spreads(), slicex.Filter(whole.hosts, func(h Host) bool {
			if h.Status == HostWaiting {
				return isCanary(h) || slices.Contains(refsOf(waiting[:size]), h.Ref)
			}
			return !h.Status.Concluded() || down(h) || witness >= 0 && h.Ref == whole.hosts[witness].Ref
		})
		got, holds := decideByFront(front, size)
		if !holds {
			continue
		}
		// With few slots free, the whole may know that the wave is nearly over, and start the rest a little sooner.
		later := len(got.start) == 0 && whole.freeSlots() < whole.refill()
		if w.byFront++; got.status != want.status || got.wait != want.wait || len(want.swapped) > 0 || !later && !slices.Equal(refsOf(got.start), refsOf(want.start)) {
			w.t.Fatalf("a front of %d is %s and starts %v, but the whole is %s (%s) and starts %v", size, got.status, refsOf(got.start), want.status, want.wait, refsOf(want.start))
		}
	}
}

func (w *world) checkStart(r *played, host Host) {
	fail := func(why string) { w.t.Fatalf("rollout %d started minion %d %s (%+v)", r.ID, host.Ref, why, r.options) }
	planned := slices.IndexFunc(r.hosts, func(known Host) bool { return known.Ref == host.Ref })
	hour, bound := w.opensAt[host.Ref]
	failures := slicex.Filter(r.hosts, func(h Host) bool { return !h.acknowledged && (h.Status == HostFailed || h.Status == HostUnknown) })
	soaked := func(h Host) bool {
		return *h.Wave == 0 && h.Status == HostSucceeded && w.now.Sub(*h.FinishedAt) >= r.options.soak()
	}
	able := func(h Host) bool {
		_, held := w.holders()[h.Ref]
		return h.Status == HostWaiting && !held && w.openings()[h.Ref].Covers(w.now)
	}
	switch {
	case r.status != Running && r.status != Scheduled:
		fail("while " + string(r.status))
	case planned < 0 || r.hosts[planned].Dropped():
		fail("outside its plan")
	case r.hosts[planned].StartedAt != nil:
		fail("twice")
	case slices.ContainsFunc(r.hosts, func(h Host) bool { return h.tier < host.tier && (h.Status == HostWaiting || down(h)) }):
		fail("before an earlier group had ended")
	case *host.Wave > 0 && slices.ContainsFunc(r.hosts, func(h Host) bool { return r.options.chose(h) && h.Status == HostWaiting }):
		fail("ahead of a chosen canary")
	case bound && (w.now.Hour() < hour || w.now.Hour() >= hour+6):
		fail("outside its window")
	case len(failures) > *r.options.FailureBudget || slices.ContainsFunc(failures, isCanary):
		fail("past the failure budget")
	case *r.options.Canary > 0 && *host.Wave > 0 && !slices.ContainsFunc(r.hosts, soaked):
		fail("before a canary had succeeded and soaked")
	case *host.Wave > 0 && slices.ContainsFunc(r.hosts, func(h Host) bool { return *h.Wave == 0 && h.Status == HostWaiting }):
		fail("ahead of a canary")
	case slices.ContainsFunc(r.hosts, func(h Host) bool { return *h.Wave != *host.Wave && h.Status.InFlight() }):
		fail("beside another wave")
	case !slices.ContainsFunc(r.hosts, func(h Host) bool { return h.Status.InFlight() }) && slices.ContainsFunc(r.hosts, func(h Host) bool { return *h.Wave < *host.Wave && able(h) }):
		fail("ahead of an earlier wave that could start")
	case host.HostsControl && slices.ContainsFunc(r.hosts, func(h Host) bool { return !h.HostsControl && h.Status == HostWaiting && h.tier == host.tier }) &&
		!slices.ContainsFunc(r.hosts, func(h Host) bool { return !h.HostsControl && h.Status == HostSucceeded }):
		fail("first, though it runs the master")
	}
}

func (w *world) checkLimits(r *played, started Host) {
	if slicex.Count(r.hosts, down) > r.options.MaxInFlight {
		w.t.Fatalf("rollout %d has %d minions down, over its limit of %d", r.ID, slicex.Count(r.hosts, down), r.options.MaxInFlight)
	}
	cluster, total := w.clusters[started.Ref], 0
	for ref := range w.holders() {
		if w.clusters[ref] == cluster {
			total++
		}
	}
	for _, other := range slicex.Filter(w.rollouts, func(other *played) bool { return other.options.SpreadGrain != "" }) {
		involved := slices.ContainsFunc(other.hosts, func(host Host) bool { return down(host) && w.clusters[host.Ref] == cluster })
		if involved && (total > other.options.SpreadLimit || cluster == "" && total > 1) {
			w.t.Fatalf("cluster %q has %d minions down, over rollout %d's limit of %d", cluster, total, other.ID, other.options.SpreadLimit)
		}
	}
}

// work sends a host its job, or judges it by some evidence.
func (w *world) work(r *played, host Host) Host {
	switch {
	case host.Stage == "":
		return host
	case !host.sent:
		if host.Stage == StageApply {
			if r.applies[host.Ref]++; r.applies[host.Ref] > 1 {
				w.t.Fatalf("rollout %d applied minion %d twice", r.ID, host.Ref)
			}
		}
		if host.sent, host.bootID = true, "old"; host.Stage == StageDrain {
			return host.having(StageDrain)
		}
		return host
	}
	found := evidence{sentAt: w.now.Add(-time.Hour), answer: &salt.PatchRun{}, status: &salt.PatchStatus{BootID: "new"}}
	switch {
	case w.unlucky(4):
		found.answer, found.status = nil, nil
	case w.unlucky(12):
		found.answer.Problem = "it broke"
	case w.unlucky(12) && host.Stage == StageApply:
		found.answer.Refused = salt.RefusedOutdated
	}
	judged := judgement{r.record, r.kind.stage(host.Stage), Timing{ApplySilence: time.Minute}, w.now, found}.judge(host)
	if !judged.Status.InFlight() {
		judged.FinishedAt = new(w.now)
	}
	return judged
}

// intervene does what people do: pause, resume, cancel, drop and settle.
func (w *world) intervene(r *played) {
	switch {
	case r.status == Paused && w.chance(4):
		r.status = Running
		r.hosts = slicex.Map(r.hosts, func(host Host) Host {
			host.acknowledged = host.acknowledged || host.spendsBudget()
			return host
		})
	case r.status.Active() && w.unlucky(40):
		r.status = Paused
	case r.status != Cancelled && w.unlucky(400):
		r.status = Cancelled
	}
	r.hosts = slicex.Map(r.hosts, func(host Host) Host {
		switch {
		case host.Status == HostWaiting && (r.status == Cancelled || w.unlucky(500)):
			return host.at(HostSkipped, because(Removed))
		case host.Unsettled() && w.chance(10):
			return host.settled(HostFailed, because(Settled))
		}
		return host
	})
}

func TestNoMinionStartsTwiceOrOutsideItsPlanWindowLimitsOrAfterAPause(t *testing.T) {
	t.Parallel()
	applies, byFront := 0, 0
	for seed := range uint64(120) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := newWorld(t, seed)
			unfinished := func(r *played) bool {
				return slices.ContainsFunc(r.hosts, func(host Host) bool { return host.Status == HostWaiting || down(host) })
			}
			for round := 0; slices.ContainsFunc(w.rollouts, unfinished); round++ {
				if w.calm = round > 200; round > 5000 {
					t.Fatal("the rollouts never finish")
				}
				w.now = w.now.Add(time.Duration(w.random.IntN(60)) * time.Minute)
				for _, r := range w.rollouts {
					w.step(r)
					r.hosts = slicex.Map(r.hosts, func(host Host) Host { return w.work(r, host) })
					w.intervene(r)
				}
			}
			for _, r := range w.rollouts {
				applies += len(r.applies)
			}
			byFront += w.byFront
		})
	}
	if applies < 2000 || byFront < 2000 {
		t.Errorf("only %d applies and %d fronts were exercised", applies, byFront)
	}
}

func TestWavesSpreadClustersAndPutTheMasterLast(t *testing.T) {
	t.Parallel()
	var hosts []Host
	clusters := map[int64]string{}
	for ref, id := range []string{"a-salt", "a1", "a2", "a3", "b1", "b2", "c1"} {
		hosts, clusters[int64(ref)] = append(hosts, Host{Ref: int64(ref), ID: id, HostsControl: id == "a-salt"}), id[:1]
	}
	var got []string
	for _, host := range assignWaves(hosts, Options{Canary: new(1), WavePercent: 40}, nil, clusters) {
		got = append(got, fmt.Sprint(*host.Wave, ":", host.ID))
	}
	if want := []string{"0:b1", "1:c1", "1:a1", "1:b2", "2:a2", "2:a3", "3:a-salt"}; !slices.Equal(got, want) {
		t.Errorf("waves %v, want %v", got, want)
	}
}
