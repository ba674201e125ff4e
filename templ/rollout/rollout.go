package rolloutview

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/a-h/templ"

	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/templ/ui"
)

// RolloutDetail is all that is shown of one rollout.
type RolloutDetail struct {
	rollout.Rollout
	// List and Shown are the page of its minions that the table holds.
	List  ui.List
	Shown []rollout.Host
	// Current holds the present patch facts of the shown minions that are done, by Ref.
	Current map[int64]fleet.Minion
	// Form is what the confirmation holds.
	Form url.Values
	// Pace is what confirming with Form would do, unless BadOptions says what is wrong with it.
	Pace       rollout.Pace
	BadOptions string
	// Precedent, unless 0, is the earlier rollout that Form was filled in from.
	Precedent int64
	Windows   []maintenance.Window
	Groups    []group.Choice
	// FilledFrom, unless nil, is the one of Presets that Form was filled in from.
	Presets    []rollout.Preset
	FilledFrom *rollout.Preset

	kind *rollout.Kind
	// fixed is what the minions in fixing get fixes for, which fixCount sums up.
	fixed     []rollout.FixedCVE
	fixCount  rollout.CVECount
	fixing    map[int64]bool
	countCVEs func(rollout.Host) rollout.CVECount
	allCVEs   bool
}

// NewRolloutDetail picks the minions that a list asks for, those that need a person first.
func NewRolloutDetail(found rollout.Rollout, list ui.List) RolloutDetail {
	search, status, cause, order := strings.ToLower(list.Get("q")), list.Get("status"), list.Get("cause"), hostOrder()
	hosts := slicex.Filter(found.Hosts, func(host rollout.Host) bool {
		return strings.Contains(strings.ToLower(host.ID), search) && (status == "" || status == string(host.Status)) && (cause == "" || cause == causeKey(host))
	})
	urgency := func(host rollout.Host) int {
		if _, held := found.Obstacles[host.Ref]; held || host.Unsettled() || host.Outdated() && host.Status == rollout.HostWaiting || !host.Pinned() && host.Status == rollout.HostPlanned {
			return -1
		}
		return slices.Index(order, host.Status)
	}
	slices.SortStableFunc(hosts, func(a, b rollout.Host) int { return urgency(a) - urgency(b) })
	list.Total = len(hosts)
	page := list.Page()
	return RolloutDetail{Rollout: found, List: list, kind: found.Scope.Kind(), Shown: slicex.Page(hosts, page.Offset, page.Limit)}.withCVEs()
}

// toGo returns the minions that are in the plan and have not started, and for which test holds.
func (d RolloutDetail) toGo(test func(rollout.Host) bool) []rollout.Host {
	return slicex.Filter(d.Hosts, func(host rollout.Host) bool {
		return (host.Status == rollout.HostPlanned || host.Status == rollout.HostWaiting) && (test == nil || test(host))
	})
}

// fallingShort returns the minions that have ended incomplete, or will even if they are rebooted.
func (d RolloutDetail) fallingShort() []rollout.Host {
	return slicex.Filter(d.Hosts, func(host rollout.Host) bool {
		short := host.Shortfall.AfterReboot().Incomplete() || host.NeverRebooted() && host.Shortfall.Incomplete()
		return host.Status == rollout.HostIncomplete || short && !host.Dropped()
	})
}

// whyNot is ui.WhyNot for an action that is refused to anyone who sees only a part of the rollout.
func (d RolloutDetail) whyNot(ctx context.Context, right permit.Right, ids ...string) string {
	if reason := ui.WhyNot(ctx, right, ids...); reason != "" || !d.Partial {
		return reason
	}
	return rollout.NeedsEveryMinion
}

// overtakenBy groups the minions that were patched since their dry run by the rollout that did it.
func (d RolloutDetail) overtakenBy() map[int64][]rollout.Host {
	overtaken := d.toGo(func(host rollout.Host) bool { return d.Overtaken[host.Ref] != 0 })
	return slicex.GroupBy(overtaken, func(host rollout.Host) int64 { return d.Overtaken[host.Ref] })
}

// whenHeldBack is the time at which Obstacles were looked for.
func (d RolloutDetail) whenHeldBack(ctx context.Context) string {
	if start := d.Options.StartAt; start != nil && start.After(ui.From(ctx).Now) {
		return "at the start time"
	}
	return "now"
}

func (d RolloutDetail) inReview() bool {
	return d.Status == rollout.Planned || d.Status == rollout.AwaitingApproval
}

// fixes is empty once minions start, or the marks would vanish from one plan after another.
func (d RolloutDetail) fixes() patch.Fixes {
	if !d.inReview() {
		return nil
	}
	return d.Fixes
}

// stopped reports whether the reader comes to learn what happened, not to watch or review.
func (d RolloutDetail) stopped() bool {
	return d.Status == rollout.Paused || d.Status.Finished()
}

// inPlace makes the links in an element lead to the table of minions without loading a new page,
// so that a confirmation keeps what was typed into it.
func inPlace() templ.Attributes {
	return templ.Attributes{"hx-boost": "true", "hx-sync": "#live:replace", "hx-swap": "morph show:#hosts:top"}
}

func (d RolloutDetail) action(name string) string {
	return Path(d.ID) + "/" + name
}

// planGroup is the hosts that get the same changes.
type planGroup struct {
	key   string
	hosts []rollout.Host
	steps []salt.Step
}

func (g planGroup) removals() int { return g.hosts[0].Removals() }

