package rollout

import (
	"slices"
	"time"

	"github.com/saltern/saltern/internal/ability"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
)

// The names under which a rollout's guards refuse a confirmation, besides those of the Salt client's.
const (
	GuardKey         salt.Guard = "key_changed"
	GuardExclusion   salt.Guard = "exclusion_added"
	GuardGroups      salt.Guard = "groups_unknown"
	GuardFormula     salt.Guard = "needs_formula"
	GuardChangeCheck salt.Guard = "change_check"
)

// overrun is how long after its start a minion may still be patched or rebooted once its window has closed.
const overrun = 30 * time.Minute

// guardSet says when guards are checked. A stage names the sets that it needs.
type guardSet uint

const (
	anyJob guardSet = 1 << iota
	dryRuns
	rechecks
	changes
	// inWindow is for a job that disrupts the minion.
	inWindow
	sameBoot
	reboots
	// These three are for the stages that lead to a kind's action.
	planHolds
	rebootStillDue
	holdsEnded

	// confirming is checked when a person confirms a plan. So are the next two if it is to start at once,
	// the last of them with what Salt says. Otherwise each minion is checked in its turn.
	confirming
	startingNow
	startingNowBySalt
)

// guard is one condition that a minion must meet. One that cannot be checked refuses.
type guard struct {
	sets    guardSet
	code    Code
	refuses func(facts, Host) bool
	// then says what becomes of a minion that is refused its job. Without it, the minion is stopped.
	then func(f facts, host Host, why Reason) Host
}

// guards lists those that look at a minion. The first to refuse a job decides what becomes of the minion.
func guards() []guard {
	return []guard{
		{anyJob, "", func(f facts, h Host) bool {
			return h.untouched(f.rollout.kind) && (!f.isOpen(h) || !f.rollout.status.Active())
		}, waitForTurn},
		{inWindow, WindowClosed, func(f facts, h Host) bool { return !f.isOpen(h) && f.now.Sub(*h.StartedAt) > overrun }, nil},

		{dryRuns, BadID, func(_ facts, h Host) bool { return salt.CheckExactID(h.ID) != nil }, nil},
		{dryRuns, KeyNotAccepted, func(f facts, h Host) bool { _, accepted := f.accepted[h.ID]; return !accepted }, nil},
		{dryRuns, OtherRollout, func(_ facts, h Host) bool { return h.patchedElsewhere }, nil},
		{rechecks, KeyChanged, facts.keyChanged, outdate},

		{changes | startingNowBySalt, KeyChanged, facts.keyChanged, abandon},
		{planHolds | startingNowBySalt, ExclusionAdded, func(f facts, h Host) bool { return len(f.barred[h.Ref]) > 0 }, outdate},
		{changes | startingNowBySalt, GroupsUnknown, func(f facts, h Host) bool { return len(h.Done) == 0 && slices.Contains(f.ungrouped, h.Ref) }, nil},
		{changes | startingNowBySalt, RunInProgress, facts.busy, waitWhileBusy},
		{changes | startingNowBySalt, NotChecked, facts.unchecked, waitIfTouched},
		{changes, "", facts.mayHaveHadItsTurn, judgeRestored},

		{holdsEnded, HeldAgain, func(f facts, h Host) bool {
			return FollowUpKind(f.rollout.FollowsAs) == AsRelease && !slicex.IsSubset(h.Work.Names(), f.endedHolds[h.Ref])
		}, outdate},
		{rebootStillDue, NoRebootNeeded, func(f facts, h Host) bool {
			return !f.status(h).RebootRequired() && (f.hasRebooted(h) || f.rollout.options.Reboot == RebootIfNeeded)
		}, func(f facts, h Host, why Reason) Host { return f.rollout.end(h, HostUpToDate, why) }},
		{rebootStillDue, RebootedSince, facts.hasRebooted, outdate},
		{sameBoot, "", facts.hasRebooted, func(f facts, h Host, _ Reason) Host { return f.rollout.rebooted(h, f.status(h)) }},
		{reboots | rebootStillDue, RebootBarred, func(_ facts, h Host) bool { return h.NeverRebooted() }, withoutReboot},
		{planHolds, "", func(f facts, h Host) bool { return !h.hasPass(f.now, f.config) || f.hasRebooted(h) },
			func(f facts, h Host, _ Reason) Host { return f.rollout.needing(h, StageRecheck) }},

		{confirming, NeedsFormula, func(f facts, h Host) bool {
			return h.Status == HostPlanned && !h.Can.Has(ability.RunSteps) && (f.rollout.options.reboots() || len(f.rollout.options.hooks()) > 0)
		}, nil},
		{confirming, OldFormula, func(f facts, h Host) bool {
			return h.Status == HostPlanned && !h.Can.Has(ability.Remedy) && (f.rollout.options.RestartServices || f.rollout.options.KeepVersions)
		}, nil},
		{confirming, ReadOnly, func(f facts, _ Host) bool { return f.config.ReadOnly }, nil},
		{startingNow, Locked, func(_ facts, h Host) bool { return h.lockedElsewhere }, nil},
	}
}

