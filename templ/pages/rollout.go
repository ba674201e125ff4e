package pages

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/templ/ui"
)

// RolloutDetail is all that is shown of one rollout.
type RolloutDetail struct {
	rollout.Rollout
	// Current holds the present patch facts of the minions that were patched, by Ref.
	Current map[int64]fleet.Minion
	// Form is what the user last entered to confirm it.
	Form rollout.Confirmation
}

// planGroup is the hosts that get the same changes.
type planGroup struct {
	key          string
	hosts        []rollout.Host
	changes      []salt.Change
	otherChanges []string
	pinned       bool
}

// planGroups returns the distinct plans, those that remove packages first, then the most common.
func (d RolloutDetail) planGroups() []*planGroup {
	var groups []*planGroup
	byKey := map[string]*planGroup{}
	for _, host := range d.Hosts {
		if host.Dropped || host.Status == rollout.HostUpToDate || len(host.Plan)+len(host.OtherChanges) == 0 {
			continue
		}
		key := fmt.Sprintf("%q %q %t", host.Plan, host.OtherChanges, host.Pinned)
		if byKey[key] == nil {
			byKey[key] = &planGroup{key: key, changes: host.Plan, otherChanges: host.OtherChanges, pinned: host.Pinned}
			groups = append(groups, byKey[key])
		}
		byKey[key].hosts = append(byKey[key].hosts, host)
	}
	slices.SortStableFunc(groups, func(a, b *planGroup) int { return cmp.Or(b.removals()-a.removals(), len(b.hosts)-len(a.hosts)) })
	return groups
}

func (d RolloutDetail) hostsByUrgency() []rollout.Host {
	order := hostOrder()
	return slices.SortedStableFunc(slices.Values(d.Hosts), func(a, b rollout.Host) int {
		return slices.Index(order, a.Status) - slices.Index(order, b.Status)
	})
}

func (d RolloutDetail) plannedIDs() []string {
	var ids []string
	for _, host := range d.Hosts {
		if host.Status == rollout.HostPlanned {
			ids = append(ids, host.ID)
		}
	}
	return ids
}

// progress returns how many minions the current phase has finished with, out of how many.
func (d RolloutDetail) progress() (done, total int) {
	total = d.Total
	if d.Status == rollout.Running {
		total -= d.Counts[rollout.HostUpToDate] + d.Counts[rollout.HostPlanFailed]
	}
	return total - d.Counts[rollout.HostPlanning] - d.Counts[rollout.HostWaiting] - d.Counts[rollout.HostApplying], total
}

func describeScope(scope rollout.Scope) string {
	text := "All updates"
	if scope.SecurityOnly {
		text = "Security updates"
	}
	if scope.Packages != nil {
		text += " of " + strings.Join(scope.Packages, ", ")
	}
	if scope.Full {
		text += "; may add or remove packages"
	}
	return text
}

// scopeFields ask for a rollout with the same scope.
func scopeFields(scope rollout.Scope) []string {
	var fields []string
	if scope.SecurityOnly {
		fields = append(fields, "security_only", "yes")
	}
	if scope.Packages != nil {
		fields = append(fields, "scope", "packages", "packages", strings.Join(scope.Packages, " "))
	}
	if scope.Full {
		fields = append(fields, "full", "yes")
	}
	return fields
}

func (g planGroup) removals() int {
	return len(slices.DeleteFunc(slices.Clone(g.changes), func(change salt.Change) bool { return change.New != "" }))
}

// unfinishedFields name the minions that a new dry run would be for.
func (d RolloutDetail) unfinishedFields() []string {
	var fields []string
	for _, host := range d.Hosts {
		if host.Status != rollout.HostSucceeded && host.Status != rollout.HostUpToDate && !host.Dropped {
			fields = append(fields, "minion", ui.EncodeName(host.Master, host.ID))
		}
	}
	return fields
}

// steps shows how far the rollout has come.
func (d RolloutDetail) steps() []ui.Look {
	steps := []ui.Look{look("Dry run", ui.IconTodo, ui.Quiet), look("Review and confirm", ui.IconTodo, ui.Quiet), look("Apply and check", ui.IconTodo, ui.Quiet)}
	reached := 0
	switch {
	case d.ConfirmedAt != nil:
		reached = 2
	case d.Status == rollout.Planned || d.Status == rollout.Cancelled:
		reached = 1
	}
	for i := range reached {
		steps[i].Icon, steps[i].Tone = ui.IconCheck, ui.Good
	}
	steps[reached].Icon, steps[reached].Tone = rolloutLook(d.Status).Icon, rolloutLook(d.Status).Tone
	return steps
}