// preview names the first few packages or services, to tell folded plans apart.
func (g planGroup) preview() string {
	const shown = 4
	names := slices.Concat(slicex.Map(g.hosts[0].Plan, func(change salt.Change) string { return change.Package }), slicex.Map(g.steps, stepName))
	if len(names) > shown {
		return strings.Join(names[:shown], ", ") + "…"
	}
	return strings.Join(names, ", ")
}

// stepsOf leaves out the restarts that only an option adds to a plan.
func (d RolloutDetail) stepsOf(host rollout.Host) []salt.Step {
	if len(host.Plan) > 0 {
		return nil
	}
	return host.Work.Steps
}

func (d RolloutDetail) inPlan() []rollout.Host {
	return slicex.Filter(d.Hosts, func(host rollout.Host) bool {
		return (!host.Dropped() || d.Status == rollout.Cancelled) && host.Status != rollout.HostUpToDate && len(host.Plan)+len(host.OtherChanges)+len(host.Work.Steps) > 0
	})
}

// planGroups returns the distinct plans: those that do more than upgrade first, then the most common.
func (d RolloutDetail) planGroups() []planGroup {
	var groups []planGroup
	index := map[string]int{}
	for _, host := range d.inPlan() {
		key := fmt.Sprintf("%q %q %q %t", host.Plan, d.stepsOf(host), host.OtherChanges, host.Pinned())
		if _, known := index[key]; !known {
			index[key], groups = len(groups), append(groups, planGroup{key: key, steps: d.stepsOf(host)})
		}
		groups[index[key]].hosts = append(groups[index[key]].hosts, host)
	}
	slices.SortStableFunc(groups, func(a, b planGroup) int {
		return cmp.Or(b.removals()-a.removals(), len(b.hosts[0].OtherChanges)-len(a.hosts[0].OtherChanges), len(b.hosts)-len(a.hosts))
	})
	return groups
}

// changeCount is one change and how many minions get it.
type changeCount struct {
	salt.Change
	minions int
}

// changeCounts returns every distinct change of the plan, removals first.
func (d RolloutDetail) changeCounts() []changeCount {
	counts := map[salt.Change]int{}
	for _, host := range d.inPlan() {
		for _, change := range host.Plan {
			counts[change]++
		}
	}
	var list []changeCount
	for change, minions := range counts {
		list = append(list, changeCount{change, minions})
	}
	slices.SortFunc(list, func(a, b changeCount) int {
		return cmp.Or(min(len(a.New), 1)-min(len(b.New), 1), cmp.Compare(a.Package, b.Package), cmp.Compare(a.New, b.New), cmp.Compare(a.Old, b.Old))
	})
	return list
}

// wave is the minions that go together.
type wave struct {
	name  string
	hosts []rollout.Host
}

func (w wave) finished() int {
	return slicex.Count(w.hosts, func(host rollout.Host) bool { return host.Status != rollout.HostWaiting && !host.Status.InFlight() })
}

// begun is false for a wave that only waits, or that people cancelled or left out.
func (w wave) begun() bool {
	return slices.ContainsFunc(w.hosts, func(host rollout.Host) bool { return host.Status != rollout.HostWaiting && !host.Dropped() })
}

func (d RolloutDetail) waves() []wave {
	byNumber := map[int][]rollout.Host{}
	for _, host := range d.Hosts {
		if host.Wave != nil {
			byNumber[*host.Wave] = append(byNumber[*host.Wave], host)
		}
	}
	var waves []wave
	for _, number := range slices.Sorted(maps.Keys(byNumber)) {
		waves = append(waves, wave{rollout.WaveName(number), byNumber[number]})
	}
	return waves
}

// progress returns how many minions the current phase has finished with, out of how many.
func (d RolloutDetail) progress() (done, total int) {
	if d.Status == rollout.Planning {
		total = d.Total - d.Counts[rollout.HostUnsupported]
		return total - d.Counts[rollout.HostPlanning], total
	}
	for _, wave := range d.waves() {
		done, total = done+wave.finished(), total+len(wave.hosts)
	}
	return done, total
}

// hostSign is a minion's status in one character, so that the grid does not rely on colour.
func hostSign(status rollout.HostStatus) string {
	return map[rollout.HostStatus]string{rollout.HostWaiting: "·", rollout.HostApplying: "›", rollout.HostRebooting: "↻", rollout.HostSucceeded: "✓",
		rollout.HostUpToDate: "=", rollout.HostExcluded: "=", rollout.HostUnclassified: "=", rollout.HostIncomplete: "!", rollout.HostFailed: "✕", rollout.HostUnknown: "?", rollout.HostSkipped: "–"}[status]
}

// hostLook words a status for the rollout's scope.
func (d RolloutDetail) hostLook(status rollout.HostStatus) ui.Look {
	shown := hostLook(status)
	if status == rollout.HostUnclassified && d.Scope.MinSeverity != "" {
		shown.Word = "Severity not known"
	}
	if status == rollout.HostUpToDate {
		shown.Word = d.kind.Needless
	}
	return shown
}

// activityLook is hostLook, with the stage that a minion in flight is at.
func (d RolloutDetail) activityLook(host rollout.Host) ui.Look {
	shown := d.hostLook(host.Status)
	word := map[rollout.Stage]string{rollout.StageRecheck: "Rechecking", rollout.StageDrain: "Draining", rollout.StageHealth: "Health check", rollout.StageUndrain: "Undraining",
		rollout.StageRestart: "Restarting", rollout.StageRepair: "Repairing", rollout.StageHold: "Holding", rollout.StageRelease: "Releasing"}[host.Stage]
	if host.Status == rollout.HostApplying && word != "" {
		shown.Word = word
	}
	return shown
}