// orderGuard is one condition on a confirmation as a whole. Its objection is empty if the order meets it.
type orderGuard struct {
	name      salt.Guard
	objection func(order) string
}

func orderGuards() []orderGuard {
	return []orderGuard{
		{salt.GuardDryRun, order.lacksPlan},
		{salt.GuardIdle, order.repeats},
		{salt.GuardChangeReference, func(o order) string { return o.policy.objectionTo(o.ChangeReference) }},
		{GuardChangeCheck, func(o order) string { return o.referenceRefusal }},
		{salt.GuardBatchSize, order.exceedsBatch},
	}
}

func (o order) refusals() (found salt.GuardError) {
	for _, g := range orderGuards() {
		if objection := g.objection(o); objection != "" {
			found = append(found, salt.Refusal{Guard: g.name, Message: objection})
		}
	}
	return found
}

// correctable reports whether a person can get past a guard by changing what they sent.
func correctable(name salt.Guard) bool {
	return slices.Contains([]salt.Guard{salt.GuardConfirm, salt.GuardChangeReference, salt.GuardBatchSize, GuardFormula}, name)
}

func guardsIn(sets guardSet) []guard {
	return slicex.Filter(guards(), func(g guard) bool { return g.sets&sets != 0 })
}

func (g guard) reason(hosts ...Host) Reason {
	if g.code.hasSubject() {
		return because(g.code).about(fault.Names(IDs(hosts)))
	}
	return because(g.code)
}

// check parts the hosts that pass some guards from the others, which it returns as the guards leave them.
func (f facts) check(sets guardSet, hosts []Host) (passed, refused []Host) {
	needed := guardsIn(sets)
	for _, host := range hosts {
		switch i := slices.IndexFunc(needed, func(g guard) bool { return g.refuses(f, host) }); {
		case i < 0:
			passed = append(passed, host)
		case needed[i].then == nil:
			refused = append(refused, f.rollout.stop(host, needed[i].reason(host)))
		default:
			refused = append(refused, needed[i].then(f, host, needed[i].reason(host)))
		}
	}
	return passed, refused
}

// refusals returns every objection of some guards to confirming a plan for hosts.
func (f facts) refusals(sets guardSet, hosts []Host) (found salt.GuardError) {
	for _, g := range guardsIn(sets) {
		if refused := slicex.Filter(hosts, func(host Host) bool { return g.refuses(f, host) }); len(refused) > 0 {
			found = append(found, salt.Refusal{Guard: wordings[g.code].guard, Minions: IDs(refused), Message: g.reason(refused...).sentence()})
		}
	}
	return found
}

func waitForTurn(f facts, host Host, _ Reason) Host { return f.rollout.putBack(host) }

// outdate spends no failure budget, as it says nothing about the updates.
func outdate(f facts, host Host, why Reason) Host { return f.rollout.outdate(host, why) }

// abandon sends no undrain: whatever now answers to the id is not the machine that was drained.
func abandon(_ facts, host Host, why Reason) Host { return host.at(HostSkipped, why) }

// waitWhileBusy allows for a scheduled highstate, which is soon out of the way.
func waitWhileBusy(f facts, host Host, why Reason) Host {
	if waiting, enough := host.waitingFor(Reason{Code: Busy, BusyWith: OtherWork}, f.now, f.timing); !enough {
		return waiting
	}
	return f.rollout.stop(host, why)
}

// waitIfTouched allows for a minion that is just restarting, rather than leave it half done.
func waitIfTouched(f facts, host Host, why Reason) Host {
	if waited, enough := host.waited(f.now, f.timing.ApplySilence); !enough && !host.untouched(f.rollout.kind) {
		return waited
	}
	return f.rollout.stop(host, why)
}
