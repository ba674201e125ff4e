package rollout

import (
	"slices"
	"time"

	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
)

// situation is all that the decision to start minions depends on.
type situation struct {
	now     time.Time
	status  Status
	kind    *Kind
	options Options
	// hosts are those of the confirmed plan.
	hosts []Host
	// openings holds each waiting host's present or next opening, if it has one.
	openings map[int64]maintenance.Opening
	spreads  []spread
	// tier is the place in the order of groups whose turn it is. decide sets it.
	tier int
}

// spread is a limit on the minions with one value of a grain that may be down together.
type spread struct {
	limit int
	// values are the grain's by minion. Minions without it have "", and share one slot.
	values map[int64]string
	// taken counts, by value, the minions that hold a slot in any rollout.
	taken map[string]int
	// only, unless nil, limits the rule to some values. That is how another
	// rollout's rule binds us: where it has a minion down.
	only map[string]bool
}

// spreadOf returns the owner's limit as it binds the deciding rollout. holderOf gives the rollout that holds each minion's slot.
func spreadOf(owner, deciding int64, limit int, values map[int64]string, holderOf map[int64]int64) spread {
	rule := spread{limit: limit, values: values, taken: map[string]int{}, only: map[string]bool{}}
	for ref, holder := range holderOf {
		rule.taken[values[ref]]++
		rule.only[values[ref]] = rule.only[values[ref]] || holder == owner
	}
	if owner == deciding {
		rule.only = nil
	}
	return rule
}

func (s spread) hasRoomFor(ref int64) bool {
	value, limit := s.values[ref], s.limit
	if value == "" {
		limit = 1
	}
	return s.only != nil && !s.only[value] || s.taken[value] < limit
}

// decision is what a rollout does next.
type decision struct {
	start []Host
	// swapped have traded waves, because the canary among them cannot start.
	swapped []Host
	// status is Running, Scheduled or Paused.
	status Status
	wait   Wait
	until  time.Time
}

// decide says which minions may start now. It is pure, apart from counting the starts in the spreads.
func decide(s situation) decision {
	// A pause also spares the minions that have started but have not been touched.
	canSpare := slices.ContainsFunc(s.hosts, func(host Host) bool { return host.Status == HostWaiting || host.untouched(s.kind) })
	if !s.status.Active() || !canSpare {
		return decision{status: s.status}
	}
	if why := s.reasonToPause(); why.Code != "" {
		return decision{status: Paused, wait: why}
	}
	if len(inStatus(s.hosts, HostWaiting)) == 0 {
		return decision{status: Running}
	}
	s.hosts, s.tier = slices.Clone(s.hosts), s.openTier()
	swapped := s.relieveCanaries()
	turn, next := s.whoseTurn()
	if len(turn) > 0 {
		next = s.fill(turn)
	}
	next.swapped = swapped
	return next
}

// openTier is the first that has not ended. A minion that is not settled may still be down, and so has not.
func (s situation) openTier() int {
	open := slicex.Filter(s.hosts, func(host Host) bool { return host.Status == HostWaiting || host.holdsSlot() })
	return slices.MinFunc(open, func(a, b Host) int { return a.tier - b.tier }).tier
}

func (s situation) isOpen(host Host) bool {
	opening, has := s.openings[host.Ref]
	return has && opening.Covers(s.now)
}

// isReady is false for a waiting minion of a later tier, and for one that something other than this rollout holds back.
// The others of its tier do not wait for it.
func (s situation) isReady(host Host) bool {
	return host.Status == HostWaiting && host.tier == s.tier && s.isOpen(host) && !host.patchedElsewhere
}

// relieveCanaries has each canary that cannot start trade waves with the next minion that can, so that no proof is lost.
// One that a person chose is waited for.
func (s situation) relieveCanaries() (swapped []Host) {
	for i, canary := range s.hosts {
		if !isCanary(canary) || canary.Status != HostWaiting || s.isReady(canary) || s.options.chose(canary) {
			continue
		}
		relief := -1
		for j, host := range s.hosts {
			if !isCanary(host) && s.isReady(host) && !host.HostsControl && !host.Outdated() && (relief < 0 || *host.Wave < *s.hosts[relief].Wave) {
				relief = j
			}
		}
		if relief < 0 {
			break
		}
		s.hosts[i].Wave, s.hosts[relief].Wave = s.hosts[relief].Wave, canary.Wave
		swapped = append(swapped, s.hosts[i], s.hosts[relief])
	}
	return swapped
}

func (s situation) reasonToPause() Wait {
	failures := slicex.Filter(s.hosts, Host.spendsBudget)
	switch {
	case slices.ContainsFunc(failures, isCanary):
		return WaitCanaryFailed.Wait()
	case len(failures) > *s.options.FailureBudget:
		return WaitOverBudget.Wait(*s.options.FailureBudget)
	}
	return Wait{}
}

func isCanary(host Host) bool { return *host.Wave == 0 }

func (s situation) inTurn(hosts []Host) []Host {
	return slicex.Filter(hosts, func(host Host) bool { return host.tier == s.tier })
}

// candidates returns the ready minions that the order of the waves lets go next.
func (s situation) candidates() []Host {
	ordinary := slicex.Filter(s.hosts, func(host Host) bool { return !host.HostsControl })
	// The master and the console never go first merely because all the others are held back.
	controlMayGo := len(inStatus(s.inTurn(ordinary), HostWaiting)) == 0 || slices.ContainsFunc(ordinary, Host.tookItsTurn)
	canaryWaits := slices.ContainsFunc(inStatus(s.hosts, HostWaiting), isCanary)
	ready := slicex.Filter(s.hosts, func(host Host) bool {
		return s.isReady(host) && (isCanary(host) || !canaryWaits && (!host.HostsControl || controlMayGo))
	})
	// One wave is in flight at a time, so a minion that was passed over waits for the end of the present one.
	leaders := inStatus(s.hosts, HostApplying, HostRebooting)
	if len(leaders) == 0 {
		leaders = ready
	}
	if len(ready) == 0 {
		return nil
	}
	wave := *slices.MinFunc(leaders, func(a, b Host) int { return *a.Wave - *b.Wave }).Wave
	return slicex.Filter(ready, func(host Host) bool { return *host.Wave == wave })
}

// whoseTurn returns the hosts that may start if there is room, or else why there are none.
func (s situation) whoseTurn() ([]Host, decision) {
	turn := s.candidates()
	if len(turn) == 0 {
		return nil, s.await()
	}
	pastCanary := slices.ContainsFunc(s.hosts, func(host Host) bool { return !isCanary(host) && host.StartedAt != nil })
	if isCanary(turn[0]) || *s.options.Canary == 0 || pastCanary {
		return turn, decision{}
	}
	// A canary that had to leave a version out proves nothing for those that have downloaded it.
	stocked := slices.ContainsFunc(inStatus(s.hosts, HostWaiting), func(host Host) bool { return host.Download.State == Downloaded && len(host.Download.Missing) == 0 })
	proven := slicex.Filter(s.hosts, func(host Host) bool {
		return isCanary(host) && host.tookItsTurn() && (!stocked || host.Shortfall.Packages(salt.LeftGone) == nil)
	})
	if len(proven) == 0 {
		// The canaries were skipped or failed, and so proved nothing. The next minion stands in.
		standIn := turn[max(slices.IndexFunc(turn, func(host Host) bool { return !host.lockedElsewhere }), 0)]
		standIn.Wave = new(0)
		return []Host{standIn}, decision{}
	}
	soaked := slices.MaxFunc(proven, func(a, b Host) int { return a.FinishedAt.Compare(*b.FinishedAt) }).FinishedAt.Add(s.options.soak())
	switch {
	case s.now.Before(soaked):
		return nil, decision{status: Running, wait: WaitSoak.Wait(), until: soaked}
	case slices.ContainsFunc(proven, func(host Host) bool { return !host.online }):
		return nil, decision{status: Running, wait: WaitCanaryOffline.Wait()}
	}
	return turn, decision{}
}

// await says what the rollout waits for when it is nobody's turn.
func (s situation) await() decision {
	if len(inStatus(s.hosts, HostApplying, HostRebooting)) > 0 {
		return decision{status: Running}
	}
	awaited := inStatus(s.inTurn(s.hosts), HostWaiting)
	if len(awaited) == 0 {
		return decision{status: Running, wait: WaitEarlierGroup.Wait()}
	}
	if chosen := slicex.Filter(awaited, s.options.chose); len(chosen) > 0 {
		awaited = chosen
	}
	closed := slicex.Filter(awaited, func(host Host) bool { return !s.isOpen(host) })
	if len(closed) == 0 {
		return decision{status: Running, wait: WaitSlot.Wait()}
	}
	next := decision{status: Scheduled, wait: WaitNoWindow.Wait()}
	for _, host := range closed {
		if opening, has := s.openings[host.Ref]; has && (next.until.IsZero() || opening.Start.Before(next.until)) {
			next.wait, next.until = WaitWindow.Wait(), opening.Start
		}
	}
	if start := s.options.StartAt; start != nil && next.until.Equal(*start) {
		next.wait = WaitStartTime.Wait()
	}
	return next
}

func (s situation) freeSlots() int {
	return s.options.MaxInFlight - slicex.Count(s.hosts, Host.holdsSlot)
}

// refill is how many slots must be free for more minions to start. Each start costs the master several calls.
func (s situation) refill() int { return s.options.MaxInFlight / 4 }

// fill starts as many of hosts as the limits allow.
func (s situation) fill(hosts []Host) decision {
	next := decision{status: Running}
	free := s.freeSlots()
	busy := slicex.Count(s.hosts, func(host Host) bool { return host.Status.InFlight() })
	if busy > 0 && free < min(s.refill(), len(hosts)) {
		return next
	}
	for _, host := range hosts {
		if len(next.start) >= free {
			break
		}
		if host.lockedElsewhere || host.Stage != "" || slices.ContainsFunc(s.spreads, func(rule spread) bool { return !rule.hasRoomFor(host.Ref) }) {
			continue
		}
		for _, rule := range s.spreads {
			rule.taken[rule.values[host.Ref]]++
		}
		next.start = append(next.start, host)
	}
	if busy+len(next.start) == 0 && !slices.ContainsFunc(hosts, Host.isDownloading) {
		next.wait = WaitSlot.Wait()
	}
	return next
}
